/* A case with several connections. Each has a conversation of its own, and the run shows their
 * events and turns in the order in which they came. */
#include "play/player_parts.h"

struct line {
    struct nm_play_state *state; /* the first connection's is the player's own */
    size_t merged;               /* of its events */
    bool is_opened, is_left;     /* by us */
};

struct nm_company {
    struct line lines[NM_MAX_CONNECTIONS];
    struct nm_play_state further[NM_MAX_CONNECTIONS - 1];
    struct nm_message acts[NM_ACT_COUNT];

    struct nm_session all; /* only its events */
    NM_ARRAY(uint8_t) connections;
    struct nm_turns turns;
};

static struct nm_company *new_company(struct nm_player *player)
{
    const struct nm_protocol *protocol = player->config.protocol;
    struct nm_company *company = nm_alloc(1, sizeof *company);
    company->all.protocol = protocol;
    company->lines[0].state = &player->own;
    for (size_t i = 0; i < NM_COUNT(company->further); i++) {
        nm_play_state_init(&company->further[i], protocol);
        company->lines[i + 1].state = &company->further[i];
    }
    for (enum nm_act act = NM_ACT_OPEN; act < NM_ACT_COUNT; act++) {
        company->acts[act] = *protocol->unknown;
        company->acts[act].name = nm_act_name(act);
        company->acts[act].silent = true;
    }
    NM_PUSH(company->connections, 0); /* so that a run with no event has the array too */
    return company;
}

void nm_company_free(struct nm_company *company)
{
    if (company == NULL)
        return;
    for (size_t i = 0; i < NM_COUNT(company->further); i++)
        nm_play_state_free(&company->further[i]);
    free(company->all.events.items);
    free(company->connections.items);
    free(company->turns.items);
    free(company);
}

const struct nm_play_state *nm_company_state(const struct nm_company *company, unsigned connection)
{
    return company->lines[connection].is_opened ? company->lines[connection].state : NULL;
}

static void merge(struct nm_company *company, unsigned connection)
{
    struct line *line = &company->lines[connection];
    for (; line->merged < line->state->session.events.count; line->merged++) {
        NM_PUSH(company->all.events, line->state->session.events.items[line->merged]);
        NM_PUSH(company->connections, (uint8_t)connection);
    }
}

static void attend(struct nm_player *player, unsigned connection)
{
    player->connection = connection;
    player->progress = player->company->lines[connection].state;
}

static enum nm_effect_on_others overhear(struct nm_player *player)
{
    unsigned in_use = player->connection;
    enum nm_effect_on_others reach = NM_REACHED_NONE;
    for (unsigned i = 0; i < NM_MAX_CONNECTIONS; i++) {
        const struct line *line = &player->company->lines[i];
        if (i == in_use || !line->is_opened || line->state->ended)
            continue;
        struct nm_answer answer;
        nm_target_overhear(player->target, i, &answer);
        if (answer.bytes.size > 0 || answer.ended)
            reach = NM_MAX(reach, answer.bytes.size > 0 ? NM_WROTE_TO_ANOTHER : NM_DROPPED_ANOTHER);
        attend(player, i);
        nm_player_receive(player, &answer);
        merge(player->company, i);
    }
    attend(player, in_use);
    return reach;
}

static enum nm_status open_line(struct nm_player *player, struct nm_error *err)
{
    struct nm_recording *recording = nm_player_recording(player);
    if (recording != NULL)
        recording->opened_at = ++player->moment;
    struct nm_answer greeting;
    NM_TRY(nm_target_act(player->target, NM_ACT_OPEN, NM_SPAN(""), &greeting, err));
    NM_TRY(nm_player_greet(player, &greeting, err));
    player->company->lines[player->connection].is_opened = true;
    merge(player->company, player->connection);
    overhear(player);
    return NM_OK;
}

static enum nm_status act(struct nm_player *player, enum nm_act what, struct nm_error *err)
{
    struct line *line = &player->company->lines[player->connection];
    if (line->is_left || what == NM_ACT_OPEN)
        return NM_OK;
    line->is_left = nm_act_leaves(what);
    if (line->is_left)
        return nm_player_leave(player, what, err);
    if (line->state->ended)
        return NM_OK;
    struct nm_answer answer;
    NM_TRY(nm_target_act(player->target, what, NM_SPAN(""), &answer, err));
    nm_player_receive(player, &answer);
    return NM_OK;
}

