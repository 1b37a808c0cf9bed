#include "formats/boofuzz/python_tokens.h"

#include "base/buffer.h"

#include <ctype.h>

struct lexer {
    struct nm_script script;
    size_t at, line_start;
    unsigned line;
    size_t open[NM_PY_MOST_NESTING], depth;
    bool in_line;
    struct nm_buffer value;
    struct nm_arena *arena;
    struct nm_py_source *out;
    struct nm_error *err;
};

bool nm_py_token_is(const struct nm_py_token *token, const char *text)
{
    return token->kind != NM_PY_QUOTED && nm_span_equal(token->text, nm_span_of_text(text));
}

static int peek(const struct lexer *lexer, size_t ahead)
{
    return ahead < lexer->script.text.size - lexer->at ? lexer->script.text.bytes[lexer->at + ahead]
                                                       : -1;
}

static bool is_among(int c, const char *set)
{
    return c > 0 && strchr(set, c) != NULL;
}

static bool is_word_byte(int c)
{
    return c == '_' || c >= 0x80 || (c > 0 && isalnum(c));
}

/* A script pasted from a web page has these where it had spaces. */
static bool at_no_break_space(const struct lexer *lexer)
{
    return peek(lexer, 0) == 0xc2 && peek(lexer, 1) == 0xa0;
}

static enum nm_status refuse(const struct lexer *lexer, unsigned line, const char *cause)
{
    return nm_fail(lexer->err, NM_BAD_INPUT, "%s:%u: %s", lexer->script.path, line, cause);
}

static bool take_line_end(struct lexer *lexer)
{
    if (!is_among(peek(lexer, 0), "\r\n"))
        return false;
    lexer->at += peek(lexer, 0) == '\r' && peek(lexer, 1) == '\n' ? 2 : 1;
    lexer->line++;
    lexer->line_start = lexer->at;
    return true;
}

static void add_character(struct nm_buffer *out, uint64_t code, bool is_bytes)
{
    if (is_bytes || code < 0x80) {
        nm_buffer_add_byte(out, (uint8_t)code);
        return;
    }
    int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    nm_buffer_add_byte(out, (uint8_t)(0xff80U >> more | code >> 6 * more));
    while (more-- > 0)
        nm_buffer_add_byte(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3f)));
}

/* The backslash has been taken. An escape that Python does not know keeps it. */
static void take_escape(struct lexer *lexer, bool is_bytes)
{
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    int c = peek(lexer, 0);
    size_t digits = c == 'x' ? 2 : is_bytes ? 0 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    uint64_t code = 0;
    if (take_line_end(lexer))
        return;
    if (is_among(c, letters)) {
        code = (uint8_t)meanings[strchr(letters, c) - letters];
        lexer->at++;
    } else if (is_among(c, "01234567")) {
        for (int i = 0; i < 3 && is_among(peek(lexer, 0), "01234567"); i++, lexer->at++)
            code = code * 8 + (uint64_t)(peek(lexer, 0) - '0');
    } else if (peek(lexer, digits) >= 0 &&
               nm_span_to_number(nm_span_slice(lexer->script.text, lexer->at + 1, digits), 16,
                                 &code)) {
        lexer->at += 1 + digits;
    } else {
        code = '\\';
    }
    add_character(&lexer->value, code, is_bytes);
}

static bool has_prefix(struct nm_span prefix, char letter)
{
    for (size_t i = 0; i < prefix.size; i++)
        if (tolower(prefix.bytes[i]) == letter)
            return true;
    return false;
}

static enum nm_status take_string(struct lexer *lexer, struct nm_span prefix,
                                  struct nm_py_token *token)
{
    int quote = peek(lexer, 0);
    size_t quotes = peek(lexer, 1) == quote && peek(lexer, 2) == quote ? 3 : 1;
    bool raw = has_prefix(prefix, 'r'), shielded = false;
    token->kind = NM_PY_QUOTED;
    token->is_bytes = has_prefix(prefix, 'b');
    nm_buffer_clear(&lexer->value);
    lexer->at += quotes;
    while (shielded || peek(lexer, 0) != quote ||
           (quotes == 3 && (peek(lexer, 1) != quote || peek(lexer, 2) != quote))) {
        int c = peek(lexer, 0);
        if (c < 0 || (quotes == 1 && !shielded && is_among(c, "\r\n")))
            return refuse(lexer, token->line, "this string is never closed");
        if (take_line_end(lexer))
            c = '\n';
        else
            lexer->at++;
        if (c == '\\' && !raw)
            take_escape(lexer, token->is_bytes);
        else
            nm_buffer_add_byte(&lexer->value, (uint8_t)c);
        shielded = raw && c == '\\' && !shielded;
        token->is_template |= c == '{' && has_prefix(prefix, 'f');
    }
    lexer->at += quotes;
    token->text = nm_arena_copy(lexer->arena, nm_buffer_span(&lexer->value));
    return NM_OK;
}

