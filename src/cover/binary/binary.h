/* An x86-64 ELF file: how it was built, where its code lies, and the words that it holds.
 * Addresses are those of the file; add the load bias for those of a process. */
#ifndef NM_COVER_BINARY_BINARY_H
#define NM_COVER_BINARY_BINARY_H

#include "base/arena.h"

enum { NM_MAX_BINARY_SIZE = 1 << 30 };

/* The part of a loadable segment that comes from the file. */
struct nm_segment {
    uint64_t address, offset, size;
    bool executable, writable;
};

struct nm_binary {
    const char *path;
    struct nm_span image;    /* the whole file */
    struct nm_span build_id; /* empty when there is none */
    uint64_t identity;       /* of the build id, or else of the segments' bytes */
    uint64_t entry;
    uint64_t unwind_index; /* the address of .eh_frame_hdr, or 0 */
    uint64_t low, high;    /* the addresses that it occupies once loaded */
    NM_ARRAY(struct nm_segment) segments;

    bool is_relocatable; /* a library or a PIE */
    bool is_static;      /* no dynamic loader runs, so nothing can be preloaded */
    bool has_asan, has_afl, has_gcov, is_go;
    bool is_checker; /* Valgrind's own program, which runs the server's inside it */

    struct nm_arena arena;
    struct Elf *elf;
    bool mapped;
};

/* Quick: no code is decoded. NM_BAD_INPUT for anything but an x86-64 program or library. */
NM_MUST_USE enum nm_status nm_binary_open(const char *path, struct nm_binary **out,
                                          struct nm_error *err);
/* The same, from a copy of the bytes. */
NM_MUST_USE enum nm_status nm_binary_parse(const char *name, struct nm_span bytes,
                                           struct nm_binary **out, struct nm_error *err);
void nm_binary_free(struct nm_binary *binary);

/* The segment that holds the address, or NULL. */
const struct nm_segment *nm_binary_segment(const struct nm_binary *binary, uint64_t address);

/* The bytes from the address to the end of its segment; empty outside the segments. */
struct nm_span nm_binary_bytes(const struct nm_binary *binary, uint64_t address);

/* A loaded section's bytes and address; empty when there is no such section. */
struct nm_span nm_binary_section(const struct nm_binary *binary, const char *name,
                                 uint64_t *address);

/* Visits each aligned word, of the data or of its relocations, that is an address in the binary. */
void nm_binary_each_pointer(const struct nm_binary *binary,
                            void (*visit)(void *context, uint64_t address), void *context);

/* The load bias, from an executable mapping's start and file offset as /proc/PID/maps has them.
 * False when no executable segment lies there. */
NM_MUST_USE bool nm_binary_bias(const struct nm_binary *binary, uint64_t start, uint64_t offset,
                                uint64_t *bias);

#endif
