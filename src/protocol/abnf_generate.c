/* Text that matches a rule, or just fails to. Free choices follow the rule's tree, so that each
 * alternative is as likely as the next; a wanted size is reached by walking the automaton. */
#include "protocol/abnf_tree.h"

enum { ATTEMPTS = 24, MAX_STEPS = 4000, MAX_DEPTH = 60, PLAIN_LETTERS = 36 };

/* Bytes in the order that we like them: first the PLAIN_LETTERS, then what parts words. */
static const char favourites[] = "abcdefghijklmnopqrstuvwxyz0123456789.";

static uint8_t pick_byte(const struct nm_abnf_bytes *set, struct nm_rng *rng)
{
    uint8_t printable[256], any[256];
    size_t printables = 0, count = 0;
    for (unsigned byte = 0; byte < 256; byte++) {
        if (!nm_abnf_has_byte(set, byte))
            continue;
        any[count++] = (uint8_t)byte;
        if (byte > ' ' && byte <= '~')
            printable[printables++] = (uint8_t)byte;
    }
    if (printables > 0)
        return printable[nm_rng_below(rng, printables)];
    return count > 0 ? any[nm_rng_below(rng, count)] : 0;
}

struct derivation {
    struct nm_rng *rng;
    struct nm_buffer *out;
    size_t steps;
};

static size_t repeat_count(const struct nm_abnf_node *node, struct nm_rng *rng)
{
    /* A repeat of something that must appear is most often a word, so it runs longer. */
    size_t count = node->least;
    while (count < node->most && !nm_rng_one_in(rng, node->least > 0 ? 4 : 2))
        count++;
    return count;
}

/* False when the derivation ran away. */
static bool derive(struct derivation *derivation, const struct nm_abnf_node *node, unsigned depth)
{
    struct nm_rng *rng = derivation->rng;
    if (node == NULL || depth > MAX_DEPTH || ++derivation->steps > MAX_STEPS)
        return false;
    bool fine = true;
    switch (node->kind) {
    case NM_ABNF_BYTE:
        nm_buffer_add_byte(derivation->out,
                           node->spelling != 0 ? node->spelling : pick_byte(&node->bytes, rng));
        break;
    case NM_ABNF_SEQUENCE:
        for (size_t i = 0; fine && i < node->parts.count; i++)
            fine = derive(derivation, node->parts.items[i], depth + 1);
        break;
    case NM_ABNF_CHOICE:
        return derive(derivation, node->parts.items[nm_rng_below(rng, node->parts.count)],
                      depth + 1);
    case NM_ABNF_REPEAT:
        for (size_t left = repeat_count(node, rng); fine && left > 0; left--)
            fine = derive(derivation, node->parts.items[0], depth + 1);
        break;
    case NM_ABNF_NAME:
        return derive(derivation, node->rule->body, depth + 1);
    }
    return fine;
}

/* Whether what was appended since `start` matches as wanted. If not, it is taken back. */
static bool keep_if(const struct nm_abnf_syntax *syntax, bool matches, struct nm_buffer *out,
                    size_t start)
{
    if (nm_abnf_matches(syntax, nm_span_slice(nm_buffer_span(out), start, SIZE_MAX)) == matches)
        return true;
    out->size = start;
    return false;
}

/* Whether a match may still lie exactly so many bytes beyond this byte. */
static bool leads_on(const struct nm_abnf_syntax *syntax, size_t state, uint8_t byte, size_t left)
{
    size_t next = nm_abnf_step(syntax, state, byte);
    return syntax->fewest[next] <= left && left <= syntax->most[next];
}