static enum nm_status take_sign(struct lexer *lexer)
{
    struct nm_py_token *tokens = lexer->out->tokens.items;
    int c = peek(lexer, 0);
    lexer->at++;
    if (is_among(c, "([{")) {
        if (lexer->depth == NM_PY_MOST_NESTING)
            return refuse(lexer, lexer->line, "brackets nest more than 64 deep");
        lexer->open[lexer->depth++] = lexer->out->tokens.count;
    } else if (is_among(c, ")]}")) {
        if (lexer->depth == 0)
            return refuse(lexer, lexer->line, "this bracket closes nothing");
        tokens[lexer->open[--lexer->depth]].after = lexer->out->tokens.count + 1;
    } else {
        lexer->at += is_among(c, "*/<>") && peek(lexer, 0) == c;
        lexer->at += is_among(c, "+-*/%&|^<>=!") && peek(lexer, 0) == '=';
    }
    return NM_OK;
}

static enum nm_status take_token(struct lexer *lexer)
{
    struct nm_py_source *out = lexer->out;
    struct nm_py_token token = { .kind = NM_PY_SIGN,
                                 .line = lexer->line,
                                 .after = out->tokens.count + 1 };
    size_t start = lexer->at;
    if (!lexer->in_line)
        NM_ARENA_PUSH(lexer->arena, out->lines,
                      (struct nm_py_line){ .tokens.at = out->tokens.count,
                                           .indent = start - lexer->line_start });
    lexer->in_line = true;

    if (is_word_byte(peek(lexer, 0)))
        token.kind = isdigit(peek(lexer, 0)) ? NM_PY_DIGITS : NM_PY_WORD;
    while ((is_word_byte(peek(lexer, 0)) && !at_no_break_space(lexer)) ||
           (token.kind == NM_PY_DIGITS && peek(lexer, 0) == '.'))
        lexer->at++;
    struct nm_span word = nm_span_slice(lexer->script.text, start, lexer->at - start);
    if (is_among(peek(lexer, 0), "'\"") && word.size <= 2 &&
        (word.size == 0 || is_among(word.bytes[0], "rRbBuUfF"))) {
        NM_TRY(take_string(lexer, word, &token));
    } else {
        if (token.kind == NM_PY_SIGN)
            NM_TRY(take_sign(lexer));
        token.text = nm_span_slice(lexer->script.text, start, lexer->at - start);
    }
    NM_ARENA_PUSH(lexer->arena, out->tokens, token);
    out->lines.items[out->lines.count - 1].tokens.end = out->tokens.count;
    return NM_OK;
}

static enum nm_status take_all(struct lexer *lexer)
{
    for (int c; (c = peek(lexer, 0)) >= 0;) {
        if (take_line_end(lexer)) {
            lexer->in_line &= lexer->depth > 0;
        } else if (c == '#') {
            while (peek(lexer, 0) >= 0 && !is_among(peek(lexer, 0), "\r\n"))
                lexer->at++;
        } else if (c == '\\') {
            lexer->at++;
            take_line_end(lexer);
        } else if (is_among(c, " \t\f")) {
            lexer->at++;
        } else if (at_no_break_space(lexer)) {
            lexer->at += 2;
            lexer->line_start++;
        } else if (c == 0) {
            return refuse(lexer, lexer->line, "a zero byte; save the script as UTF-8");
        } else {
            NM_TRY(take_token(lexer));
        }
    }
    if (lexer->depth > 0)
        return refuse(lexer, lexer->out->tokens.items[lexer->open[0]].line,
                      "this bracket is never closed");
    return NM_OK;
}

/* A line that ends in a colon owns the deeper lines after it. Stray indentation means nothing. */
static void find_bodies(struct nm_py_source *source)
{
    struct nm_py_line *lines = source->lines.items;
    for (size_t i = source->lines.count; i-- > 0;) {
        size_t after = i + 1;
        if (nm_py_token_is(&source->tokens.items[lines[i].tokens.end - 1], ":"))
            while (after < source->lines.count && lines[after].indent > lines[i].indent)
                after = lines[after].after;
        lines[i].after = after;
    }
}

enum nm_status nm_py_tokenize(struct nm_script script, struct nm_arena *arena,
                              struct nm_py_source *out, struct nm_error *err)
{
    *out = (struct nm_py_source){ 0 };
    script.text = nm_span_skip_bom(script.text);
    struct lexer lexer = { .script = script, .line = 1, .arena = arena, .out = out, .err = err };
    enum nm_status status = take_all(&lexer);
    nm_buffer_free(&lexer.value);
    if (status == NM_OK)
        find_bodies(out);
    return status;
}
