#include "cli/options.h"

#include "engine/method.h"
#include "plan/suite.h"

#define FLAG NM_OPTION_FLAG, NULL
#define TEXT(placeholder) NM_OPTION_TEXT, placeholder
#define CHOICE(words) NM_OPTION_CHOICE, words
#define NUMBER NM_OPTION_NUMBER, "N"
#define DURATION NM_OPTION_DURATION, "TIME"

/* In the order of enum nm_selector_group. */
#define GROUPS "g3|g2|g1"

/* clang-format off */
const struct nm_option nm_options[NM_OPTION_COUNT] = {
    [NM_OPT_OUTPUT] = { "output", 'o', TEXT("OUT"), "the campaign's folder; never overwritten" },
    [NM_OPT_FORCE] = { "force", 0, FLAG, "replace a file that exists, unless it is an input" },
    [NM_OPT_JSON] = { "json", 0, FLAG, "print the result as JSON" },
    [NM_OPT_RNG] = { "rng", 0, NUMBER, "the random seed", 0, UINT64_MAX },

    /* The description */
    [NM_OPT_PROTOCOL] = { "protocol", 0, TEXT("PROTOCOL"),
        "the description to use; by default the campaign's, or the built-in one that the case "
        "names" },
    [NM_OPT_SET] = { "set", 0, TEXT("NAME=VALUE"),
        "a parameter of the description, such as user or password", .storage = NM_STORED },
    [NM_OPT_SET_FILE] = { "set-file", 0, TEXT("NAME=FILE"),
        "as --set, with the first line of a file" },
    [NM_OPT_SET_ENV] = { "set-env", 0, TEXT("NAME=VARIABLE"),
        "as --set, with a variable of the environment" },
    [NM_OPT_ONLY] = { "only", 0, TEXT("NAME,..."),
        "send only these messages", .storage = NM_STORED },
    [NM_OPT_SKIP] = { "skip", 0, TEXT("NAME,..."),
        "never send these messages", .storage = NM_STORED },

    /* Reading inputs */
    [NM_OPT_CAPTURE_PORT] = { "capture-port", 0, NUMBER,
        "in a capture, read the sessions with this server port", 1, UINT16_MAX },
    [NM_OPT_CONVERSATION] = { "conversation", 0, NUMBER,
        "in a capture, read only this conversation, counted from 1", 1, UINT32_MAX },
    [NM_OPT_TRANSPORT] = { "transport", 0, CHOICE("tcp|udp"),
        "where a protocol has both; for auto, which sessions to learn from" },
    [NM_OPT_PLAY] = { "play", 0, CHOICE("client|server"),
        "with server, the program after -- is a client, and nearmiss answers it" },
    [NM_OPT_INPUT_FORMAT] = { "input-format", 0, CHOICE("detect|raw|aflnet"),
        "what the inputs that are no captures or cases are" },
    [NM_OPT_KEYLOG] = { "keylog", 0, TEXT("FILE"),
        "keys that open encrypted captures (SSLKEYLOGFILE)" },
    [NM_OPT_DISSECTOR] = { "dissector", 0, TEXT("NAME"),
        "for auto: Wireshark's name for the protocol, where the port does not tell; or none" },
    [NM_OPT_LEARN] = { "learn", 0, FLAG,
        "for auto: learn a description even where a built-in one reads the inputs" },

    /* The server */
    [NM_OPT_PORT] = { "port", 0, NUMBER,
        "the server's port; needed only when it listens on several", 1, UINT16_MAX,
        .storage = NM_STORED_FOR_SERVER },
    [NM_OPT_SOCKET] = { "socket", 0, TEXT("PATH"),
        "the server's Unix socket; needed only when it listens elsewhere too",
        .storage = NM_STORED_FOR_SERVER, .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_STDIO] = { "stdio", 0, FLAG,
        "the program serves one session on its standard input and output",
        .storage = NM_STORED, .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_FROM_PORT] = { "from-port", 0, NUMBER,
        "our own port, for a server that hears or answers only that", 1, UINT16_MAX,
        .storage = NM_STORED },
    [NM_OPT_SHARE] = { "share", 0, TEXT("PATH"),
        "a folder that the server may really write to; may repeat",
        .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_FORWARD] = { "forward", 0, TEXT("PORT-OR-PATH"),
        "a local port or socket that the server may reach; may repeat",
        .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_NO_SANDBOX] = { "no-sandbox", 0, FLAG,
        "let the server change your files and use your network", .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_NO_HEAP_GUARD] = { "no-heap-guard", 0, FLAG,
        "leave the server's heap alone: faster, but most heap faults and all leaks go unseen",
        .storage = NM_STORED, .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_COVER_LIBRARY] = { "cover-library", 0, TEXT("NAME"),
        "also cover this shared library; may repeat",
        .storage = NM_STORED_FOR_SERVER, .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_NO_COVER] = { "no-cover", 0, TEXT("NAME"),
        "do not cover this library or program; may repeat",
        .storage = NM_STORED_FOR_SERVER, .server = NM_FOR_STARTED_SERVER },
    [NM_OPT_CONNECT] = { "connect", 0, TEXT("HOST:PORT"),
        "use a server that already runs, outside any sandbox" },
    [NM_OPT_RESTART] = { "restart", 0, TEXT("COMMAND"),
        "with --connect: run this when the server stops answering",
        .server = NM_FOR_CONNECTED_SERVER },
    [NM_OPT_RATE] = { "rate", 0, NM_OPTION_RATE, "N",
        "with --connect: at most N sessions a second", .storage = NM_STORED,
        .server = NM_FOR_CONNECTED_SERVER },
    [NM_OPT_TLS] = { "tls", 0, FLAG,
        "start TLS, or over UDP DTLS, and send the protocol inside it", .storage = NM_STORED },

    /* A campaign */
    [NM_OPT_TIME] = { "time", 't', DURATION,
        "stop after 90s, 10m, 2h, ...; with no limit, stop at Ctrl-C" },
    [NM_OPT_TESTS] = { "tests", 0, NUMBER, "stop after N tests", 1, INT64_MAX },
    [NM_OPT_INPUT] = { "input", 'i', TEXT("INPUT"),
        "starting sessions: a capture, case, raw stream or folder; may repeat" },
    [NM_OPT_CLIENT] = { "client", 0, TEXT("'COMMAND'"),
        "a real client, run in the sandbox, whose sessions are starting sessions; may repeat" },
    [NM_OPT_CLIENT_TIME] = { "client-time", 0, DURATION,
        "stop a client after this long; 30s by default" },
    [NM_OPT_CLIENT_RUNS] = { "client-runs", 0, NUMBER,
        "run a client N more times, mutating one message on its way; by default, for 3 seconds",
        0, 10000 },
    [NM_OPT_DICTIONARY] = { "dictionary", 'x', TEXT("FILE"), "an AFL dictionary; may repeat" },
    [NM_OPT_JOBS] = { "jobs", 'j', NUMBER,
        "workers, each with its own sandbox; 1 by default", 1, 1024 },
    [NM_OPT_RESUME] = { "resume", 0, FLAG,
        "go on with the campaign in OUT; what is not given again is as it was" },
    [NM_OPT_JOIN] = { "join", 0, FLAG,
        "add workers to the campaign in OUT, from any machine that sees it" },
    [NM_OPT_IGNORE] = { "ignore", 0, TEXT("FILE"),
        "ids of known findings, one a line, that do not set the exit status" },
    [NM_OPT_FAIL_ON] = { "fail-on", 0, TEXT("KIND,..."),
        "the findings that set exit status 1, among crash, hang, memory and accepted; "
        "by default the first three", .storage = NM_STORED },
    [NM_OPT_ANY_ADDRESS] = { "any-address", 0, FLAG,
        "with --connect: also mutate addresses that the server may dial, as in FTP's PORT" },

    /* Its method */
    [NM_OPT_METHOD] = { "method", 0, CHOICE(NM_METHOD_NAMES),
        "auto blends the four papers' methods; the others run one", .storage = NM_STORED },
    [NM_OPT_EXECUTOR] = { "executor", 0, CHOICE("auto|snapshot|fork|reuse|restart"),
        "how a test reaches the server; auto takes the fastest that agrees with restart",
        .storage = NM_STORED_FOR_SERVER },
    [NM_OPT_FILTER] = { "filter", 0, CHOICE("auto|on|paper|off"),
        "drop likely refusals; auto does while that pays", .storage = NM_STORED },
    [NM_OPT_FILTER_SAMPLES] = { "filter-samples", 0, TEXT("FILE"),
        "write what the filter is trained on to FILE" },
    [NM_OPT_LEVELS] = { "levels", 0, TEXT("LEVEL,..."),
        "mutate only at these levels: head, content, sequence, secfuzz, bytes, structure. "
        "With spfuzz, content gives the variant SPFuzz/C", .storage = NM_STORED },
    [NM_OPT_WITHOUT] = { "without", 0, TEXT("PART,..."),
        "switch off levels, or: rules, comparisons, stacking, trimming, yield, shared-state, "
        "code, states, sweep, operands, solving, climbing", .storage = NM_STORED },
    [NM_OPT_SWEEP] = { "sweep", 0, CHOICE("on|off"),
        "give each field a fixed list of values, once; on for the default method alone",
        .storage = NM_STORED },
    [NM_OPT_PATHS] = { "paths", 0, TEXT("FILE"),
        "for sfsnp: your own test sequences, as for plan" },
    [NM_OPT_MARKING] = { "marking", 0, CHOICE(NM_MARKING_NAMES),
        "for sfsnp: which steps are fuzzed", .storage = NM_STORED },
    [NM_OPT_STATE_GROUP] = { "state-group", 0, CHOICE(GROUPS),
        "for satfuzz: select states as this group of SATFuzz's does", .storage = NM_STORED },
    [NM_OPT_SEQUENCE_GROUP] = { "sequence-group", 0, CHOICE(GROUPS),
        "for satfuzz: likewise for sequences", .storage = NM_STORED },

    /* Of one other command each */
    [NM_OPT_ALL] = { "all", 'a', FLAG, "list the messages that break no rule too" },
    [NM_OPT_AS] = { "as", 0, CHOICE("raw|pcap|aflnet|python"),
        "the client's bytes, a capture, an AFLNet replay file, or a script that plays the "
        "session" },
    [NM_OPT_COVER_EXECUTOR] = { "executor", 0, CHOICE("reuse|restart"),
        "keep the server between sessions, or start one for each" },
    [NM_OPT_DISTIL] = { "distil", 0, FLAG,
        "keep only a small set of cases with the same coverage, states and rules" },
    [NM_OPT_DOT] = { "dot", 0, FLAG, "print the state machine for Graphviz" },
    [NM_OPT_AGAINST] = { "against", 0, TEXT("RFC.txt"),
        "list the RFC's sections that have requirements and no rule; may be repeated" },
    [NM_OPT_GDB] = { "gdb", 0, FLAG, "run the server under gdb, which stops where it fails" },
    [NM_OPT_GROWTH] = { "growth", 0, TEXT("FILE"),
        "write the figures after each session, a line of JSON each" },
    [NM_OPT_LCOV] = { "lcov", 0, TEXT("FILE"),
        "write lines, functions and branches in lcov's format; needs DWARF" },
    [NM_OPT_PER_RULE] = { "per-rule", 'n', NUMBER,
        "how many different cases to look for, for each rule; default 6", 1, 1000 },
    [NM_OPT_PROGRAM] = { "program", 0, TEXT("PATH"),
        "the program to measure, if not the one that takes the connection" },
    [NM_OPT_SOURCE] = { "source", 0, FLAG,
        "also write pages of the server's source, reached and not, to OUT/source; needs DWARF" },
    [NM_OPT_TESTS_PER_RULE] = { "tests-per-rule", 'j', NM_OPTION_NUMBER, "J",
        "a rule is covered once J tests cover it; default 1", 1, UINT32_MAX },
    [NM_OPT_VIOLATIONS] = { "violations", 'k', NM_OPTION_NUMBER, "K",
        "a test covers its rules if it violates at most K; default 1", 1, UINT32_MAX },
};
/* clang-format on */

