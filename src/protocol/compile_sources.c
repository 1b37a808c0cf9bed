/* From a text, and those that it extends, to tokens and a list of declarations. */
#include "base/text.h"
#include "protocol/abnf.h"
#include "protocol/builtin.h"
#include "protocol/compiler.h"
#include "protocol/lua_host.h"

#include <ctype.h>

enum { MAX_EXTENSIONS = 16, MAX_NAME_SIZE = 200, TOKENS_BEFORE_EXTEND = 5 };

/* Each block may use up Lua's budget, so a description has at most some twenty. */
enum { LUA_BLOCK_COST = 800000 };

static const struct {
    const char *word;
    enum nm_declaration_kind kind;
} keywords[] = {
    { "type", NM_DECLARE_TYPE },        { "param", NM_DECLARE_CONSTANT },
    { "const", NM_DECLARE_CONSTANT },   { "message", NM_DECLARE_MESSAGE },
    { "rule", NM_DECLARE_RULE },        { "protocol", NM_DECLARE_PROTOCOL },
    { "layer", NM_DECLARE_LAYER },      { "reply", NM_DECLARE_REPLY },
    { "states", NM_DECLARE_STATES },    { "remove", NM_DECLARE_REMOVAL },
    { "extend", NM_DECLARE_EXTENSION }, { "abnf", NM_DECLARE_ABNF },
    { "lua", NM_DECLARE_LUA },
};

/* The texts end with a zero byte, so looking one byte ahead needs no check. */
static size_t skip_blanks(struct nm_span text, size_t at)
{
    bool comment = false;
    for (; at < text.size; at++) {
        uint8_t byte = text.bytes[at];
        comment = byte == '#' || (comment && byte != '\n' && byte != '\r');
        if (!comment && !isspace(byte))
            break;
    }
    return at;
}

static size_t string_size(struct nm_compiler *c, const struct nm_token *token, size_t quote)
{
    const uint8_t *bytes = token->text.bytes;
    for (size_t i = quote + 1; i < token->text.size && bytes[i] != '\n'; i++) {
        if (bytes[i] == '"')
            return i + 1;
        i += bytes[i] == '\\';
    }
    nm_refuse(c, token, "this string does not end on its line");
}

static size_t word_size(const uint8_t *bytes)
{
    size_t size = 1;
    while (isalnum(bytes[size]) || bytes[size] == '_' ||
           (bytes[size] == '-' && !isdigit(bytes[0]) && isalnum(bytes[size + 1])))
        size++;
    return size;
}

static struct nm_token next_token(struct nm_compiler *c, struct nm_span text, size_t *at)
{
    *at = skip_blanks(text, *at);
    struct nm_token token = { NM_TOKEN_END, nm_span_of(text.bytes + *at, text.size - *at) };
    if (*at == text.size)
        return token;
    const uint8_t *bytes = token.text.bytes;
    struct nm_token pair = { NM_TOKEN_MARK, nm_span_slice(token.text, 0, 2) };
    if (bytes[0] == '"' || (bytes[0] == 'x' && bytes[1] == '"')) {
        token.kind = NM_TOKEN_STRING;
        token.text.size = string_size(c, &token, bytes[0] == 'x');
    } else if (isalnum(bytes[0]) || bytes[0] == '_') {
        token.kind = isdigit(bytes[0]) ? NM_TOKEN_NUMBER : NM_TOKEN_NAME;
        token.text.size = word_size(bytes);
        if (token.text.size > MAX_NAME_SIZE)
            nm_refuse(c, &token, "a name may have at most %d characters", MAX_NAME_SIZE);
    } else if (nm_token_among(&pair, ":= -> .. == != <= >=")) {
        token = pair;
    } else if (bytes[0] != 0 && strchr("{}[]():=,|.<>+-*/%&", bytes[0]) != NULL) {
        token.kind = NM_TOKEN_MARK;
        token.text.size = 1;
    } else if (*at == 0 && nm_token_among(&pair, "\xff\xfe \xfe\xff")) {
        nm_refuse(c, &token, "this is UTF-16 text; save it as UTF-8");
    } else {
        nm_refuse(c, &token, "this character has no meaning outside a string or a comment");
    }
    *at += token.text.size;
    return token;
}

