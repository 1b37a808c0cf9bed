/* Libraries whose job is the same in any program, so that their code says little of a protocol.
 * Each is a name without "lib". What follows it in a file's name must not be a letter. */
#ifndef NM_SHIM_GENERAL_LIBRARIES_H
#define NM_SHIM_GENERAL_LIBRARIES_H

/* clang-format off */
static const char *const nm_general_libraries[] = {
    /* Allocators, and what compilers and languages need */
    "jemalloc", "tcmalloc", "mimalloc", "talloc", "gc", "atomic", "gomp", "ffi", "unwind", "ltdl",
    "dw", "elf", "backtrace", "urcu", "tbb", "numa", "hwloc", "mvec", "anl", "util", "nsl",
    /* Containers, strings, logging and options */
    "glib", "gobject", "gio", "gmodule", "gthread", "girepository", "apr", "aprutil", "absl",
    "boost", "fmt", "spdlog", "log4cplus", "log4cxx", "glog", "gflags", "bsd", "md", "popt", "orc",
    "nspr", "plc", "plds", "uuid", "Qt5Core", "Qt6Core",
    /* Event loops */
    "uv", "ev", "event", "tevent", "verto", "uring", "aio",
    /* Compression */
    "z", "bz2", "lzma", "zstd", "lz4", "lzo", "lzf", "snappy", "deflate", "brotlicommon",
    "brotlidec", "brotlienc",
    /* Ciphers, hashes and big numbers */
    "crypto", "crypt", "gcrypt", "gpg-error", "nettle", "hogweed", "gmp", "sodium", "mbedcrypto",
    "tomcrypt", "tommath", "k5crypto", "p11-kit", "argon2", "xxhash",
    /* Patterns, character sets and languages */
    "pcre", "pcreposix", "onig", "re2", "hs", "icuuc", "icudata", "icui18n", "iconv", "intl",
    "unistring", "idn",
    /* Formats of documents and pictures */
    "xml2", "xslt", "expat", "json", "jansson", "cjson", "yaml", "png", "jpeg", "tiff", "webp",
    /* Stores of data */
    "sqlite", "db", "gdbm", "lmdb", "tdb", "cdb", "leveldb", "rocksdb", "maxminddb", "GeoIP",
    /* The system: accounts, permissions, devices and services */
    "pam", "audit", "selinux", "sepol", "apparmor", "seccomp", "cap", "acl", "attr", "keyutils",
    "wrap", "com_err", "systemd", "udev", "dbus", "mount", "blkid", "nl", "mnl", "pci", "sensors",
    /* Terminals */
    "tinfo", "ncurses", "ncursesw", "readline", "edit",
};
/* clang-format on */

#endif
