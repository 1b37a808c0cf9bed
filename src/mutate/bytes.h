/* Changes to a string of bytes: AFL's stages, and the values that servers trip over. */
#ifndef NM_MUTATE_BYTES_H
#define NM_MUTATE_BYTES_H

#include "base/buffer.h"
#include "mutate/words.h"

/* No change lets a value grow past this. */
enum { NM_MAX_VALUE_SIZE = 70000 };

/* Where words come from, the most trusted first. */
enum nm_word_source {
    NM_WORDS_DICTIONARY,  /* -x */
    NM_WORDS_DESCRIPTION, /* values in valid sessions */
    NM_WORDS_COMPARED,    /* what the server compared our bytes with */
    NM_WORDS_BINARY,      /* strings in the server's binary */
    NM_WORD_SOURCES
};

struct nm_bytes_edit {
    struct nm_buffer *value;
    struct nm_rng *rng;
    const struct nm_words *words; /* NM_WORD_SOURCES of them */
    struct nm_span donor;         /* a like value from another case; may be empty */
};

void nm_bytes_flip(struct nm_bytes_edit *edit);
void nm_bytes_arithmetic(struct nm_bytes_edit *edit);
void nm_bytes_interesting(struct nm_bytes_edit *edit);
void nm_bytes_dictionary(struct nm_bytes_edit *edit);
void nm_bytes_havoc(struct nm_bytes_edit *edit);
void nm_bytes_splice(struct nm_bytes_edit *edit);

/* Format strings, path traversal, globs, quoting and the like. */
void nm_bytes_troublesome(struct nm_bytes_edit *edit);
/* Puts a boundary or a neighbour in the place of a number written as text. */
void nm_bytes_text_number(struct nm_bytes_edit *edit);
void nm_bytes_long_run(struct nm_bytes_edit *edit);
/* Drops, repeats or replaces one of the words or separators in a text. */
void nm_bytes_token(struct nm_bytes_edit *edit);

enum nm_sweep_list { NM_SWEEP_SIZES, NM_SWEEP_NUMBERS, NM_SWEEP_TEXT, NM_SWEEP_BYTES };

/* Makes the nth of a fixed list of changes. False past its end. */
bool nm_bytes_sweep(struct nm_bytes_edit *edit, enum nm_sweep_list list, size_t nth);

/* A value at the edge of some integer type, cut to so many bits. */
uint64_t nm_boundary_integer(struct nm_rng *rng, unsigned bits);

/* From any source that has words; empty when none has. */
struct nm_span nm_bytes_pick_word(const struct nm_bytes_edit *edit);

/* nm_buffer_replace within the size limit. `with` may lie inside the value. */
void nm_bytes_put(struct nm_bytes_edit *edit, size_t at, size_t removed, struct nm_span with);
/* Inserts `count` copies, or as many as the limit allows. `unit` may lie inside the value. */
void nm_bytes_repeat(struct nm_bytes_edit *edit, size_t at, struct nm_span unit, size_t count);

#endif
