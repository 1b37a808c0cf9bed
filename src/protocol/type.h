/* Layouts. A field is a type with a name: each use of a named type is a copy of it, so a node of a
 * tree needs only one pointer. Types never contain themselves: a recursive one is unrolled, each
 * level holding the next. */
#ifndef NM_PROTOCOL_TYPE_H
#define NM_PROTOCOL_TYPE_H

#include "protocol/expr.h"

struct nm_transform;

enum {
    NM_MAX_TYPE_DEPTH = 256,
    NM_MAX_NODES = 16384, /* in one parsed message; what lies beyond becomes stray bytes */
};

enum nm_kind {
    NM_BYTES,     /* leaf */
    NM_INTEGER,   /* leaf */
    NM_RECORD,    /* a child for each field, in order; stray bytes may lie between them */
    NM_LIST,      /* a child for each item; `optional` is a list of at most one */
    NM_CHOICE,    /* one child: the alternative taken */
    NM_TRANSFORM, /* a child whose bytes are encoded; then one for each argument, with no bytes on
                     the wire */
};

/* Where a leaf of bytes ends, unless a size field says. */
enum nm_extent {
    NM_EXTENT_OPEN,    /* at one of `stops`, or else where the following field starts */
    NM_EXTENT_LITERAL, /* it is one of `values`, or is missing */
    NM_EXTENT_EOL,     /* CRLF, or a bare LF */
    NM_EXTENT_FIXED,   /* `width` bytes */
    NM_EXTENT_RUN,     /* while the bytes are in `charset` */
};

enum nm_encoding {
    NM_BIG_ENDIAN,
    NM_LITTLE_ENDIAN,
    NM_BITS, /* packed with its neighbours, high bit first; its node has a number and no bytes */
    NM_DECIMAL,
    NM_HEXADECIMAL,
    NM_VARINT,     /* seven bits a byte, low ones first */
    NM_ZIGZAG,     /* a varint whose lowest bit is the sign */
    NM_BASE128,    /* seven bits a byte, high ones first */
    NM_BER_LENGTH, /* below 128 in one byte; else a byte that counts the big-endian ones after it */
    NM_SHORTEST,   /* two's complement, in as few bytes as it takes */
    NM_PREFIXED,   /* in the low bits of one byte; if those are all set, a varint adds to it */
};

/* SPFuzz's head classes. An unnamed literal is a marker, and a derived size or count a length. */
enum nm_head { NM_CONTENT, NM_HEAD_COMMAND, NM_HEAD_MARKER, NM_HEAD_VERSION, NM_HEAD_LENGTH };

enum nm_selection {
    NM_SELECT_BY_TRIAL, /* one of { ... }: the first whose keys match */
    NM_SELECT_BY_FIELD, /* by NAME { ... } */
    NM_SELECT_BY_CHAIN, /* by kind { ... }: an earlier kind(...) field announced it */
    NM_SELECT_BY_VALUE, /* by EXPRESSION { ... } */
};

struct nm_types {
    const struct nm_type **items;
    size_t count, capacity;
};

/* One of a list's default items. */
struct nm_item {
    const struct nm_type *type;
    bool maybe; /* only in some varied messages */
};

struct nm_items {
    struct nm_item *items;
    size_t count, capacity;
};

struct nm_type {
    enum nm_kind kind;
    size_t id;                       /* below protocol->type_count */
    const struct nm_name *field;     /* NULL for an unnamed field, an item or a message */
    const struct nm_name *type_name; /* the nearest named type that it is a copy of, or NULL */
    enum nm_head head;
    bool key;     /* its value tells which message or alternative this is */
    bool fixed;   /* never to be mutated; holds for all that it contains */
    bool address; /* a host or port that the server may dial; holds for all that it contains */
    bool aside;   /* goes over the second connection, so is no part of the message's bytes */
    bool sized;   /* empty unless a size field says otherwise */
    bool pause;   /* no bytes: sending waits here for a reply */
    const struct nm_name *recursion; /* of the recursive type that it is one level of, or NULL */
    const struct nm_expr *argument;  /* it holds this value for the transform around it; or NULL */

