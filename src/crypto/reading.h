/* How layers read the messages that they follow. Each function gives nothing, or 0, where the bytes
 * end too soon, and so do all later calls. */
#ifndef NM_CRYPTO_READING_H
#define NM_CRYPTO_READING_H

#include "base/cursor.h"

static inline struct nm_span nm_take(struct nm_cursor *cursor, size_t size)
{
    struct nm_span bytes;
    if (nm_cursor_take(cursor, size, &bytes))
        return bytes;
    cursor->at = cursor->span.size;
    return (struct nm_span){ 0 };
}

static inline uint64_t nm_take_number(struct nm_cursor *cursor, size_t width)
{
    struct nm_cursor digits = nm_cursor_over(nm_take(cursor, width));
    uint64_t number;
    return nm_cursor_big_endian(&digits, width, &number) ? number : 0;
}

/* Bytes that follow their size. */
static inline struct nm_span nm_take_vector(struct nm_cursor *cursor, size_t width)
{
    return nm_take(cursor, nm_take_number(cursor, width));
}

static inline void nm_put_number(uint8_t *at, size_t width, uint64_t number)
{
    for (size_t i = width; i-- > 0; number >>= 8)
        at[i] = (uint8_t)number;
}

#endif
