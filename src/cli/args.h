/* The command line, checked against a command's table of options. */
#ifndef NM_CLI_ARGS_H
#define NM_CLI_ARGS_H

#include "base/file.h"

struct nm_command;

struct nm_option {
    const char *name;  /* the long form, without dashes; the getters below take this */
    char letter;       /* the short form, or 0 */
    const char *value; /* as help shows it, or NULL for a flag; "a|b|c" allows those words alone */
    const char *help;
};

struct nm_given_option {
    const struct nm_option *option;
    const char *value;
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

bool nm_args_has(const struct nm_args *args, const char *name);

/* The last value given, or NULL. */
const char *nm_args_text(const struct nm_args *args, const char *name);

/* Every value given; nm_args_list also splits them at commas. */
struct nm_names nm_args_all(const struct nm_args *args, const char *name);
struct nm_names nm_args_list(const struct nm_args *args, const char *name);

/* The word's place in the option's "a|b|c"; the first when the option was not given. */
unsigned nm_args_choice(const struct nm_args *args, const char *name);

/* These leave *out alone when the option was not given. Seconds are written 90s, 10m, 2h or 1d. */
NM_MUST_USE enum nm_status nm_args_number(const struct nm_args *args, const char *name,
                                          uint64_t least, uint64_t most, uint64_t *out,
                                          struct nm_error *err);
NM_MUST_USE enum nm_status nm_args_seconds(const struct nm_args *args, const char *name,
                                           double *out, struct nm_error *err);

NM_MUST_USE enum nm_status nm_args_required(const struct nm_args *args, const char *name,
                                            const char **out, struct nm_error *err);

#endif
