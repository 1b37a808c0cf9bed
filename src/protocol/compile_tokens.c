/* Errors, limits, names, and the reading of tokens. */
#include "base/text.h"
#include "protocol/compiler.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_NESTING = 200, MAX_WORK = 20000000, SHOWN_BEFORE = 100, SHOWN_AFTER = 60 };

static const struct nm_source *source_of(const struct nm_compiler *c, const uint8_t *at)
{
    for (size_t i = 0; i < c->sources.count; i++) {
        const struct nm_source *source = &c->sources.items[i];
        if ((uintptr_t)at - (uintptr_t)source->text.bytes <= source->text.size)
            return source;
    }
    return NULL;
}

/* The line around `at`, and a caret under it. */
static void show_line(struct nm_buffer *out, const uint8_t *line, const uint8_t *at,
                      const uint8_t *end)
{
    const uint8_t *from = at - line > SHOWN_BEFORE ? at - SHOWN_BEFORE : line, *to = at;
    while (to < end && to - at < SHOWN_AFTER && *to != '\n' && *to != '\r')
        to++;
    nm_buffer_add_text(out, "\n    ");
    size_t start = out->size;
    nm_text_printable(out, nm_span_of(from, (size_t)(at - from)));
    size_t caret = out->size;
    nm_text_printable(out, nm_span_of(at, (size_t)(to - at)));
    nm_buffer_add_text(out, "\n    ");
    for (size_t i = start; i < caret; i++)
        if ((out->bytes[i] & 0xc0) != 0x80)
            nm_buffer_add_byte(out, out->bytes[i] == '\t' ? '\t' : ' ');
    nm_buffer_add_byte(out, '^');
}

void nm_refuse(struct nm_compiler *c, const struct nm_token *at, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    const struct nm_source *source = at != NULL ? source_of(c, at->text.bytes) : NULL;
    if (source == NULL) {
        nm_error_write(c->err, 0, "%s: %s", c->sources.items[0].path, cause);
        longjmp(c->failure, 1);
    }
    const uint8_t *line = source->text.bytes;
    size_t number = 1;
    for (const uint8_t *byte = line; byte < at->text.bytes; byte++)
        if (*byte == '\n') {
            number++;
            line = byte + 1;
        }
    nm_buffer_clear(&c->scratch);
    show_line(&c->scratch, line, at->text.bytes, source->text.bytes + source->text.size);
    nm_error_write(c->err, 0, "%s:%zu:%zu: %s%s", source->path, number,
                   (size_t)(at->text.bytes - line) + 1, cause, nm_buffer_text(&c->scratch));
    longjmp(c->failure, 1);
}

void nm_refuse_unexpected(struct nm_compiler *c, const char *wanted)
{
    const struct nm_token *found = nm_peek(c, 0);
    if (found->kind == NM_TOKEN_END)
        nm_refuse(c, found, "expected %s, but the declaration ends here", wanted);
    nm_refuse(c, found, "expected %s, not '%.40s'", wanted, nm_token_text(c, found));
}

void nm_refuse_unknown(struct nm_compiler *c, const struct nm_token *at, const char *what,
                       const char *suggestion)
{
    if (suggestion != NULL)
        nm_refuse(c, at, "unknown %s '%s'; did you mean '%s'?", what, nm_token_text(c, at),
                  suggestion);
    nm_refuse(c, at, "unknown %s '%s'", what, nm_token_text(c, at));
}

const char *nm_suggest_declared(struct nm_compiler *c, const struct nm_token *at,
                                enum nm_declaration_kind kind)
{
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, at) };
    for (size_t i = 0; i < c->symbols.count; i++)
        if (c->symbols.items[i]->declared[kind] != NULL)
            nm_suggestion_offer(&suggestion, c->symbols.items[i]->name.text);
    return suggestion.best;
}

const char *nm_suggest_field(struct nm_compiler *c, const char *typed)
{
    struct nm_suggestion suggestion = { .typed = typed };
    for (size_t i = 0; i < c->symbols.count; i++) {
        const struct nm_symbol *symbol = c->symbols.items[i];
        if (!symbol->is_field && symbol->declared[NM_DECLARE_TYPE] == NULL)
            continue;
        if (strcmp(symbol->name.text, typed) == 0)
            return NULL;
        nm_suggestion_offer(&suggestion, symbol->name.text);
    }
    return suggestion.best;
}

void nm_descend(struct nm_compiler *c)
{
    if (++c->depth > MAX_NESTING)
        nm_refuse(c, nm_peek(c, 0), "this is nested too deeply");
}

void nm_charge(struct nm_compiler *c, const struct nm_token *at, size_t work)
{
    c->work += work;
    if (c->work > MAX_WORK)
        nm_refuse(c, at, "the description grows too large when its types are expanded");
}

const struct nm_token *nm_peek(struct nm_compiler *c, size_t ahead)
{
    if (c->at + ahead < c->end)
        return &c->tokens.items[c->at + ahead];
    if (c->end > 0) {
        struct nm_span last = c->tokens.items[c->end - 1].text;
        c->end_token.text = nm_span_of(last.bytes + last.size, 0);
    }
    return &c->end_token;
}

