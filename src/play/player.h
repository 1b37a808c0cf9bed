/* Plays cases on a target: makes each message's bytes from the replies so far, sends them, and
 * reads what comes back. Where the executor can, it saves sessions so as not to repeat a prefix. */
#ifndef NM_PLAY_PLAYER_H
#define NM_PLAY_PLAYER_H

#include "executor/target.h"
#include "formats/recording.h"
#include "rules/judge.h"

struct nm_heap_request;

struct nm_player_config {
    const struct nm_protocol *protocol;
    struct nm_target_config target; /* the transport and the usual port come from the protocol */
    uint64_t seed;                  /* for the random values in messages */
    bool times_cost;                /* a run costs the time that it took, not what was counted */
    bool keep_addresses;            /* send no address that the description does not offer */
    bool tls;                       /* starts on connect, whatever the description says */
    const char *key_log;            /* if not NULL, this file gets recorded runs' TLS secrets */
    uint64_t *messages;             /* if not NULL, counts those that the server receives */
};

/* What a message did to the other connections. */
enum nm_effect_on_others { NM_REACHED_NONE, NM_DROPPED_ANOTHER, NM_WROTE_TO_ANOTHER };

/* One step of a case, as it went. */
struct nm_turn {
    const struct nm_message *message; /* as the server would read its bytes */
    const struct nm_event *reply;     /* the last that it drew, or NULL */
    size_t first_event, end_event;    /* in the session */
    struct nm_span upload;            /* what it carried over the second connection */
    const struct nm_node *filled_in;  /* the tree that was sent, if it may hold a secret; or NULL */
    bool ended;                       /* its connection */
    enum nm_effect_on_others reach;
    unsigned connection;
    enum nm_act act; /* unless it sends, `message` only has the act's name */
};

/* Lasts until the player's next call. */
struct nm_run {
    const struct nm_session *session;
    const struct nm_judge *judge;    /* of what reached the server */
    const struct nm_event *greeting; /* or NULL */
    const struct nm_turn *turns;     /* the steps that reached the server, from the first */
    size_t turn_count;
    size_t resumed_at;     /* so many of them were not sent again */
    uint64_t lead_in_cost; /* of what came between those and the end of the prefix */
    bool withheld;         /* it stopped at a message that may not be sent */
    struct nm_result result;
    struct nm_case as_sent; /* if it was recorded and has answers: with the default ones too */

    /* For a case with company. Its session then holds only the events of all, in order, and nothing
     * is judged: what one client draws may be meant for what another sent. */
    const uint8_t *connections; /* by event; NULL for any other case */
    bool served_together;       /* a client was answered while an earlier one was still there */
};

struct nm_play_options {
    size_t prefix; /* so many steps are worth saving after, since other cases will share them */
    bool once;     /* they are not: only use what is saved already */
    size_t give_up_after; /* not 0: end there if the last of so many steps is rejected */

    bool spares_captives;  /* end too where a mail's body, say, would follow a refused DATA */
    bool may_skip_hang_up; /* a saved server need not run its end of the session */

    const struct nm_probing *probing;   /* or NULL */
    const struct nm_heap_request *heap; /* if not NULL, what the heap guard is to do */
    uint64_t seed;                      /* not 0: the random values in messages start from this */

    /* If not NULL, gets the conversation as it went over the wire, in the arena. */
    struct nm_recording *recording;
    struct nm_arena *arena;
    bool inside_tls; /* where TLS carries the protocol, it gets what was carried instead */
};

struct nm_player;

NM_MUST_USE enum nm_status nm_player_open(const struct nm_player_config *config,
                                          struct nm_player **out, struct nm_error *err);
void nm_player_close(struct nm_player *player); /* NULL is allowed */

/* Goes on with the same server, by another description over the same transport. Nothing may have
 * been saved. */
void nm_player_change_protocol(struct nm_player *player, const struct nm_protocol *protocol);

struct nm_target *nm_player_target(const struct nm_player *player);

/* Saves the prefix ahead of time, so that a trace or watch sees only what comes after it. Saving
 * can itself end in a fault, or reach new code: the next run reports that. */
NM_MUST_USE enum nm_status nm_player_prepare(struct nm_player *player, const struct nm_case *test,
                                             size_t prefix, struct nm_error *err);

/* `options` may be NULL. Where the executor takes no company, such a case is played only as far as
 * it is alone, and is unfaithful. */
NM_MUST_USE enum nm_status nm_player_play(struct nm_player *player, const struct nm_case *test,
                                          const struct nm_play_options *options, struct nm_run *run,
                                          struct nm_error *err);

/* The class of the turn's reply, or "closed" or "silence". */
const char *nm_turn_class(const struct nm_turn *turn);

/* Equal for cases whose first so many steps are alike. */
uint64_t nm_case_key(const struct nm_case *test, size_t steps);

/* The conversation of a run that was not recorded, message by message, in the arena. */
const struct nm_recording *nm_run_recording(const struct nm_run *run, struct nm_arena *arena);

/* Equal for runs that drew the same reply classes in the same order. */
uint64_t nm_run_replies_hash(const struct nm_run *run);

#endif
