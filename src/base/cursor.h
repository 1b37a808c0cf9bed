/* The one bounds check through which foreign bytes are read. A refused read moves nothing. */
#ifndef NM_BASE_CURSOR_H
#define NM_BASE_CURSOR_H

#include "base/error.h"
#include "base/span.h"

struct nm_cursor {
    struct nm_span span;
    size_t at;
};

static inline struct nm_cursor nm_cursor_over(struct nm_span span)
{
    return (struct nm_cursor){ .span = span };
}

static inline size_t nm_cursor_left(const struct nm_cursor *cursor)
{
    return cursor->span.size - cursor->at;
}

static inline struct nm_span nm_cursor_rest(const struct nm_cursor *cursor)
{
    return nm_span_slice(cursor->span, cursor->at, SIZE_MAX);
}

NM_MUST_USE static inline bool nm_cursor_take(struct nm_cursor *cursor, size_t size,
                                              struct nm_span *out)
{
    /* Subtract, never add: size comes off the wire, and at + size can wrap. */
    if (size > nm_cursor_left(cursor))
        return false;
    *out = nm_span_slice(cursor->span, cursor->at, size);
    cursor->at += size;
    return true;
}

NM_MUST_USE static inline bool nm_cursor_skip(struct nm_cursor *cursor, size_t size)
{
    struct nm_span skipped;
    return nm_cursor_take(cursor, size, &skipped);
}

/* Unsigned integers of 1 to 8 bytes. */
NM_MUST_USE bool nm_cursor_big_endian(struct nm_cursor *cursor, size_t width, uint64_t *out);
NM_MUST_USE bool nm_cursor_little_endian(struct nm_cursor *cursor, size_t width, uint64_t *out);

/* The next line without its LF or CRLF; the last needs neither. False at the end. */
NM_MUST_USE bool nm_cursor_line(struct nm_cursor *cursor, struct nm_span *out);

/* The same for a file that an editor saved, where a CR alone ends a line too. */
NM_MUST_USE bool nm_cursor_saved_line(struct nm_cursor *cursor, struct nm_span *out);

/* The next run of bytes that are not white space. False when there is none. */
NM_MUST_USE bool nm_cursor_word(struct nm_cursor *cursor, struct nm_span *out);

#endif
