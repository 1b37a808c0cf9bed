/* A probe is a breakpoint on an instruction that compares. Each time that it is hit, the library
 * logs the two operands. This is the part of the shared memory that serves for it. */
#ifndef NM_SHIM_PROBES_H
#define NM_SHIM_PROBES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum {
    NM_MAX_PROBES = 1 << 15, /* at once; a database server's session passes fewer */
    NM_PROBE_TABLE_SIZE = 2 * NM_MAX_PROBES,
    NM_MAX_PROBE_HITS = 8192, /* in a session: even traced, they take less than a spin */
};

enum nm_operand_kind {
    NM_OPERAND_CONSTANT,
    NM_OPERAND_REGISTER,
    NM_OPERAND_SECOND_BYTE, /* of a register */
    NM_OPERAND_MEMORY,
    NM_OPERAND_VECTOR,
};

/* In place of a register's number. */
enum { NM_NO_REGISTER = 0xff, NM_LOAD_BIAS = 0xfe };

struct nm_operand {
    int64_t value; /* the constant, or the displacement */
    uint8_t kind;
    uint8_t base, index, scale; /* registers go by their places in a signal's context */
};

enum nm_comparing {
    NM_BY_SUBTRACTING, /* cmp */
    NM_BY_MASKING,     /* test */

    /* These change an operand, so the processor must run them, and they are logged only once. */
    NM_BY_ARITHMETIC, /* sub, or xor, whose result is tested */
    NM_BY_KEEPING,    /* and, likewise */
    NM_BY_VECTOR,
    NM_BY_STRING,
};

struct nm_comparing_instruction {
    struct nm_operand left, right;
    uint8_t how, size;
    uint8_t width; /* of each operand, in bytes */
};

struct nm_shared_probe {
    struct nm_comparing_instruction instruction;
    uint32_t text, offset;
    uint32_t hits_left;
};

struct nm_shared_probe_hit {
    uint64_t left, right;
    uint32_t probe, step;
};

struct nm_shared_probes {
    uint32_t count, step;
    _Atomic uint32_t hit_count;
    uint16_t table[NM_PROBE_TABLE_SIZE]; /* an index plus 1; collisions take the next place */
    struct nm_shared_probe probes[NM_MAX_PROBES];
    struct nm_shared_probe_hit hits[NM_MAX_PROBE_HITS];
};

static inline uint32_t nm_probe_table_place(uint32_t text, uint32_t offset)
{
    return ((offset + (text << 24)) * 0x9e3779b1U >> 16) % NM_PROBE_TABLE_SIZE;
}

/* A thread that has hit a breakpoint: in the library, or stopped by nearmiss's tracer. */
struct nm_probe_site {
    ucontext_t *context;
    uintptr_t bias;
    /* NULL where so many bytes cannot be read. The last two results last. */
    const uint8_t *(*read)(struct nm_probe_site *site, uintptr_t address, size_t size);
    void (*log_bytes)(struct nm_probe_site *site, const void *left, const void *right, size_t size);
};

/* Logs the operands where the trap is a probe's. True when it has carried out the instruction too.
 */
bool nm_take_probe(struct nm_shared_probes *probes, uint32_t text, uint32_t offset,
                   struct nm_probe_site *site);

#endif
