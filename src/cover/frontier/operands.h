/* One execution of an instruction that compares. */
#ifndef NM_COVER_FRONTIER_OPERANDS_H
#define NM_COVER_FRONTIER_OPERANDS_H

#include <stdint.h>

struct nm_operands {
    struct nm_comparer *comparer;
    uint64_t left, right;
    uint32_t step; /* of the case */
};

#endif