    const char *secret;         /* the secret param that one of its values is made from, or NULL */
    struct nm_constants values; /* valid ones; the first is the default */
    struct nm_constants tries;  /* others worth sending */
    const struct nm_abnf_syntax *like; /* varied values may also be drawn from this */
    const struct nm_expr *derived;     /* leaves only; or NULL */
    struct nm_types stops;             /* `until`: literals, which it does not take */

    /* NM_BYTES */
    enum nm_extent extent;
    bool text;       /* never runs past the end of its line */
    bool any_case;   /* for comparing with values and keys */
    bool whole_word; /* a literal that no letter or digit may follow */
    bool line_start; /* a stop that counts only at the start of a line */
    const bool *charset;

    /* NM_INTEGER */
    enum nm_encoding encoding;
    unsigned bits;
    bool is_signed;                   /* its numbers are two's complement, in all 64 bits */
    uint8_t prefix_bits, prefix_mark; /* NM_PREFIXED: the low bits, and what the others are */
    size_t width; /* in bytes. Digits: the least, or 0. NM_BITS: of the group, on its first field */

    /* NM_RECORD: the fields. NM_CHOICE: the alternatives. NM_LIST: the one item type */
    struct nm_types children;
    const struct nm_transform *transform;

    /* NM_LIST */
    size_t most; /* 1 for `optional`, otherwise SIZE_MAX */
    bool any_order;
    struct nm_span separator;        /* written between items; it has no node */
    NM_ARRAY(struct nm_items) lists; /* valid contents; the first is the default */

    /* NM_CHOICE */
    enum nm_selection selection;
    bool spelled_out; /* in a choice's `usual`: a copy of that choice, with a string as its value */
    bool backtracks;  /* first of { ... }: the first alternative that parses without a flaw */
    const struct nm_path *selector; /* NM_SELECT_BY_FIELD */
    const struct nm_expr *chooser;  /* NM_SELECT_BY_VALUE */
    struct nm_types usual;          /* the valid alternatives; the first is the default */
    struct nm_constants
        selectors; /* on an alternative: the values that pick it; none for `other` */

    /* Worked out by the compiler. */
    const uint64_t *is, *holds; /* sets of name ids */
    size_t fixed_bits;          /* its size when that never varies, otherwise SIZE_MAX */
    size_t default_nodes;
    unsigned depth;
    size_t keys; /* in it and in its records */
    uint64_t
        first_bytes[4]; /* those that its leading literal can start with; none if it has none */
    bool has_lines;     /* a line end is part of its layout */
    bool has_pauses;
};

/* The type of bytes that belong to no field. */
extern const struct nm_type nm_stray_type;

static inline bool nm_type_is_leaf(const struct nm_type *type)
{
    return type->kind == NM_BYTES || type->kind == NM_INTEGER;
}

static inline bool nm_name_in(const uint64_t *set, const struct nm_name *name)
{
    return set != NULL && (set[name->id / 64] >> name->id % 64 & 1) != 0;
}

/* For names from paths. Is this the field's name, or that of a type that it is a copy of? */
static inline bool nm_type_is(const struct nm_type *type, const struct nm_name *name)
{
    return nm_name_in(type->is, name);
}

/* Can something inside it, at any depth, have the name? */
static inline bool nm_type_holds(const struct nm_type *type, const struct nm_name *name)
{
    return nm_name_in(type->holds, name);
}

static inline bool nm_type_is_optional(const struct nm_type *type)
{
    return type->kind == NM_LIST && type->most == 1;
}

/* What it starts with: itself, or the first field of its records. */
static inline const struct nm_type *nm_type_opener(const struct nm_type *type)
{
    while (type->kind == NM_RECORD && type->children.count > 0)
        type = type->children.items[0];
    return type;
}

/* Its field name, or else its type's name, or else "". */
const char *nm_type_label(const struct nm_type *type);

/* The largest number that an integer type holds. */
uint64_t nm_type_largest(const struct nm_type *type);

/* The number as the type would hold it: cut to its bits, with its sign extended. */
uint64_t nm_type_wrap(const struct nm_type *type, uint64_t number);

#endif
