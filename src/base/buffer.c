#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void nm_buffer_free(struct nm_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct nm_buffer){ 0 };
}

uint8_t *nm_buffer_reserve(struct nm_buffer *buffer, size_t more)
{
    if (buffer->bytes == NULL || more > buffer->capacity - buffer->size) {
        size_t needed = more > SIZE_MAX - buffer->size ? SIZE_MAX : buffer->size + more;
        buffer->capacity = NM_MAX(needed, buffer->capacity * 2 + 64);
        buffer->bytes = nm_resize(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->size;
}

void nm_buffer_add(struct nm_buffer *buffer, struct nm_span span)
{
    if (span.size == 0)
        return;
    memcpy(nm_buffer_reserve(buffer, span.size), span.bytes, span.size);
    buffer->size += span.size;
}

void nm_buffer_add_text(struct nm_buffer *buffer, const char *text)
{
    nm_buffer_add(buffer, nm_span_of_text(text));
}

void nm_buffer_add_byte(struct nm_buffer *buffer, uint8_t byte)
{
    *nm_buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

void nm_buffer_add_run(struct nm_buffer *buffer, uint8_t byte, size_t count)
{
    memset(nm_buffer_reserve(buffer, count), byte, count);
    buffer->size += count;
}

void nm_buffer_add_big_endian(struct nm_buffer *buffer, size_t width, uint64_t value)
{
    for (size_t i = width; i-- > 0;)
        nm_buffer_add_byte(buffer, (uint8_t)(value >> (8 * i)));
}

void nm_buffer_add_little_endian(struct nm_buffer *buffer, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++)
        nm_buffer_add_byte(buffer, (uint8_t)(value >> (8 * i)));
}

void nm_buffer_printf(struct nm_buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int size = vsnprintf((char *)nm_buffer_reserve(buffer, room), room, format, args);
        va_end(args);
        if (size < 0)
            return;
        if ((size_t)size < room) {
            buffer->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void nm_buffer_replace(struct nm_buffer *buffer, size_t at, size_t removed, struct nm_span with)
{
    at = NM_MIN(at, buffer->size);
    removed = NM_MIN(removed, buffer->size - at);
    nm_buffer_reserve(buffer, with.size);
    uint8_t *place = buffer->bytes + at;
    memmove(place + with.size, place + removed, buffer->size - at - removed);
    if (with.size > 0)
        memcpy(place, with.bytes, with.size);
    buffer->size = buffer->size - removed + with.size;
}

const char *nm_buffer_text(struct nm_buffer *buffer)
{
    *nm_buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->bytes;
}
