#include "base/rng.h"

void nm_rng_fill(struct nm_rng *rng, uint8_t *bytes, size_t size)
{
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % sizeof word == 0)
            word = nm_rng_next(rng);
        bytes[i] = (uint8_t)word;
    }
}

size_t nm_rng_weighted(struct nm_rng *rng, const double *weights, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i];
    double point = nm_rng_fraction(rng) * total;
    size_t chosen = count;
    for (size_t i = 0; i < count && point >= 0; i++) {
        if (weights[i] > 0)
            chosen = i;
        point -= weights[i];
    }
    return chosen;
}
