#include "formats/rfc/grammar.h"

#include "base/map.h"
#include "base/rng.h"
#include "formats/rfc/definitions.h"
#include "formats/rfc/wrap.h"

#include <ctype.h>
#include <strings.h>

/* All that is known of one name, in any case. */
struct symbol {
    const char *name;
    bool is_core, is_wanted, is_written;
    const struct nm_rfc_definition *best; /* NULL if it is only mentioned or extended */
    NM_ARRAY(const struct nm_rfc_definition *) extensions;
};

struct grammar {
    struct nm_arena *arena;
    struct nm_rfc_definitions definitions;
    struct nm_map by_name; /* to a place in `symbols`, plus 1 */
    NM_ARRAY(struct symbol *) symbols, wanted;
};

static struct symbol *symbol_of(struct grammar *grammar, const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at != '\0'; at++)
        hash = nm_mix(hash, (uint64_t)tolower((unsigned char)*at));
    uint64_t *place = nm_map_at(&grammar->by_name, hash);
    if (*place == 0) {
        struct symbol *symbol = NM_NEW(grammar->arena, struct symbol, 1);
        symbol->name = name;
        NM_ARENA_PUSH(grammar->arena, grammar->symbols, symbol);
        *place = grammar->symbols.count;
    }
    return grammar->symbols.items[*place - 1];
}

/* Of a name's definitions, the first of the highest rank is taken. */
static int rank(const struct nm_rfc_definition *definition)
{
    if (definition == NULL)
        return 0;
    const struct nm_rfc_body *body = &definition->body;
    return body->abnf == NULL ? 1 : body->is_only_words ? 2 : body->has_words ? 3 : 4;
}

static void gather(struct grammar *grammar)
{
    static const char *const core[] = { "ALPHA", "BIT",    "CHAR", "CR",   "CRLF", "CTL",
                                        "DIGIT", "DQUOTE", "HTAB", "LF",   "LWSP", "HEXDIG",
                                        "OCTET", "SP",     "WSP",  "VCHAR" };
    for (size_t i = 0; i < NM_COUNT(core); i++)
        symbol_of(grammar, core[i])->is_core = true;
    for (size_t i = 0; i < grammar->definitions.count; i++) {
        const struct nm_rfc_definition *definition = &grammar->definitions.items[i];
        struct symbol *symbol = symbol_of(grammar, definition->name);
        /* "DIGIT" is the core rule restated, but "char" may be a rule of the RFC's own. */
        bool restates_core = symbol->is_core &&
                             (strcmp(symbol->name, definition->name) == 0 || rank(definition) < 3);
        if (definition->extends && definition->body.abnf != NULL)
            NM_ARENA_PUSH(grammar->arena, symbol->extensions, definition);
        else if (!definition->extends && !restates_core && rank(definition) > rank(symbol->best))
            symbol->best = definition;
    }
}

static void want(struct grammar *grammar, struct symbol *symbol)
{
    if (!symbol->is_wanted)
        NM_ARENA_PUSH(grammar->arena, grammar->wanted, symbol);
    symbol->is_wanted = true;
}

/* "x = y" may as well be a formula, or a line of a table. It is grammar if it has a terminal, or
 * if it uses rules that are, and not mostly undefined words. */
static bool is_grammar(struct grammar *grammar, const struct nm_rfc_definition *definition)
{
    if (definition->body.abnf == NULL || definition->is_bnf)
        return definition->is_bnf;
    if (definition->body.has_terminal || definition->extends)
        return true;
    size_t known = 0, unknown = 0;
    for (size_t i = 0; i < definition->body.mentions.count; i++) {
        const char *name = definition->body.mentions.items[i];
        const struct symbol *used = symbol_of(grammar, name);
        bool is_known = used->is_wanted || (used->is_core && strcmp(used->name, name) == 0);
        known += is_known;
        unknown += !is_known && used->best == NULL;
    }
    return known > 0 && known >= unknown;
}

static void want_mentions(struct grammar *grammar, const struct nm_rfc_definition *definition)
{
    for (size_t i = 0; rank(definition) > 1 && i < definition->body.mentions.count; i++)
        want(grammar, symbol_of(grammar, definition->body.mentions.items[i]));
}

static void choose(struct grammar *grammar)
{
    /* Each round adds the rules that use those of the last. Real grammars are shallower. */
    enum { ROUNDS = 8 };
    for (size_t round = 0, done = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < grammar->definitions.count; i++) {
            const struct nm_rfc_definition *definition = &grammar->definitions.items[i];
            struct symbol *symbol = symbol_of(grammar, definition->name);
            if ((definition == symbol->best || definition->extends) &&
                is_grammar(grammar, definition))
                want(grammar, symbol);
        }
        for (; done < grammar->wanted.count; done++) {
            const struct symbol *symbol = grammar->wanted.items[done];
            want_mentions(grammar, symbol->best);
            for (size_t i = 0; i < symbol->extensions.count; i++)
                want_mentions(grammar, symbol->extensions.items[i]);
        }
    }
}

