/* A rule's tree into a deterministic automaton, in three passes:
 *   1. write the tree out as a graph, with every name and counted repeat expanded;
 *   2. make one state for each set of graph nodes that some text can reach;
 *   3. measure how far each state is from a match, which the generator steers by. */
#include "protocol/abnf_tree.h"

#include "base/map.h"

enum { MAX_NODES = 400000, MAX_DEPTH = 1000, MAX_STATES = 30000, MAX_WORK = 50000000 };
enum { NOWHERE, MATCHED }; /* the graph's first two nodes */

/* With bytes, one of them leads to `next`. Without, both ways are open and consume nothing. */
struct graph_node {
    const struct nm_abnf_bytes *bytes;
    uint32_t next, other;
    size_t visit;
};

struct compiler {
    NM_ARRAY(struct graph_node) nodes;
    size_t work, visit;
    unsigned depth;
    bool too_large;

    NM_ARRAY(uint32_t) members, pending; /* every state's nodes, one state after another */
    NM_ARRAY(size_t) starts;             /* where each state's begin; one more than states */
    NM_ARRAY(uint16_t) next;
    struct nm_map state_by_hash;
};

static uint32_t add_node(struct compiler *compiler, const struct nm_abnf_bytes *bytes,
                         uint32_t next, uint32_t other)
{
    NM_PUSH(compiler->nodes, (struct graph_node){ .bytes = bytes, .next = next, .other = other });
    return (uint32_t)compiler->nodes.count - 1;
}

static uint32_t expand(struct compiler *compiler, const struct nm_abnf_node *node, uint32_t then);

static uint32_t expand_repeat(struct compiler *compiler, const struct nm_abnf_node *node,
                              uint32_t then)
{
    const struct nm_abnf_node *part = node->parts.items[0];
    uint32_t start = then;
    if (node->most == NM_ABNF_UNBOUNDED) {
        start = add_node(compiler, NULL, NOWHERE, then);
        uint32_t again = expand(compiler, part, start);
        compiler->nodes.items[start].next = again;
    } else {
        for (uint32_t i = node->least; i < node->most && !compiler->too_large; i++)
            start = add_node(compiler, NULL, expand(compiler, part, start), then);
    }
    for (uint32_t i = 0; i < node->least && !compiler->too_large; i++)
        start = expand(compiler, part, start);
    return start;
}

static uint32_t expand_name(struct compiler *compiler, struct nm_abnf_rule *rule, uint32_t then)
{
    if (rule->body == NULL || rule->nesting > NM_ABNF_MAX_RECURSION)
        return NOWHERE;
    rule->nesting++;
    uint32_t start = expand(compiler, rule->body, then);
    rule->nesting--;
    return start;
}

/* The node that matches this tree and goes on to `then`. */
static uint32_t expand(struct compiler *compiler, const struct nm_abnf_node *node, uint32_t then)
{
    compiler->too_large |= ++compiler->work > MAX_NODES || compiler->depth > MAX_DEPTH;
    if (compiler->too_large)
        return NOWHERE;
    uint32_t start = NOWHERE;
    compiler->depth++;
    switch (node->kind) {
    case NM_ABNF_BYTE:
        start = add_node(compiler, &node->bytes, then, NOWHERE);
        break;
    case NM_ABNF_SEQUENCE:
        start = then;
        for (size_t i = node->parts.count; i-- > 0;)
            start = expand(compiler, node->parts.items[i], start);
        break;
    case NM_ABNF_CHOICE:
        for (size_t i = 0; i < node->parts.count; i++)
            start = add_node(compiler, NULL, expand(compiler, node->parts.items[i], then), start);
        break;
    case NM_ABNF_REPEAT:
        start = expand_repeat(compiler, node, then);
        break;
    case NM_ABNF_NAME:
        start = expand_name(compiler, node->rule, then);
        break;
    }
    compiler->depth--;
    return start;
}

/* Two bytes share a class when every set in the graph has both or neither. */
static void find_classes(const struct compiler *compiler, struct nm_abnf_syntax *syntax)
{
    struct nm_map seen = { 0 };
    syntax->class_count = 1;
    for (size_t i = 0; i < compiler->nodes.count; i++) {
        const struct nm_abnf_bytes *set = compiler->nodes.items[i].bytes;
        if (set == NULL || !nm_map_add(&seen, (uintptr_t)set))
            continue;
        uint16_t renumbered[256][2] = { 0 };
        syntax->class_count = 0;
        for (unsigned byte = 0; byte < 256; byte++) {
            uint16_t *number = &renumbered[syntax->class_of[byte]][nm_abnf_has_byte(set, byte)];
            if (*number == 0)
                *number = (uint16_t)++syntax->class_count;
            syntax->class_of[byte] = (uint8_t)(*number - 1);
        }
    }
    nm_map_free(&seen);
}

