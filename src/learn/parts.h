/* A message cut into parts, each of which becomes a field. */
#ifndef NM_LEARN_PARTS_H
#define NM_LEARN_PARTS_H

#include "base/arena.h"
#include "learn/number.h"

enum nm_role {
    /* In text. */
    NM_ROLE_LITERAL,
    NM_ROLE_KEYWORD,
    NM_ROLE_WORD,
    NM_ROLE_DECIMAL,
    NM_ROLE_BODY_SIZE,
    /* In binary messages. */
    NM_ROLE_KIND,
    NM_ROLE_INTEGER,
    NM_ROLE_LENGTH, /* of all that follows it in its row */
    NM_ROLE_SIZE,   /* of one later part of its row */
    NM_ROLE_GROUP,
    NM_ROLE_STRING, /* after its size */
    NM_ROLE_LABELS, /* strings, then a zero */
    NM_ROLE_TERMINATED,
    NM_ROLE_FIXED,
    NM_ROLE_CHECKSUM,
    /* In both. */
    NM_ROLE_OPEN, /* bytes that end where the next part starts */
    NM_ROLE_COUNTER,
    NM_ROLE_TOKEN,
};

struct nm_parts {
    struct nm_part *items;
    size_t count, capacity;
};

struct nm_part {
    enum nm_role role;
    struct nm_span bytes;              /* inside the message */
    struct nm_span label;              /* the word that names it, in text */
    const char *name;                  /* for its field, where more is known than its role */
    const struct nm_number_form *form; /* of a binary number, or of a string's size */
    int uncounted;                     /* of a length: see nm_length_prefix */
    struct nm_span counted;            /* by a size; for a length, only where it ends matters */
    struct nm_parts children;          /* of a group */
    const struct nm_learned_token *token;
    const char *checksum; /* its derivation */
    bool is_mark;         /* a pass found it: a message's layout must keep it */
};

static inline const uint8_t *nm_end_of(struct nm_span bytes)
{
    return bytes.bytes + bytes.size;
}

/* Several examples of one thing. */
struct nm_rows {
    struct nm_parts *items;
    size_t count, capacity;
};

/* The mark that starts first at or after this byte, or NULL. */
const struct nm_part *nm_next_mark(const struct nm_parts *marks, const uint8_t *from);

bool nm_is_marked(const struct nm_parts *marks, struct nm_span bytes);

/* Adds a mark, unless it overlaps one. */
bool nm_mark(struct nm_parts *marks, struct nm_arena *arena, struct nm_part mark);

/* Letters, digits, and the punctuation that is found inside names and numbers. */
bool nm_is_in_word(uint8_t byte);

/* Takes the next word off the front of text, with what came before it. */
bool nm_take_word(struct nm_span *rest, struct nm_span *word);

/* Whether the word, which lies in the text, names a value: a colon or an equals sign follows. */
bool nm_is_label(struct nm_span text, struct nm_span word);

#endif
