/* What the player's files share. player.c runs a case from a snapshot or the start, turns.c plays
 * one step on one connection, answers.c the requests that no step answers, and company.c a case
 * with several connections. */
#ifndef NM_PLAY_PLAYER_PARTS_H
#define NM_PLAY_PLAYER_PARTS_H

#include "play/endings.h"
#include "play/snapshots.h"

struct nm_company;

struct nm_player {
    struct nm_player_config config;
    struct nm_target *target;
    struct nm_rng rng;
    struct nm_snapshots snapshots;
    struct nm_play_state own;
    struct nm_play_state *progress; /* `own`, a slot's while saving, or a further connection's */
    struct nm_session probe;
    struct nm_tunnel probe_tunnel;
    struct nm_protocol *tls; /* the tunnels' description, once one is needed */
    bool tls_has_worked;
    struct nm_buffer unwrapped; /* what an answer carried through the tunnel */
    const struct nm_play_options *options;
    uint64_t unsavable; /* the key of a prefix that the target would not save */
    uint64_t lead_in_cost;
    size_t held; /* messages that wait for the step that they are joined with */
    NM_ARRAY(uint32_t) carried_features; /* new ones, from a saving that failed */
    struct nm_endings endings;

    struct nm_company *company; /* NULL until a case has needed it */
    unsigned connection;        /* that `progress` belongs to */
    bool is_over;               /* for every connection */
    struct nm_case as_sent;     /* of a recorded run, if the protocol has answers */
    size_t moment;              /* the latest in the recording */
};

/* Starts `progress` afresh, on a connection that has just drawn this greeting. */
NM_MUST_USE enum nm_status nm_player_greet(struct nm_player *player, const struct nm_answer *answer,
                                           struct nm_error *err);

/* Adds a turn to `progress`, unless the step is withheld or does not reach the server. */
NM_MUST_USE enum nm_status nm_player_take_turn(struct nm_player *player, const struct nm_step *step,
                                               bool last, struct nm_error *err);

/* Sends default answers until it is that message's moment, or for NULL as long as there are
 * requests. If the moment does not come, the session has ended. */
NM_MUST_USE enum nm_status nm_player_answer_until(struct nm_player *player,
                                                  const struct nm_message *wanted,
                                                  struct nm_error *err);
void nm_player_note_sending(struct nm_player *player, const struct nm_step *step);

/* Before a client's step: waits for the request that it answers, or gives one that it does not its
 * default answer. */
NM_MUST_USE enum nm_status nm_player_attend_to_requests(struct nm_player *player,
                                                        const struct nm_step *step,
                                                        struct nm_error *err);

void nm_player_receive(struct nm_player *player, const struct nm_answer *answer);

/* Closes or resets the connection, with whatever bytes were joined to that. */
NM_MUST_USE enum nm_status nm_player_leave(struct nm_player *player, enum nm_act act,
                                           struct nm_error *err);

/* Of the connection in use; NULL unless the run is recorded. */
struct nm_recording *nm_player_recording(const struct nm_player *player);

/* Do the options end the case after this reply to a step? `next` is its connection's, or NULL. */
bool nm_player_gives_up(const struct nm_player *player, size_t step, const struct nm_event *reply,
                        const struct nm_step *next);

/* Plays the whole case on the session that has just begun, and fills in the run but for its result.
 */
NM_MUST_USE enum nm_status nm_company_play(struct nm_player *player, const struct nm_case *test,
                                           struct nm_run *run, struct nm_error *err);

/* That of a further connection, if the latest such case opened it; else NULL. */
const struct nm_play_state *nm_company_state(const struct nm_company *company, unsigned connection);

void nm_company_free(struct nm_company *company); /* NULL is allowed */

#endif
