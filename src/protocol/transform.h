/* Encodings around a layout, whose content still has fields. */
#ifndef NM_PROTOCOL_TRANSFORM_H
#define NM_PROTOCOL_TRANSFORM_H

#include "protocol/hook.h"

enum { NM_MAX_DECODED_SIZE = 16 << 20 };

/* One encoding or decoding. */
struct nm_coding {
    const struct nm_transform *transform;
    struct nm_arena *arena;
    const struct nm_value *args;
    size_t arg_count;
    struct nm_span in, out; /* a transform that ends by itself cuts `in` to what it decoded */
    bool wants_more;        /* decoding failed only because `in` ended too soon */
};

struct nm_transform {
    const char *name;
    bool (*encode)(struct nm_coding *coding);
    bool (*decode)(struct nm_coding *coding);
    size_t arg_count;
    bool text;        /* it never runs past the end of its line */
    bool hides_keys;  /* those inside do not tell messages apart */
    bool ends_itself; /* decoding finds its end */
    bool quotes;      /* it starts with a quotation mark, and its value is that of its content */
    int window_bits;  /* as zlib takes them: they also name the format */
    const struct nm_hook *encoder, *decoder; /* of coded(...) */
};

/* NULL when there is none. */
const struct nm_transform *nm_transform_named(const char *name);

/* The transform that two functions make. */
struct nm_transform nm_transform_of(const struct nm_hook *encoder, const struct nm_hook *decoder);

#endif
