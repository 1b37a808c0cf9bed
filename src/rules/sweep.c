#include "rules/sweep.h"

/* The swept rules that have fields of one type as subjects, found when that type is first met. */
struct watchers {
    NM_ARRAY(const struct nm_rule *) rules;
    bool known;
};

struct nm_sweep {
    const struct nm_protocol *protocol;
    struct watchers *by_type;
    bool *is_swept;  /* by rule index */
    uint8_t *truths; /* by rule index; zeroes between messages */
};

static bool has_plain_subjects(const struct nm_rule *rule)
{
    for (size_t i = 0; i < rule->subjects.count; i++)
        if (rule->subjects.items[i]->names.count != 1)
            return false;
    return rule->subjects.count > 0;
}

struct nm_sweep *nm_sweep_new(const struct nm_protocol *protocol)
{
    struct nm_sweep *sweep = nm_alloc(1, sizeof *sweep);
    sweep->protocol = protocol;
    sweep->by_type = nm_alloc(protocol->type_count + 1, sizeof *sweep->by_type);
    sweep->is_swept = nm_alloc(protocol->rule_count + 1, sizeof *sweep->is_swept);
    sweep->truths = nm_alloc(protocol->rule_count + 1, sizeof *sweep->truths);
    for (size_t i = 0; i < protocol->rule_count; i++)
        sweep->is_swept[i] = has_plain_subjects(&protocol->rules[i]);
    return sweep;
}

void nm_sweep_free(struct nm_sweep *sweep)
{
    if (sweep == NULL)
        return;
    for (size_t i = 0; i < sweep->protocol->type_count; i++)
        free(sweep->by_type[i].rules.items);
    free(sweep->by_type);
    free(sweep->is_swept);
    free(sweep->truths);
    free(sweep);
}

static const struct watchers *watchers_of(struct nm_sweep *sweep, const struct nm_type *type)
{
    struct watchers *watchers = &sweep->by_type[type->id];
    for (size_t i = 0; !watchers->known && i < sweep->protocol->rule_count; i++)
        if (sweep->is_swept[i] && nm_rule_has_subject(&sweep->protocol->rules[i], type))
            NM_PUSH(watchers->rules, &sweep->protocol->rules[i]);
    watchers->known = true;
    return watchers;
}

void nm_sweep_message(struct nm_sweep *sweep, const struct nm_situation *situation)
{
    const struct nm_node *root = situation->scope.node;
    struct nm_situation at_field = *situation;
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (nm_node_is_stray(node))
            continue;
        const struct watchers *watchers = watchers_of(sweep, node->type);
        at_field.scope.node = node;
        for (size_t i = 0; i < watchers->rules.count; i++) {
            const struct nm_rule *rule = watchers->rules.items[i];
            if (rule->messages[situation->message->index])
                sweep->truths[rule->index] |= 1U << nm_rule_truth(&at_field, rule);
        }
    }
}

unsigned nm_sweep_take(struct nm_sweep *sweep, const struct nm_situation *situation,
                       const struct nm_rule *rule)
{
    unsigned truths = sweep->truths[rule->index];
    sweep->truths[rule->index] = 0;
    return sweep->is_swept[rule->index] && !situation->opaque ? truths
                                                              : nm_rule_truths(situation, rule);
}
