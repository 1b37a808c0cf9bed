#include "report/repository.h"

#include "base/file.h"

/* Absolute, with no link or ".." in it; NULL for a file that is not there. */
static const char *resolved(const char *path, struct nm_arena *arena)
{
    char *real = realpath(path, NULL);
    const char *kept = real != NULL ? nm_arena_text(arena, nm_span_of_text(real)) : NULL;
    free(real);
    return kept;
}

/* The nearest folder, from this path upwards, that holds a .git; or NULL. */
static const char *root_above(const char *path, struct nm_arena *arena)
{
    for (size_t size = strlen(path); size > 0; size--)
        if ((path[size] == '/' || path[size] == '\0') &&
            nm_path_exists(nm_arena_format(arena, "%.*s/.git", (int)size, path)))
            return nm_arena_text(arena, nm_span_of(path, size));
    return NULL;
}

static const char *below(const char *root, const char *path)
{
    size_t size = root != NULL ? strlen(root) : 0;
    return root != NULL && strncmp(path, root, size) == 0 && path[size] == '/' ? path + size + 1
                                                                               : NULL;
}

/* For a build from another place, such as a container: the longest end of its path that is here. */
static const char *find_by_ending(const char *root, const char *file, struct nm_arena *arena)
{
    for (const char *at = file; *at != '\0'; at = strchrnul(at + 1, '/')) {
        const char *real = resolved(nm_arena_format(arena, "%s/%s", root, at), arena);
        if (real != NULL)
            return below(root, real);
    }
    /* A build that maps its paths gives them from the root already. */
    file += strncmp(file, "./", 2) == 0 ? 2 : 0;
    return *file != '/' && strstr(file, "..") == NULL ? file : NULL;
}

const char *nm_repository_path(const char *file, struct nm_arena *arena)
{
    const char *here = resolved(".", arena), *real = resolved(file, arena);
    if (here == NULL)
        return NULL;
    const char *root = root_above(here, arena);
    if (real == NULL)
        return find_by_ending(root != NULL ? root : here, file, arena);
    /* The working folder's repository comes first, since the file's own may be a submodule. */
    const char *path = below(root, real);
    if (path == NULL)
        path = below(root_above(real, arena), real);
    return path != NULL ? path : below(here, real);
}
