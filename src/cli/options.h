/* Every option of every command. To add one: a name here, a row in options.c, and a place in the
 * list of each command that takes it. */
#ifndef NM_CLI_OPTIONS_H
#define NM_CLI_OPTIONS_H

#include <stdint.h>

enum nm_option_id {
    NM_OPT_NONE, /* ends a list */

    NM_OPT_OUTPUT,
    NM_OPT_FORCE,
    NM_OPT_JSON,
    NM_OPT_RNG,

    NM_OPT_PROTOCOL,
    NM_OPT_SET,
    NM_OPT_SET_FILE,
    NM_OPT_SET_ENV,
    NM_OPT_ONLY,
    NM_OPT_SKIP,

    NM_OPT_CAPTURE_PORT,
    NM_OPT_CONVERSATION,
    NM_OPT_TRANSPORT,
    NM_OPT_PLAY,
    NM_OPT_INPUT_FORMAT,
    NM_OPT_KEYLOG,
    NM_OPT_DISSECTOR,
    NM_OPT_LEARN,

    NM_OPT_PORT,
    NM_OPT_SOCKET,
    NM_OPT_STDIO,
    NM_OPT_FROM_PORT,
    NM_OPT_SHARE,
    NM_OPT_FORWARD,
    NM_OPT_NO_SANDBOX,
    NM_OPT_NO_HEAP_GUARD,
    NM_OPT_COVER_LIBRARY,
    NM_OPT_NO_COVER,
    NM_OPT_CONNECT,
    NM_OPT_RESTART,
    NM_OPT_RATE,
    NM_OPT_TLS,

    NM_OPT_TIME,
    NM_OPT_TESTS,
    NM_OPT_INPUT,
    NM_OPT_CLIENT,
    NM_OPT_CLIENT_TIME,
    NM_OPT_CLIENT_RUNS,
    NM_OPT_DICTIONARY,
    NM_OPT_JOBS,
    NM_OPT_RESUME,
    NM_OPT_JOIN,
    NM_OPT_IGNORE,
    NM_OPT_FAIL_ON,
    NM_OPT_ANY_ADDRESS,

    NM_OPT_METHOD,
    NM_OPT_EXECUTOR,
    NM_OPT_FILTER,
    NM_OPT_FILTER_SAMPLES,
    NM_OPT_LEVELS,
    NM_OPT_WITHOUT,
    NM_OPT_SWEEP,
    NM_OPT_PATHS,
    NM_OPT_MARKING,
    NM_OPT_STATE_GROUP,
    NM_OPT_SEQUENCE_GROUP,

    NM_OPT_ALL,
    NM_OPT_AS,
    NM_OPT_COVER_EXECUTOR,
    NM_OPT_DISTIL,
    NM_OPT_DOT,
    NM_OPT_AGAINST,
    NM_OPT_GDB,
    NM_OPT_GROWTH,
    NM_OPT_LCOV,
    NM_OPT_PER_RULE,
    NM_OPT_PROGRAM,
    NM_OPT_SOURCE,
    NM_OPT_TESTS_PER_RULE,
    NM_OPT_VIOLATIONS,

    NM_OPTION_COUNT
};

enum nm_option_type {
    NM_OPTION_FLAG,
    NM_OPTION_TEXT,
    NM_OPTION_CHOICE,   /* one of the words in `value`, which reads "a|b|c" */
    NM_OPTION_NUMBER,   /* whole, from `least` to `most` */
    NM_OPTION_DURATION, /* 90s, 10m, 2h or 1d */
    NM_OPTION_RATE,     /* so many a second */
};

/* A campaign's folder may come from a stranger, so it stores no option that opens the sandbox. */
enum nm_option_storage {
    NM_NOT_STORED,
    NM_STORED,
    NM_STORED_FOR_SERVER, /* it lapses when another server is given */
};

enum nm_option_server { NM_FOR_ANY_SERVER, NM_FOR_STARTED_SERVER, NM_FOR_CONNECTED_SERVER };

struct nm_option {
    const char *name; /* the long form, without dashes */
    char letter;      /* the short form, or 0 */
    enum nm_option_type type;
    const char *value; /* as help shows it; NULL for a flag */
    const char *help;
    uint64_t least, most;
    enum nm_option_storage storage;
    enum nm_option_server server;
};

extern const struct nm_option nm_options[NM_OPTION_COUNT];

/* A place in a command's list. The words, where given, stand for the table's in that command. */
struct nm_option_use {
    enum nm_option_id id;
    const char *help, *value;
};

/* Lists that several commands share. */
extern const struct nm_option_use nm_param_options[], nm_message_options[], nm_input_options[],
    nm_input_port_option[], nm_target_options[], nm_case_options[], nm_results_options[];

#endif
