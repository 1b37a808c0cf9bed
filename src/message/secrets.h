/* A secret param's value is in no tree of a case. Its fields hold a stand-in, the description's
 * default, and a session puts the value in as it sends a field that has not been changed. */
#ifndef NM_MESSAGE_SECRETS_H
#define NM_MESSAGE_SECRETS_H

#include "message/session.h"

/* The constant that this field stands in for, or NULL. */
const struct nm_constant *nm_stands_in_for(const struct nm_node *node);

void nm_secrets_fill_in(struct nm_node *root);

/* The reverse, for a tree that was made from bytes. Fields that will be computed from a secret get
 * their defaults. */
void nm_secrets_take_out(struct nm_node *root);

/* Gives the fields that hold a param's former value its present one. */
void nm_params_update(struct nm_arena *arena, struct nm_node *root);

/* Did the client send anything else in the field of a secret that was given? */
bool nm_session_has_wrong_secret(const struct nm_session *session);

/* For a word from elsewhere, such as the server's memory, which mutations would spread. */
bool nm_word_is_secret(const struct nm_protocol *protocol, struct nm_span word);

#endif
