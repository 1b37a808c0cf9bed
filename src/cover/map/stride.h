/* Maps of counters are mostly zeroes, so they are searched a cache line at a time. */
#ifndef NM_COVER_MAP_STRIDE_H
#define NM_COVER_MAP_STRIDE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { NM_BLANK_STRIDE = 64 };

/* The compiler turns these into the machine's vector instructions. */
static inline bool nm_stride_is_blank(const void *stride)
{
    uint64_t __attribute__((vector_size(16))) any = { 0 }, part;
#pragma GCC unroll 4
    for (size_t at = 0; at < NM_BLANK_STRIDE; at += sizeof part) {
        memcpy(&part, (const uint8_t *)stride + at, sizeof part);
        any |= part;
    }
    return (any[0] | any[1]) == 0;
}

#endif