const struct nm_option_use nm_param_options[] = {
    { NM_OPT_SET },       { NM_OPT_SET_FILE }, { NM_OPT_SET_ENV },
    { NM_OPT_TRANSPORT }, { NM_OPT_PLAY },     { 0 },
};

const struct nm_option_use nm_message_options[] = { { NM_OPT_ONLY }, { NM_OPT_SKIP }, { 0 } };

const struct nm_option_use nm_input_options[] = {
    { NM_OPT_CAPTURE_PORT },
    { NM_OPT_CONVERSATION },
    { NM_OPT_INPUT_FORMAT },
    { NM_OPT_KEYLOG },
    { NM_OPT_DISSECTOR },
    { NM_OPT_LEARN },
    { 0 },
};

/* Where there is no server, --port is another name for --capture-port. */
const struct nm_option_use nm_input_port_option[] = {
    { NM_OPT_PORT, "in a capture, read the sessions with this server port" },
    { 0 },
};

const struct nm_option_use nm_target_options[] = {
    { NM_OPT_PORT },
    { NM_OPT_SOCKET },
    { NM_OPT_STDIO },
    { NM_OPT_FROM_PORT },
    { NM_OPT_SHARE },
    { NM_OPT_FORWARD },
    { NM_OPT_NO_SANDBOX },
    { NM_OPT_NO_HEAP_GUARD },
    { NM_OPT_COVER_LIBRARY },
    { NM_OPT_CONNECT },
    { NM_OPT_RESTART },
    { NM_OPT_RATE },
    { 0 },
};

const struct nm_option_use nm_case_options[] = { { NM_OPT_PROTOCOL }, { NM_OPT_TLS }, { 0 } };

const struct nm_option_use nm_results_options[] = {
    { NM_OPT_JSON, "print the summary as JSON" },
    { 0 },
};
