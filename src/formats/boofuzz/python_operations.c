/* Operators and built-in functions on constants. Whatever Python would refuse, or we would get
 * wrong, is unknown. */
#include "base/text.h"
#include "formats/boofuzz/python_machine.h"

#include <inttypes.h>

static struct nm_py_value finish_string(struct nm_py_machine *machine, enum nm_py_kind kind,
                                        struct nm_buffer *buffer, bool good)
{
    struct nm_py_value value = NM_PY_NOT_KNOWN;
    if (good && nm_py_spend(machine, buffer->size))
        value =
            (struct nm_py_value){ .kind = kind,
                                  .text = nm_arena_copy(machine->arena, nm_buffer_span(buffer)) };
    nm_buffer_free(buffer);
    return value;
}

static struct nm_py_value arithmetic(uint8_t sign, int64_t a, int64_t b)
{
    int64_t result = 0;
    bool fails = false;
    switch (sign) {
    case '+':
        fails = __builtin_add_overflow(a, b, &result);
        break;
    case '-':
        fails = __builtin_sub_overflow(a, b, &result);
        break;
    case '*':
        fails = __builtin_mul_overflow(a, b, &result);
        break;
    case '|':
        return nm_py_integer((uint64_t)(a | b));
    case '&':
        return nm_py_integer((uint64_t)(a & b));
    case '^':
        return nm_py_integer((uint64_t)(a ^ b));
    case '/':
        return a >= 0 && b > 0 ? nm_py_integer((uint64_t)(a / b)) : NM_PY_NOT_KNOWN;
    case '%':
        return a >= 0 && b > 0 ? nm_py_integer((uint64_t)(a % b)) : NM_PY_NOT_KNOWN;
    case '>':
        return b >= 0 && b < 64 ? nm_py_integer((uint64_t)(a >> b)) : NM_PY_NOT_KNOWN;
    case '<':
        fails = b < 0 || b > 62 || __builtin_mul_overflow(a, (int64_t)1 << b, &result);
        break;
    default:
        fails = true;
    }
    return fails ? NM_PY_NOT_KNOWN : nm_py_integer((uint64_t)result);
}

static struct nm_py_value power(int64_t base, int64_t exponent)
{
    int64_t result = 1;
    for (int64_t i = 0; i < exponent; i++)
        if (i > 64 || __builtin_mul_overflow(result, base, &result))
            return NM_PY_NOT_KNOWN;
    return exponent < 0 ? NM_PY_NOT_KNOWN : nm_py_integer((uint64_t)result);
}

/* So many copies of the first string or list, then the second. */
static struct nm_py_value concatenate(struct nm_py_machine *machine, struct nm_py_value first,
                                      int64_t copies, struct nm_py_value second)
{
    bool is_list = first.kind == NM_PY_LIST;
    size_t unit = is_list ? sizeof first : 1;
    struct nm_span head = is_list ? nm_span_of(first.items, first.count * unit) : first.text;
    struct nm_span tail = is_list ? nm_span_of(second.items, second.count * unit) : second.text;
    size_t times = head.size == 0 || copies < 0 ? 0 : (size_t)NM_MIN(copies, INT32_MAX);
    size_t size = head.size * times + tail.size;
    if (!nm_py_spend(machine, size))
        return NM_PY_NOT_KNOWN;
    uint8_t *bytes = nm_arena_alloc(machine->arena, size + 1, 1);
    for (size_t i = 0; i < times; i++)
        memcpy(bytes + i * head.size, head.bytes, head.size);
    if (tail.size > 0)
        memcpy(bytes + size - tail.size, tail.bytes, tail.size);
    if (is_list)
        return (
            struct nm_py_value){ .kind = NM_PY_LIST, .items = (void *)bytes, .count = size / unit };
    return (struct nm_py_value){ .kind = first.kind, .text = nm_span_of(bytes, size) };
}

static bool add_as_text(struct nm_py_machine *machine, struct nm_buffer *out,
                        const struct nm_py_value *value, enum nm_py_kind kind)
{
    if (value->kind == NM_PY_INTEGER)
        nm_buffer_printf(out, "%" PRId64, value->integer);
    else if (value->kind == kind && nm_py_spend(machine, value->text.size))
        nm_buffer_add(out, value->text);
    else
        return false;
    return true;
}

/* The length of the %s, %d, {} or {0} that the text starts with, or 0. The last sets *index. */
static size_t read_placeholder(struct nm_span text, size_t *index)
{
    uint64_t number;
    if (nm_span_starts_with(text, NM_SPAN("%s")) || nm_span_starts_with(text, NM_SPAN("%d")) ||
        nm_span_starts_with(text, NM_SPAN("{}")))
        return 2;
    if (text.size < 3 || text.bytes[0] != '{' || text.bytes[2] != '}' ||
        !nm_span_to_number(nm_span_slice(text, 1, 1), 10, &number))
        return 0;
    *index = (size_t)number;
    return 3;
}

