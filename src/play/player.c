#include "play/player.h"

#include "base/clock.h"
#include "crypto/tls.h"
#include "executor/heap_link.h"
#include "play/player_parts.h"
#include "protocol/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Counted microseconds: for a trap, and for a message of a prefix, where a login may be dear. */
enum { PROBE_HIT_COST = 2, LEAD_IN_COST = 300 };

static const struct nm_play_options no_options;

static enum nm_status await_client(struct nm_player_config *config, struct nm_error *err)
{
    struct nm_target_config *target = &config->target;
    if (config->tls || config->protocol->over_tls || target->executor == NM_EXECUTOR_CONNECT ||
        target->way_in == NM_ON_STDIO || target->socket_path != NULL)
        return nm_fail(err, NM_BAD_INPUT,
                       "--play server does not go with --connect, --socket, --stdio, or a "
                       "protocol inside TLS");
    if (target->port == 0 && target->usual_port == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "--play server needs --port: the one that the client calls");
    const struct nm_param *certificate = nm_protocol_param(config->protocol, "certificate");
    target->way_in = NM_CALLS_US;
    target->certificate = certificate != NULL ? certificate->value : NM_SPAN("");
    return NM_OK;
}

enum nm_status nm_player_open(const struct nm_player_config *config, struct nm_player **out,
                              struct nm_error *err)
{
    struct nm_player *player = nm_alloc(1, sizeof *player);
    player->config = *config;
    player->rng.state = config->seed;
    player->progress = &player->own;
    nm_play_state_init(&player->own, config->protocol);
    nm_session_init(&player->probe, config->protocol, 0);

    struct nm_target_config *target = &player->config.target;
    target->transport = config->protocol->transport;
    target->usual_port = config->protocol->port;
    target->usual_from_port = config->protocol->from_port;
    enum nm_status status =
        config->protocol->plays_server ? await_client(&player->config, err) : NM_OK;
    if (status == NM_OK)
        status = nm_target_open(target, &player->target, err);
    if (status != NM_OK) {
        player->target = NULL;
        nm_player_close(player);
        return status;
    }
    nm_snapshots_init(&player->snapshots, config->protocol, nm_target_slots(player->target));
    *out = player;
    return NM_OK;
}

void nm_player_close(struct nm_player *player)
{
    if (player == NULL)
        return;
    if (player->target != NULL)
        nm_target_close(player->target);
    nm_snapshots_free(&player->snapshots);
    nm_play_state_free(&player->own);
    nm_session_free(&player->probe);
    nm_tunnel_free(&player->probe_tunnel);
    nm_protocol_free(player->tls);
    nm_buffer_free(&player->unwrapped);
    free(player->carried_features.items);
    nm_endings_free(&player->endings);
    nm_company_free(player->company);
    free(player);
}

void nm_player_change_protocol(struct nm_player *player, const struct nm_protocol *protocol)
{
    nm_play_state_free(&player->own);
    nm_session_free(&player->probe);
    nm_company_free(player->company);
    player->company = NULL;
    player->config.protocol = protocol;
    player->own = (struct nm_play_state){ 0 };
    nm_play_state_init(&player->own, protocol);
    nm_session_init(&player->probe, protocol, 0);
}

struct nm_target *nm_player_target(const struct nm_player *player)
{
    return player->target;
}

static enum nm_status log_keys(const struct nm_play_state *progress, const char *path,
                               struct nm_error *err)
{
    struct nm_buffer lines = { 0 };
    nm_tls_write_key_log(&progress->session, &lines);
    if (progress->tunnel.started)
        nm_tls_write_key_log(&progress->tunnel.session, &lines);
    if (lines.size == 0)
        return NM_OK;
    enum nm_status status = NM_OK;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || !nm_write_all(fd, nm_buffer_span(&lines)))
        status = nm_fail_errno(err, errno, "writing to SSLKEYLOGFILE, %s", path);
    if (fd >= 0)
        close(fd);
    nm_buffer_free(&lines);
    return status;
}

/* Sends the steps from where the session stands, up to `end`. */
static enum nm_status advance(struct nm_player *player, const struct nm_case *test, size_t end,
                              struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    player->held = 0;
    size_t first = progress->turns.count, prefix = player->options->prefix;
    bool is_timed = player->config.times_cost && first < prefix;
    uint64_t began = is_timed ? nm_clock_nanoseconds() : 0;
    for (size_t at = first; at < end && !progress->ended; at++) {
        if (at == prefix && at > first)
            player->lead_in_cost =
                is_timed ? (nm_clock_nanoseconds() - began) / 1000 : (at - first) * LEAD_IN_COST;
        NM_TRY(nm_player_answer_until(player, test->steps.items[at].message, err));
        if (progress->ended)
            break;
        const struct nm_probing *probing = player->options->probing;
        if (probing != NULL && at >= probing->from_step)
            nm_target_probe(player->target, probing, at);
        NM_TRY(nm_player_take_turn(player, &test->steps.items[at], at + 1 == end, err));
        if (progress->turns.count <= at)
            break;
        if (nm_player_gives_up(player, at, progress->turns.items[at].reply,
                               at + 1 < end ? &test->steps.items[at + 1] : NULL))
            break;
    }
    return NM_OK;
}

