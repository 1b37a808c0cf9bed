/* Files that are no part of a server's own code: they are not covered, and no fault is placed in
 * them. Each is the start of a file's name. */
#ifndef NM_SHIM_RUNTIME_LIBRARIES_H
#define NM_SHIM_RUNTIME_LIBRARIES_H

#include <stdbool.h>
#include <stddef.h>

static const char *const nm_runtime_libraries[] = {
    "libc.so",  "libc-2",    "libm.so",    "libm-2",    "libpthread", "libdl.so",
    "librt.so", "libnss_",   "libresolv",  "ld-linux",  "ld-2",       "ld-musl",
    "libgcc_s", "libstdc++", "libc++",     "libasan",   "liblsan",    "libmsan",
    "libtsan",  "libubsan",  "linux-vdso", "memcheck-", "vgpreload_", "libclang_rt",
};

/* An interpreter's code says nothing of the program that it runs. A version may follow its name. */
static inline bool nm_is_interpreter(const char *file_name)
{
    static const char *const names[] = {
        "python", "pypy",   "perl", "ruby", "node", "nodejs", "java", "php",
        "lua",    "luajit", "sh",   "dash", "bash", "tclsh",  "mono", "beam",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t size = 0;
        while (names[i][size] != '\0' && names[i][size] == file_name[size])
            size++;
        char next = file_name[size];
        bool goes_on = (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z') ||
                       next == '_' || next == '-';
        if (names[i][size] == '\0' && !goes_on)
            return true;
    }
    return false;
}

#endif
