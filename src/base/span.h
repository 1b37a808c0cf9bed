/* Bytes that someone else owns. */
#ifndef NM_BASE_SPAN_H
#define NM_BASE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct nm_span {
    const uint8_t *bytes; /* may be NULL when size is 0 */
    size_t size;
};

#define NM_NOT_FOUND SIZE_MAX

/* For string literals, which may hold zero bytes. NM_SPAN_INIT suits static tables. */
#define NM_SPAN_INIT(literal)                                                                      \
    {                                                                                              \
        (const uint8_t *)(literal), sizeof(literal) - 1                                            \
    }
#define NM_SPAN(literal) ((struct nm_span)NM_SPAN_INIT(literal))

static inline struct nm_span nm_span_of(const void *bytes, size_t size)
{
    return (struct nm_span){ .bytes = bytes, .size = size };
}

static inline struct nm_span nm_span_of_text(const char *text)
{
    return nm_span_of(text, strlen(text));
}

/* Clamped to the span, so SIZE_MAX means "the rest". */
static inline struct nm_span nm_span_slice(struct nm_span span, size_t from, size_t size)
{
    if (span.size == 0)
        return span;
    if (from > span.size)
        from = span.size;
    return nm_span_of(span.bytes + from, size < span.size - from ? size : span.size - from);
}

static inline bool nm_span_equal(struct nm_span a, struct nm_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static inline bool nm_span_starts_with(struct nm_span span, struct nm_span start)
{
    return nm_span_equal(nm_span_slice(span, 0, start.size), start);
}

static inline bool nm_span_ends_with(struct nm_span span, struct nm_span end)
{
    return end.size <= span.size &&
           nm_span_equal(nm_span_slice(span, span.size - end.size, end.size), end);
}

bool nm_span_equal_any_case(struct nm_span a, struct nm_span b);

/* The offset of the first match, or NM_NOT_FOUND. */
size_t nm_span_find(struct nm_span span, struct nm_span wanted);

/* Without the ASCII white space at either end. */
struct nm_span nm_span_trim(struct nm_span span);

/* Without a UTF-8 byte order mark. */
struct nm_span nm_span_skip_bom(struct nm_span span);

/* Digits of the base (2 to 16) and nothing else. False when empty or past 64 bits. */
bool nm_span_to_number(struct nm_span span, unsigned base, uint64_t *out);

uint64_t nm_span_hash(struct nm_span span, uint64_t seed);

#endif