static _Noreturn void refuse_grammar(struct nm_compiler *c, const struct nm_abnf_error *error)
{
    struct nm_token at = { .text = nm_span_of(error->at, 0) };
    if (error->suggestion != NULL)
        nm_refuse(c, &at, "%s; did you mean '%s'?", error->text, error->suggestion);
    nm_refuse(c, &at, "%s", error->text);
}

/* Runs the block that starts at `at`, and returns its size. */
static size_t read_lua(struct nm_compiler *c, const struct nm_source *source, size_t at)
{
    struct nm_span rest = nm_span_slice(source->text, at, SIZE_MAX);
    const struct nm_token brace = { .text = nm_span_slice(source->text, at - 1, 1) };
    size_t size = nm_lua_block_size(rest), line = 1;
    if (size == NM_NOT_FOUND)
        nm_refuse(c, &brace, "this '{' has no matching '}'");
    nm_charge(c, &brace, LUA_BLOCK_COST);
    for (size_t i = 0; i < at; i++)
        line += source->text.bytes[i] == '\n';
    if (c->protocol->lua == NULL)
        c->protocol->lua = nm_lua_new(c->options->hooks);
    if (!nm_lua_load(c->protocol->lua, source->path, line, nm_span_slice(rest, 0, size)))
        nm_refuse(c, &brace, "this Lua failed: %s", nm_lua_take_error(c->protocol->lua));
    return size;
}

/* A message or a type may be called "lua" too. */
static bool opens_lua(const struct nm_compiler *c, size_t first)
{
    const struct nm_token *brace = &c->tokens.items[c->tokens.count - 1];
    size_t before = c->tokens.count - 1 - first;
    return before >= 1 && nm_token_is(brace - 1, "lua") &&
           (before == 1 ||
            !nm_token_among(brace - 2,
                            "message reply = | , : of with needs to in optional usually"));
}

/* Also hands each "abnf { ... }" to the grammar and runs each "lua { ... }", leaving only their
 * braces, and notes the description's field names. */
static void read_tokens(struct nm_compiler *c, const struct nm_source *source)
{
    struct nm_span text = source->text;
    size_t first = c->tokens.count;
    struct nm_token previous = { 0 };
    size_t braces = 0;
    for (size_t at = 0;;) {
        struct nm_token token = next_token(c, text, &at);
        if (token.kind == NM_TOKEN_END)
            return;
        NM_PUSH(c->tokens, token);
        if (nm_token_is(&token, "{") && braces++ == 0 && nm_token_is(&previous, "abnf")) {
            struct nm_abnf_error error = { 0 };
            size_t used = 0;
            if (!nm_abnf_add(c->grammar, nm_span_slice(text, at, SIZE_MAX), &used, &error))
                refuse_grammar(c, &error);
            at += used;
        } else if (braces == 1 && nm_token_is(&token, "{") && opens_lua(c, first)) {
            at += read_lua(c, source, at);
        }
        braces -= braces > 0 && nm_token_is(&token, "}");
        if (braces > 0 && first < c->library_start && previous.kind == NM_TOKEN_NAME &&
            nm_token_is(&token, ":"))
            nm_intern(c, previous.text)->is_field = true;
        previous = token;
    }
}

static bool keyword_kind(const struct nm_compiler *c, const struct nm_token *token,
                         enum nm_declaration_kind *kind)
{
    *kind = NM_DECLARE_REPLY;
    if (c->in_server_part && nm_token_is(token, "request"))
        return true;
    for (size_t i = 0; i < NM_COUNT(keywords); i++)
        if (nm_token_is(token, keywords[i].word)) {
            *kind = keywords[i].kind;
            return true;
        }
    return false;
}

static bool at_server_part(struct nm_compiler *c)
{
    return nm_at(c, "as") && nm_token_is(nm_peek(c, 1), "server");
}

