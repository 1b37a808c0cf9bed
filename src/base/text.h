/* Turning foreign bytes into text that is safe to show, and back. */
#ifndef NM_BASE_TEXT_H
#define NM_BASE_TEXT_H

#include "base/buffer.h"

/* Printable ASCII only: \r \n \t \\ \" and \xHH stand for the rest. C and Python read it too. */
void nm_text_escape(struct nm_buffer *out, struct nm_span bytes);

/* The reverse. False at a bad escape, whose offset goes to *bad_at. */
NM_MUST_USE bool nm_text_unescape(struct nm_buffer *out, struct nm_span text, size_t *bad_at);

/* For a terminal: keeps lines, tabs and well-formed UTF-8, and escapes every control code. */
void nm_text_printable(struct nm_buffer *out, struct nm_span bytes);

void nm_text_hex(struct nm_buffer *out, struct nm_span bytes);
NM_MUST_USE bool nm_text_unhex(struct nm_buffer *out, struct nm_span digits);

/* One word for a POSIX shell, quoted where it needs to be. */
void nm_text_shell_word(struct nm_buffer *out, const char *word);
/* Each of them so, after a blank. */
void nm_text_shell_words(struct nm_buffer *out, const char *const *words, size_t count);

/* "Did you mean": start with { .typed = word }, offer each name, then read best. */
struct nm_suggestion {
    const char *typed;
    const char *best; /* NULL when nothing is close */
    size_t distance;
};

void nm_suggestion_offer(struct nm_suggestion *suggestion, const char *name);

#endif
