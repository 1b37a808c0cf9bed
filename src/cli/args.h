/* The command line, checked against a command's options and their types. */
#ifndef NM_CLI_ARGS_H
#define NM_CLI_ARGS_H

#include "base/file.h"
#include "cli/options.h"

struct nm_command;

struct nm_given_option {
    enum nm_option_id id;
    const char *value; /* as it was typed; NULL for a flag */
    uint64_t number;   /* of a number, or a choice's place */
    double amount;     /* of a duration, in seconds, or of a rate */
};

struct nm_args {
    struct nm_names operands;
    char **server; /* what follows "--", ending with NULL; NULL when there is none */
    bool wants_help;
    NM_ARRAY(struct nm_given_option) given;
    struct nm_arena *arena; /* lasts as long as the command */
};

/* argv starts after the command's name, and ends with NULL. */
NM_MUST_USE enum nm_status nm_args_parse(const struct nm_command *command, char **argv,
                                         struct nm_arena *arena, struct nm_args *out,
                                         struct nm_error *err);

/* An option as if it had been given. False when the command has none such, or refuses the value. */
NM_MUST_USE bool nm_args_make(const struct nm_command *command, const char *name, const char *value,
                              struct nm_given_option *out);

bool nm_args_has(const struct nm_args *args, enum nm_option_id id);

/* The last value given, or NULL. */
const char *nm_args_text(const struct nm_args *args, enum nm_option_id id);

/* Every value given; nm_args_list also splits them at commas. */
struct nm_names nm_args_all(const struct nm_args *args, enum nm_option_id id);
struct nm_names nm_args_list(const struct nm_args *args, enum nm_option_id id);

/* The word's place in the option's "a|b|c"; the first when the option was not given. */
unsigned nm_args_choice(const struct nm_args *args, enum nm_option_id id);

uint64_t nm_args_number(const struct nm_args *args, enum nm_option_id id, uint64_t otherwise);

/* A duration in seconds, or a rate. */
double nm_args_amount(const struct nm_args *args, enum nm_option_id id, double otherwise);

NM_MUST_USE enum nm_status nm_args_required(const struct nm_args *args, enum nm_option_id id,
                                            const char **out, struct nm_error *err);

#endif
