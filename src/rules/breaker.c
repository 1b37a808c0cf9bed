#include "rules/breaker.h"

#include "rules/steer.h"

enum {
    SAMPLES = 8, /* varied messages looked at for one where the guard holds already */
    ROUNDS = 3,  /* of steering guard and target in turn, and of mending other rules */
};

bool nm_rule_uses(const struct nm_rule *rule, enum nm_test first, enum nm_test last)
{
    return nm_predicate_uses(rule->condition, first, last) ||
           nm_predicate_uses(rule->target, first, last);
}

static enum nm_truth truth_at(const struct nm_steering *steering, const struct nm_rule *rule,
                              const struct nm_node *subject)
{
    struct nm_situation situation = nm_steering_situation(steering, subject);
    return nm_rule_truth(&situation, rule);
}

/* One of the rule's subjects for which it has one of these truths, as bits. Or NULL. */
static struct nm_node *draw_subject(const struct nm_steering *steering, const struct nm_rule *rule,
                                    unsigned truths)
{
    struct nm_subjects subjects = {
        .rule = rule, .scope = nm_steering_situation(steering, steering->step.root).scope
    };
    struct nm_node *drawn = NULL;
    size_t seen = 0;
    for (struct nm_node *subject; (subject = nm_subjects_next(&subjects)) != NULL;)
        if ((truths >> truth_at(steering, rule, subject) & 1) != 0 &&
            nm_rng_one_in(steering->reshaper.rng, ++seen))
            drawn = subject;
    return drawn;
}

static void build_step(struct nm_steering *steering, const struct nm_message *message, bool varied)
{
    const struct nm_reshaper *reshaper = &steering->reshaper;
    steering->step = nm_step_build(reshaper->arena, message, varied ? reshaper->rng : NULL);
    struct nm_situation situation = nm_steering_situation(steering, steering->step.root);
    nm_derive(&situation.scope, steering->step.root);
}

/* A valid message where the rule already applies is the best start, for the description's author
 * has made all its parts agree. Failing that, one is given a subject. */
static struct nm_node *start_step(struct nm_steering *steering, const struct nm_attempt *attempt)
{
    const struct nm_rule *rule = attempt->rule;
    struct nm_rng *rng = steering->reshaper.rng;
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        build_step(steering, attempt->message, attempt->varied || sample > 0);
        struct nm_node *subject = draw_subject(steering, rule, ~(1U << NM_MOOT));
        if (subject != NULL)
            return subject;
    }
    build_step(steering, attempt->message, attempt->varied);
    struct nm_node *subject = draw_subject(steering, rule, ~0U);
    for (size_t i = 0, first = nm_rng_below(rng, rule->subjects.count);
         subject == NULL && i < rule->subjects.count; i++)
        subject = nm_reshape_add(&steering->reshaper, steering->step.root,
                                 rule->subjects.items[(first + i) % rule->subjects.count]);
    return subject;
}

static bool is_left_to_session(const struct nm_node *field)
{
    const struct nm_expr *derivation = field->type->derived;
    return derivation != NULL && field->pin == NM_PIN_NONE &&
           (derivation->uses & (NM_USES_STATE | NM_USES_CHANCE)) != 0;
}

/* A key or a nonce is only a placeholder until it is sent. To be edited it needs a real value. */
static void fill_in_placeholders(struct nm_steering *steering, struct nm_node *subject)
{
    struct nm_node *root = steering->step.root, *field = subject;
    while (field != NULL && !is_left_to_session(field))
        field = nm_node_walk(subject, field);
    if (field == NULL)
        return;
    struct nm_session *trial = &steering->composer->trial;
    nm_session_branch(trial, &steering->composer->session);
    const struct nm_node *sent_root = nm_session_send(trial, &steering->step, true).tree;
    const struct nm_node *sent = sent_root;
    for (field = root; field != NULL && sent != NULL && field->type == sent->type;
         field = nm_node_walk(root, field), sent = nm_node_walk(sent_root, sent))
        if (is_left_to_session(field) && field->type->kind == NM_BYTES) {
            nm_node_set_bytes(steering->reshaper.arena, field, sent->bytes);
            nm_node_pin(field, NM_PIN_NONE, 0);
        }
}

/* Each edit may undo the other, so after the first round they are drawn afresh. */
static bool steer_rule(struct nm_steering *steering, struct nm_attempt *attempt,
                       struct nm_node *subject)
{
    const struct nm_rule *rule = attempt->rule;
    struct nm_rng *rng = steering->reshaper.rng;
    for (size_t round = 0; round < ROUNDS; round++) {
        steering->variant = attempt->varied || round > 0 ? nm_rng_below(rng, 64) : 0;
        if (rule->condition != NULL && !nm_steer(steering, subject, rule->condition, true))
            return false;
        if (round == 0 && attempt->variant < rule->tries.count) {
            nm_node_set_constant(steering->reshaper.arena, subject,
                                 &rule->tries.items[attempt->variant]);
            attempt->how = "a value from the description";
            return true;
        }
        if (nm_rule_uses(rule, NM_TEST_EQUAL, NM_TEST_CONTAINS))
            fill_in_placeholders(steering, subject);
        if (round == 0)
            steering->variant = attempt->variant - rule->tries.count;
        if (!nm_steer(steering, subject, rule->target, false))
            return false;
        attempt->how = steering->how;
        if (truth_at(steering, rule, subject) != NM_MOOT)
            break;
    }
    return true;
}

