#include "formats/boofuzz/python_machine.h"

static const struct nm_py_token *first_of(const struct nm_py_machine *machine,
                                          struct nm_py_range range)
{
    static const struct nm_py_token nothing = { .kind = NM_PY_SIGN };
    return range.at < range.end ? &machine->source.tokens.items[range.at] : &nothing;
}

static bool take(const struct nm_py_machine *machine, struct nm_py_range *range, const char *text)
{
    bool found = nm_py_token_is(first_of(machine, *range), text);
    range->at += found;
    return found;
}

/* The range starts with an opening bracket. Returns what is inside, and moves past its partner. */
static struct nm_py_range take_brackets(const struct nm_py_machine *machine,
                                        struct nm_py_range *range)
{
    struct nm_py_range inside = { range->at + 1, first_of(machine, *range)->after - 1 };
    range->at = inside.end + 1;
    return inside;
}

static void read_arguments(struct nm_py_machine *machine, struct nm_py_range range,
                           struct nm_py_call *call)
{
    size_t most = 0;
    for (struct nm_py_range rest = range; rest.at < rest.end; most++)
        rest.at = nm_py_find(machine, rest, ",") + 1;
    if (!nm_py_spend(machine, most * (sizeof *call->values + sizeof *call->keywords)))
        return;
    call->values = NM_NEW(machine->arena, struct nm_py_value, most);
    call->keywords = NM_NEW(machine->arena, struct nm_span, most);
    for (; call->count < most; call->count++) {
        struct nm_py_range item = { range.at, nm_py_find(machine, range, ",") };
        range.at = item.end + 1;
        if (nm_py_token_is(first_of(machine, (struct nm_py_range){ item.at + 1, item.end }), "=")) {
            call->keywords[call->count] = first_of(machine, item)->text;
            item.at += 2;
        } else if (nm_py_token_is(first_of(machine, item), "**")) {
            call->keywords[call->count] = NM_SPAN("**");
        }
        call->values[call->count] = nm_py_evaluate(machine, item);
    }
}

static struct nm_py_value read_list(struct nm_py_machine *machine, struct nm_py_range inside)
{
    struct nm_py_call list = { 0 };
    if (nm_py_find(machine, inside, "for") < inside.end) {
        if (nm_py_matters(machine, inside))
            machine->host->report(machine->host->context, first_of(machine, inside)->line,
                                  "a comprehension is not followed");
        return NM_PY_NOT_KNOWN;
    }
    read_arguments(machine, inside, &list);
    return (struct nm_py_value){ .kind = NM_PY_LIST, .items = list.values, .count = list.count };
}

static struct nm_py_value read_number(struct nm_span text)
{
    char digits[80] = { 0 }, *end;
    size_t size = 0;
    if (text.size >= sizeof digits)
        return NM_PY_NOT_KNOWN;
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] != '_' && text.bytes[i] != 'L')
            digits[size++] = (char)text.bytes[i];
    int letter = digits[0] == '0' ? digits[1] | 0x20 : 0;
    unsigned base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    uint64_t number;
    if (nm_span_to_number(nm_span_slice(nm_span_of(digits, size), base == 10 ? 0 : 2, SIZE_MAX),
                          base, &number))
        return nm_py_integer(number);
    double real = strtod(digits, &end);
    return *end == '\0' ? (struct nm_py_value){ .kind = NM_PY_REAL, .real = real }
                        : NM_PY_NOT_KNOWN;
}

/* Strings that stand side by side are one. */
static struct nm_py_value read_strings(struct nm_py_machine *machine, struct nm_py_range *range)
{
    const struct nm_py_token *first = first_of(machine, *range);
    size_t count = 0, size = 0;
    bool known = true;
    for (; first_of(machine, *range)->kind == NM_PY_QUOTED; range->at++, count++) {
        size += first[count].text.size;
        known &= !first[count].is_template;
    }
    if (!nm_py_spend(machine, size + count) || !known)
        return NM_PY_NOT_KNOWN;
    uint8_t *bytes = nm_arena_alloc(machine->arena, size + 1, 1), *end = bytes;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, first[i].text.bytes, first[i].text.size);
    return (struct nm_py_value){ .kind = first->is_bytes ? NM_PY_BYTES : NM_PY_TEXT,
                                 .text = nm_span_of(bytes, size) };
}

static struct nm_py_value read_atom(struct nm_py_machine *machine, struct nm_py_range *range)
{
    const struct nm_py_token *token = first_of(machine, *range);
    if (token->kind == NM_PY_QUOTED)
        return read_strings(machine, range);
    if (nm_py_token_is(token, "["))
        return read_list(machine, take_brackets(machine, range));
    if (nm_py_token_is(token, "(")) {
        struct nm_py_range inside = take_brackets(machine, range);
        bool is_tuple = inside.at == inside.end || nm_py_find(machine, inside, ",") < inside.end;
        return is_tuple ? read_list(machine, inside) : nm_py_evaluate(machine, inside);
    }
    if (token->kind == NM_PY_SIGN)
        return NM_PY_NOT_KNOWN;
    range->at++;
    if (token->kind == NM_PY_DIGITS)
        return read_number(token->text);
    if (nm_py_token_is(token, "True") || nm_py_token_is(token, "False"))
        return nm_py_integer(nm_py_token_is(token, "True"));
    if (nm_py_token_is(token, "None"))
        return (struct nm_py_value){ .kind = NM_PY_NONE };
    return nm_py_look_up(machine, token->text);
}

