#include "rules/candidates.h"

#include "protocol/abnf.h"

#include <ctype.h>

enum { LONGEST_RUN = 1 << 14, SPACES = 48, MAX_BOUNDS = 16 };

struct maker {
    struct nm_candidates list;
    struct nm_arena *arena;
    struct nm_rng *rng;
    const struct nm_node *field; /* the operand's, or NULL */
    uint64_t largest;
    struct nm_buffer *text;
};

static void add_number(struct maker *maker, uint64_t number, const char *how)
{
    if (number > maker->largest)
        return;
    for (size_t i = 0; i < maker->list.count; i++)
        if (maker->list.items[i].value.numeric && maker->list.items[i].value.number == number)
            return;
    struct nm_value value = { .numeric = true, .number = number };
    NM_ARENA_PUSH(maker->arena, maker->list, (struct nm_candidate){ value, how });
}

/* The value keeps the operand's field, which says whether case matters. */
static void add_bytes(struct maker *maker, struct nm_span bytes, const char *how)
{
    struct nm_value value = { .bytes = nm_arena_copy(maker->arena, bytes), .node = maker->field };
    value.numeric = nm_span_to_number(bytes, 10, &value.number);
    NM_ARENA_PUSH(maker->arena, maker->list, (struct nm_candidate){ value, how });
}

static void add_made_text(struct maker *maker, const char *how)
{
    add_bytes(maker, nm_buffer_span(maker->text), how);
    nm_buffer_clear(maker->text);
}

static void add_constants(struct maker *maker, const struct nm_constants *constants,
                          bool as_numbers, const char *how)
{
    for (size_t i = 0; i < constants->count; i++) {
        const struct nm_constant *constant = &constants->items[i];
        if (!as_numbers)
            add_bytes(maker, constant->bytes, how);
        else if (constant->numeric)
            add_number(maker, constant->number, how);
    }
}

static void add_near(struct maker *maker, uint64_t bound)
{
    add_number(maker, bound + 1, "just above the limit");
    add_number(maker, bound - 1, "just below the limit");
    add_number(maker, bound, "at the limit");
}

static void add_far(struct maker *maker, uint64_t bound)
{
    static const uint64_t factors[] = { 2, 3, 16 };
    add_number(maker, 0, "zero");
    for (size_t i = 0; i < NM_COUNT(factors) && bound <= UINT64_MAX / factors[i]; i++)
        add_number(maker, bound * factors[i], "far above the limit");
    add_number(maker, maker->largest, "as large as can be");
    add_number(maker, bound + bound / 4 + 2, "well above the limit");
    add_number(maker, bound / 2, "well below the limit");
}

static void add_numbers(struct maker *maker, const struct nm_predicate *predicate,
                        const struct nm_value *now, const struct nm_value *other)
{
    const struct nm_constants *set = &predicate->set;
    uint64_t bound = other->presence == NM_KNOWN && other->numeric ? other->number : now->number;
    for (size_t i = set->count, left = MAX_BOUNDS; i-- > 0 && left > 0; left--)
        if (set->items[i].numeric) {
            bound = NM_MAX(i + 1 == set->count ? 0 : bound, set->items[i].last);
            add_near(maker, set->items[i].last);
            add_near(maker, set->items[i].number);
        }
    add_near(maker, bound);
    add_far(maker, bound);
    if (maker->field != NULL) {
        add_constants(maker, &maker->field->type->tries, true, "a value from the description");
        add_constants(maker, &maker->field->type->values, true, "a value from the description");
    }
    for (unsigned bit = 0; bit < 32; bit += bit < 8 ? 1 : 7)
        add_number(maker, now->number ^ UINT64_C(1) << bit, "one bit changed");
    add_number(maker, nm_rng_below(maker->rng, maker->largest), "another value");
}

static void splice(struct maker *maker, struct nm_span bytes, size_t at, size_t removed,
                   uint8_t byte, size_t count)
{
    nm_buffer_add(maker->text, nm_span_slice(bytes, 0, at));
    nm_buffer_add_run(maker->text, byte, count);
    nm_buffer_add(maker->text, nm_span_slice(bytes, at + removed, SIZE_MAX));
}

static bool matches_with_run(struct maker *maker, const struct nm_abnf_syntax *syntax,
                             struct nm_span bytes, size_t at, size_t count)
{
    splice(maker, bytes, at, 0, bytes.bytes[at], count);
    bool matches = nm_abnf_matches(syntax, nm_buffer_span(maker->text));
    nm_buffer_clear(maker->text);
    return matches;
}

/* Where a grammar counts its repeats, the shortest run of a letter that is one too many. */
static void add_overlong_runs(struct maker *maker, const struct nm_abnf_syntax *syntax,
                              struct nm_span bytes)
{
    size_t at = 0, fits = 0, too_many = LONGEST_RUN;
    while (at < bytes.size && !isalnum(bytes.bytes[at]))
        at++;
    if (at == bytes.size || matches_with_run(maker, syntax, bytes, at, too_many))
        return;
    while (fits + 1 < too_many) {
        size_t middle = (fits + too_many) / 2;
        *(matches_with_run(maker, syntax, bytes, at, middle) ? &fits : &too_many) = middle;
    }
    splice(maker, bytes, at, 0, bytes.bytes[at], too_many);
    add_made_text(maker, "just too long");
    splice(maker, bytes, at, 0, bytes.bytes[at], 3 * too_many + SPACES);
    add_made_text(maker, "far too long");
}