/* The state for the pending nodes and all that they lead to for free. A state is known by a
 * 64-bit sum over its nodes, which needs no sorting. */
static uint16_t settle_state(struct compiler *compiler)
{
    size_t start = compiler->members.count;
    uint64_t hash = 0;
    compiler->visit++;
    while (compiler->pending.count > 0) {
        uint32_t index = compiler->pending.items[--compiler->pending.count];
        struct graph_node *node = &compiler->nodes.items[index];
        compiler->work++;
        if (index == NOWHERE || node->visit == compiler->visit)
            continue;
        node->visit = compiler->visit;
        if (node->bytes != NULL || index == MATCHED) {
            NM_PUSH(compiler->members, index);
            hash += nm_scramble(index);
        } else {
            NM_PUSH(compiler->pending, node->next);
            NM_PUSH(compiler->pending, node->other);
        }
    }
    bool is_start = compiler->starts.count == NM_ABNF_START + 1;
    if (compiler->members.count == start && !is_start)
        return NM_ABNF_DEAD;
    uint64_t *state = nm_map_at(&compiler->state_by_hash, hash);
    if (*state != 0) {
        compiler->members.count = start;
    } else {
        *state = compiler->starts.count - 1;
        NM_PUSH(compiler->starts, compiler->members.count);
    }
    return (uint16_t)*state;
}

static void find_states(struct compiler *compiler, uint32_t first, struct nm_abnf_syntax *syntax)
{
    uint8_t sample[256];
    for (unsigned byte = 0; byte < 256; byte++)
        sample[syntax->class_of[byte]] = (uint8_t)byte;
    NM_PUSH(compiler->starts, 0);
    NM_PUSH(compiler->starts, 0);
    NM_PUSH(compiler->pending, first);
    settle_state(compiler);

    for (size_t state = 0; state + 1 < compiler->starts.count && !compiler->too_large; state++) {
        size_t from = compiler->starts.items[state], to = compiler->starts.items[state + 1];
        for (size_t group = 0; group < syntax->class_count; group++) {
            for (size_t i = from; i < to; i++) {
                const struct graph_node *node = &compiler->nodes.items[compiler->members.items[i]];
                if (node->bytes != NULL && nm_abnf_has_byte(node->bytes, sample[group]))
                    NM_PUSH(compiler->pending, node->next);
            }
            uint16_t next = settle_state(compiler);
            NM_PUSH(compiler->next, next);
            compiler->work += to - from;
        }
        compiler->too_large = compiler->starts.count > MAX_STATES || compiler->work > MAX_WORK;
    }
    syntax->state_count = compiler->starts.count - 1;
}

static bool accepts(const struct compiler *compiler, size_t state)
{
    for (size_t i = compiler->starts.items[state]; i < compiler->starts.items[state + 1]; i++)
        if (compiler->members.items[i] == MATCHED)
            return true;
    return false;
}

/* The transitions into each state, as linked lists of places in the table, plus one. */
struct incoming {
    uint32_t *first, *next;
};

static void measure_fewest(const struct compiler *compiler, const struct nm_abnf_syntax *syntax,
                           struct incoming incoming, uint32_t *queue, uint32_t *fewest)
{
    size_t queued = 0;
    for (uint32_t state = 0; state < syntax->state_count; state++) {
        fewest[state] = accepts(compiler, state) ? 0 : NM_ABNF_UNBOUNDED;
        if (fewest[state] == 0)
            queue[queued++] = state;
    }
    for (size_t i = 0; i < queued; i++)
        for (uint32_t way = incoming.first[queue[i]]; way != 0; way = incoming.next[way - 1]) {
            uint32_t from = (way - 1) / (uint32_t)syntax->class_count;
            if (fewest[from] == NM_ABNF_UNBOUNDED) {
                fewest[from] = fewest[queue[i]] + 1;
                queue[queued++] = from;
            }
        }
}

/* Settles a state once all its successors are. What is left over can reach a loop. */
static void measure_most(const struct nm_abnf_syntax *syntax, struct incoming incoming,
                         uint32_t *queue, uint32_t *most)
{
    uint32_t *unsettled = nm_alloc(syntax->state_count, sizeof *unsettled);
    size_t queued = 0;
    for (size_t way = 0; way < syntax->state_count * syntax->class_count; way++)
        unsettled[way / syntax->class_count] +=
            syntax->fewest[syntax->next[way]] != NM_ABNF_UNBOUNDED;
    for (uint32_t state = 0; state < syntax->state_count; state++)
        if (unsettled[state] == 0 && syntax->fewest[state] == 0)
            queue[queued++] = state;
    for (size_t i = 0; i < queued; i++)
        for (uint32_t way = incoming.first[queue[i]]; way != 0; way = incoming.next[way - 1]) {
            uint32_t from = (way - 1) / (uint32_t)syntax->class_count;
            most[from] = NM_MAX(most[from], most[queue[i]] + 1);
            if (--unsettled[from] == 0)
                queue[queued++] = from;
        }
    for (size_t state = 0; state < syntax->state_count; state++)
        if (unsettled[state] != 0)
            most[state] = NM_ABNF_UNBOUNDED;
    free(unsettled);
}

