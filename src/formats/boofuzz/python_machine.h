/* What the reader's three parts share: statements, expressions and operations. It works on the
 * tokens themselves, so what it cannot follow is skipped by bracket or by line. */
#ifndef NM_FORMATS_BOOFUZZ_PYTHON_MACHINE_H
#define NM_FORMATS_BOOFUZZ_PYTHON_MACHINE_H

#include "base/map.h"
#include "formats/boofuzz/python_reader.h"
#include "formats/boofuzz/python_tokens.h"

struct nm_py_function {
    size_t line; /* of its `def`, as an index */
    bool called, running;
    bool matters; /* its body names something that matters to the host */
};

struct nm_py_frame {
    uint64_t scope;        /* 0 is the module */
    bool returned, unsure; /* unsure: a return was passed over, or taken on a guess */
    struct nm_py_value result;
};

struct nm_py_machine {
    struct nm_py_source source;
    const struct nm_py_host *host;
    struct nm_arena *arena;
    struct nm_map names; /* scope and name, to an index in values */
    NM_ARRAY(struct nm_py_value) values;
    NM_ARRAY(struct nm_py_function *) functions;
    struct nm_py_frame frame;
    uint64_t scopes;
    size_t depth, fuel;
    unsigned line;
    const char *exhausted; /* the limit that was met, after which nothing more is done */
};

/* Pays for work or memory, roughly in bytes. False once a limit is met. */
bool nm_py_spend(struct nm_py_machine *machine, size_t amount);

/* Bounds recursion. After a true, the caller decrements depth when done. */
bool nm_py_descend(struct nm_py_machine *machine);

/* The first such word or sign outside brackets, or the range's end. */
size_t nm_py_find(struct nm_py_machine *machine, struct nm_py_range range, const char *text);

/* Whether the range calls something that matters to the host. */
bool nm_py_matters(struct nm_py_machine *machine, struct nm_py_range range);

struct nm_py_value nm_py_look_up(struct nm_py_machine *machine, struct nm_span name);
struct nm_py_value nm_py_evaluate(struct nm_py_machine *machine, struct nm_py_range range);
struct nm_py_value nm_py_call_function(struct nm_py_machine *machine,
                                       struct nm_py_function *function,
                                       const struct nm_py_call *call);

struct nm_py_value nm_py_operate(struct nm_py_machine *machine, struct nm_span sign,
                                 struct nm_py_value left, struct nm_py_value right);

/* False when no built-in function or method has the call's name. */
bool nm_py_call_builtin(struct nm_py_machine *machine, const struct nm_py_call *call,
                        struct nm_py_value *out);

#define NM_PY_NOT_KNOWN ((struct nm_py_value){ .kind = NM_PY_UNKNOWN })

static inline struct nm_py_value nm_py_integer(uint64_t bits)
{
    return (struct nm_py_value){ .kind = NM_PY_INTEGER, .integer = (int64_t)bits };
}

#endif