static void add_from_syntax(struct maker *maker, const struct nm_abnf_syntax *syntax,
                            struct nm_span bytes)
{
    add_overlong_runs(maker, syntax, bytes);
    if (nm_abnf_near_miss(syntax, bytes, maker->rng, maker->text))
        add_made_text(maker, "one character off");
    nm_abnf_generate(syntax, maker->rng, maker->text);
    add_made_text(maker, "text that fits a grammar");
}

static void add_distortions(struct maker *maker, struct nm_span bytes)
{
    static const struct {
        uint8_t byte;
        size_t count;
        const char *how;
    } insertions[] = {
        { ' ', SPACES, "a run of spaces" },
        { 0, 1, "a zero byte" },
        { 0xff, 1, "a high byte" },
        { '\r', 1, "a bare CR" },
        { '\t', 1, "a tab" },
        { '\n', 1, "a bare LF" },
        { '%', 1, "a forbidden character" },
        { 'x', 1, "an extra letter" },
    };
    size_t middle = (bytes.size + 1) / 2;
    add_bytes(maker, NM_SPAN(""), "empty");
    for (size_t i = 0; i < NM_COUNT(insertions); i++) {
        splice(maker, bytes, middle, 0, insertions[i].byte, insertions[i].count);
        add_made_text(maker, insertions[i].how);
    }
    splice(maker, bytes, 0, 0, '.', 1);
    add_made_text(maker, "a dot in front");
    add_bytes(maker, nm_span_slice(bytes, 1, SIZE_MAX), "its first byte left out");
    add_bytes(maker, nm_span_slice(bytes, 0, bytes.size - 1), "its last byte left out");
}

static void add_same_sized(struct maker *maker, struct nm_span bytes)
{
    if (bytes.size == 0)
        return;
    splice(maker, bytes, bytes.size - 1, 1, bytes.bytes[bytes.size - 1] ^ 1, 1);
    add_made_text(maker, "one bit changed");
    splice(maker, bytes, 0, bytes.size, 0, bytes.size);
    add_made_text(maker, "all zeroes");
    splice(maker, bytes, 0, bytes.size, 0xff, bytes.size);
    add_made_text(maker, "all ones");
}

static void add_from_other(struct maker *maker, const struct nm_predicate *predicate,
                           struct nm_span bytes, struct nm_span other)
{
    if (predicate->test != NM_TEST_CONTAINS) {
        add_bytes(maker, other, "the value named");
        return;
    }
    size_t found = nm_span_find(bytes, other);
    const size_t places[] = { bytes.size / 2, 0, bytes.size };
    for (size_t i = 0; i < NM_COUNT(places); i++) {
        nm_buffer_add(maker->text, bytes);
        if (found != NM_NOT_FOUND)
            nm_buffer_replace(maker->text, found, other.size, NM_SPAN(""));
        else
            nm_buffer_replace(maker->text, places[i], 0, other);
        add_made_text(maker, found != NM_NOT_FOUND ? "a part left out" : "a forbidden part");
    }
}

static void add_texts(struct maker *maker, const struct nm_predicate *predicate,
                      struct nm_span bytes, const struct nm_value *other)
{
    const struct nm_type *type = maker->field == NULL ? NULL : maker->field->type;
    if (predicate->syntax != NULL)
        add_from_syntax(maker, predicate->syntax, bytes);
    if (other->presence == NM_KNOWN)
        add_from_other(maker, predicate, bytes, other->bytes);
    add_constants(maker, &predicate->set, false, "a value that the rule names");
    if (type == NULL || type->fixed_bits == SIZE_MAX || type->extent != NM_EXTENT_FIXED)
        add_distortions(maker, bytes);
    add_same_sized(maker, bytes);
    if (type != NULL) {
        add_constants(maker, &type->tries, false, "a value from the description");
        add_constants(maker, &type->values, false, "a value from the description");
    }
}

static bool is_ordering(enum nm_test test)
{
    return test >= NM_TEST_LESS && test <= NM_TEST_AT_LEAST;
}

struct nm_candidates nm_candidates_for(const struct nm_scope *scope,
                                       const struct nm_predicate *predicate,
                                       const struct nm_value *now, const struct nm_value *other,
                                       uint64_t largest, struct nm_rng *rng, struct nm_buffer *text)
{
    struct maker maker = {
        .arena = scope->arena, .rng = rng, .field = now->node, .largest = largest, .text = text
    };
    nm_buffer_clear(text);
    bool is_integer = now->node == NULL ? now->numeric && now->bytes.size == 0
                                        : now->node->type->kind == NM_INTEGER;
    bool reads_bytes = predicate->test == NM_TEST_MATCHES || predicate->test == NM_TEST_CONTAINS;
    if (predicate->test == NM_TEST_AMONG) {
        struct nm_matches matches = nm_select(scope, predicate->path);
        for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;)
            NM_ARENA_PUSH(
                scope->arena, maker.list,
                (struct nm_candidate){ nm_value_of(scope->arena, node), "a listed value" });
    }
    if (!reads_bytes && (now->numeric || is_ordering(predicate->test)))
        add_numbers(&maker, predicate, now, other);
    if (reads_bytes || !is_integer)
        add_texts(&maker, predicate, now->bytes, other);
    return maker.list;
}