/* Mostly letters, with a dot now and then: a long domain needs several labels. */
static int next_byte(const struct nm_abnf_syntax *syntax, size_t state, size_t left,
                     struct nm_rng *rng)
{
    if (nm_rng_one_in(rng, 10) && leads_on(syntax, state, '.', left))
        return '.';
    size_t offset = nm_rng_below(rng, PLAIN_LETTERS);
    for (size_t i = 0; i < sizeof favourites - 1; i++) {
        uint8_t byte = (uint8_t)favourites[i < PLAIN_LETTERS ? (i + offset) % PLAIN_LETTERS : i];
        if (leads_on(syntax, state, byte, left))
            return byte;
    }
    offset = nm_rng_between(rng, '!', '~');
    for (size_t i = 0; i < 256; i++)
        if (leads_on(syntax, state, (uint8_t)(i + offset), left))
            return (uint8_t)(i + offset);
    return -1;
}

static void walk(const struct nm_abnf_syntax *syntax, struct nm_span start, size_t size,
                 struct nm_rng *rng, struct nm_buffer *out)
{
    size_t state = NM_ABNF_START;
    for (size_t i = 0; i < size; i++) {
        size_t left = size - i - 1;
        bool follows = i < start.size && leads_on(syntax, state, start.bytes[i], left);
        int byte = follows ? start.bytes[i] : next_byte(syntax, state, left, rng);
        if (byte < 0)
            return;
        nm_buffer_add_byte(out, (uint8_t)byte);
        state = nm_abnf_step(syntax, state, (uint8_t)byte);
    }
}

/* Lengthens `like` by repeating one of its bytes. */
static void stretch(struct nm_span like, size_t size, struct nm_rng *rng, struct nm_buffer *out)
{
    size_t at = nm_rng_below(rng, like.size);
    nm_buffer_add(out, nm_span_slice(like, 0, at));
    nm_buffer_add_run(out, like.bytes[at], size - like.size);
    nm_buffer_add(out, nm_span_slice(like, at, SIZE_MAX));
}

bool nm_abnf_generate_sized(const struct nm_abnf_syntax *syntax, struct nm_span like, size_t size,
                            struct nm_rng *rng, struct nm_buffer *out)
{
    size_t start = out->size;
    if (size < syntax->fewest[NM_ABNF_START] || size > syntax->most[NM_ABNF_START])
        return false;
    for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (like.size > 0 && like.size <= size && nm_rng_one_in(rng, 2))
            stretch(like, size, rng, out);
        else
            walk(syntax, attempt < ATTEMPTS / 2 ? like : NM_SPAN(""), size, rng, out);
        if (out->size - start == size && keep_if(syntax, true, out, start))
            return true;
        out->size = start;
    }
    return false;
}

void nm_abnf_generate(const struct nm_abnf_syntax *syntax, struct nm_rng *rng,
                      struct nm_buffer *out)
{
    size_t start = out->size;
    for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct derivation derivation = { .rng = rng, .out = out };
        if (derive(&derivation, syntax->rule->body, 0) && keep_if(syntax, true, out, start))
            return;
        out->size = start;
    }
    /* A walk to the shortest match cannot go astray. */
    walk(syntax, NM_SPAN(""), syntax->fewest[NM_ABNF_START], rng, out);
}

bool nm_abnf_near_miss(const struct nm_abnf_syntax *syntax, struct nm_span like, struct nm_rng *rng,
                       struct nm_buffer *out)
{
    static const char awkward[] = " \t\0\x7f\x80\xff\"\\()<>[]@,;:.%-=*/|xZ09";
    size_t start = out->size;
    for (size_t attempt = 0; attempt < 8 * ATTEMPTS; attempt++) {
        size_t at = nm_rng_below(rng, like.size + 1);
        bool removes = at < like.size && nm_rng_one_in(rng, 2);
        uint8_t byte = attempt < 4 * ATTEMPTS ? awkward[nm_rng_below(rng, sizeof awkward - 1)]
                                              : (uint8_t)nm_rng_next(rng);
        if (byte == '\r' || byte == '\n')
            continue;
        nm_buffer_add(out, nm_span_slice(like, 0, at));
        if (!removes || !nm_rng_one_in(rng, 3))
            nm_buffer_add_byte(out, byte);
        nm_buffer_add(out, nm_span_slice(like, at + removes, SIZE_MAX));
        if (keep_if(syntax, false, out, start))
            return true;
    }
    return false;
}
