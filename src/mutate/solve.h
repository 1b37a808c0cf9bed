/* Works out the bytes that would give an operand the value that a branch wants, from how it moved
 * when those bytes were changed. That sees through offsets, factors, masks and shifts. */
#ifndef NM_MUTATE_SOLVE_H
#define NM_MUTATE_SOLVE_H

#include "mutate/substitute.h"

/* The most bytes that one operand is solved for: enough for a number of 64 bits as text. */
enum { NM_MOST_INFLUENCES = 20 };

/* What one change to a byte made of the operand. */
struct nm_influence {
    size_t at;
    uint8_t byte;
    uint64_t operand;
};

struct nm_equation {
    const struct nm_view *view;
    uint64_t have, want;
    size_t width;
    const struct nm_influence *influences; /* by `at` */
    size_t count;
};

/* For influences of one to each byte, as a number: in binary, or in decimal or hex text. */
void nm_solve_as_number(const struct nm_equation *equation, struct nm_splices *out);

/* For influences that each flip one bit. It gets as many bits of the operand right as it can. */
void nm_solve_by_bits(const struct nm_equation *equation, struct nm_splices *out);

/* The amount x for which have + x * slope is `want`, in so many bytes; or else the nearest. */
int64_t nm_solve_linear(uint64_t have, uint64_t want, int64_t slope, size_t width);

#endif