/* Opens a session from the slot, or from the start when there is none or the target lost it. */
static enum nm_status start_from(struct nm_player *player, struct nm_snapshot **slot,
                                 struct nm_error *err)
{
    bool resumed = false;
    if (*slot != NULL)
        NM_TRY(nm_target_resume(player->target, (size_t)(*slot - player->snapshots.slots), &resumed,
                                err));
    if (resumed) {
        nm_play_state_branch(player->progress, &(*slot)->progress);
        player->is_over = false;
        return NM_OK;
    }
    if (*slot != NULL)
        nm_snapshots_forget(&player->snapshots, *slot);
    *slot = NULL;
    struct nm_answer greeting;
    player->is_over = false;
    NM_TRY(nm_target_begin(player->target, &greeting, err));
    return nm_player_greet(player, &greeting, err);
}

/* A fault here comes again when the whole case is played, but new code is reported only once. */
static enum nm_status abandon_saving(struct nm_player *player, uint64_t key, struct nm_error *err)
{
    player->unsavable = key;
    struct nm_result result;
    NM_TRY(nm_target_end(player->target, &result, err));
    for (size_t i = 0; i < result.new_feature_count; i++)
        NM_PUSH(player->carried_features, result.new_features[i]);
    return NM_OK;
}

static enum nm_status save(struct nm_player *player, const struct nm_case *test, size_t prefix,
                           struct nm_snapshot **slot, struct nm_error *err)
{
    uint64_t key = nm_snapshot_key(test, prefix);
    struct nm_snapshot *vacant =
        key == player->unsavable ? NULL : nm_snapshots_vacate(&player->snapshots, *slot);
    if (vacant == NULL)
        return NM_OK;
    player->progress = &vacant->progress;
    NM_TRY(start_from(player, slot, err));
    NM_TRY(advance(player, test, prefix, err));
    if (prefix < test->steps.count)
        NM_TRY(nm_player_answer_until(player, test->steps.items[prefix].message, err));
    bool saved = false;
    if (!vacant->progress.ended && vacant->progress.turns.count == prefix)
        NM_TRY(nm_target_save(player->target, (size_t)(vacant - player->snapshots.slots), &saved,
                              err));
    if (!saved)
        return abandon_saving(player, key, err);
    nm_judge_until(&vacant->progress.judge, &vacant->progress.session, SIZE_MAX);
    vacant->key = key;
    vacant->parent = *slot;
    vacant->last_used = ++player->snapshots.uses;
    *slot = vacant;
    return NM_OK;
}

/* Gives the best slot to start from, or NULL. */
static enum nm_status find_or_save(struct nm_player *player, const struct nm_case *test,
                                   const struct nm_play_options *options, struct nm_snapshot **slot,
                                   struct nm_error *err)
{
    *slot = NULL;
    if (player->snapshots.count == 0 || options->recording != NULL)
        return NM_OK;
    size_t prefix = NM_MIN(options->prefix, nm_case_steps_alone(test));
    while (prefix > 0 && test->steps.items[prefix - 1].delivery == NM_DELIVER_JOINED)
        prefix--;
    *slot = nm_snapshots_find(&player->snapshots, test, prefix);
    bool has_lead_in = prefix > 0 || (test->protocol->has_answers && test->steps.count > 0);
    if (!has_lead_in || options->once || (*slot != NULL && (*slot)->progress.turns.count == prefix))
        return NM_OK;
    player->options = &no_options;
    return save(player, test, prefix, slot, err);
}

enum nm_status nm_player_prepare(struct nm_player *player, const struct nm_case *test,
                                 size_t prefix, struct nm_error *err)
{
    struct nm_snapshot *slot;
    return find_or_save(player, test, &(struct nm_play_options){ .prefix = prefix }, &slot, err);
}

static void add_carried_features(struct nm_player *player, struct nm_result *result)
{
    if (player->carried_features.count == 0)
        return;
    for (size_t i = 0; i < result->new_feature_count; i++)
        NM_PUSH(player->carried_features, result->new_features[i]);
    result->new_features = player->carried_features.items;
    result->new_feature_count = player->carried_features.count;
    player->carried_features.count = 0;
}

