/* A binary's functions, basic blocks and edges, found without running it.
 *
 * Every block starts on an instruction, so a breakpoint there is safe. A function that does not
 * decode cleanly, or that holds data, is left out. A call does not end a block. */
#ifndef NM_COVER_BINARY_GRAPH_H
#define NM_COVER_BINARY_GRAPH_H

#include "cover/binary/binary.h"

/* What an instruction does to the flow of control. */
enum nm_control_flow {
    NM_FLOW_NEXT,
    NM_FLOW_CALL,
    NM_FLOW_BRANCH, /* conditional */
    NM_FLOW_JUMP,
    NM_FLOW_INDIRECT, /* a jump through a register or memory */
    NM_FLOW_STOP,     /* a return, a trap, or a call that never returns */
};

struct nm_function {
    uint64_t address;
    const char *name;      /* NULL without symbols; lasts as long as the binary */
    uint32_t entry;        /* its first block */
    bool has_unknown_jump; /* which may lead into the middle of one of its blocks */
};

struct nm_block {
    uint64_t address;
    uint32_t size;
    uint32_t function;               /* a .cold part belongs to the function that jumps to it */
    uint32_t first_edge, edge_count; /* those that leave it */
    uint8_t first_byte;              /* what a breakpoint replaces; never itself a breakpoint */
    uint8_t last_size;               /* of its last instruction */
    uint8_t flow;                    /* enum nm_control_flow, of its last instruction */
};

/* Between two blocks of one function: calls, tail calls and returns are not edges. */
struct nm_edge {
    uint32_t from, to;
};

/* The table of a switch. A 4-byte entry is relative to the table, an 8-byte one absolute. */
struct nm_jump_table {
    uint64_t address;
    uint32_t count, entry_size;
    uint32_t block; /* that jumps through it */
};

/* Functions and blocks are sorted by address, and edges by the block that they leave. */
struct nm_graph {
    NM_ARRAY(struct nm_function) functions;
    NM_ARRAY(struct nm_block) blocks;
    NM_ARRAY(struct nm_edge) edges;
    NM_ARRAY(struct nm_jump_table) tables;
    size_t functions_left_out;
};

/* The caller frees *out with nm_graph_free. It is empty where no function can be found. */
NM_MUST_USE enum nm_status nm_graph_build(const struct nm_binary *binary, struct nm_graph *out,
                                          struct nm_error *err);
void nm_graph_free(struct nm_graph *graph);

/* The block that holds the address, or NM_NOT_FOUND. */
size_t nm_graph_block_at(const struct nm_graph *graph, uint64_t address);

/* The edge from the block to the one that starts at the address, or NM_NOT_FOUND. */
size_t nm_graph_edge_to(const struct nm_graph *graph, size_t block, uint64_t address);

#endif
