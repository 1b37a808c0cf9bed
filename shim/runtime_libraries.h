/* Files that are no part of a server's own code: they are not covered, and no fault is placed in
 * them. Each is the start of a file's name. */
#ifndef NM_SHIM_RUNTIME_LIBRARIES_H
#define NM_SHIM_RUNTIME_LIBRARIES_H

static const char *const nm_runtime_libraries[] = {
    "libc.so",  "libc-2",    "libm.so",    "libm-2",    "libpthread", "libdl.so",
    "librt.so", "libnss_",   "libresolv",  "ld-linux",  "ld-2",       "ld-musl",
    "libgcc_s", "libstdc++", "libc++",     "libasan",   "liblsan",    "libmsan",
    "libtsan",  "libubsan",  "linux-vdso", "memcheck-", "vgpreload_", "libclang_rt",
};

#endif
