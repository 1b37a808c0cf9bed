/* Grammars in ABNF (RFC 5234, with RFC 7405's %s and %i), as the RFCs print them: matching text
 * against a rule, and making text that matches it or just fails to.
 *
 *     nm_abnf_new -> nm_abnf_add ... -> nm_abnf_compile for each rule that is used
 *
 * Everything lives in the arena given to nm_abnf_new, and nothing changes once it is compiled. */
#ifndef NM_PROTOCOL_ABNF_H
#define NM_PROTOCOL_ABNF_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/rng.h"

struct nm_abnf;        /* a set of rules, which starts with the core ones (ALPHA, DIGIT, ...) */
struct nm_abnf_syntax; /* one rule, compiled */

struct nm_abnf_error {
    /* Points into a text given to nm_abnf_add. NULL when the fault is the name given to
     * nm_abnf_compile. */
    const uint8_t *at;
    char text[200];
    const char *suggestion; /* a rule name close to an unknown one, or NULL */
};

NM_NEVER_NULL struct nm_abnf *nm_abnf_new(struct nm_arena *arena);

/* Reads rules, indented or not, with ";" or "#" comments, up to the end of the text or to a "}"
 * outside quotes and comments. *used is that place. The text must outlive the last compile.
 * A rule of an earlier text may be defined anew, or extended with "=/". */
NM_MUST_USE bool nm_abnf_add(struct nm_abnf *grammar, struct nm_span text, size_t *used,
                             struct nm_abnf_error *error);

/* After the last nm_abnf_add: is every name that a rule mentions defined? */
NM_MUST_USE bool nm_abnf_check(const struct nm_abnf *grammar, struct nm_abnf_error *error);

/* Names ignore case. NULL for an unknown name, or for a rule whose automaton would be too large. */
const struct nm_abnf_syntax *nm_abnf_compile(struct nm_abnf *grammar, struct nm_span name,
                                             struct nm_abnf_error *error);

/* One table look-up a byte. A rule that contains itself is followed NM_ABNF_MAX_RECURSION deep. */
enum { NM_ABNF_MAX_RECURSION = 4 };
bool nm_abnf_matches(const struct nm_abnf_syntax *syntax, struct nm_span text);

/* The size of the longest start of the text that matches, or NM_NOT_FOUND. */
size_t nm_abnf_longest_match(const struct nm_abnf_syntax *syntax, struct nm_span text);

/* Appends a random match of modest size, printable where the rule allows. */
void nm_abnf_generate(const struct nm_abnf_syntax *syntax, struct nm_rng *rng,
                      struct nm_buffer *out);

/* Appends a match of exactly this size, keeping the start and end of `like` (which may be empty)
 * where it can. False, with nothing appended, when it finds none. */
NM_MUST_USE bool nm_abnf_generate_sized(const struct nm_abnf_syntax *syntax, struct nm_span like,
                                        size_t size, struct nm_rng *rng, struct nm_buffer *out);

/* Appends `like` with one byte inserted, replaced or removed, so that it does not match. It adds
 * no CR or LF. False, with nothing appended, when it finds no such change. */
NM_MUST_USE bool nm_abnf_near_miss(const struct nm_abnf_syntax *syntax, struct nm_span like,
                                   struct nm_rng *rng, struct nm_buffer *out);

#endif
