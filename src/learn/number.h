/* The ways in which a binary message spells a number. */
#ifndef NM_LEARN_NUMBER_H
#define NM_LEARN_NUMBER_H

#include "base/error.h"
#include "base/span.h"

struct nm_number_form {
    const char *type; /* its name in a description */
    size_t width;     /* 0 where it varies. A varint has seven bits a byte, lowest first */
    bool little_endian;
};

/* As ASN.1 has it: one byte under 128, or else 128 plus how many bytes follow. */
extern const struct nm_number_form nm_ber_length_form;

/* Widest first, since a narrow number also fits wherever a wide one is small. Ends with zeroes. */
extern const struct nm_number_form nm_number_forms[];

/* NULL when there is none of that width. */
const struct nm_number_form *nm_number_form(size_t width, bool little_endian);

/* Gives how many bytes the number at the offset takes, or 0 when it is not all there. */
size_t nm_number_read(const struct nm_number_form *form, struct nm_span bytes, size_t at,
                      uint64_t *out);

#endif
