/* The state machine. */
#include "protocol/compiler.h"

enum { MAX_STATES = 1024 };

struct transition {
    NM_ARRAY(size_t) states; /* those it leaves; for "*", the exceptions */
    bool wildcard;
    size_t to; /* NM_NO_STATE: it stays */
    const bool *messages;
    unsigned generation;
    const struct nm_token *token;
};

struct machine {
    NM_ARRAY(struct nm_state) states;
    NM_ARRAY(const struct nm_token *) first_mentions;
    NM_ARRAY(struct transition) transitions;
    size_t *next;         /* by state and message */
    unsigned *decided_in; /* likewise: the generation that named the state, plus 1 */
    size_t columns;
};

static size_t add_state(struct nm_compiler *c, struct machine *machine, struct nm_symbol *symbol,
                        const struct nm_token *token)
{
    if (symbol->state == 0) {
        if (machine->states.count == MAX_STATES)
            nm_refuse(c, token, "a protocol may have at most %d states", MAX_STATES);
        NM_ARENA_PUSH(c->arena, machine->states, (struct nm_state){ .name = symbol->name.text });
        NM_ARENA_PUSH(c->arena, machine->first_mentions, token);
        symbol->state = machine->states.count;
    }
    return symbol->state - 1;
}

static size_t read_state(struct nm_compiler *c, struct machine *machine)
{
    const struct nm_token *token = nm_peek(c, 0);
    return add_state(c, machine, nm_expect_name(c, "a state"), token);
}

static bool accept_separator(struct nm_compiler *c)
{
    return nm_accept(c, "|") || nm_accept(c, ",");
}

static void read_transition(struct nm_compiler *c, struct machine *machine, unsigned generation)
{
    struct transition transition = { .token = nm_peek(c, 0),
                                     .to = NM_NO_STATE,
                                     .generation = generation };
    transition.wildcard = nm_accept(c, "*");
    if (!transition.wildcard || nm_accept(c, "except")) {
        do {
            size_t state = read_state(c, machine);
            NM_ARENA_PUSH(c->arena, transition.states, state);
        } while (accept_separator(c));
    }
    if (nm_accept(c, "->"))
        transition.to = read_state(c, machine);
    else if (!nm_at(c, "on"))
        nm_refuse_unexpected(c, "'->' or 'on'");
    nm_expect(c, "on");
    transition.messages = nm_read_message_set(c);
    NM_ARENA_PUSH(c->arena, machine->transitions, transition);
}

static void read_block(struct nm_compiler *c, struct machine *machine,
                       struct nm_declaration *declaration)
{
    struct nm_bookmark back = nm_enter(c, declaration);
    nm_expect(c, "{");
    while (!nm_accept(c, "}")) {
        bool is_marking = nm_token_among(nm_peek(c, 0), "final captive") &&
                          !nm_token_among(nm_peek(c, 1), "-> on | ,");
        if (!is_marking) {
            read_transition(c, machine, declaration->generation);
            continue;
        }
        bool final = nm_token_is(nm_advance(c), "final");
        do {
            size_t index = read_state(c, machine);
            machine->states.items[index].final |= final;
            machine->states.items[index].captive |= !final;
        } while (accept_separator(c));
    }
    nm_leave(c, declaration, back);
}

static bool is_ordinary(const struct nm_state *state)
{
    return !state->final && !state->captive;
}

static void apply(struct nm_compiler *c, struct machine *machine,
                  const struct transition *transition, size_t from)
{
    size_t to = transition->to == NM_NO_STATE ? from : transition->to;
    nm_charge(c, transition->token, machine->columns / 4);
    for (size_t message = 0; message < c->protocol->message_count; message++) {
        size_t cell = from * machine->columns + message;
        if (!transition->messages[message] ||
            (transition->wildcard && machine->decided_in[cell] > 0))
            continue;
        if (machine->decided_in[cell] == transition->generation + 1 && machine->next[cell] != to)
            nm_refuse(c, transition->token, "in state '%s', '%s' already leads to '%s'",
                      machine->states.items[from].name, c->messages[message].name,
                      machine->states.items[machine->next[cell]].name);
        machine->next[cell] = to;
        machine->decided_in[cell] = transition->wildcard ? 0 : transition->generation + 1;
    }
}

static void apply_everywhere(struct nm_compiler *c, struct machine *machine,
                             const struct transition *transition)
{
    bool named[MAX_STATES] = { 0 };
    for (size_t i = 0; i < transition->states.count; i++)
        named[transition->states.items[i]] = true;
    nm_charge(c, transition->token, machine->states.count / 4);
    for (size_t i = 0; i < machine->states.count; i++)
        if (transition->wildcard ? !named[i] && is_ordinary(&machine->states.items[i]) : named[i])
            apply(c, machine, transition, i);
}

static void settle_message(struct machine *machine, struct nm_message *message)
{
    bool anywhere = false, in_open_state = false;
    for (size_t i = 0; i < machine->states.count; i++) {
        bool allowed = machine->next[i * machine->columns + message->index] != NM_NO_STATE;
        anywhere |= allowed;
        in_open_state |= allowed && !machine->states.items[i].captive;
    }
    message->captive = anywhere && !in_open_state;
    for (size_t i = 0; !anywhere && i < machine->states.count; i++)
        if (is_ordinary(&machine->states.items[i]))
            machine->next[i * machine->columns + message->index] = i;
}

/* A state that nothing leads to is most often a misspelt name. */
static void check_entered(struct nm_compiler *c, const struct machine *machine)
{
    bool entered[MAX_STATES] = { true };
    for (size_t i = 0; i < machine->transitions.count; i++)
        if (machine->transitions.items[i].to != NM_NO_STATE)
            entered[machine->transitions.items[i].to] = true;
    for (size_t i = 0; i < machine->states.count; i++)
        if (!entered[i])
            nm_refuse(c, machine->first_mentions.items[i], "no transition leads to state '%s'",
                      machine->states.items[i].name);
}

void nm_compile_states(struct nm_compiler *c)
{
    struct machine machine = { .columns = c->protocol->message_count + 1 };
    machine.states.items = NM_NEW(c->arena, struct nm_state, MAX_STATES);
    machine.states.capacity = MAX_STATES;
    for (size_t i = 0; i < c->declarations.count; i++)
        if (c->declarations.items[i]->kind == NM_DECLARE_STATES)
            read_block(c, &machine, c->declarations.items[i]);
    if (machine.states.count == 0)
        add_state(c, &machine, nm_intern(c, NM_SPAN("start")), NULL);
    check_entered(c, &machine);

    size_t cells = machine.states.count * machine.columns;
    machine.next = NM_NEW(c->arena, size_t, cells);
    machine.decided_in = NM_NEW(c->arena, unsigned, cells);
    for (size_t i = 0; i < cells; i++)
        machine.next[i] = NM_NO_STATE;
    for (size_t i = 0; i < machine.transitions.count; i++)
        apply_everywhere(c, &machine, &machine.transitions.items[i]);
    for (size_t i = 0; i < c->protocol->message_count; i++)
        settle_message(&machine, &c->messages[i]);
    for (size_t i = 0; i < machine.states.count; i++)
        machine.states.items[i].next = machine.next + i * machine.columns;
    c->protocol->states = machine.states.items;
    c->protocol->state_count = machine.states.count;
}
