/* What tshark's fields say of binary messages: their types, their lengths and their statuses. */
#ifndef NM_LEARN_DISSECTED_H
#define NM_LEARN_DISSECTED_H

#include "learn/study.h"

/* Marks the field that tells each request's type. False when no request has one. */
bool nm_dissected_mark_types(struct nm_study *study);

/* From a field's name to how it counts, for those whose values show them to be lengths. The caller
 * frees it. */
struct nm_map nm_dissected_lengths(const struct nm_study *study);

/* Adds a request's fields to its parts. */
void nm_dissected_insert(struct nm_part *message, struct nm_arena *arena,
                         const struct nm_dissected_message *dissected,
                         const struct nm_map *lengths);

/* What the value that starts at this byte of the request means, or nothing. */
struct nm_span nm_dissected_meaning(const struct nm_exchange *exchange, const uint8_t *at);

/* The name of the field that is exactly these bytes of the request, or NULL. */
const char *nm_dissected_name(struct nm_arena *arena, const struct nm_exchange *exchange,
                              struct nm_span bytes);

/* The first number in a reply whose name says that it is a status, or NULL. */
const struct nm_dissected_field *nm_dissected_status(const struct nm_dissected_message *reply);

#endif