/* A message that the server has yet to read is a turn too, since another step may make it do so. */
static enum nm_status send_step(struct nm_player *player, const struct nm_case *test, size_t at,
                                struct nm_turn *turn, struct nm_error *err)
{
    struct nm_play_state *state = player->progress;
    struct nm_step step = test->steps.items[at];
    if (step.delivery == NM_DELIVER_JOINED && !nm_case_may_join(test, at))
        step.delivery = NM_DELIVER_WHOLE;
    size_t turns = state->turns.count, before = state->session.events.count;
    *turn = (struct nm_turn){ step.message, .first_event = before, .ended = true };
    if (!state->ended)
        NM_TRY(nm_player_take_turn(player, &step, at + 1 == test->steps.count, err));
    turn->end_event = state->session.events.count;
    turn->ended = state->ended;
    if (state->turns.count > turns)
        *turn = state->turns.items[turns];
    return NM_OK;
}

static bool follows_another(const struct nm_player *player)
{
    for (unsigned i = 0; i < player->connection; i++)
        if (player->company->lines[i].is_opened && !player->company->lines[i].state->ended)
            return true;
    return false;
}

static enum nm_status take_step(struct nm_player *player, const struct nm_case *test, size_t at,
                                struct nm_run *run, struct nm_error *err)
{
    struct nm_company *company = player->company;
    const struct nm_step *step = &test->steps.items[at];
    struct line *line = &company->lines[step->connection];
    attend(player, step->connection);
    nm_target_turn_to(player->target, step->connection);
    if (!line->is_opened)
        NM_TRY(open_line(player, err));
    struct nm_turn turn = { &company->acts[step->act], .first_event = line->merged,
                            .end_event = line->merged };
    NM_TRY(step->act == NM_ACT_SEND ? send_step(player, test, at, &turn, err)
                                    : act(player, step->act, err));
    run->withheld = line->state->withheld;
    if (run->withheld)
        return NM_OK;
    turn.first_event += company->all.events.count - line->merged;
    turn.end_event += company->all.events.count - line->merged;
    turn.connection = step->connection;
    turn.act = step->act;
    turn.ended |= player->is_over;
    merge(company, step->connection);
    run->served_together |= turn.reply != NULL && follows_another(player);
    enum nm_effect_on_others reach = overhear(player);
    turn.reach = step->act == NM_ACT_SEND && !player->is_over ? reach : NM_REACHED_NONE;
    NM_PUSH(company->turns, turn);
    return NM_OK;
}

static const struct nm_step *next_message(const struct nm_case *test, size_t at)
{
    const struct nm_step *steps = test->steps.items;
    for (size_t i = at + 1; i < test->steps.count; i++)
        if (steps[i].connection == steps[at].connection && steps[i].act == NM_ACT_SEND)
            return &steps[i];
    return NULL;
}

enum nm_status nm_company_play(struct nm_player *player, const struct nm_case *test,
                               struct nm_run *run, struct nm_error *err)
{
    if (player->company == NULL)
        player->company = new_company(player);
    struct nm_company *company = player->company;
    for (unsigned i = 0; i < NM_MAX_CONNECTIONS; i++)
        company->lines[i] = (struct line){ company->lines[i].state, .is_opened = i == 0 };
    company->all.events.count = company->connections.count = company->turns.count = 0;
    player->held = 0;
    merge(company, 0);
    for (size_t i = 0; i < player->own.turns.count; i++) /* those of the snapshot */
        NM_PUSH(company->turns, player->own.turns.items[i]);
    for (size_t at = company->turns.count; at < test->steps.count && !player->is_over; at++) {
        const struct nm_probing *probing = player->options->probing;
        if (probing != NULL && at >= probing->from_step)
            nm_target_probe(player->target, probing, at);
        NM_TRY(take_step(player, test, at, run, err));
        if (run->withheld ||
            nm_player_gives_up(player, at, company->turns.items[at].reply, next_message(test, at)))
            break;
    }
    for (unsigned i = 0; i < NM_MAX_CONNECTIONS; i++) {
        if (company->lines[i].is_opened && !company->lines[i].state->withheld) {
            nm_session_flush(&company->lines[i].state->session);
            merge(company, i);
        }
    }
    attend(player, 0);
    player->as_sent.steps.count = 0; /* it lacks the acts */
    run->session = &company->all;
    run->connections = company->connections.items;
    run->turns = company->turns.items;
    run->turn_count = company->turns.count;
    return NM_OK;
}