static void finish(const struct compiler *compiler, struct nm_arena *arena,
                   struct nm_abnf_syntax *syntax)
{
    size_t ways = compiler->next.count;
    uint16_t *next = NM_NEW(arena, uint16_t, ways);
    uint32_t *fewest = NM_NEW(arena, uint32_t, syntax->state_count);
    uint32_t *most = NM_NEW(arena, uint32_t, syntax->state_count);
    uint32_t *queue = nm_alloc(syntax->state_count, sizeof *queue);
    struct incoming incoming = { nm_alloc(syntax->state_count, sizeof(uint32_t)),
                                 nm_alloc(ways, sizeof(uint32_t)) };
    for (uint32_t way = 0; way < ways; way++) {
        next[way] = compiler->next.items[way];
        incoming.next[way] = incoming.first[next[way]];
        incoming.first[next[way]] = way + 1;
    }
    syntax->next = next;
    syntax->fewest = fewest;
    syntax->most = most;
    measure_fewest(compiler, syntax, incoming, queue, fewest);
    measure_most(syntax, incoming, queue, most);
    free(incoming.first);
    free(incoming.next);
    free(queue);
}

static const struct nm_abnf_syntax *compile(struct nm_abnf_rule *rule, struct nm_arena *arena)
{
    struct compiler compiler = { 0 };
    struct nm_abnf_syntax *syntax = NM_NEW(arena, struct nm_abnf_syntax, 1);
    syntax->rule = rule;
    add_node(&compiler, NULL, NOWHERE, NOWHERE);
    add_node(&compiler, NULL, NOWHERE, NOWHERE);
    uint32_t first = expand_name(&compiler, rule, MATCHED);
    find_classes(&compiler, syntax);
    find_states(&compiler, first, syntax);
    if (!compiler.too_large)
        finish(&compiler, arena, syntax);

    free(compiler.nodes.items);
    free(compiler.members.items);
    free(compiler.pending.items);
    free(compiler.starts.items);
    free(compiler.next.items);
    nm_map_free(&compiler.state_by_hash);
    return compiler.too_large ? NULL : syntax;
}

const struct nm_abnf_syntax *nm_abnf_compile(struct nm_abnf *grammar, struct nm_span name,
                                             struct nm_abnf_error *error)
{
    struct nm_abnf_rule *rule = nm_abnf_lookup(grammar, name, error);
    if (rule == NULL)
        return NULL;
    if (rule->syntax == NULL)
        rule->syntax = compile(rule, grammar->arena);
    if (rule->syntax == NULL) {
        nm_abnf_fail(error, rule->place,
                     "%s is too large to compile; move its repeat counts into a size rule",
                     rule->name);
    } else if (rule->syntax->fewest[NM_ABNF_START] == NM_ABNF_UNBOUNDED) {
        nm_abnf_fail(error, rule->place, "no text matches %s: it never ends", rule->name);
        return NULL;
    }
    return rule->syntax;
}

bool nm_abnf_matches(const struct nm_abnf_syntax *syntax, struct nm_span text)
{
    size_t state = NM_ABNF_START;
    for (size_t i = 0; i < text.size && state != NM_ABNF_DEAD; i++) {
        /* While the state stays, no look-up waits on the last one: long runs go much faster. */
        const uint16_t *row = &syntax->next[state * syntax->class_count];
        while (i + 1 < text.size && row[syntax->class_of[text.bytes[i]]] == state)
            i++;
        state = row[syntax->class_of[text.bytes[i]]];
    }
    return syntax->fewest[state] == 0;
}

size_t nm_abnf_longest_match(const struct nm_abnf_syntax *syntax, struct nm_span text)
{
    size_t state = NM_ABNF_START, longest = syntax->fewest[state] == 0 ? 0 : NM_NOT_FOUND;
    for (size_t i = 0; i < text.size && state != NM_ABNF_DEAD; i++) {
        state = nm_abnf_step(syntax, state, text.bytes[i]);
        if (syntax->fewest[state] == 0)
            longest = i + 1;
    }
    return longest;
}
