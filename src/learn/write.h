/* The last pass: a study as the text of a description. */
#ifndef NM_LEARN_WRITE_H
#define NM_LEARN_WRITE_H

#include "learn/study.h"

void nm_write_messages(struct nm_study *study, struct nm_buffer *out);
void nm_write_text_replies(const struct nm_study *study, struct nm_buffer *out);
void nm_write_binary_replies(struct nm_study *study, struct nm_buffer *out);
/* False, writing nothing, unless the replies are ASN.1. */
bool nm_write_ber_replies(const struct nm_study *study, struct nm_buffer *out);
void nm_write_states(const struct nm_study *study, struct nm_buffer *out);

/* The fields that the examples have in common, each on a new line. */
void nm_write_fields(struct nm_study *study, const struct nm_rows *examples, bool is_address,
                     struct nm_buffer *out);

/* A length over the rest of its record, from its name on. */
void nm_write_length(const struct nm_number_form *form, int uncounted, struct nm_buffer *out);

/* In quotes, or in hexadecimal where it is not text. A very long one is cut. */
void nm_write_string(struct nm_span bytes, struct nm_buffer *out);

/* Whether most replies end with a line that starts with the request's own tag. Lines before that
 * one are then interim. */
bool nm_replies_are_tagged(const struct nm_study *study);

/* "greets" on a line of its own, if the server speaks first. */
void nm_write_greets(const struct nm_study *study, struct nm_buffer *out);

enum { NM_MOST_VALUES = 6 };

/* The first few that differ. */
struct nm_values {
    struct nm_span items[NM_MOST_VALUES];
    size_t count;
};

void nm_values_add(struct nm_values *values, struct nm_span value);

/* As a field's defaults: strings, or numbers where there is a form. */
void nm_write_values(const struct nm_values *values, const struct nm_number_form *form,
                     struct nm_buffer *out);

#endif
