/* A set of byte strings to try in messages. All zeroes is an empty one. */
#ifndef NM_MUTATE_WORDS_H
#define NM_MUTATE_WORDS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/rng.h"

enum { NM_MAX_WORDS = 1 << 16, NM_MAX_WORD_SIZE = 4096, NM_MAX_DICTIONARY_SIZE = 16 << 20 };

struct nm_words {
    NM_ARRAY(struct nm_span) list;
    struct nm_map seen;
    struct nm_arena arena;
};

void nm_words_free(struct nm_words *words);

/* Copies the word. False when it is empty, known already, or past a limit. */
bool nm_words_add(struct nm_words *words, struct nm_span word);

/* Empty when there are no words. */
struct nm_span nm_words_pick(const struct nm_words *words, struct nm_rng *rng);

/* Reads an AFL dictionary: lines of name="value", or a folder with a file for each word. A
 * malformed line is skipped with a warning. */
NM_MUST_USE enum nm_status nm_words_load(struct nm_words *words, const char *path,
                                         struct nm_error *err);
NM_MUST_USE enum nm_status nm_words_parse(struct nm_words *words, const char *path,
                                          struct nm_span text, struct nm_error *err);

#endif
