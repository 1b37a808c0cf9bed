#include "cli/args.h"

#include "base/text.h"
#include "cli/command.h"

#include <ctype.h>
#include <inttypes.h>

/* Splits at a separator; false when nothing is left. */
static bool next_part(struct nm_span *rest, const char *separator, struct nm_span *part)
{
    if (rest->size == 0)
        return false;
    *part = nm_span_slice(*rest, 0, nm_span_find(*rest, nm_span_of_text(separator)));
    *rest = nm_span_slice(*rest, part->size + 1, SIZE_MAX);
    return true;
}

static bool is_choice(const struct nm_option *option)
{
    return strchr(option->value, '|') != NULL && !isupper((uint8_t)option->value[0]);
}

static size_t find_choice(const struct nm_option *option, const char *word)
{
    struct nm_span rest = nm_span_of_text(option->value);
    struct nm_span choice;
    for (size_t place = 0; next_part(&rest, "|", &choice); place++)
        if (nm_span_equal(choice, nm_span_of_text(word)))
            return place;
    return NM_NOT_FOUND;
}

/* Reads "-x", "-xVALUE", "--name" or "--name=VALUE". */
static enum nm_status find_option(const struct nm_command *command, const char *word,
                                  struct nm_arena *arena, struct nm_given_option *out,
                                  struct nm_error *err)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? 2 : 1);
    const char *name = nm_arena_text(arena, nm_span_of(start, strcspn(start, "=")));
    const char *joined = start + (is_long ? strlen(name) : 1);
    struct nm_suggestion near = { .typed = name };
    for (size_t group = 0; group < NM_MAX_OPTION_GROUPS; group++) {
        for (const struct nm_option *row = command->options[group]; row && row->name; row++) {
            if (is_long ? strcmp(row->name, name) == 0 : row->letter == word[1]) {
                *out = (struct nm_given_option){ row, *joined ? joined + is_long : NULL };
                return NM_OK;
            }
            nm_suggestion_offer(&near, row->name);
        }
    }
    if (near.best != NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s has no option %s; did you mean --%s?", command->name,
                       word, near.best);
    return nm_fail(err, NM_BAD_INPUT, "%s has no option %s; see nearmiss %s --help%s",
                   command->name, word, command->name,
                   command->takes_server ? ". The server's command goes after --" : "");
}

static enum nm_status check_value(const struct nm_given_option *given, const char *word,
                                  struct nm_error *err)
{
    const struct nm_option *option = given->option;
    if (option->value == NULL)
        return given->value ? nm_fail(err, NM_BAD_INPUT, "--%s takes no value", option->name)
                            : NM_OK;
    if (given->value == NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s needs a value: %s", word, option->value);
    if (is_choice(option) && find_choice(option, given->value) == NM_NOT_FOUND)
        return nm_fail(err, NM_BAD_INPUT, "--%s takes %s, not '%s'", option->name, option->value,
                       given->value);
    return NM_OK;
}

static enum nm_status check_operands(const struct nm_command *command, const struct nm_args *args,
                                     struct nm_error *err)
{
    if (args->server != NULL && args->server[0] == NULL)
        return nm_fail(err, NM_BAD_INPUT, "the server's command is missing after --");
    if (args->operands.count < command->least_operands)
        return nm_fail(err, NM_BAD_INPUT, "too few arguments\nusage: nearmiss %s %s", command->name,
                       command->operands);
    return NM_OK;
}

enum nm_status nm_args_parse(const struct nm_command *command, char **argv, struct nm_arena *arena,
                             struct nm_args *out, struct nm_error *err)
{
    *out = (struct nm_args){ .arena = arena };
    bool options_ended = false;
    while (*argv != NULL && out->server == NULL) {
        const char *word = *argv++;
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            NM_ARENA_PUSH(arena, out->operands, word);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
            out->server = command->takes_server ? argv : NULL;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            out->wants_help = true;
            return NM_OK;
        } else {
            struct nm_given_option given;
            NM_TRY(find_option(command, word, arena, &given, err));
            if (given.option->value && !given.value && *argv && strcmp(*argv, "--") != 0)
                given.value = *argv++;
            NM_TRY(check_value(&given, word, err));
            NM_ARENA_PUSH(arena, out->given, given);
        }
    }
    return check_operands(command, out, err);
}