/* Any placeholder but those above and %x makes the result unknown. */
static struct nm_py_value fill(struct nm_py_machine *machine, struct nm_py_value form,
                               uint8_t opener, const struct nm_py_value *values, size_t count)
{
    struct nm_buffer out = { 0 };
    bool good = nm_py_spend(machine, form.text.size);
    for (size_t at = 0, index = 0, size; good && at < form.text.size; at += size) {
        struct nm_span rest = nm_span_slice(form.text, at, SIZE_MAX);
        uint8_t c = rest.bytes[0];
        bool is_special = c == opener || (opener == '{' && c == '}');
        if (!is_special || (rest.size > 1 && rest.bytes[1] == c)) {
            nm_buffer_add_byte(&out, c);
            size = 1 + is_special;
        } else if (nm_span_starts_with(rest, NM_SPAN("%x"))) {
            size = 2;
            good =
                index < count && values[index].kind == NM_PY_INTEGER && values[index].integer >= 0;
            if (good)
                nm_buffer_printf(&out, "%" PRIx64, (uint64_t)values[index++].integer);
        } else {
            size = read_placeholder(rest, &index);
            good = size > 0 && index < count &&
                   add_as_text(machine, &out, &values[index++], form.kind);
        }
    }
    return finish_string(machine, form.kind, &out, good);
}

static bool is_sequence(const struct nm_py_value *value)
{
    return nm_py_is_string(value) || value->kind == NM_PY_LIST;
}

static struct nm_py_value compare(struct nm_py_machine *machine, bool wants_equal,
                                  struct nm_py_value left, struct nm_py_value right)
{
    if (left.kind == NM_PY_INTEGER && right.kind == NM_PY_INTEGER)
        return nm_py_integer((left.integer == right.integer) == wants_equal);
    if (nm_py_is_string(&left) && left.kind == right.kind && nm_py_spend(machine, left.text.size))
        return nm_py_integer(nm_span_equal(left.text, right.text) == wants_equal);
    return NM_PY_NOT_KNOWN;
}

struct nm_py_value nm_py_operate(struct nm_py_machine *machine, struct nm_span sign,
                                 struct nm_py_value left, struct nm_py_value right)
{
    uint8_t first = sign.bytes[0];
    if (first == '=' || first == '!')
        return compare(machine, first == '=', left, right);
    if (nm_span_equal(sign, NM_SPAN("/")))
        return NM_PY_NOT_KNOWN;
    if (left.kind == NM_PY_INTEGER && right.kind == NM_PY_INTEGER)
        return nm_span_equal(sign, NM_SPAN("**")) ? power(left.integer, right.integer)
                                                  : arithmetic(first, left.integer, right.integer);
    if (first == '+' && is_sequence(&left) && left.kind == right.kind)
        return concatenate(machine, left, 1, right);
    if (first == '*' && is_sequence(&left) && right.kind == NM_PY_INTEGER)
        return concatenate(machine, left, right.integer, NM_PY_NOT_KNOWN);
    if (first == '*' && is_sequence(&right) && left.kind == NM_PY_INTEGER)
        return concatenate(machine, right, left.integer, NM_PY_NOT_KNOWN);
    if (first == '%' && nm_py_is_string(&left))
        return right.kind == NM_PY_LIST ? fill(machine, left, '%', right.items, right.count)
                                        : fill(machine, left, '%', &right, 1);
    return NM_PY_NOT_KNOWN;
}

static bool takes_one(const struct nm_py_call *call, enum nm_py_kind kind)
{
    return call->count == 1 && call->values[0].kind == kind;
}

static bool is_ascii(struct nm_py_machine *machine, struct nm_span text)
{
    bool ascii = nm_py_spend(machine, text.size);
    for (size_t i = 0; ascii && i < text.size; i++)
        ascii = text.bytes[i] < 0x80;
    return ascii;
}

static struct nm_py_value call_len(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    if (takes_one(call, NM_PY_LIST))
        return nm_py_integer(call->values[0].count);
    if (takes_one(call, NM_PY_BYTES) ||
        (takes_one(call, NM_PY_TEXT) && is_ascii(machine, call->values[0].text)))
        return nm_py_integer(call->values[0].text.size);
    return NM_PY_NOT_KNOWN;
}

static struct nm_py_value call_str(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    struct nm_buffer out = { 0 };
    bool good = call->count == 1 && add_as_text(machine, &out, &call->values[0], NM_PY_TEXT);
    return finish_string(machine, NM_PY_TEXT, &out, good);
}

