/* The compiler's entry points. compiler.h has the map of its passes. */
#include "base/text.h"
#include "protocol/builtin.h"
#include "protocol/compiler.h"
#include "protocol/lua_host.h"

/* A word, or the param that --transport sets. */
static void read_transport(struct nm_compiler *c)
{
    const struct nm_token *at = nm_peek(c, 0);
    if (!nm_token_among(at, "tcp udp tls transport"))
        nm_refuse_unexpected(c, "'tcp', 'udp', 'tls' or the param 'transport'");
    struct nm_span word = nm_at(c, "transport") ? nm_read_constant(c).bytes : nm_advance(c)->text;
    c->protocol->transport = nm_span_equal(word, NM_SPAN("udp")) ? NM_UDP : NM_TCP;
    c->protocol->over_tls = nm_span_equal(word, NM_SPAN("tls"));
    if (c->protocol->transport == NM_TCP && !c->protocol->over_tls &&
        !nm_span_equal(word, NM_SPAN("tcp")))
        nm_refuse(c, at, "the transport is tcp, udp or tls");
}

static void read_heading(struct nm_compiler *c)
{
    struct nm_declaration *declaration = nm_last_declared(c, NM_DECLARE_PROTOCOL);
    if (declaration == NULL)
        nm_refuse(c, NULL, "a description needs a line such as 'protocol NAME over tcp 21'");
    struct nm_bookmark back = nm_enter(c, declaration);
    c->protocol->name = nm_expect_name(c, "the protocol's name")->name.text;
    nm_expect(c, "over");
    read_transport(c);
    if (nm_peek(c, 0)->kind == NM_TOKEN_NUMBER)
        c->protocol->port = (uint16_t)nm_read_number(c, 0, UINT16_MAX);
    if (nm_accept(c, "from"))
        c->protocol->from_port = (uint16_t)nm_read_number(c, 1, UINT16_MAX);
    nm_leave(c, declaration, back);
}

static void read_layer(struct nm_compiler *c)
{
    struct nm_declaration *declaration = nm_last_declared(c, NM_DECLARE_LAYER);
    if (declaration == NULL)
        return;
    struct nm_bookmark back = nm_enter(c, declaration);
    nm_use_layer(c, nm_advance(c));
    c->seals_offline = nm_accept(c, "offline");
    nm_leave(c, declaration, back);
}

/* The lexer has read the grammars and the Lua. Whatever follows their braces is a mistake. */
static void check_foreign_blocks(struct nm_compiler *c)
{
    for (size_t i = 0; i < c->declarations.count; i++) {
        struct nm_declaration *declaration = c->declarations.items[i];
        if (declaration->kind != NM_DECLARE_ABNF && declaration->kind != NM_DECLARE_LUA)
            continue;
        struct nm_bookmark back = nm_enter(c, declaration);
        nm_expect(c, "{");
        nm_expect(c, "}");
        nm_leave(c, declaration, back);
    }
}

static bool run_passes(struct nm_compiler *c, const char *path, struct nm_span text)
{
    if (setjmp(c->failure) != 0)
        return false;
    nm_read_sources(c, path, text);
    check_foreign_blocks(c);
    read_heading(c);
    read_layer(c);
    nm_compile_constants(c);
    nm_number_messages(c);
    nm_compile_messages(c);
    nm_compile_states(c);
    nm_compile_replies(c);
    nm_compile_rules(c);
    nm_compile_names(c);
    nm_finish_rules(c);
    return true;
}

enum nm_status nm_protocol_compile(const char *path, struct nm_span text,
                                   const struct nm_compile_options *options,
                                   struct nm_protocol **out, struct nm_error *err)
{
    static const struct nm_compile_options none;
    struct nm_protocol *protocol = nm_alloc(1, sizeof *protocol);
    struct nm_compiler c = { .protocol = protocol,
                             .arena = &protocol->arena,
                             .options = options != NULL ? options : &none,
                             .err = err };
    bool compiled = run_passes(&c, path, text);
    free(c.tokens.items);
    nm_buffer_free(&c.flattened);
    nm_buffer_free(&c.scratch);
    nm_map_free(&c.symbols_by_hash);
    nm_map_free(&c.derivations_by_token);
    nm_map_free(&c.words_seen);
    if (!compiled) {
        nm_protocol_free(protocol);
        return NM_BAD_INPUT;
    }
    if (protocol->lua != NULL)
        nm_lua_report_errors(protocol->lua, true);
    *out = protocol;
    return NM_OK;
}

static enum nm_status refuse_name(const char *name, struct nm_error *err)
{
    struct nm_suggestion suggestion = { .typed = name };
    struct nm_buffer hint = { 0 };
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++) {
        nm_suggestion_offer(&suggestion, builtin->name);
        nm_buffer_printf(&hint, "%s, ", builtin->name);
    }
    if (suggestion.best != NULL)
        nm_error_write(err, 0, "unknown protocol '%s'; did you mean '%s'?", name, suggestion.best);
    else
        nm_error_write(err, 0, "unknown protocol '%s'; give %sor the path of a .nm file", name,
                       nm_buffer_text(&hint));
    nm_buffer_free(&hint);
    return NM_BAD_INPUT;
}

static enum nm_status load(const char *name, const struct nm_compile_options *options,
                           struct nm_protocol **out, struct nm_error *err)
{
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++)
        if (strcmp(builtin->name, name) == 0) {
            char *path = nm_format("%s.nm", name);
            enum nm_status status = nm_protocol_compile(path, builtin->text, options, out, err);
            free(path);
            return status;
        }
    if (strpbrk(name, "/.") == NULL && !nm_path_exists(name))
        return refuse_name(name, err);
    struct nm_buffer text = { 0 };
    enum nm_status status = nm_file_read(name, NM_MAX_DESCRIPTION_SIZE, &text, err);
    if (status == NM_OK)
        status = nm_protocol_compile(name, nm_buffer_span(&text), options, out, err);
    nm_buffer_free(&text);
    return status;
}

enum nm_status nm_protocol_load(const char *name, const struct nm_compile_options *options,
                                struct nm_protocol **out, struct nm_error *err)
{
    struct nm_protocol *protocol = NULL;
    NM_TRY(load(name, options, &protocol, err));
    if (options != NULL && options->verify != NULL && !options->no_files &&
        options->verify(protocol, err) != NM_OK) {
        nm_error_prefix(err, "%s", name);
        nm_protocol_free(protocol);
        return NM_BAD_INPUT;
    }
    *out = protocol;
    return NM_OK;
}

struct nm_protocol *nm_protocol_bare(const char *name, enum nm_transport transport, uint16_t port)
{
    struct nm_protocol *protocol = NULL;
    struct nm_error err;
    const char *text = transport == NM_UDP ? "protocol bare over udp" : "protocol bare over tcp";
    if (nm_protocol_compile(name, nm_span_of_text(text), NULL, &protocol, &err) != NM_OK)
        abort(); /* the text is our own */
    protocol->name = nm_arena_text(&protocol->arena, nm_span_of_text(name));
    protocol->port = port;
    return protocol;
}

void nm_protocol_free(struct nm_protocol *protocol)
{
    if (protocol == NULL)
        return;
    nm_lua_free(protocol->lua);
    nm_arena_free(&protocol->arena);
    free(protocol);
}