static struct nm_py_value make_call(struct nm_py_machine *machine, struct nm_py_value callee,
                                    struct nm_py_value receiver, struct nm_py_range *range)
{
    struct nm_py_call call = { .name = callee.text,
                               .receiver = receiver,
                               .line = first_of(machine, *range)->line,
                               .machine = machine };
    struct nm_py_value result = NM_PY_NOT_KNOWN;
    read_arguments(machine, take_brackets(machine, range), &call);
    /* The host may copy or scan its arguments. */
    for (size_t i = 0; i < call.count; i++)
        nm_py_spend(machine, call.values[i].text.size + call.values[i].count * sizeof result);
    if (machine->exhausted != NULL)
        return result;
    if (callee.kind == NM_PY_FUNCTION)
        return nm_py_call_function(machine, callee.object, &call);
    if (callee.kind != NM_PY_UNKNOWN || nm_py_call_builtin(machine, &call, &result))
        return result;
    return machine->host->call(machine->host->context, &call);
}

static struct nm_py_value read_index(struct nm_py_machine *machine, struct nm_py_value list,
                                     struct nm_py_range *range)
{
    struct nm_py_value index = nm_py_evaluate(machine, take_brackets(machine, range));
    if (list.kind == NM_PY_LIST && index.kind == NM_PY_INTEGER &&
        (uint64_t)index.integer < list.count)
        return list.items[index.integer];
    return NM_PY_NOT_KNOWN;
}

/* An atom with its attributes, calls and indexes. */
static struct nm_py_value read_primary(struct nm_py_machine *machine, struct nm_py_range *range)
{
    struct nm_py_value value = read_atom(machine, range), receiver = { .kind = NM_PY_NONE };
    for (;;) {
        if (nm_py_token_is(first_of(machine, *range), "(")) {
            value = make_call(machine, value, receiver, range);
        } else if (nm_py_token_is(first_of(machine, *range), "[")) {
            value = read_index(machine, value, range);
        } else if (take(machine, range, ".") && first_of(machine, *range)->kind == NM_PY_WORD) {
            receiver = value;
            value = (struct nm_py_value){ .text = first_of(machine, *range)->text };
            range->at++;
        } else {
            return value;
        }
    }
}

enum { UNARY_STRENGTH = 8 };

static int strength_of(const struct nm_py_token *token)
{
    static const struct {
        const char *sign;
        int strength;
    } operators[] = { { "==", 1 }, { "!=", 1 }, { "|", 2 }, { "^", 3 }, { "&", 4 },
                      { "<<", 5 }, { ">>", 5 }, { "+", 6 }, { "-", 6 }, { "*", 7 },
                      { "/", 7 },  { "//", 7 }, { "%", 7 }, { "**", 9 } };
    for (size_t i = 0; i < NM_COUNT(operators); i++)
        if (nm_py_token_is(token, operators[i].sign))
            return operators[i].strength;
    return 0;
}

/* Takes operators that bind more strongly than `floor`. */
static struct nm_py_value read_operations(struct nm_py_machine *machine, struct nm_py_range *range,
                                          int floor)
{
    struct nm_py_value value;
    if (!nm_py_descend(machine))
        return NM_PY_NOT_KNOWN;
    if (take(machine, range, "-")) {
        value = read_operations(machine, range, UNARY_STRENGTH);
        if (value.kind == NM_PY_REAL)
            value.real = -value.real;
        else
            value = nm_py_operate(machine, NM_SPAN("-"), nm_py_integer(0), value);
    } else {
        value = read_primary(machine, range);
    }
    for (int strength; (strength = strength_of(first_of(machine, *range))) > floor;) {
        struct nm_span sign = first_of(machine, *range)->text;
        range->at++;
        /* Only a power groups to the right. */
        value = nm_py_operate(machine, sign, value,
                              read_operations(machine, range, NM_MIN(strength, UNARY_STRENGTH)));
    }
    machine->depth--;
    return value;
}

/* One that would define something is not followed. */
static bool read_lambda(struct nm_py_machine *machine, struct nm_py_range range,
                        struct nm_py_value *out)
{
    if (!take(machine, &range, "lambda") || first_of(machine, range)->kind != NM_PY_WORD)
        return false;
    struct nm_span parameter = first_of(machine, range)->text;
    range.at++;
    if (!take(machine, &range, ":") || nm_py_matters(machine, range) ||
        !nm_py_spend(machine, sizeof range))
        return false;
    struct nm_py_range *body = NM_NEW(machine->arena, struct nm_py_range, 1);
    *body = range;
    *out = (struct nm_py_value){ .kind = NM_PY_LAMBDA, .text = parameter, .object = body };
    return true;
}

struct nm_py_value nm_py_evaluate(struct nm_py_machine *machine, struct nm_py_range range)
{
    struct nm_py_value value;
    if (read_lambda(machine, range, &value))
        return value;
    value = read_operations(machine, &range, 0);
    if (range.at >= range.end)
        return value;
    if (nm_py_matters(machine, range))
        machine->host->report(machine->host->context, first_of(machine, range)->line,
                              "the rest of this expression is not followed");
    return NM_PY_NOT_KNOWN;
}