static struct nm_py_value call_bytes(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    struct nm_buffer out = { 0 };
    bool good = takes_one(call, NM_PY_LIST) && nm_py_spend(machine, call->values[0].count);
    for (size_t i = 0; good && i < call->values[0].count; i++) {
        good = call->values[0].items[i].kind == NM_PY_INTEGER;
        nm_buffer_add_byte(&out, (uint8_t)call->values[0].items[i].integer);
    }
    return finish_string(machine, NM_PY_BYTES, &out, good);
}

static struct nm_py_value call_fromhex(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    struct nm_buffer digits = { 0 }, out = { 0 };
    bool good = takes_one(call, NM_PY_TEXT) && nm_py_spend(machine, call->values[0].text.size);
    for (size_t i = 0; good && i < call->values[0].text.size; i++)
        if (call->values[0].text.bytes[i] > ' ')
            nm_buffer_add_byte(&digits, call->values[0].text.bytes[i]);
    good = good && nm_text_unhex(&out, nm_buffer_span(&digits));
    nm_buffer_free(&digits);
    return finish_string(machine, NM_PY_BYTES, &out, good);
}

static struct nm_py_value call_encode(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    struct nm_span name = takes_one(call, NM_PY_TEXT) ? call->values[0].text : NM_SPAN("");
    bool is_utf8 = call->count == 0 || nm_span_equal_any_case(name, NM_SPAN("utf-8"));
    bool keeps_ascii = nm_span_equal_any_case(name, NM_SPAN("ascii")) ||
                       nm_span_starts_with(name, NM_SPAN("latin"));
    if (call->receiver.kind == NM_PY_TEXT &&
        (is_utf8 || (keeps_ascii && is_ascii(machine, call->receiver.text))))
        return (struct nm_py_value){ .kind = NM_PY_BYTES, .text = call->receiver.text };
    return NM_PY_NOT_KNOWN;
}

static struct nm_py_value call_format(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    return call->receiver.kind == NM_PY_TEXT
               ? fill(machine, call->receiver, '{', call->values, call->count)
               : NM_PY_NOT_KNOWN;
}

static struct nm_py_value call_range(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    enum { MOST = 4096 };
    if (call->count == 0 || call->count > 2 || call->values[0].kind != NM_PY_INTEGER ||
        call->values[call->count - 1].kind != NM_PY_INTEGER)
        return NM_PY_NOT_KNOWN;
    int64_t from = call->count == 2 ? call->values[0].integer : 0,
            to = call->values[call->count - 1].integer;
    size_t count = to > from ? (uint64_t)to - (uint64_t)from : 0;
    if (count > MOST || !nm_py_spend(machine, count * sizeof(struct nm_py_value)))
        return NM_PY_NOT_KNOWN;
    struct nm_py_value *items = NM_NEW(machine->arena, struct nm_py_value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = nm_py_integer((uint64_t)from + i);
    return (struct nm_py_value){ .kind = NM_PY_LIST, .items = items, .count = count };
}

/* struct.pack, for integers with a stated byte order. */
static struct nm_py_value call_pack(struct nm_py_machine *machine, const struct nm_py_call *call)
{
    static const char codes[] = "bBhHiIlLqQ";
    static const uint8_t widths[] = { 1, 1, 2, 2, 4, 4, 4, 4, 8, 8 };
    struct nm_span form =
        call->count > 0 && nm_py_is_string(&call->values[0]) ? call->values[0].text : NM_SPAN("");
    struct nm_buffer out = { 0 };
    bool good = form.size > 0 && form.size == call->count && form.bytes[0] != 0 &&
                strchr("<>!", form.bytes[0]) != NULL;
    for (size_t i = 1; good && i < form.size; i++) {
        const char *code = memchr(codes, form.bytes[i], sizeof widths);
        good = code != NULL && call->values[i].kind == NM_PY_INTEGER;
        if (good)
            (form.bytes[0] == '<' ? nm_buffer_add_little_endian : nm_buffer_add_big_endian)(
                &out, widths[code - codes], (uint64_t)call->values[i].integer);
    }
    return finish_string(machine, NM_PY_BYTES, &out, good);
}

bool nm_py_call_builtin(struct nm_py_machine *machine, const struct nm_py_call *call,
                        struct nm_py_value *out)
{
    static const struct {
        const char *name;
        struct nm_py_value (*call)(struct nm_py_machine *machine, const struct nm_py_call *call);
    } builtins[] = {
        { "len", call_len },         { "str", call_str },           { "bytes", call_bytes },
        { "fromhex", call_fromhex }, { "unhexlify", call_fromhex }, { "encode", call_encode },
        { "format", call_format },   { "range", call_range },       { "pack", call_pack },
    };
    for (size_t i = 0; i < NM_COUNT(builtins); i++) {
        if (nm_span_equal(call->name, nm_span_of_text(builtins[i].name))) {
            *out = builtins[i].call(machine, call);
            return true;
        }
    }
    return false;
}