/* Keywords are not reserved: "type" and "message" also occur in rules, beside an operator. */
static bool at_declaration(struct nm_compiler *c)
{
    enum nm_declaration_kind kind;
    if (!keyword_kind(c, nm_peek(c, 0), &kind))
        return at_server_part(c);
    const struct nm_token *before = &c->tokens.items[c->at - 1], *after = nm_peek(c, 1);
    if (before->kind == NM_TOKEN_MARK && !nm_token_among(before, ") ] } *"))
        return false;
    if (nm_token_among(before,
                       "when for if unless not and or implies in contains before else of remove"))
        return false;
    if (kind == NM_DECLARE_LUA)
        return nm_token_is(after, "{") && nm_token_is(nm_peek(c, 2), "}") &&
               !nm_token_among(before, "message reply with needs to");
    if (after->kind == NM_TOKEN_MARK)
        return nm_token_is(after, "{");
    return !nm_token_among(after, "in not matches contains before else");
}

static void read_removal(struct nm_compiler *c)
{
    enum nm_declaration_kind kind = nm_at(c, "rule") ? NM_DECLARE_RULE : NM_DECLARE_MESSAGE;
    if (!nm_accept(c, "rule") && !nm_accept(c, "message"))
        nm_refuse_unexpected(c, "'message' or 'rule'");
    do {
        const struct nm_token *name = nm_peek(c, 0);
        struct nm_declaration *declaration = nm_expect_name(c, "a name")->declared[kind];
        if (declaration == NULL)
            nm_refuse_unknown(c, name, kind == NM_DECLARE_RULE ? "rule" : "message",
                              nm_suggest_declared(c, name, kind));
        declaration->removed = true;
    } while (nm_accept(c, ","));
}

/* A declaration that replaces an inherited one takes its place in the order. */
static void record_declaration(struct nm_compiler *c, struct nm_declaration found)
{
    struct nm_declaration *earlier = NULL;
    if (found.symbol != NULL && found.keyword >= c->library_start) {
        found.symbol->library_type = NM_NEW(c->arena, struct nm_declaration, 1);
        *found.symbol->library_type = found;
        return;
    }
    if (found.symbol != NULL)
        earlier = found.symbol->declared[found.kind];
    else if (found.kind <= NM_DECLARE_REPLY)
        earlier = nm_last_declared(c, found.kind);
    if (earlier != NULL && earlier->generation == found.generation) {
        const struct nm_token *at = &c->tokens.items[found.keyword + (found.symbol != NULL)];
        nm_refuse(c, at, "'%s' is declared twice", nm_token_text(c, at));
    }
    found.was_secret = earlier != NULL && nm_declares_secret(c, earlier);
    if (earlier == NULL) {
        earlier = NM_NEW(c->arena, struct nm_declaration, 1);
        NM_ARENA_PUSH(c->arena, c->declarations, earlier);
    }
    *earlier = found;
    if (found.symbol != NULL)
        found.symbol->declared[found.kind] = earlier;
}

static _Noreturn void refuse_keyword(struct nm_compiler *c)
{
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, nm_peek(c, 0)) };
    for (size_t i = 0; i < NM_COUNT(keywords); i++)
        nm_suggestion_offer(&suggestion, keywords[i].word);
    if (suggestion.best != NULL)
        nm_refuse_unknown(c, nm_peek(c, 0), "declaration", suggestion.best);
    nm_refuse_unexpected(c, "a declaration, such as 'protocol', 'type' or 'message'");
}

static void skip_declaration(struct nm_compiler *c)
{
    while (c->at < c->end && !at_declaration(c)) {
        if (nm_token_among(nm_peek(c, 0), "( [ {"))
            nm_skip_brackets(c);
        else
            c->at++;
    }
}

/* A server's part has the types and constants of the client's, but none of its conversation. */
static bool is_ours(const struct nm_compiler *c, enum nm_declaration_kind kind)
{
    if (kind == NM_DECLARE_PROTOCOL || kind == NM_DECLARE_EXTENSION)
        return true;
    return c->in_server_part == c->protocol->plays_server ||
           (!c->in_server_part &&
            (kind == NM_DECLARE_TYPE || kind == NM_DECLARE_CONSTANT || kind == NM_DECLARE_LAYER));
}

