/* Every random choice is drawn from one of these, so that a seed repeats a run. */
#ifndef NM_BASE_RNG_H
#define NM_BASE_RNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* SplitMix64. Any value is a good seed: struct nm_rng rng = { seed }. */
struct nm_rng {
    uint64_t state;
};

/* Spreads each bit over the whole word. */
static inline uint64_t nm_scramble(uint64_t word)
{
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

static inline uint64_t nm_rng_next(struct nm_rng *rng)
{
    return nm_scramble(rng->state += 0x9e3779b97f4a7c15U);
}

/* Folds a value into a hash. The order matters. */
static inline uint64_t nm_mix(uint64_t hash, uint64_t value)
{
    return nm_scramble(hash * 0x9e3779b97f4a7c15U + value + 1);
}

/* 0 to limit - 1, or 0 when the limit is 0. */
static inline size_t nm_rng_below(struct nm_rng *rng, size_t limit)
{
    return limit == 0 ? 0 : (size_t)(nm_rng_next(rng) % limit);
}

static inline size_t nm_rng_between(struct nm_rng *rng, size_t least, size_t most)
{
    return least + nm_rng_below(rng, most - least + 1);
}

static inline bool nm_rng_one_in(struct nm_rng *rng, size_t chances)
{
    return nm_rng_below(rng, chances) == 0;
}

/* From 0 up to, but not including, 1. */
static inline double nm_rng_fraction(struct nm_rng *rng)
{
    return (double)(nm_rng_next(rng) >> 11) * 0x1p-53;
}

void nm_rng_fill(struct nm_rng *rng, uint8_t *bytes, size_t size);

/* An index, in proportion to its weight; count when every weight is 0. */
size_t nm_rng_weighted(struct nm_rng *rng, const double *weights, size_t count);

#endif