struct writer {
    struct grammar *grammar;
    struct nm_buffer *out;
    const struct nm_rfc_section *section;
};

static void write_place(struct writer *writer, const struct nm_rfc_definition *definition)
{
    if (definition->section != writer->section)
        nm_buffer_printf(writer->out, "%s    ; %s %s\n", writer->section != NULL ? "\n" : "",
                         definition->rfc->name, definition->section->number);
    writer->section = definition->section;
}

static void write_note(struct writer *writer, const char *note,
                       const struct nm_rfc_definition *definition)
{
    nm_rfc_wrap(writer->out, "    ; ", "    ;     ",
                nm_arena_format(writer->grammar->arena, "%s: %s = %s", note, definition->name,
                                definition->original));
}

static void write_rule(struct writer *writer, const char *name, const char *sign, const char *abnf)
{
    nm_rfc_wrap_abnf(writer->out, nm_arena_format(writer->grammar->arena, "    %s %s ", name, sign),
                     "        ", abnf);
}

static void write_symbol(struct writer *writer, struct symbol *symbol)
{
    const struct nm_rfc_definition *best = symbol->best;
    symbol->is_written = true;
    if (best != NULL && rank(best) < 4)
        write_note(writer, "To be written", best);
    if (best != NULL)
        write_rule(writer, best->name, "=", rank(best) > 1 ? best->body.abnf : NM_RFC_STAND_IN);
    else if (!symbol->is_core)
        nm_buffer_printf(writer->out, "    ; To be written: what %s is before this extends it\n",
                         symbol->name);
    for (size_t i = 0; i < symbol->extensions.count; i++) {
        const struct nm_rfc_definition *extension = symbol->extensions.items[i];
        if (extension->body.has_words)
            write_note(writer, "To be written", extension);
        write_rule(writer, extension->name, i == 0 && best == NULL && !symbol->is_core ? "=" : "=/",
                   extension->body.abnf);
    }
}

/* Nothing that looks like grammar is dropped in silence. */
static const char *note_for(const struct symbol *symbol, const struct nm_rfc_definition *definition)
{
    if (symbol->is_core)
        return strcmp(symbol->name, definition->name) != 0 ? "A core rule stands for" : NULL;
    if (definition->body.abnf == NULL)
        return symbol->is_wanted || strchr(definition->original, '"') != NULL ||
                       strstr(definition->original, "%x") != NULL
                   ? "Not read"
                   : NULL;
    bool differs = !definition->extends && symbol->is_wanted && rank(definition) > 2 &&
                   rank(symbol->best) > 1 &&
                   strcasecmp(definition->body.abnf, symbol->best->body.abnf) != 0;
    return differs ? "Also given as" : NULL;
}

static void write_all(struct grammar *grammar, struct nm_buffer *out)
{
    struct writer writer = { grammar, out };
    for (size_t i = 0; i < grammar->definitions.count; i++) {
        const struct nm_rfc_definition *definition = &grammar->definitions.items[i];
        struct symbol *symbol = symbol_of(grammar, definition->name);
        bool is_first_extension =
            symbol->extensions.count > 0 && symbol->extensions.items[0] == definition;
        const char *note = note_for(symbol, definition);
        if (symbol->is_wanted &&
            (symbol->best != NULL ? symbol->best == definition : is_first_extension)) {
            write_place(&writer, definition);
            write_symbol(&writer, symbol);
        } else if (note != NULL && grammar->wanted.count > 0) {
            write_place(&writer, definition);
            write_note(&writer, note, definition);
        }
    }
    const char *heading = "\n    ; To be written: these are used above, and defined elsewhere\n";
    for (size_t i = 0; i < grammar->wanted.count; i++) {
        const struct symbol *symbol = grammar->wanted.items[i];
        if (symbol->is_written || symbol->is_core)
            continue;
        nm_buffer_add_text(out, heading);
        heading = "";
        write_rule(&writer, symbol->name, "=", NM_RFC_STAND_IN);
    }
}

enum nm_status nm_rfc_write_grammar(const struct nm_rfc *rfcs, size_t count, struct nm_arena *arena,
                                    struct nm_buffer *out, struct nm_error *err)
{
    struct grammar grammar = { .arena = arena };
    for (size_t i = 0; i < count; i++)
        nm_rfc_find_definitions(&rfcs[i], arena, &grammar.definitions);
    gather(&grammar);
    choose(&grammar);
    bool fits = NM_MAX(grammar.definitions.count, grammar.wanted.count) <= NM_RFC_MAX_DEFINITIONS;
    if (fits)
        write_all(&grammar, out);
    nm_map_free(&grammar.by_name);
    return fits ? NM_OK
                : nm_fail(err, NM_BAD_INPUT, "%s: a grammar may have at most %d rules", rfcs->name,
                          NM_RFC_MAX_DEFINITIONS);
}
