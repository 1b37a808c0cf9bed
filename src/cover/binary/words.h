/* The short strings among a binary's constants: a server's keywords are some of them. */
#ifndef NM_COVER_BINARY_WORDS_H
#define NM_COVER_BINARY_WORDS_H

#include "base/map.h"
#include "cover/binary/binary.h"

enum { NM_MIN_WORD = 3, NM_MAX_WORD = 32, NM_MAX_BINARY_WORDS = 16384 };

/* All zeroes is an empty list. The words point into their binaries. */
struct nm_binary_words {
    NM_ARRAY(struct nm_span) list;
    struct nm_map seen;
};

/* Adds those that the list lacks, in the file's order. Sentences and formats are passed over. */
void nm_binary_words_add(struct nm_binary_words *words, const struct nm_binary *binary);
void nm_binary_words_free(struct nm_binary_words *words);

#endif
