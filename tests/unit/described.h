/* For tests of the language: a description compiled from a string, with an arena and a session. */
#ifndef NM_TESTS_DESCRIBED_H
#define NM_TESTS_DESCRIBED_H

#include "message/session.h"
#include "protocol/compile.h"

struct described {
    struct nm_protocol *protocol;
    struct nm_arena arena;
    struct nm_session session;
};

/* `text` is a description, or the name of a built-in one. */
void described_open(struct described *d, const char *text);
void described_close(struct described *d);

/* A message with its default values. */
struct nm_step described_step(struct described *d, const char *message);

/* The bytes that the session writes for that. */
struct nm_span described_send(struct described *d, const char *message);

/* Feeds the session, and returns its latest event. */
const struct nm_event *described_feed(struct described *d, enum nm_party from,
                                      struct nm_span bytes);

struct nm_node *described_field(const struct nm_node *root, const char *names);

#endif
