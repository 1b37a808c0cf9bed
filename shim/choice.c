/* Which binaries are covered: the program, and the libraries that implement its protocol. */
#include "runtime_libraries.h"
#include "shim.h"

static const char *const protocol_libraries[] = { "libssl.", "libmbedtls.", "libwolfssl." };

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

static bool is_named_by_user(const char *path)
{
    const char *name = nm_shared->named_libraries;
    while (*name) {
        if (nm_starts_with(nm_file_name(path), name))
            return true;
        while (*name++)
            continue;
    }
    return false;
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

bool nm_should_cover_program(const char *path)
{
    return !nm_is_interpreter(nm_file_name(path));
}

bool nm_should_cover_library(const char *path, const char *program, bool is_plug_in)
{
    const char *name = nm_file_name(path);
    if (nm_is_runtime(path))
        return false;
    if (is_named_by_user(path))
        return true;
    const char *short_name = nm_starts_with(name, "lib") ? name + 3 : name;
    if (nm_is_interpreter(short_name))
        return false;
    for (size_t i = 0; i < NM_COUNT(foreign_plug_in_folders); i++)
        if (nm_find_text(path, foreign_plug_in_folders[i]))
            return false;
    if (is_plug_in)
        return true;
    return nm_should_cover_program(program) &&
           (!is_in_system_folder(path) || is_named_after(short_name, program) ||
            starts_with_any(name, protocol_libraries, NM_COUNT(protocol_libraries)));
}