static void read_declaration(struct nm_compiler *c, const uint8_t *followed_extension)
{
    struct nm_declaration found = { .keyword = c->at, .generation = c->generation };
    const struct nm_token *keyword = nm_peek(c, 0);
    if (at_server_part(c)) {
        c->at += 2;
        c->generation++;
        c->in_server_part = c->has_server_part = true;
        return;
    }
    if (!keyword_kind(c, keyword, &found.kind))
        refuse_keyword(c);
    c->at++;
    found.is_of_other_side = c->in_server_part != c->protocol->plays_server;
    if (!is_ours(c, found.kind)) {
        c->at += c->at < c->end &&
                 (found.kind < NM_NAMED_DECLARATIONS || found.kind == NM_DECLARE_REMOVAL);
        skip_declaration(c);
    } else if (found.kind == NM_DECLARE_REMOVAL) {
        read_removal(c);
    } else if (found.kind == NM_DECLARE_EXTENSION) {
        /* "extend above" is how protocol->source joins a description to the one it extends. */
        c->in_server_part = false;
        if (nm_token_is(nm_advance(c), "above"))
            c->generation++;
        else if (keyword->text.bytes != followed_extension)
            nm_refuse(c, keyword, "'extend' must come first, and only once");
    } else {
        if (found.kind < NM_NAMED_DECLARATIONS)
            found.symbol = nm_expect_name(c, "a name");
        skip_declaration(c);
        found.end = c->at;
        if (found.kind == NM_DECLARE_REPLY && found.end > found.keyword + 2 &&
            nm_token_is(keyword + 1, "to") && !nm_token_is(keyword + 2, "{"))
            found.kind = NM_DECLARE_SPECIAL_REPLY;
        record_declaration(c, found);
    }
}

static void read_source(struct nm_compiler *c, const char *path, struct nm_span text);

static void read_builtin(struct nm_compiler *c, const struct nm_token *name)
{
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, name) };
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++) {
        if (nm_token_is(name, builtin->name)) {
            read_source(c, nm_arena_format(c->arena, "%s.nm", builtin->name), builtin->text);
            return;
        }
        nm_suggestion_offer(&suggestion, builtin->name);
    }
    nm_refuse_unknown(c, name, "built-in description", suggestion.best);
}

static void read_base(struct nm_compiler *c, const char *path, const struct nm_token *name)
{
    if (c->sources.count > MAX_EXTENSIONS)
        nm_refuse(c, name, "more than %d descriptions extend one another; is there a circle?",
                  MAX_EXTENSIONS);
    if (name->kind == NM_TOKEN_NAME) {
        read_builtin(c, name);
        return;
    }
    if (name->kind != NM_TOKEN_STRING)
        nm_refuse(c, name, "expected a built-in description's name, or a path in quotes");
    if (c->options->no_files)
        nm_refuse(c, name, "this description may not read files");

    const char *relative =
        nm_arena_text(c->arena, nm_span_slice(name->text, 1, name->text.size - 2));
    int folder = relative[0] == '/' ? 0 : (int)(nm_path_name(path) - path);
    const char *base = nm_arena_format(c->arena, "%.*s%s", folder, path, relative);
    nm_buffer_clear(&c->scratch);
    if (nm_file_read(base, NM_MAX_DESCRIPTION_SIZE, &c->scratch, c->err) != NM_OK)
        nm_refuse(c, name, "%s", c->err->text);
    read_source(c, base, nm_buffer_span(&c->scratch));
}

/* Reads what the text extends, and returns the words that said so; they are empty if none do. */
static struct nm_span follow_extension(struct nm_compiler *c, const char *path, struct nm_span text)
{
    size_t at = 0;
    for (size_t i = 0; i <= TOKENS_BEFORE_EXTEND; i++) {
        struct nm_token token = next_token(c, text, &at);
        if (nm_token_is(&token, "{"))
            break;
        if (!nm_token_is(&token, "extend"))
            continue;
        struct nm_token name = next_token(c, text, &at);
        if (nm_token_is(&name, "above"))
            break;
        read_base(c, path, &name);
        c->generation++;
        nm_buffer_add_text(&c->flattened, "\nextend above\n");
        return nm_span_of(token.text.bytes, (size_t)(text.bytes + at - token.text.bytes));
    }
    return nm_span_of(text.bytes, 0);
}

