/* What a script defines, between reading it and writing the description. All of it is in the arena.
 */
#ifndef NM_FORMATS_BOOFUZZ_MODEL_H
#define NM_FORMATS_BOOFUZZ_MODEL_H

#include "base/buffer.h"
#include "base/map.h"
#include "formats/boofuzz/python_reader.h"

struct nm_bf_place {
    const char *path;
    unsigned line;
};

enum nm_bf_kind {
    NM_BF_REQUEST,
    NM_BF_BLOCK,
    NM_BF_STATIC,
    NM_BF_DELIMITER,
    NM_BF_STRING,
    NM_BF_BYTES,
    NM_BF_INTEGER,
    NM_BF_REPEAT
};

/* What `math` does to a size: (size + before) / step * rise. All zeroes is nothing. */
struct nm_bf_stairs {
    int64_t before, step, rise;
};

/* A value that follows another field: stairs(function(message.target)) + offset. */
struct nm_bf_link {
    struct nm_span target; /* empty when there is none */
    const char *function;  /* as the language names it; NULL for a copy */
    struct nm_bf_stairs stairs;
    int64_t offset;
    struct nm_bf_element *message; /* an earlier one, or NULL for this one */
    bool from_reply;               /* target is then the text before the value, in its reply */
};

/* A block's `dep`: it is sent only when another field's value compares so. */
struct nm_bf_condition {
    struct nm_span field, comparison;
    struct nm_py_value values;
};

struct nm_bf_element {
    enum nm_bf_kind kind;
    struct nm_bf_place place;
    struct nm_span name;
    bool fixed;
    const char *head_class; /* or NULL */
    struct nm_bf_link link;

    struct nm_span bytes;      /* the default; of an aligned block, its padding pattern */
    struct nm_py_value others; /* a list: a group's values, or else values to try */
    bool is_group, is_sized;

    uint64_t number;
    size_t width; /* in bytes */
    bool little_endian, as_digits;

    NM_ARRAY(struct nm_bf_element *) children;
    struct nm_bf_element *outer; /* where additions go once this block ends */
    struct nm_bf_condition condition;
    size_t modulus;

    /* Of a request. One that has only been named by s_get is not defined. */
    bool defined, has_prefix;
    uint64_t weight;
    struct nm_bf_element *open; /* the block that takes additions */
    struct nm_bf_element *predecessor;
    struct nm_bf_field *tree;
};

struct nm_bf_edge {
    struct nm_bf_element *from, *to; /* from is NULL at the start of a session */
    struct nm_bf_place place;
};

/* One of SPFuzz's dependency calls, kept until every script is read. */
struct nm_bf_dependency {
    struct nm_py_call call;
    struct nm_bf_place place;
};

struct nm_bf_model {
    struct nm_arena *arena;
    struct nm_import *import;
    const char *path; /* of the script being read */
    NM_ARRAY(struct nm_bf_element *) requests;
    NM_ARRAY(struct nm_bf_edge) edges;
    NM_ARRAY(struct nm_bf_dependency) dependencies;
    struct nm_bf_element *current;
    struct nm_map request_names, reported;
    size_t padding; /* bytes that `size` arguments have added */
    bool udp;
    unsigned port;
};

/* The same words at the same place are kept once. */
void nm_bf_lose(struct nm_bf_model *model, struct nm_bf_place place, const char *format, ...)
    NM_PRINTF(3, 4);

/* The latest request of that name, made undefined if there is none. */
struct nm_bf_element *nm_bf_request(struct nm_bf_model *model, struct nm_span name);
struct nm_bf_element *nm_bf_new_request(struct nm_bf_model *model, struct nm_span name);

/* Makes the block or primitive that a call describes; NULL when the call is not one. *pushes says
 * that it is of the s_ style, and joins the current request. */
struct nm_bf_element *nm_bf_construct(struct nm_bf_model *model, const struct nm_py_call *call,
                                      bool *pushes);
bool nm_bf_is_constructor(struct nm_span name);

/* Makes the link go through the function too. False, changing nothing, if it has no such form. */
bool nm_bf_link_math(struct nm_bf_link *link, const struct nm_py_call *call,
                     const struct nm_py_value *function);

NM_MUST_USE enum nm_status nm_bf_write(struct nm_bf_model *model, const char *name,
                                       struct nm_error *err);

/* For "%.*s": a name from the script, cut to a length that suits a message. */
#define NM_BF_QUOTE(span)                                                                          \
    (int)NM_MIN((span).size, 60), (span).size > 0 ? (const char *)(span).bytes : ""

static inline bool nm_bf_is(struct nm_span span, const char *text)
{
    return nm_span_equal(span, nm_span_of_text(text));
}

/* Whether the word is among those of a list separated by spaces, and where. */
size_t nm_bf_word_position(const char *list, struct nm_span word);

static inline bool nm_bf_is_among(struct nm_span word, const char *list)
{
    return nm_bf_word_position(list, word) != NM_NOT_FOUND;
}

#endif
