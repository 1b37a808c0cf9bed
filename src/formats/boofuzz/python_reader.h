/* Reads a Python script as far as it is constant. Names, arithmetic, strings, lists, the script's
 * own functions and loops over known lists are followed. Everything else yields an unknown value,
 * and the only effect of a call is what the host makes of it. Work and memory are bounded. */
#ifndef NM_FORMATS_BOOFUZZ_PYTHON_READER_H
#define NM_FORMATS_BOOFUZZ_PYTHON_READER_H

#include "formats/boofuzz/boofuzz.h"

enum nm_py_kind {
    NM_PY_UNKNOWN,
    NM_PY_NONE,
    NM_PY_INTEGER,
    NM_PY_REAL,
    NM_PY_TEXT,
    NM_PY_BYTES,
    NM_PY_LIST,
    NM_PY_FUNCTION,
    NM_PY_LAMBDA, /* of one parameter, whose name is `text` */
    NM_PY_OBJECT
};

/* All zeroes is an unknown value. */
struct nm_py_value {
    enum nm_py_kind kind;
    int64_t integer; /* True and False too; a literal past 63 bits wraps */
    double real;
    struct nm_span text; /* UTF-8 or bytes; of an unknown value, its name if it has one */
    const struct nm_py_value *items;
    size_t count;
    void *object; /* the host's, or a function's definition */
};

struct nm_py_call {
    struct nm_span name;         /* after the last dot */
    struct nm_py_value receiver; /* before it */
    unsigned line;
    size_t count;
    struct nm_py_value *values;
    struct nm_span *keywords; /* empty for an argument given by position */
    struct nm_py_machine *machine;
};

struct nm_py_host {
    void *context;
    /* Gets each call that is neither built in nor the script's own. */
    struct nm_py_value (*call)(void *context, const struct nm_py_call *call);
    /* A `with` statement over one of its objects has ended. */
    void (*leave)(void *context, void *object);
    /* Whether calling this name would matter, so that skipping it must be reported. */
    bool (*matters)(struct nm_span name);
    void (*report)(void *context, unsigned line, const char *text);
};

/* Values live in the arena. Functions that nothing called are read last, with unknown arguments. */
NM_MUST_USE enum nm_status nm_py_read(struct nm_script script, const struct nm_py_host *host,
                                      struct nm_arena *arena, struct nm_error *err);

/* The argument with this keyword, or else at this position, or NULL. */
const struct nm_py_value *nm_py_argument(const struct nm_py_call *call, size_t position,
                                         struct nm_span keyword);

/* What a function or a lambda among the call's arguments gives for a number. Only while the host
 * is handling that call. */
struct nm_py_value nm_py_apply(const struct nm_py_call *call, const struct nm_py_value *function,
                               int64_t number);

static inline bool nm_py_is_string(const struct nm_py_value *value)
{
    return value->kind == NM_PY_TEXT || value->kind == NM_PY_BYTES;
}

#endif
