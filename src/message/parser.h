/* What the files of the parser share: parse.c descends through containers, parse_choices.c picks
 * alternatives, parse_transforms.c decodes, parse_leaves.c finds where leaves end, and
 * parse_bounds.c turns size, count and kind fields into bounds. */
#ifndef NM_MESSAGE_PARSER_H
#define NM_MESSAGE_PARSER_H

#include "message/eval.h"
#include "message/parse.h"

enum { NM_MAX_PROMISES = 32 };

/* What a kind(...) field announced. */
struct nm_link {
    const struct nm_node *field; /* or NULL */
    bool ends;                   /* it has the value for "nothing follows" */
};

/* One field being parsed. */
struct nm_parse_frame {
    struct nm_parse_frame *up;
    struct nm_node *node, *last_child;
    size_t start, end;
    bool exact;  /* it takes all up to `end` */
    bool closed; /* `end` is set by a size or a stop, so more input would not move it */

    /* Records. While the fields up to run_last are parsed, a size ends them all at `limit`. */
    size_t index, limit, run_last;
    bool in_run;

    /* Lists and choices. */
    bool counted;
    uint64_t count;
    struct nm_link link, next_link;
};

/* What a field said about a later one. */
struct nm_promise {
    enum nm_operation what; /* SIZE, COUNT or KIND */
    const struct nm_name *first, *last;
    const struct nm_parse_frame *scope;
    bool direct; /* the field is one of the scope's own */
    uint64_t value;
    struct nm_link link;
};

struct nm_parser {
    struct nm_arena *arena;
    const struct nm_scope *past; /* NULL outside a session */
    struct nm_node *holder;      /* the transform whose content this parses, or NULL */
    struct nm_span bytes;
    size_t at;
    unsigned bit; /* already read of the byte at `at` */
    struct nm_parse_frame *top;
    bool whole, lines, starved;
    bool after_gap; /* the latest leaf was missing */
    size_t *budget; /* of nodes and searching, shared with the parsers that this one starts */
    size_t nodes;

    /* A probe reads only as far as the keys. */
    size_t keys_left, key_bytes, hidden;
    bool halted, short_of_keys;

    size_t promise_count;
    struct nm_promise *promises; /* NM_MAX_PROMISES of them */
};

enum { NM_KEYS_DIFFER = -1, NM_NO_KEYS = 0 };

/* parse.c. Otherwise than the above, how many bytes of keys match at the cursor. */
int nm_match_keys(struct nm_parser *p, const struct nm_type *type);
int nm_match_message_keys(struct nm_arena *arena, const struct nm_scope *past,
                          const struct nm_type *type, struct nm_span bytes, bool *short_of_keys);
struct nm_parsed nm_parse_in(struct nm_arena *arena, const struct nm_scope *past,
                             const struct nm_type *type, struct nm_span bytes, bool whole);
struct nm_node *nm_parse_field(struct nm_parser *p, const struct nm_type *type);

/* A parser for other bytes or another purpose, which draws on the same budget. */
struct nm_node *nm_parse_apart(struct nm_parser *inner, const struct nm_type *type, size_t end,
                               bool closed);

/* For expressions over what has been parsed, seen from the field on top. */
struct nm_scope nm_parser_scope(const struct nm_parser *p);

void nm_take_stray(struct nm_parser *p, struct nm_parse_frame *into, size_t end);
void nm_fall_short(struct nm_parser *p, struct nm_parse_frame *frame);

/* parse_choices.c. The first alternative whose keys match, or else the first with none; or NULL. */
const struct nm_type *nm_try_alternatives(struct nm_parser *p, const struct nm_type *choice,
                                          int *score);
void nm_parse_choice(struct nm_parser *p);

/* parse_transforms.c */
void nm_parse_transform(struct nm_parser *p);

/* parse_leaves.c */
void nm_parse_leaf(struct nm_parser *p);

/* The size of the type's leading literal if that is at `at`, or else NM_NOT_FOUND. */
size_t nm_opener_size(const struct nm_parser *p, const struct nm_type *type, size_t at, size_t end);
bool nm_opener_is_cut(const struct nm_parser *p, const struct nm_type *type, size_t end);

/* Where the open-ended field on top ends. */
size_t nm_open_end(struct nm_parser *p);

/* Is one of the list's own stops at the cursor? Does what follows the list start there? */
bool nm_at_own_stop(const struct nm_parser *p);
bool nm_at_successor(const struct nm_parser *p);

/* parse_bounds.c: after the leaf on top is read, before any field is, and after a container. */
void nm_make_promise(struct nm_parser *p);
void nm_keep_promises(struct nm_parser *p);
void nm_drop_promises(struct nm_parser *p);

/* As nm_parse_message_after, for a whole unit that the layer could not open. */
struct nm_parsed nm_parse_opaque_message(const struct nm_scope *past,
                                         const struct nm_protocol *protocol, size_t state,
                                         struct nm_span bytes);

#endif
