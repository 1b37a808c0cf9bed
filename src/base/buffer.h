/* Bytes that grow. All zeroes is an empty buffer; clearing one keeps its memory. */
#ifndef NM_BASE_BUFFER_H
#define NM_BASE_BUFFER_H

#include "base/memory.h"
#include "base/span.h"

struct nm_buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void nm_buffer_free(struct nm_buffer *buffer);

static inline void nm_buffer_clear(struct nm_buffer *buffer)
{
    buffer->size = 0;
}

static inline struct nm_span nm_buffer_span(const struct nm_buffer *buffer)
{
    return nm_span_of(buffer->bytes, buffer->size);
}

/* Room for so many more bytes, at the end. The caller adds what it used to size. */
NM_NEVER_NULL uint8_t *nm_buffer_reserve(struct nm_buffer *buffer, size_t more);

/* What is added must not lie inside the buffer, which may move. */
void nm_buffer_add(struct nm_buffer *buffer, struct nm_span span);
void nm_buffer_add_text(struct nm_buffer *buffer, const char *text);
void nm_buffer_add_byte(struct nm_buffer *buffer, uint8_t byte);
void nm_buffer_add_run(struct nm_buffer *buffer, uint8_t byte, size_t count);
void nm_buffer_add_big_endian(struct nm_buffer *buffer, size_t width, uint64_t value);
void nm_buffer_add_little_endian(struct nm_buffer *buffer, size_t width, uint64_t value);
void nm_buffer_printf(struct nm_buffer *buffer, const char *format, ...) NM_PRINTF(2, 3);

/* Replaces `removed` bytes from `at`, both clamped to the buffer. */
void nm_buffer_replace(struct nm_buffer *buffer, size_t at, size_t removed, struct nm_span with);

/* The bytes as a C string, valid until the next change. */
NM_NEVER_NULL const char *nm_buffer_text(struct nm_buffer *buffer);

#endif
