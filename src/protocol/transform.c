#include "protocol/transform.h"

#include "protocol/base64.h"
#include "protocol/expr.h"

#include <ctype.h>
#include <stdio.h>

#define ZLIB_CONST
#include <zlib.h>

static uint8_t *make_room(struct nm_coding *coding, size_t size)
{
    uint8_t *bytes = NM_NEW(coding->arena, uint8_t, size + 1);
    coding->out = nm_span_of(bytes, size);
    return bytes;
}

static bool end_at(struct nm_coding *coding, const uint8_t *end)
{
    coding->out.size = (size_t)(end - coding->out.bytes);
    return true;
}

static bool read_hex(struct nm_span text, size_t at, size_t digits, uint64_t *out)
{
    struct nm_span part = nm_span_slice(text, at, digits);
    return part.size == digits && nm_span_to_number(part, 16, out);
}

static bool encode_base64(struct nm_coding *coding)
{
    coding->out = nm_base64_encode(coding->arena, coding->in);
    return true;
}

static bool decode_base64(struct nm_coding *coding)
{
    return nm_base64_decode(coding->arena, coding->in, &coding->out);
}

static bool encode_hex(struct nm_coding *coding)
{
    uint8_t *out = make_room(coding, coding->in.size * 2);
    for (size_t i = 0; i < coding->out.size; i++)
        out[i] = (uint8_t) "0123456789abcdef"[coding->in.bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
    return true;
}

static bool decode_hex(struct nm_coding *coding)
{
    uint8_t *out = make_room(coding, coding->in.size / 2);
    uint64_t byte = 0;
    for (size_t at = 0; at < coding->in.size; at += 2) {
        if (!read_hex(coding->in, at, 2, &byte))
            return false;
        *out++ = (uint8_t)byte;
    }
    return true;
}

/* RFC 3986: all but its unreserved characters. */
static bool encode_percent(struct nm_coding *coding)
{
    uint8_t *out = make_room(coding, coding->in.size * 3);
    for (size_t i = 0; i < coding->in.size; i++) {
        uint8_t byte = coding->in.bytes[i];
        if (isalnum(byte) || (byte != 0 && strchr("-._~", byte) != NULL))
            *out++ = byte;
        else
            out += snprintf((char *)out, 4, "%%%02X", byte);
    }
    return end_at(coding, out);
}

static bool decode_percent(struct nm_coding *coding)
{
    uint8_t *out = make_room(coding, coding->in.size);
    for (size_t at = 0; at < coding->in.size; at++) {
        uint64_t byte = coding->in.bytes[at];
        if (byte == '%') {
            if (!read_hex(coding->in, at + 1, 2, &byte))
                return false;
            at += 2;
        }
        *out++ = (uint8_t)byte;
    }
    return end_at(coding, out);
}

static bool apply_mask(struct nm_coding *coding)
{
    const struct nm_value *key = &coding->args[0];
    uint8_t number = (uint8_t)key->number;
    struct nm_span mask = key->bytes.size > 0 ? key->bytes : nm_span_of(&number, 1);
    uint8_t *out = make_room(coding, coding->in.size);
    for (size_t i = 0; i < coding->in.size; i++)
        out[i] = coding->in.bytes[i] ^ mask.bytes[i % mask.size];
    return true;
}

static bool quote(struct nm_coding *coding, bool json)
{
    uint8_t *out = make_room(coding, coding->in.size * (json ? 6 : 2) + 2);
    *out++ = '"';
    for (size_t i = 0; i < coding->in.size; i++) {
        uint8_t byte = coding->in.bytes[i];
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        if (json && byte < ' ')
            out += snprintf((char *)out, 7, "\\u%04x", byte);
        else
            *out++ = byte;
    }
    *out++ = '"';
    return end_at(coding, out);
}

/* Cuts the input to the string that it starts with, and gives what lies between the marks. */
static bool find_string(struct nm_coding *coding, struct nm_span *inside)
{
    struct nm_span in = coding->in;
    if (in.size > 0 && in.bytes[0] != '"')
        return false;
    for (size_t at = 1; at < in.size; at += in.bytes[at] == '\\' ? 2 : 1) {
        if (in.bytes[at] == '\n')
            return false;
        if (in.bytes[at] == '"') {
            *inside = nm_span_slice(in, 1, at - 1);
            coding->in.size = at + 1;
            return true;
        }
    }
    coding->wants_more = true;
    return false;
}

static bool encode_quoted(struct nm_coding *coding)
{
    return quote(coding, false);
}

static bool decode_quoted(struct nm_coding *coding)
{
    struct nm_span text;
    if (!find_string(coding, &text))
        return false;
    uint8_t *out = make_room(coding, text.size);
    for (size_t at = 0; at < text.size; at++) {
        at += text.bytes[at] == '\\';
        *out++ = text.bytes[at];
    }
    return end_at(coding, out);
}

static bool encode_json(struct nm_coding *coding)
{
    return quote(coding, true);
}

static uint8_t *put_utf8(uint8_t *out, uint64_t point)
{
    unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (uint8_t)(more == 0 ? point : 0xff80U >> more | point >> 6 * more);
    while (more-- > 0)
        *out++ = (uint8_t)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

/* Reads the digits after the "u" at *at, and the second half of a surrogate pair. */
static bool read_code_point(struct nm_span text, size_t *at, uint64_t *point)
{
    uint64_t low = 0;
    if (!read_hex(text, *at + 1, 4, point))
        return false;
    *at += 4;
    if (*point >> 10 == 0x36 && nm_span_equal(nm_span_slice(text, *at + 1, 2), NM_SPAN("\\u")) &&
        read_hex(text, *at + 3, 4, &low) && low >> 10 == 0x37) {
        *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
        *at += 6;
    }
    return true;
}

static bool decode_json(struct nm_coding *coding)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    struct nm_span text;
    if (!find_string(coding, &text))
        return false;
    uint8_t *out = make_room(coding, text.size);
    for (size_t at = 0; at < text.size; at++) {
        if (text.bytes[at] != '\\') {
            *out++ = text.bytes[at];
            continue;
        }
        const char *letter = memchr(letters, text.bytes[++at], sizeof letters - 1);
        uint64_t point = 0;
        if (letter != NULL)
            *out++ = (uint8_t)meanings[letter - letters];
        else if (text.bytes[at] == 'u' && read_code_point(text, &at, &point))
            out = put_utf8(out, point);
        else
            return false;
    }
    return end_at(coding, out);
}

enum { RAW_DEFLATE = -MAX_WBITS, ZLIB_FORMAT = MAX_WBITS, GZIP_FORMAT = MAX_WBITS + 16 };

/* The streams are kept from call to call, so that a test allocates nothing. */
static bool compress_content(struct nm_coding *coding)
{
    enum { MEMORY_LEVEL = 4 }; /* its hash table is cleared for each message */
    static _Thread_local z_stream streams[3];
    int bits = coding->transform->window_bits;
    z_stream *stream = &streams[(bits > RAW_DEFLATE) + (bits > ZLIB_FORMAT)];
    if (stream->state == NULL && deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, bits, MEMORY_LEVEL,
                                              Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    deflateReset(stream);
    stream->next_out = make_room(coding, deflateBound(stream, coding->in.size));
    stream->avail_out = (uInt)coding->out.size;
    stream->next_in = coding->in.bytes;
    stream->avail_in = (uInt)coding->in.size;
    return deflate(stream, Z_FINISH) == Z_STREAM_END && end_at(coding, stream->next_out);
}

static bool expand_content(struct nm_coding *coding)
{
    enum { PIECE = 1 << 14 };
    static _Thread_local z_stream stream;
    static _Thread_local struct nm_buffer plain;
    if (stream.state == NULL && inflateInit(&stream) != Z_OK)
        return false;
    int status = inflateReset2(&stream, coding->transform->window_bits);
    stream.next_in = coding->in.bytes;
    stream.avail_in = (uInt)coding->in.size;
    for (nm_buffer_clear(&plain); status == Z_OK && plain.size <= NM_MAX_DECODED_SIZE;) {
        stream.next_out = nm_buffer_reserve(&plain, PIECE);
        stream.avail_out = PIECE;
        status = inflate(&stream, Z_NO_FLUSH);
        plain.size += PIECE - stream.avail_out;
    }
    coding->wants_more = status == Z_BUF_ERROR;
    coding->out.size = plain.size; /* on failure too: the parser counts the work */
    if (status != Z_STREAM_END)
        return false;
    coding->in.size -= stream.avail_in;
    coding->out = nm_arena_copy(coding->arena, nm_buffer_span(&plain));
    return true;
}

static const struct nm_transform transforms[] = {
    { "base64", encode_base64, decode_base64, .text = true, .hides_keys = true },
    { "hex", encode_hex, decode_hex, .text = true },
    { "percent", encode_percent, decode_percent, .text = true },
    { "xor", apply_mask, apply_mask, .arg_count = 1 },
    { "quoted", encode_quoted, decode_quoted, .text = true, .ends_itself = true, .quotes = true },
    { "json_quoted", encode_json, decode_json, .text = true, .ends_itself = true, .quotes = true },
    { "deflate", compress_content, expand_content, .ends_itself = true,
      .window_bits = RAW_DEFLATE },
    { "zlib", compress_content, expand_content, .ends_itself = true, .window_bits = ZLIB_FORMAT },
    { "gzip", compress_content, expand_content, .ends_itself = true, .window_bits = GZIP_FORMAT },
    { 0 },
};

const struct nm_transform *nm_transform_named(const char *name)
{
    for (const struct nm_transform *transform = transforms; transform->name != NULL; transform++)
        if (strcmp(transform->name, name) == 0)
            return transform;
    return NULL;
}

static bool call(struct nm_coding *coding, const struct nm_hook *function)
{
    const struct nm_hook_context context = { .arena = coding->arena, .hook = function };
    struct nm_value args[NM_MAX_ARGUMENTS + 1] = { { .bytes = coding->in } }, result = { 0 };
    for (size_t i = 0; i < coding->arg_count; i++)
        args[i + 1] = coding->args[i];
    if (!function->compute(&context, NULL, args, coding->arg_count + 1, &result))
        return false;
    coding->out = result.bytes;
    return result.presence == NM_KNOWN && !result.numeric;
}

static bool call_encoder(struct nm_coding *coding)
{
    return call(coding, coding->transform->encoder);
}

static bool call_decoder(struct nm_coding *coding)
{
    return call(coding, coding->transform->decoder);
}

struct nm_transform nm_transform_of(const struct nm_hook *encoder, const struct nm_hook *decoder)
{
    return (struct nm_transform){ "coded", call_encoder, call_decoder, .encoder = encoder,
                                  .decoder = decoder };
}
