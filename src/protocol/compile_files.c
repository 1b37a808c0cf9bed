/* file("name"). What is read here is sent to a server and stored with a campaign, so a stranger's
 * description must reach nothing but the files that came with it. */
#include "protocol/compiler.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum { MAX_FILE_SIZE = 1 << 20 };

static bool is_plain_name(const char *name)
{
    return name[0] != '\0' && name[0] != '/' && name[0] != '.' && strstr(name, "/.") == NULL;
}

struct nm_span nm_embed_file(struct nm_compiler *c, const char *path, size_t token)
{
    c->at = token + 2;
    const struct nm_token *at = nm_peek(c, 0);
    const char *name = nm_arena_text(c->arena, nm_read_string(c, "a file's name in quotes"));
    nm_expect(c, ")");
    c->at = token;
    if (c->options->no_files)
        nm_refuse(c, at, "this description may not read files");
    name += strncmp(name, "./", 2) == 0 ? 2 : 0;
    if (!is_plain_name(name))
        nm_refuse(c, at,
                  "file() reads only what lies in or below the description's folder, and nothing "
                  "hidden; copy the file there");

    /* Below a folder's real path, a name that resolves to itself passes through no link. */
    char folder[PATH_MAX], real[PATH_MAX];
    const char *beside = nm_arena_format(c->arena, "%.*s.", (int)(nm_path_name(path) - path), path);
    if (realpath(beside, folder) == NULL)
        nm_refuse(c, at, "cannot find the description's folder: %s", strerror(errno));
    const char *wanted = nm_arena_format(c->arena, "%s/%s", folder[1] != '\0' ? folder : "", name);
    struct stat facts;
    if (realpath(wanted, real) == NULL || stat(real, &facts) != 0)
        nm_refuse(c, at, "cannot read %s: %s", wanted, strerror(errno));
    if (strcmp(real, wanted) != 0 || !S_ISREG(facts.st_mode))
        nm_refuse(c, at,
                  "file() reads only ordinary files, and follows no link; copy the file to %s",
                  wanted);

    nm_buffer_clear(&c->scratch);
    if (nm_file_read(real, MAX_FILE_SIZE, &c->scratch, c->err) != NM_OK)
        nm_refuse(c, at, "%s", c->err->text);
    struct nm_embedded_file file = { token, nm_arena_copy(c->arena, nm_buffer_span(&c->scratch)) };
    NM_ARENA_PUSH(c->arena, c->files, file);
    return file.content;
}

struct nm_span nm_embedded_file(struct nm_compiler *c, size_t token)
{
    nm_charge(c, &c->tokens.items[token], c->files.count);
    for (size_t i = 0; i < c->files.count; i++)
        if (c->files.items[i].token == token)
            return c->files.items[i].content;
    nm_refuse(c, &c->tokens.items[token],
              "file() gives a default or a constant, as in = file(\"name\")");
}