static void check_size(struct nm_compiler *c, size_t size)
{
    if (size > NM_MAX_DESCRIPTION_SIZE)
        nm_refuse(c, NULL, "a description may have at most %d MB", NM_MAX_DESCRIPTION_SIZE >> 20);
}

/* Adds the text that was just read to the one that stands alone: without its "extend", and with
 * the content of each file in the place of its name. */
static void flatten(struct nm_compiler *c, const struct nm_source *source, struct nm_span extension)
{
    const uint8_t *from = extension.bytes + extension.size;
    nm_buffer_add(&c->flattened,
                  nm_span_slice(source->text, 0, (size_t)(extension.bytes - source->text.bytes)));
    for (size_t first = c->at; c->at < c->end; c->at++) {
        const struct nm_token *token = nm_peek(c, 0);
        if (!nm_at(c, "file") || !nm_at_call(c) || c->at == first || token->text.bytes < from ||
            !nm_token_among(token - 1, "= := | + ( , [ try == != contains else maybe"))
            continue;
        nm_buffer_add(&c->flattened, nm_span_of(from, (size_t)(token->text.bytes - from)));
        nm_buffer_add_text(&c->flattened, "x\"");
        nm_text_hex(&c->flattened, nm_embed_file(c, source->path, c->at));
        nm_buffer_add_byte(&c->flattened, '"');
        from = token[3].text.bytes + 1;
        check_size(c, c->flattened.size);
    }
    nm_buffer_add(&c->flattened,
                  nm_span_slice(source->text, (size_t)(from - source->text.bytes), SIZE_MAX));
    check_size(c, c->flattened.size);
}

static void read_source(struct nm_compiler *c, const char *path, struct nm_span text)
{
    size_t size = text.size;
    text = size > NM_MAX_DESCRIPTION_SIZE ? NM_SPAN("") : nm_span_skip_bom(text);
    const struct nm_source source = { .path = path, .text = nm_arena_copy(c->arena, text) };
    NM_ARENA_PUSH(c->arena, c->sources, source);
    check_size(c, size);
    struct nm_span extension = follow_extension(c, path, source.text);

    size_t first = c->at = c->tokens.count;
    read_tokens(c, &source);
    c->end = c->tokens.count;
    if (first < c->library_start)
        flatten(c, &source, extension);
    c->in_server_part = false;
    for (c->at = first; c->at < c->end;)
        read_declaration(c, extension.size > 0 ? extension.bytes : NULL);
}

void nm_read_sources(struct nm_compiler *c, const char *path, struct nm_span text)
{
    c->grammar = nm_abnf_new(c->arena);
    c->library_start = SIZE_MAX;
    c->protocol->plays_server = nm_names_have(&c->options->settings, NM_PLAYING_SERVER);
    read_source(c, path, text);
    if (c->protocol->plays_server && !c->has_server_part)
        nm_refuse(c, NULL,
                  "--play server: the description does not say what a server sends; that goes "
                  "after a line 'as server'");
    c->library_start = c->tokens.count;
    for (const struct nm_builtin *library = nm_libraries; library->name != NULL; library++)
        read_source(c, nm_arena_format(c->arena, "library/%s.nm", library->name), library->text);
    struct nm_abnf_error error = { 0 };
    if (!nm_abnf_check(c->grammar, &error))
        refuse_grammar(c, &error);
    c->protocol->source = nm_arena_copy(c->arena, nm_buffer_span(&c->flattened));
}

struct nm_declaration *nm_last_declared(struct nm_compiler *c, enum nm_declaration_kind kind)
{
    nm_charge(c, NULL, c->declarations.count);
    for (size_t i = c->declarations.count; i-- > 0;)
        if (c->declarations.items[i]->kind == kind)
            return c->declarations.items[i];
    return NULL;
}