static void judge_what_arrived(struct nm_play_state *progress)
{
    size_t end =
        progress->turns.count ? progress->turns.items[progress->turns.count - 1].end_event : 0;
    const struct nm_session *session = &progress->session;
    while (end < session->events.count && session->events.items[end]->from == NM_SERVER)
        end++;
    nm_judge_until(&progress->judge, session, end);
}

static enum nm_status play_alone(struct nm_player *player, const struct nm_case *test, size_t steps,
                                 struct nm_run *run, struct nm_error *err)
{
    struct nm_play_state *progress = &player->own;
    NM_TRY(advance(player, test, steps, err));
    if (test->protocol->has_answers && progress->turns.count == steps)
        NM_TRY(nm_player_answer_until(player, NULL, err));
    nm_session_flush(&progress->session);
    judge_what_arrived(progress);
    run->session = &progress->session;
    run->turns = progress->turns.items;
    run->turn_count = progress->turns.count;
    run->withheld = progress->withheld;
    return NM_OK;
}

static enum nm_status log_all_keys(const struct nm_player *player, const struct nm_run *run,
                                   struct nm_error *err)
{
    NM_TRY(log_keys(&player->own, player->config.key_log, err));
    for (unsigned i = 1; run->connections != NULL && i < NM_MAX_CONNECTIONS; i++)
        if (nm_company_state(player->company, i) != NULL)
            NM_TRY(log_keys(nm_company_state(player->company, i), player->config.key_log, err));
    return NM_OK;
}

static enum nm_status play(struct nm_player *player, const struct nm_case *test,
                           const struct nm_play_options *options, struct nm_run *run,
                           struct nm_error *err)
{
    if (options == NULL)
        options = &no_options;
    struct nm_snapshot *slot;
    player->connection = 0;
    NM_TRY(find_or_save(player, test, options, &slot, err));
    if (options->recording != NULL) {
        const struct nm_protocol *protocol = player->config.protocol;
        *options->recording = (struct nm_recording){
            .transport = protocol->transport,
            .server_port = protocol->port ? protocol->port : nm_target_port(player->target),
        };
    }
    struct nm_play_state *progress = player->progress = &player->own;
    player->options = options;
    player->as_sent = (struct nm_case){ .protocol = test->protocol };
    if (options->heap != NULL && nm_target_heap(player->target) != NULL)
        nm_target_heap(player->target)->request = *options->heap;
    if (options->seed != 0)
        player->rng.state = options->seed;
    uint64_t began = player->config.times_cost ? nm_clock_nanoseconds() : 0;
    NM_TRY(start_from(player, &slot, err));
    *run = (struct nm_run){ .resumed_at = progress->turns.count };
    player->lead_in_cost = 0;
    size_t alone = nm_case_steps_alone(test);
    NM_TRY(alone == test->steps.count ? play_alone(player, test, alone, run, err)
                                      : nm_company_play(player, test, run, err));
    NM_TRY(nm_target_end(player->target, &run->result, err));
    add_carried_features(player, &run->result);
    run->result.cost += PROBE_HIT_COST * run->result.compared.operand_count;
    if (player->config.times_cost)
        run->result.cost = (nm_clock_nanoseconds() - began) / 1000 + 1;
    run->lead_in_cost = player->lead_in_cost;
    run->judge = &progress->judge;
    run->greeting = progress->greeting;
    run->as_sent = player->as_sent;
    return options->recording != NULL && player->config.key_log != NULL
               ? log_all_keys(player, run, err)
               : NM_OK;
}

static bool try_ending(void *other, const struct nm_case *test, struct nm_result *result)
{
    struct nm_run run;
    struct nm_error ignored;
    if (play(other, test, NULL, &run, &ignored) != NM_OK)
        return false;
    *result = run.result;
    return true;
}

/* On servers of their own, and only once an ending is in question. */
static void learn_endings(struct nm_player *player)
{
    struct nm_player_config config = player->config;
    config.target.executor = NM_EXECUTOR_RESTART;
    config.target.plain = false;
    config.target.coverage = NULL;
    config.target.probe = NULL;
    config.target.heap.is_required = false;
    struct nm_player *other;
    struct nm_error ignored;
    player->endings.are_known = true;
    if (nm_player_open(&config, &other, &ignored) != NM_OK)
        return;
    nm_endings_learn(&player->endings, config.protocol, try_ending, other);
    nm_player_close(other);
}

enum nm_status nm_player_play(struct nm_player *player, const struct nm_case *test,
                              const struct nm_play_options *options, struct nm_run *run,
                              struct nm_error *err)
{
    NM_TRY(play(player, test, options, run, err));
    if (!run->result.may_be_usual)
        return NM_OK;
    if (!player->endings.are_known)
        learn_endings(player);
    if (nm_endings_explain(&player->endings, &run->result))
        run->result.outcome = NM_OUTCOME_FINISHED;
    return NM_OK;
}
