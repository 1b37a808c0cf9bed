/* x86-64 instructions, reduced to what the flow of control depends on. */
#ifndef NM_COVER_BINARY_X86_DECODE_H
#define NM_COVER_BINARY_X86_DECODE_H

#include "base/map.h"
#include "cover/binary/graph.h"

enum { NM_X86_BREAKPOINT = 0xcc, NM_X86_NOP = 0x90 };

/* What an instruction's target is. */
enum nm_reference {
    NM_REFERENCE_NONE,
    NM_REFERENCE_CODE,    /* where it jumps or calls */
    NM_REFERENCE_ADDRESS, /* lea target(%rip) */
    NM_REFERENCE_MEMORY,  /* any other target(%rip) */
    NM_REFERENCE_TABLE,   /* target(,%index,8) */
};

enum nm_x86_role {
    NM_ROLE_OTHER,
    NM_ROLE_PADDING,
    NM_ROLE_RETURN,
    NM_ROLE_LANDING, /* endbr64 */
    NM_ROLE_SUM,     /* of two registers */
    NM_ROLE_SYSCALL,
    NM_ROLE_POP,
};

/* All that an instruction's leading bytes decide, whatever its displacement and immediate. */
struct nm_x86_shape {
    uint8_t size;
    uint8_t flow, reference, role; /* the enums above */
    uint8_t target_at;             /* where in it the target is encoded */
    uint8_t registers[3];          /* the first operand, then what a sum adds; 0 for none */
};

struct nm_instruction {
    uint32_t address, target;
    struct nm_x86_shape shape;
};

struct nm_decoder {
    size_t capstone;
    struct cs_insn *scratch;
    struct nm_map shapes;
};

NM_MUST_USE enum nm_status nm_decoder_open(struct nm_decoder *decoder, struct nm_error *err);
void nm_decoder_close(struct nm_decoder *decoder);

/* The first instruction of the bytes. False when it is unknown or cut short. */
NM_MUST_USE bool nm_decode(struct nm_decoder *decoder, struct nm_span bytes, uint32_t address,
                           struct nm_instruction *out);

#endif