/* Changes what tells the message from the others, so that it is none of them. */
static bool disguise(struct nm_steering *steering, struct nm_attempt *attempt)
{
    static const char *const prefixes[] = { "X", "", " ", "ZZZZZZZZZZZZZZZZ", "\x80", "%n" };
    struct nm_node *root = steering->step.root, *key = NULL;
    size_t seen = 0;
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        if (node->type->key && nm_node_is_leaf(node) &&
            nm_rng_one_in(steering->reshaper.rng, ++seen))
            key = node;
    if (key == NULL)
        return false;
    struct nm_arena *arena = steering->reshaper.arena;
    const char *prefix = prefixes[attempt->variant % NM_COUNT(prefixes)];
    if (key->type->kind == NM_INTEGER) {
        nm_node_set_number(arena, key, nm_rng_next(steering->reshaper.rng));
    } else {
        const char *rest = nm_arena_text(arena, nm_span_slice(key->bytes, 1, SIZE_MAX));
        nm_node_set_bytes(arena, key,
                          nm_span_of_text(nm_arena_format(arena, "%s%s", prefix, rest)));
    }
    attempt->how = "an unknown message";
    return true;
}

/* Tries to make the other rules that the last trial violated hold again. */
static bool mend(struct nm_steering *steering, const struct nm_rule *broken)
{
    const struct nm_rule_list *violated = &steering->composer->trial_judge.violated;
    struct nm_rng *rng = steering->reshaper.rng;
    bool mended = false;
    for (size_t i = 0; i < violated->count; i++) {
        const struct nm_rule *rule = violated->items[i];
        if (rule == broken || !rule->messages[steering->step.message->index])
            continue;
        struct nm_node *subject = draw_subject(steering, rule, 1U << NM_FALSE);
        steering->variant = nm_rng_below(rng, 4);
        if (subject != NULL && rule->condition != NULL && nm_rng_one_in(rng, 3))
            mended |= nm_steer(steering, subject, rule->condition, false);
        else if (subject != NULL)
            mended |= nm_steer(steering, subject, rule->target, true);
    }
    return mended;
}

/* Might the server's replies show that the last message breaks a second rule? */
static bool risks_another(const struct nm_judge *judge, const struct nm_rule *broken)
{
    for (size_t i = 0; i < judge->just_blocked.count; i++)
        if (judge->just_blocked.items[i] != broken && !judge->just_blocked.items[i]->live)
            return true;
    return false;
}

static bool confirm(struct nm_steering *steering, struct nm_attempt *attempt)
{
    struct nm_composer *composer = steering->composer;
    const struct nm_judge *judge = &composer->trial_judge;
    const struct nm_rule *rule = attempt->rule;
    nm_compose_trial(composer, &steering->step);
    attempt->confirmed = nm_judge_sole_violation(judge) == rule;
    for (size_t i = 0; i < judge->violated.count; i++)
        if (judge->violated.items[i] != rule &&
            (judge->outcomes[rule->index] & NM_RULE_VIOLATED) != 0)
            attempt->companion = judge->violated.items[i];
    /* A flaw in the layout would block a live rule even with the replies. */
    bool may_be_broken = rule->reads_server && nm_judge_is_valid(judge) &&
                         judge->oracle.request != NULL && !judge->oracle.request->root->flawed &&
                         (judge->outcomes[rule->index] & NM_RULE_BLOCKED) != 0;
    return nm_judge_is_valid(&composer->judge) && !risks_another(judge, rule) &&
           (attempt->confirmed || may_be_broken);
}

static bool confirm_or_mend(struct nm_steering *steering, struct nm_attempt *attempt)
{
    struct nm_composer *composer = steering->composer;
    if (confirm(steering, attempt))
        return true;
    /* What was added for the rule's sake may have led away from where the message belongs. */
    if (steering->changed_past &&
        nm_protocol_next(composer->protocol, composer->session.state, attempt->message) ==
            NM_NO_STATE &&
        nm_compose_prefix(composer, attempt->message) && confirm(steering, attempt))
        return true;
    steering->may_change_past = false;
    for (size_t round = 0; round < ROUNDS && mend(steering, attempt->rule); round++)
        if (confirm(steering, attempt))
            return true;
    return false;
}

bool nm_break_rule(struct nm_composer *composer, struct nm_attempt *attempt, struct nm_rng *rng)
{
    struct nm_steering steering = { .composer = composer,
                                    .reshaper = { composer->protocol, composer->arena, rng,
                                                  &composer->text },
                                    .may_change_past = attempt->may_change_past,
                                    .hopes = attempt->rule->reads_server,
                                    .how = "out of order" };
    bool steered;
    if (attempt->rule->messages[attempt->message->index]) {
        struct nm_node *subject = start_step(&steering, attempt);
        steered = subject != NULL && steer_rule(&steering, attempt, subject);
    } else {
        build_step(&steering, attempt->message, attempt->varied);
        steered = disguise(&steering, attempt);
    }
    bool broken = steered && confirm_or_mend(&steering, attempt);
    attempt->step = steering.step;
    attempt->changed_past = steering.changed_past;
    return broken;
}
