/* Params: what --set gives them, and what cases hold in their place. */
#include "protocol/compiler.h"

/* The value that the settings give the name, or NULL. */
static const char *setting_for(const struct nm_names *settings, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = settings->count; i-- > 0;)
        if (strncmp(settings->items[i], name, size) == 0 && settings->items[i][size] == '=')
            return settings->items[i] + size + 1;
    return NULL;
}

static bool is_param(const struct nm_compiler *c, const struct nm_declaration *declaration)
{
    return nm_token_is(&c->tokens.items[declaration->keyword], "param");
}

/* Of the same kind as the default. */
static struct nm_constant constant_of(struct nm_compiler *c, const char *setting, bool is_string)
{
    struct nm_span given = nm_arena_copy(c->arena, nm_span_of_text(setting));
    uint64_t number = 0;
    if (!is_string && !nm_literal_number(given, &number))
        nm_refuse(c, NULL, "--set %s: '%s' is not a number", c->owner, setting);
    return is_string ? nm_string_constant(given) : nm_number_constant(c, number);
}

static struct nm_constant read_param(struct nm_compiler *c,
                                     const struct nm_declaration *declaration)
{
    const struct nm_token *at = nm_peek(c, 0);
    struct nm_constant value = nm_read_constant(c);
    bool secret = nm_accept(c, "secret");
    if (secret && !value.quoted)
        nm_refuse(c, at, "a secret is a string; put its default in quotes");
    secret |=
        value.quoted && (declaration->was_secret || nm_names_have(&c->options->secrets, c->owner));

    const struct nm_names *stored = c->options->stored_settings;
    const char *given = setting_for(&c->options->settings, c->owner);
    const char *former = stored != NULL ? setting_for(stored, c->owner) : NULL;
    struct nm_versions *versions = NM_NEW(c->arena, struct nm_versions, 1);
    versions->sent = given ? constant_of(c, given, value.quoted) : *nm_constant_sent(&value);
    versions->former = former ? constant_of(c, former, value.quoted) : *nm_constant_former(&value);
    versions->secret = secret ? c->owner : given ? NULL : nm_constant_secret(&value);
    if (given != NULL && !secret)
        value = versions->sent;
    if (stored == NULL)
        versions->former = value;
    value.versions = versions;
    return value;
}

struct nm_constant nm_declared_constant(struct nm_compiler *c, struct nm_declaration *declaration)
{
    if (declaration->done)
        return declaration->constant;
    struct nm_bookmark back = nm_enter(c, declaration);
    nm_expect(c, "=");
    declaration->constant =
        is_param(c, declaration) ? read_param(c, declaration) : nm_read_constant(c);
    nm_leave(c, declaration, back);
    return declaration->constant;
}

static void check_setting(struct nm_compiler *c, const char *setting)
{
    const char *equals = strchr(setting, '=');
    if (equals == NULL)
        nm_refuse(c, NULL, "--set %s: expected NAME=VALUE", setting);
    const char *name = nm_arena_text(c->arena, nm_span_of(setting, (size_t)(equals - setting)));
    if (nm_protocol_param(c->protocol, name) != NULL || c->options->ignore_unknown_settings)
        return;
    if (strcmp(name, "transport") == 0) {
        const char *own = c->protocol->transport == NM_UDP ? "udp" : "tcp";
        if (strcmp(equals + 1, own) != 0)
            nm_refuse(c, NULL, "--transport %s: %s runs over %s only", equals + 1,
                      c->protocol->name, own);
        return;
    }
    nm_buffer_clear(&c->scratch);
    for (size_t i = 0; i < c->protocol->params.count; i++)
        nm_buffer_printf(&c->scratch, "%s%s", i > 0 ? ", " : "", c->protocol->params.items[i].name);
    nm_refuse(c, NULL, "--set %s: there is no such param; the description has %s", name,
              c->scratch.size > 0 ? nm_buffer_text(&c->scratch) : "none");
}

void nm_compile_constants(struct nm_compiler *c)
{
    for (size_t i = 0; i < c->declarations.count; i++) {
        struct nm_declaration *declaration = c->declarations.items[i];
        if (declaration->kind != NM_DECLARE_CONSTANT)
            continue;
        struct nm_constant value = nm_declared_constant(c, declaration);
        if (!is_param(c, declaration))
            continue;
        struct nm_param param = { declaration->symbol->name.text, nm_constant_sent(&value)->bytes };
        param.given = setting_for(&c->options->settings, param.name) != NULL;
        param.secret = nm_constant_secret(&value) != NULL;
        c->protocol->has_stand_ins |= param.given && param.secret;
        NM_ARENA_PUSH(c->arena, c->protocol->params, param);
    }
    if (c->protocol->plays_server)
        NM_ARENA_PUSH(c->arena, c->protocol->params,
                      (struct nm_param){ NM_PLAYING_PARAM, NM_SPAN("server"), .given = true });
    for (size_t i = 0; i < c->options->settings.count; i++)
        check_setting(c, c->options->settings.items[i]);
}

bool nm_declares_secret(const struct nm_compiler *c, const struct nm_declaration *declaration)
{
    /* "param a = secret" has another param as its default. */
    const struct nm_token *last = &c->tokens.items[declaration->end - 1];
    return declaration->was_secret || (is_param(c, declaration) && nm_token_is(last, "secret") &&
                                       !nm_token_among(last - 1, "= +"));
}

static const char *secret_in(const struct nm_expr *expr)
{
    const char *secret = nm_constant_secret(&expr->constant);
    for (size_t i = 0; i < expr->arg_count && secret == NULL; i++)
        secret = secret_in(expr->args[i]);
    return secret;
}

void nm_note_secret_field(struct nm_type *type)
{
    /* A stand-in is replaced as a whole field. It cannot be where the value is cut into several
     * fields, or is what a message is known by. */
    bool takes_stand_in = type->kind == NM_BYTES && !type->key && type->extent != NM_EXTENT_LITERAL;
    type->secret = type->derived != NULL ? secret_in(type->derived) : NULL;
    for (size_t i = 0; i < type->values.count && type->derived == NULL; i++) {
        struct nm_constant *value = &type->values.items[i];
        const struct nm_versions *versions = value->versions;
        if (nm_constant_secret(value) == NULL)
            continue;
        type->secret = versions->secret;
        if (!takes_stand_in) {
            *value = versions->sent;
            value->versions = versions;
        }
    }
}
