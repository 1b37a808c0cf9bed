#include "cli/args.h"

#include "base/text.h"
#include "cli/command.h"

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

static size_t find_choice(const struct nm_option *option, const char *word)
{
    struct nm_span rest = nm_span_of_text(option->value);
    struct nm_span choice;
    for (size_t place = 0; next_part(&rest, "|", &choice); place++)
        if (nm_span_equal(choice, nm_span_of_text(word)))
            return place;
    return NM_NOT_FOUND;
}

enum nm_option_id nm_command_option(const struct nm_command *command, size_t place,
                                    struct nm_option *out)
{
    for (size_t group = 0; group < NM_MAX_OPTION_GROUPS; group++) {
        for (const struct nm_option_use *use = command->options[group]; use && use->id; use++) {
            if (place-- > 0)
                continue;
            *out = nm_options[use->id];
            out->help = use->help != NULL ? use->help : out->help;
            out->value = use->value != NULL ? use->value : out->value;
            return use->id;
        }
    }
    return NM_OPT_NONE;
}

/* Reads "-x", "-xVALUE", "--name" or "--name=VALUE". */
static enum nm_status find_option(const struct nm_command *command, const char *word,
                                  struct nm_arena *arena, struct nm_option *option,
                                  struct nm_given_option *out, struct nm_error *err)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? 2 : 1);
    const char *name = nm_arena_text(arena, nm_span_of(start, strcspn(start, "=")));
    const char *joined = start + (is_long ? strlen(name) : 1);
    struct nm_suggestion near = { .typed = name };
    *out = (struct nm_given_option){ .value = *joined ? joined + is_long : NULL };
    for (size_t i = 0; (out->id = nm_command_option(command, i, option)) != NM_OPT_NONE; i++) {
        if (is_long ? strcmp(option->name, name) == 0 : option->letter == word[1])
            return NM_OK;
        nm_suggestion_offer(&near, option->name);
    }
    if (near.best != NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s has no option %s; did you mean --%s?", command->name,
                       word, near.best);
    return nm_fail(err, NM_BAD_INPUT, "%s has no option %s; see nearmiss %s --help%s",
                   command->name, word, command->name,
                   command->takes_server ? ". The server's command goes after --" : "");
}

static bool read_duration(const char *text, double *seconds)
{
    static const struct {
        const char *unit;
        double seconds;
    } units[] = { { "", 1 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };

    char *unit;
    double amount = strtod(text, &unit);
    bool is_plain = unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; is_plain && amount > 0 && i < NM_COUNT(units); i++) {
        if (strcmp(unit, units[i].unit) == 0) {
            *seconds = amount * units[i].seconds;
            return true;
        }
    }
    return false;
}

/* Checks the value against the option's type, and fills in what it stands for. */
static enum nm_status read_value(const struct nm_option *option, struct nm_given_option *given,
                                 struct nm_error *err)
{
    const char *text = given->value;
    const char *dashes = option->letter ? "-" : "--";
    const char letter[] = { option->letter, '\0' }, *name = option->letter ? letter : option->name;
    char *end;
    switch (option->type) {
    case NM_OPTION_FLAG:
        if (text != NULL)
            return nm_fail(err, NM_BAD_INPUT, "--%s takes no value", option->name);
        break;
    case NM_OPTION_TEXT:
        break;
    case NM_OPTION_CHOICE:
        given->number = find_choice(option, text);
        if (given->number == NM_NOT_FOUND)
            return nm_fail(err, NM_BAD_INPUT, "--%s takes %s, not '%s'", option->name,
                           option->value, text);
        break;
    case NM_OPTION_NUMBER:
        if (!nm_span_to_number(nm_span_of_text(text), 10, &given->number) ||
            given->number < option->least || given->number > option->most)
            return nm_fail(err, NM_BAD_INPUT,
                           "%s%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                           dashes, name, option->least, option->most, text);
        break;
    case NM_OPTION_DURATION:
        if (!read_duration(text, &given->amount))
            return nm_fail(err, NM_BAD_INPUT, "%s%s takes a time such as 90s, 10m or 2h, not '%s'",
                           dashes, name, text);
        break;
    case NM_OPTION_RATE:
        given->amount = strtod(text, &end);
        if (*end != '\0' || !(given->amount >= 0.001))
            return nm_fail(err, NM_BAD_INPUT,
                           "--%s %s: expected sessions a second, such as 20 or 0.5", option->name,
                           text);
        break;
    }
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
            struct nm_option option;
            struct nm_given_option given;
            NM_TRY(find_option(command, word, arena, &option, &given, err));
            if (option.type != NM_OPTION_FLAG && given.value == NULL) {
                if (*argv == NULL || strcmp(*argv, "--") == 0)
                    return nm_fail(err, NM_BAD_INPUT, "%s needs a value: %s", word, option.value);
                given.value = *argv++;
            }
            NM_TRY(read_value(&option, &given, err));
            NM_ARENA_PUSH(arena, out->given, given);
        }
    }
    return check_operands(command, out, err);
}

