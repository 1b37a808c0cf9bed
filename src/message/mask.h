/* Keeps secret params out of text that people read and publish. */
#ifndef NM_MESSAGE_MASK_H
#define NM_MESSAGE_MASK_H

#include "message/session.h"

/* A shorter value is masked only in its own fields. Elsewhere it may well be a common word, and
 * the masks would give it away. */
enum { NM_SHORTEST_MASKED = 8 };

/* Appends the bytes, with <NAME> wherever a secret's value shows, or a long piece of it: in either
 * case, in base64, in hexadecimal, or escaped. */
void nm_mask_values(const struct nm_protocol *protocol, struct nm_span bytes,
                    struct nm_buffer *out);

/* The same for text that has names and keys among it, where only a whole value counts. It gives
 * back `text` itself if that shows none. */
const char *nm_mask_whole_values(const struct nm_protocol *protocol, const char *text,
                                 struct nm_arena *arena);

/* As nm_mask_values, for text. */
const char *nm_mask_text(const struct nm_protocol *protocol, const char *text,
                         struct nm_arena *arena);

/* Appends an event's plain bytes, with the secrets' fields masked too. A mutation can keep a field
 * from being recognised, so `sent`, if not NULL, is the tree that they were made from, and they
 * start `offset` bytes into it. */
void nm_mask_event(const struct nm_protocol *protocol, const struct nm_event *event,
                   const struct nm_node *sent, size_t offset, struct nm_buffer *out);

bool nm_shows_secret(struct nm_span bytes, const struct nm_param *param);

/* Do the bytes end with the first few of a secret that was given, in any of its spellings? */
bool nm_ends_in_start_of_secret(const struct nm_protocol *protocol, struct nm_span bytes);

#endif
