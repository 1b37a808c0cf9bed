/* For tests of rules: a protocol, and a conversation in it that has been judged. */
#ifndef NM_TESTS_JUDGING_H
#define NM_TESTS_JUDGING_H

#include "rules/judge.h"

struct judging {
    struct nm_protocol *protocol;
    struct nm_session session;
    struct nm_judge judge;
    struct nm_buffer ids;
};

/* `description` is a built-in name, or the text of one. */
void judging_open(struct judging *judging, const char *description);
void judging_close(struct judging *judging);

/* Judges a new conversation. A "|" parts its turns, and a turn that starts with "<" is the
 * server's. */
void judging_talk(struct judging *judging, struct nm_span conversation);

/* Plays a case with no server, and judges it. */
void judging_send(struct judging *judging, const struct nm_case *test);

/* The ids of the rules that have this outcome, in the description's order, parted by spaces. */
const char *judging_ids(struct judging *judging, unsigned outcome);

#endif
