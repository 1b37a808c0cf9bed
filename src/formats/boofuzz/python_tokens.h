/* Python source as logical lines of tokens. Anything lexes, except where strings or brackets do
 * not close. */
#ifndef NM_FORMATS_BOOFUZZ_PYTHON_TOKENS_H
#define NM_FORMATS_BOOFUZZ_PYTHON_TOKENS_H

#include "formats/boofuzz/boofuzz.h"

enum { NM_PY_MOST_NESTING = 64 };

enum nm_py_token_kind { NM_PY_WORD, NM_PY_DIGITS, NM_PY_QUOTED, NM_PY_SIGN };

struct nm_py_token {
    enum nm_py_token_kind kind;
    unsigned line;
    struct nm_span text; /* of a string: its value, in UTF-8 unless is_bytes */
    bool is_bytes;
    bool is_template; /* an f-string with something to fill in */
    size_t after;     /* the next token; for an opening bracket, the one after its partner */
};

/* Tokens from `at` up to, but not including, `end`. */
struct nm_py_range {
    size_t at, end;
};

struct nm_py_line {
    struct nm_py_range tokens; /* never empty */
    size_t indent;
    size_t after; /* the next line that is not in this one's body */
};

struct nm_py_source {
    NM_ARRAY(struct nm_py_token) tokens;
    NM_ARRAY(struct nm_py_line) lines;
};

/* The result lives in the arena, and points into the script. */
NM_MUST_USE enum nm_status nm_py_tokenize(struct nm_script script, struct nm_arena *arena,
                                          struct nm_py_source *out, struct nm_error *err);

/* Whether the token is this word or sign. */
bool nm_py_token_is(const struct nm_py_token *token, const char *text);

#endif