bool nm_args_make(const struct nm_command *command, const char *name, const char *value,
                  struct nm_given_option *out)
{
    struct nm_option option;
    struct nm_error err;
    enum nm_option_id id;
    for (size_t i = 0; (id = nm_command_option(command, i, &option)) != NM_OPT_NONE; i++) {
        if (strcmp(option.name, name) == 0) {
            *out = (struct nm_given_option){ id, option.type == NM_OPTION_FLAG ? NULL : value };
            return read_value(&option, out, &err) == NM_OK;
        }
    }
    return false;
}

static const struct nm_given_option *last_given(const struct nm_args *args, enum nm_option_id id)
{
    for (size_t i = args->given.count; i-- > 0;)
        if (args->given.items[i].id == id)
            return &args->given.items[i];
    return NULL;
}

bool nm_args_has(const struct nm_args *args, enum nm_option_id id)
{
    return last_given(args, id) != NULL;
}

const char *nm_args_text(const struct nm_args *args, enum nm_option_id id)
{
    const struct nm_given_option *given = last_given(args, id);
    return given == NULL ? NULL : given->value;
}

struct nm_names nm_args_all(const struct nm_args *args, enum nm_option_id id)
{
    struct nm_names values = { 0 };
    for (size_t i = 0; i < args->given.count; i++)
        if (args->given.items[i].id == id)
            NM_ARENA_PUSH(args->arena, values, args->given.items[i].value);
    return values;
}

struct nm_names nm_args_list(const struct nm_args *args, enum nm_option_id id)
{
    struct nm_names values = nm_args_all(args, id);
    struct nm_names parts = { 0 };
    for (size_t i = 0; i < values.count; i++) {
        struct nm_span rest = nm_span_of_text(values.items[i]);
        for (struct nm_span part; next_part(&rest, ",", &part);)
            if (nm_span_trim(part).size > 0)
                NM_ARENA_PUSH(args->arena, parts, nm_arena_text(args->arena, nm_span_trim(part)));
    }
    return parts;
}

unsigned nm_args_choice(const struct nm_args *args, enum nm_option_id id)
{
    return (unsigned)nm_args_number(args, id, 0);
}

uint64_t nm_args_number(const struct nm_args *args, enum nm_option_id id, uint64_t otherwise)
{
    const struct nm_given_option *given = last_given(args, id);
    return given == NULL ? otherwise : given->number;
}

double nm_args_amount(const struct nm_args *args, enum nm_option_id id, double otherwise)
{
    const struct nm_given_option *given = last_given(args, id);
    return given == NULL ? otherwise : given->amount;
}

enum nm_status nm_args_required(const struct nm_args *args, enum nm_option_id id, const char **out,
                                struct nm_error *err)
{
    *out = nm_args_text(args, id);
    if (*out == NULL && id == NM_OPT_OUTPUT)
        return nm_fail(err, NM_BAD_INPUT, "say where the result goes, with -o");
    return *out ? NM_OK : nm_fail(err, NM_BAD_INPUT, "--%s is required", nm_options[id].name);
}
