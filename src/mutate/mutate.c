#include "mutate/mutate.h"

#include "mutate/fields.h"
#include "mutate/limits.h"

enum { MOST_STRATEGIES = 96, LONGEST_LEARNED_WORD = 128 };

static const struct nm_strategy *strategies[MOST_STRATEGIES];
static size_t strategy_count;

size_t nm_strategy_count(void)
{
    static const struct nm_strategy *const tables[] = {
        nm_head_strategies,    nm_content_strategies,   nm_sequence_strategies,
        nm_secfuzz_strategies, nm_structure_strategies, nm_limit_strategies,
    };
    if (strategy_count == 0)
        for (size_t i = 0; i < NM_COUNT(tables); i++)
            for (const struct nm_strategy *row = tables[i]; row->name != NULL; row++)
                strategies[strategy_count++] = row;
    return strategy_count;
}

const struct nm_strategy *nm_strategy_at(size_t index)
{
    return index < nm_strategy_count() ? strategies[index] : NULL;
}

void nm_strategy_shares(const struct nm_step *step, unsigned levels, double *shares)
{
    double fields[NM_HEAD_LENGTH + 1] = { 0 };
    double heads = 0;
    for (const struct nm_node *node = step->root; node; node = nm_node_walk(step->root, node)) {
        if (nm_node_is_leaf(node) && !nm_node_is_fixed(node)) {
            /* Every space and line end is a marker, and there is little to learn from each. */
            double worth = node->type->head == NM_HEAD_MARKER ? 0.1 : 1;
            fields[node->type->head] += worth;
            heads += node->type->head == NM_CONTENT ? 0 : worth;
        }
    }
    double head_share = heads / (heads + 4 * fields[NM_CONTENT] + 1);
    const double level_shares[NM_LEVEL_COUNT] = {
        [NM_LEVEL_HEAD] = 5 * head_share, [NM_LEVEL_CONTENT] = 5 * (1 - head_share),
        [NM_LEVEL_SEQUENCE] = 2,          [NM_LEVEL_SECFUZZ] = 1,
        [NM_LEVEL_BYTES] = 0.5,           [NM_LEVEL_STRUCTURE] = 2,
    };

    double totals[NM_LEVEL_COUNT] = { 0 };
    for (size_t i = 0; i < nm_strategy_count(); i++) {
        const struct nm_strategy *row = strategies[i];
        shares[i] = (levels >> row->level & 1) == 0 ? 0 : row->weight;
        if (row->level == NM_LEVEL_HEAD)
            shares[i] *= fields[row->head];
        totals[row->level] += shares[i];
    }
    for (size_t i = 0; i < strategy_count; i++)
        if (shares[i] > 0)
            shares[i] *= level_shares[strategies[i]->level] / totals[strategies[i]->level];
}

bool nm_mutate(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    return strategy->apply(mutation, strategy);
}

/* NOLINTNEXTLINE(misc-no-recursion): types nest NM_MAX_TYPE_DEPTH deep at most */
static void collect_commands(struct nm_mutator *mutator, const struct nm_type *type)
{
    for (size_t i = 0; type->head == NM_HEAD_COMMAND && i < type->values.count; i++)
        NM_PUSH(mutator->commands, type->values.items[i]);
    for (size_t i = 0; type->kind == NM_RECORD && i < type->children.count; i++)
        collect_commands(mutator, type->children.items[i]);
}

void nm_mutator_init(struct nm_mutator *mutator)
{
    const struct nm_protocol *protocol = mutator->protocol;
    for (size_t i = 0; i < protocol->message_count; i++)
        if (protocol->messages[i].enabled)
            collect_commands(mutator, protocol->messages[i].type);
    for (size_t i = 0; i < protocol->words.count; i++)
        nm_words_add(&mutator->words[NM_WORDS_DESCRIPTION], protocol->words.items[i]);
}

void nm_mutator_free(struct nm_mutator *mutator)
{
    for (size_t i = 0; i < NM_WORD_SOURCES; i++)
        nm_words_free(&mutator->words[i]);
    free(mutator->commands.items);
    nm_buffer_free(&mutator->value);
}

void nm_mutator_learn_words(struct nm_mutator *mutator, const struct nm_case *valid)
{
    for (size_t i = 0; i < valid->steps.count; i++) {
        const struct nm_node *root = valid->steps.items[i].root;
        for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
            if (nm_node_is_leaf(node) && node->type->kind == NM_BYTES && !node->type->derived &&
                node->bytes.size <= LONGEST_LEARNED_WORD)
                nm_words_add(&mutator->words[NM_WORDS_DESCRIPTION], node->bytes);
    }
}