const struct nm_token *nm_advance(struct nm_compiler *c)
{
    const struct nm_token *token = nm_peek(c, 0);
    if (token->kind != NM_TOKEN_END)
        c->at++;
    return token;
}

bool nm_token_is(const struct nm_token *token, const char *text)
{
    return nm_span_equal(token->text, nm_span_of_text(text));
}

bool nm_token_among(const struct nm_token *token, const char *words)
{
    while (*words != '\0') {
        size_t size = strcspn(words, " ");
        if (nm_span_equal(token->text, nm_span_of(words, size)))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

bool nm_token_is_word(const struct nm_token *token)
{
    return token->kind == NM_TOKEN_STRING && strchr(" \\", token->text.bytes[1]) == NULL;
}

bool nm_at(struct nm_compiler *c, const char *text)
{
    return nm_token_is(nm_peek(c, 0), text);
}

bool nm_at_call(struct nm_compiler *c)
{
    const struct nm_token *name = nm_peek(c, 0), *next = nm_peek(c, 1);
    return name->kind == NM_TOKEN_NAME && nm_token_is(next, "(") &&
           next->text.bytes == name->text.bytes + name->text.size;
}

bool nm_accept(struct nm_compiler *c, const char *text)
{
    if (!nm_at(c, text))
        return false;
    c->at++;
    return true;
}

void nm_skip_brackets(struct nm_compiler *c)
{
    const struct nm_token *open = nm_advance(c);
    const char *close = nm_token_is(open, "{") ? "}" : nm_token_is(open, "[") ? "]" : ")";
    nm_descend(c);
    while (!nm_accept(c, close)) {
        const struct nm_token *token = nm_peek(c, 0);
        if (token->kind == NM_TOKEN_END || nm_token_among(token, ") ] }"))
            nm_refuse(c, open, "this '%s' has no matching '%s'", nm_token_text(c, open), close);
        if (nm_token_among(token, "( [ {"))
            nm_skip_brackets(c);
        else
            c->at++;
    }
    c->depth--;
}

void nm_expect(struct nm_compiler *c, const char *text)
{
    if (!nm_accept(c, text))
        nm_refuse_unexpected(c, nm_arena_format(c->arena, "'%s'", text));
}

struct nm_symbol *nm_expect_name(struct nm_compiler *c, const char *what)
{
    if (nm_peek(c, 0)->kind != NM_TOKEN_NAME)
        nm_refuse_unexpected(c, what);
    return nm_intern(c, nm_advance(c)->text);
}

const char *nm_token_text(struct nm_compiler *c, const struct nm_token *token)
{
    return nm_arena_text(c->arena, token->text);
}

struct nm_symbol *nm_intern(struct nm_compiler *c, struct nm_span text)
{
    for (uint64_t seed = 0;; seed++) {
        uint64_t *place = nm_map_at(&c->symbols_by_hash, nm_span_hash(text, seed));
        if (*place == 0) {
            struct nm_symbol *symbol = NM_NEW(c->arena, struct nm_symbol, 1);
            symbol->name.text = nm_arena_text(c->arena, text);
            NM_ARENA_PUSH(c->arena, c->symbols, symbol);
            *place = c->symbols.count;
        }
        struct nm_symbol *found = c->symbols.items[*place - 1];
        if (nm_span_equal(nm_span_of_text(found->name.text), text))
            return found;
    }
}

const struct nm_name *nm_path_name_of(struct nm_compiler *c, struct nm_symbol *symbol)
{
    if (symbol->name.id == 0)
        symbol->name.id = ++c->name_ids;
    return &symbol->name;
}

struct nm_bookmark nm_enter(struct nm_compiler *c, struct nm_declaration *declaration)
{
    if (declaration->started == c->unrollings + 1 && declaration->symbol != NULL)
        nm_refuse(c, &c->tokens.items[c->at - 1], "'%s' is defined in terms of itself%s",
                  declaration->symbol->name.text,
                  declaration->kind == NM_DECLARE_TYPE
                      ? "; say how deep, as in 'type NAME depth 8 = ...'"
                      : "");
    nm_descend(c);
    struct nm_bookmark back = { .at = c->at, .end = c->end, .owner = c->owner };
    declaration->started = c->unrollings + 1;
    c->at = declaration->keyword + (declaration->symbol != NULL ? 2 : 1);
    c->end = declaration->end;
    c->owner = declaration->symbol != NULL ? declaration->symbol->name.text : "reply";
    return back;
}

void nm_leave(struct nm_compiler *c, struct nm_declaration *declaration, struct nm_bookmark back)
{
    if (c->at < c->end)
        nm_refuse_unexpected(c, "the next declaration");
    declaration->started = 0;
    declaration->done = true;
    c->at = back.at;
    c->end = back.end;
    c->owner = back.owner;
    c->depth--;
}