bool nm_args_make(const struct nm_command *command, const char *name, const char *value,
                  struct nm_given_option *out)
{
    for (size_t group = 0; group < NM_MAX_OPTION_GROUPS; group++) {
        for (const struct nm_option *row = command->options[group]; row && row->name; row++) {
            struct nm_error err;
            *out = (struct nm_given_option){ row, row->value != NULL ? value : NULL };
            if (strcmp(row->name, name) == 0)
                return check_value(out, name, &err) == NM_OK;
        }
    }
    return false;
}

static const struct nm_given_option *last_given(const struct nm_args *args, const char *name)
{
    for (size_t i = args->given.count; i-- > 0;)
        if (strcmp(args->given.items[i].option->name, name) == 0)
            return &args->given.items[i];
    return NULL;
}

bool nm_args_has(const struct nm_args *args, const char *name)
{
    return last_given(args, name) != NULL;
}

const char *nm_args_text(const struct nm_args *args, const char *name)
{
    const struct nm_given_option *given = last_given(args, name);
    return given == NULL ? NULL : given->value;
}

struct nm_names nm_args_all(const struct nm_args *args, const char *name)
{
    struct nm_names values = { 0 };
    for (size_t i = 0; i < args->given.count; i++)
        if (strcmp(args->given.items[i].option->name, name) == 0)
            NM_ARENA_PUSH(args->arena, values, args->given.items[i].value);
    return values;
}

struct nm_names nm_args_list(const struct nm_args *args, const char *name)
{
    struct nm_names values = nm_args_all(args, name);
    struct nm_names parts = { 0 };
    for (size_t i = 0; i < values.count; i++) {
        struct nm_span rest = nm_span_of_text(values.items[i]);
        for (struct nm_span part; next_part(&rest, ",", &part);)
            if (nm_span_trim(part).size > 0)
                NM_ARENA_PUSH(args->arena, parts, nm_arena_text(args->arena, nm_span_trim(part)));
    }
    return parts;
}

unsigned nm_args_choice(const struct nm_args *args, const char *name)
{
    const struct nm_given_option *given = last_given(args, name);
    return given == NULL ? 0 : (unsigned)find_choice(given->option, given->value);
}

static const char *spelling(const struct nm_args *args, const struct nm_option *option)
{
    return option->letter ? nm_arena_format(args->arena, "-%c", option->letter)
                          : nm_arena_format(args->arena, "--%s", option->name);
}

enum nm_status nm_args_number(const struct nm_args *args, const char *name, uint64_t least,
                              uint64_t most, uint64_t *out, struct nm_error *err)
{
    const struct nm_given_option *given = last_given(args, name);
    if (given == NULL)
        return NM_OK;
    uint64_t number;
    if (!nm_span_to_number(nm_span_of_text(given->value), 10, &number) || number < least ||
        number > most)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       spelling(args, given->option), least, most, given->value);
    *out = number;
    return NM_OK;
}

enum nm_status nm_args_seconds(const struct nm_args *args, const char *name, double *out,
                               struct nm_error *err)
{
    static const struct {
        const char *unit;
        double seconds;
    } units[] = { { "", 1 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };

    const struct nm_given_option *given = last_given(args, name);
    if (given == NULL)
        return NM_OK;
    char *unit;
    double amount = strtod(given->value, &unit);
    bool is_plain = unit == given->value + strspn(given->value, "0123456789.");
    for (size_t i = 0; is_plain && amount > 0 && i < NM_COUNT(units); i++) {
        if (strcmp(unit, units[i].unit) == 0) {
            *out = amount * units[i].seconds;
            return NM_OK;
        }
    }
    return nm_fail(err, NM_BAD_INPUT, "%s takes a time such as 90s, 10m or 2h, not '%s'",
                   spelling(args, given->option), given->value);
}

enum nm_status nm_args_required(const struct nm_args *args, const char *name, const char **out,
                                struct nm_error *err)
{
    *out = nm_args_text(args, name);
    if (*out == NULL && strcmp(name, "output") == 0)
        return nm_fail(err, NM_BAD_INPUT, "say where the result goes, with -o");
    return *out ? NM_OK : nm_fail(err, NM_BAD_INPUT, "--%s is required", name);
}
