/* Which binaries are covered: any that runs for a client, but for interpreters and general
 * libraries. Those that surely belong to a server are covered before they are seen to run. */
#include "general_libraries.h"
#include "runtime_libraries.h"
#include "shim.h"

/* Libraries directly in these belong to the system, and not to one server. */
static const char *const system_folders[] = {
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/lib/x86_64-linux-gnu/",
    "/usr/lib/x86_64-linux-gnu/",
};

/* Plug-ins of libc, of an interpreter, or of a general library. */
static const char *const foreign_plug_in_folders[] = {
    "/gconv/", "/lib-dynload/",  "/dist-packages/", "/site-packages/", "/perl",      "/ruby/",
    "/jvm/",   "/ossl-modules/", "/engines-",       "/gio/",           "/security/",
};

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (nm_starts_with(text, starts[i]))
            return true;
    return false;
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* The letters that a name starts with: "python" of python3.11, and "ssl" of ssl.so.3. */
static void take_stem(const char *name, char *stem, size_t size)
{
    size_t length = 0;
    for (; length + 1 < size && is_letter(name[length]); length++)
        stem[length] = name[length];
    stem[length] = '\0';
}

static bool is_in_system_folder(const char *path)
{
    char folder[64] = "";
    nm_append(folder, NM_MIN(sizeof folder, (size_t)(nm_file_name(path) - path) + 1), path);
    for (size_t i = 0; i < NM_COUNT(system_folders); i++)
        if (nm_same_text(folder, system_folders[i]))
            return true;
    return false;
}

static bool ends_word(const char *name, const char *start, bool at_any_sign)
{
    if (!nm_starts_with(name, start))
        return false;
    for (; *start; start++)
        name++;
    return at_any_sign ? !is_letter(*name) : *name == '\0' || *name == '.';
}

static bool is_general(const char *short_name)
{
    for (size_t i = 0; i < NM_COUNT(nm_general_libraries); i++)
        if (ends_word(short_name, nm_general_libraries[i], true))
            return true;
    return false;
}

/* False where the user has not named it. */
static bool ask_user(const char *path, enum nm_choice *out)
{
    const char *name = nm_file_name(path);
    bool is_named = false;
    for (size_t i = 0; i < NM_MAX_NAMED_FILES && nm_shared->named_files[i].name[0]; i++) {
        struct nm_named_file *file = &nm_shared->named_files[i];
        if (file->is_left_out ? ends_word(name, file->name, false)
                              : nm_starts_with(name, file->name)) {
            is_named = file->is_loaded = true;
            *out = file->is_left_out ? NM_COVER_NEVER : NM_COVER_AT_ONCE;
        }
    }
    return is_named;
}

/* As libgnutls is to gnutls-serv. */
static bool is_named_after(const char *name, const char *program)
{
    char stem[32];
    take_stem(name, stem, sizeof stem);
    return stem[0] && stem[1] && stem[2] && nm_starts_with(nm_file_name(program), stem);
}

bool nm_is_runtime(const char *path)
{
    return starts_with_any(nm_file_name(path), nm_runtime_libraries,
                           NM_COUNT(nm_runtime_libraries)) ||
           nm_starts_with(path, "/proc/") || nm_starts_with(path, "/dev/"); /* ours */
}

enum nm_choice nm_choose_for_program(const char *path)
{
    enum nm_choice choice;
    if (ask_user(path, &choice))
        return choice;
    return nm_is_interpreter(nm_file_name(path)) ? NM_COVER_NEVER : NM_COVER_AT_ONCE;
}

enum nm_choice nm_choose_for_library(const char *path, const char *program, bool is_plug_in)
{
    const char *name = nm_file_name(path);
    enum nm_choice choice;
    if (nm_is_runtime(path))
        return NM_COVER_NEVER;
    if (ask_user(path, &choice))
        return choice;
    const char *short_name = nm_starts_with(name, "lib") ? name + 3 : name;
    if (nm_is_interpreter(short_name))
        return NM_COVER_NEVER;
    for (size_t i = 0; i < NM_COUNT(foreign_plug_in_folders); i++)
        if (nm_find_text(path, foreign_plug_in_folders[i]))
            return NM_COVER_NEVER;
    bool is_native = !nm_is_interpreter(nm_file_name(program));
    if (is_native && is_named_after(short_name, program))
        return NM_COVER_AT_ONCE;
    /* A server's own libutil.so or libdb.so has no version, and lies in a folder of its own. */
    bool is_installed = is_in_system_folder(path) || nm_find_text(name, ".so.");
    if (short_name != name && is_installed && is_general(short_name))
        return NM_COVER_NEVER;
    return is_plug_in || (is_native && !is_in_system_folder(path)) ? NM_COVER_AT_ONCE
                                                                   : NM_COVER_IF_IT_RUNS;
}
