/* What the passes of the compiler share. The passes, in order:
 *
 *   1. compile_sources.c   reads the text and what it extends into tokens, and finds each
 * declaration
 *   2. compile_messages.c  messages; their layouts come from compile_fields.c and
 *                          compile_overrides.c, and their values from compile_values.c and
 *                          compile_exprs.c. A named type or constant is compiled at its first use
 *   3. compile_states.c    the machine; then compile_replies.c
 *   4. compile_rules.c     the written rules, with compile_predicates.c and compile_reply_rules.c
 *   5. compile_names.c     which names each type holds, and whether every path leads somewhere
 *   6. compile_rules.c     which messages each rule concerns, and the implicit rules
 *
 * The first error ends it all with a long jump, which leaks nothing: memory is the protocol's
 * arena's, or is freed by nm_protocol_compile. */
#ifndef NM_PROTOCOL_COMPILER_H
#define NM_PROTOCOL_COMPILER_H

#include "base/map.h"
#include "protocol/compile.h"

#include <setjmp.h>

enum nm_token_kind {
    NM_TOKEN_END,
    NM_TOKEN_NAME,
    NM_TOKEN_NUMBER, /* starts with a digit, so also a pattern such as 2yz */
    NM_TOKEN_STRING,
    NM_TOKEN_MARK,
};

struct nm_token {
    enum nm_token_kind kind;
    struct nm_span text;
};

enum nm_declaration_kind {
    NM_DECLARE_TYPE,
    NM_DECLARE_CONSTANT,
    NM_DECLARE_MESSAGE,
    NM_DECLARE_RULE,
    NM_NAMED_DECLARATIONS,
    NM_DECLARE_PROTOCOL = NM_NAMED_DECLARATIONS,
    NM_DECLARE_LAYER,
    NM_DECLARE_REPLY,
    NM_DECLARE_SPECIAL_REPLY, /* reply to ... */
    NM_DECLARE_STATES,
    NM_DECLARE_REMOVAL,
    NM_DECLARE_EXTENSION,
    NM_DECLARE_ABNF,
    NM_DECLARE_LUA,
};

struct nm_declaration {
    enum nm_declaration_kind kind;
    struct nm_symbol *symbol; /* of a named one */
    size_t keyword, end;      /* token indexes */
    unsigned generation;      /* how many descriptions lie below the one it is in */
    bool removed, done;
    bool is_of_other_side; /* a type that may name messages which we do not have */
    size_t started;        /* while it is being read: 1, plus the recursive types being unrolled */
    bool unrolling;        /* `type` is the level below the one being read */
    bool provisional;      /* `type` holds such a level, and is read anew for the next */
    size_t index;          /* of a message */
    bool was_secret;       /* in a description that this one extends */
    const struct nm_type *type;
    struct nm_constant constant;
    struct nm_rule *rule;
};

struct nm_symbol {
    struct nm_name name;
    struct nm_declaration *declared[NM_NAMED_DECLARATIONS];
    struct nm_declaration *library_type;
    size_t state;  /* its index plus 1, or 0 */
    bool is_field; /* some layout has a field of this name */
};

struct nm_alias {
    const struct nm_name *name;
    const struct nm_alias *next;
};

/* One ":=", however many copies of its field there are. */
struct nm_derivation {
    const struct nm_expr *expr;
    struct nm_name name; /* carried by those copies; its id is 0 if it gives no rule */
    const char *owner, *field;
    const struct nm_name *previous; /* what `previous` looks for, or NULL */
    bool *claimed;                  /* by message index: a written rule covers it there */
};

/* A type with what only the compiler needs. Every type that it makes is one of these. */
struct nm_draft {
    struct nm_type type;
    const struct nm_token *token;
    const struct nm_alias *aliases; /* the named types that it is a copy of */
    struct nm_derivation *derivation;
    size_t visit;
    const struct nm_name *lacks; /* the latest name that was sought in it in vain */
    bool recurs; /* it is, or holds, a lower level of a type that is being unrolled */
    bool bottom; /* the plain bytes that stand for all the levels past the stated depth */
};

struct nm_located_path {
    struct nm_path path;
    const struct nm_token *token;
};

struct nm_source {
    const char *path;
    struct nm_span text;
};

/* One file("...") and what it read. */
struct nm_embedded_file {
    size_t token;
    struct nm_span content;
};

struct nm_compiler {
    struct nm_protocol *protocol;
    struct nm_arena *arena;
    const struct nm_compile_options *options;
    struct nm_error *err;
    jmp_buf failure;

    NM_ARRAY(struct nm_source) sources;
    NM_ARRAY(struct nm_token) tokens; /* on the heap */
    struct nm_buffer flattened, scratch;
    struct nm_map symbols_by_hash, derivations_by_token, words_seen;
    NM_ARRAY(struct nm_symbol *) symbols;
    NM_ARRAY(struct nm_declaration *) declarations;
    NM_ARRAY(struct nm_derivation *) derivations;
    NM_ARRAY(struct nm_rule) rules;
    NM_ARRAY(struct nm_embedded_file) files;
    size_t library_start; /* the first token of the library's types, which follow the description */
    struct nm_abnf *grammar;
    struct nm_message *messages;
    unsigned generation;
    bool seals_offline;
    bool in_server_part, has_server_part; /* after "as server" */
    size_t name_ids, visits, work;

    /* The recursive types being unrolled. */
    size_t unrollings, levels_used;
    bool deep; /* at this level, defaults go no deeper */
    NM_ARRAY(struct nm_declaration *) provisional;

    /* The declaration being read. */
    size_t at, end;
    const char *owner;
    unsigned depth;
    size_t operators;                 /* in the expression or predicate being read */
    struct nm_derivation *derivation; /* being read, or NULL */
    struct nm_token end_token;
};

/* compile_tokens.c: errors, limits and the reading of tokens. */
_Noreturn void nm_refuse(struct nm_compiler *c, const struct nm_token *at, const char *format, ...)
    NM_PRINTF(3, 4);
_Noreturn void nm_refuse_unexpected(struct nm_compiler *c, const char *wanted);
_Noreturn void nm_refuse_unknown(struct nm_compiler *c, const struct nm_token *at, const char *what,
                                 const char *suggestion);
const char *nm_suggest_declared(struct nm_compiler *c, const struct nm_token *at,
                                enum nm_declaration_kind kind);
const char *nm_suggest_field(struct nm_compiler *c, const char *typed);
void nm_descend(struct nm_compiler *c); /* undone by c->depth-- */
void nm_charge(struct nm_compiler *c, const struct nm_token *at, size_t work);

const struct nm_token *nm_peek(struct nm_compiler *c, size_t ahead);
const struct nm_token *nm_advance(struct nm_compiler *c);
bool nm_token_is(const struct nm_token *token, const char *text);
bool nm_token_among(const struct nm_token *token, const char *words); /* separated by blanks */
/* A string that can be a word's value: in `verb: command " "`, the blank is the next field. */
bool nm_token_is_word(const struct nm_token *token);
bool nm_at(struct nm_compiler *c, const char *text);
bool nm_at_call(struct nm_compiler *c); /* a name, with "(" right against it */
bool nm_accept(struct nm_compiler *c, const char *text);
void nm_skip_brackets(struct nm_compiler *c);
void nm_expect(struct nm_compiler *c, const char *text);
struct nm_symbol *nm_expect_name(struct nm_compiler *c, const char *what);
const char *nm_token_text(struct nm_compiler *c, const struct nm_token *token);
struct nm_symbol *nm_intern(struct nm_compiler *c, struct nm_span text);
const struct nm_name *nm_path_name_of(struct nm_compiler *c, struct nm_symbol *symbol);

/* Moves to just past a declaration's keyword and name, and later back to where reading was. */
struct nm_bookmark {
    size_t at, end;
    const char *owner;
};

struct nm_bookmark nm_enter(struct nm_compiler *c, struct nm_declaration *declaration);
void nm_leave(struct nm_compiler *c, struct nm_declaration *declaration, struct nm_bookmark back);

/* compile_sources.c */
void nm_read_sources(struct nm_compiler *c, const char *path, struct nm_span text);
struct nm_declaration *nm_last_declared(struct nm_compiler *c, enum nm_declaration_kind kind);

/* compile_files.c: file("name"), which starts at this token of the description at `path`. */
struct nm_span nm_embed_file(struct nm_compiler *c, const char *path, size_t token);
struct nm_span nm_embedded_file(struct nm_compiler *c, size_t token);

/* compile_values.c */
struct nm_constant nm_number_constant(struct nm_compiler *c, uint64_t number);
struct nm_constant nm_string_constant(struct nm_span bytes);
struct nm_span nm_read_string(struct nm_compiler *c, const char *what);
uint64_t nm_read_number(struct nm_compiler *c, uint64_t least, uint64_t most);
bool nm_literal_number(struct nm_span text, uint64_t *out); /* decimal, or after 0x */
struct nm_constant nm_read_constant(struct nm_compiler *c);
struct nm_constant nm_read_constant_or_range(struct nm_compiler *c);
struct nm_constants nm_read_constants(struct nm_compiler *c); /* a | b | c..d */
struct nm_constant nm_declared_constant(struct nm_compiler *c, struct nm_declaration *declaration);
bool nm_declares_secret(const struct nm_compiler *c, const struct nm_declaration *declaration);
void nm_note_secret_field(struct nm_type *type);
void nm_compile_constants(struct nm_compiler *c);
void nm_read_patterns(struct nm_compiler *c, struct nm_patterns *out);
const struct nm_abnf_syntax *nm_read_abnf_name(struct nm_compiler *c);

/* compile_exprs.c */
struct nm_located_path *nm_new_path(struct nm_compiler *c, enum nm_origin origin);
struct nm_path *nm_read_path(struct nm_compiler *c);
struct nm_expr *nm_new_expr(struct nm_compiler *c, enum nm_operation operation);
const struct nm_expr *nm_read_expr(struct nm_compiler *c);
void nm_read_arguments(struct nm_compiler *c, struct nm_expr *expr, const struct nm_token *name,
                       size_t least, size_t most);
void nm_count_operator(struct nm_compiler *c);
const bool *nm_read_message_set(struct nm_compiler *c);
void nm_use_layer(struct nm_compiler *c, const struct nm_token *name);

/* compile_types.c: making and finishing drafts. */
struct nm_draft *nm_new_draft(struct nm_compiler *c, enum nm_kind kind);
struct nm_draft *nm_copy_draft(struct nm_compiler *c, const struct nm_type *original);
struct nm_draft *nm_draft_of(const struct nm_type *type);
void nm_add_alias(struct nm_compiler *c, struct nm_draft *draft, const struct nm_name *name);
bool nm_draft_is_named(const struct nm_type *type, const struct nm_name *name);
void nm_replace_child(struct nm_compiler *c, struct nm_draft *draft, size_t index,
                      const struct nm_type *child);
void nm_set_only_items(struct nm_compiler *c, struct nm_draft *list, size_t count);
const struct nm_type *nm_finish_draft(struct nm_compiler *c, struct nm_draft *draft);

/* compile_fields.c */
struct nm_draft *nm_read_field(struct nm_compiler *c);
struct nm_draft *nm_read_unnamed_field(struct nm_compiler *c, const struct nm_name *name);
struct nm_draft *nm_read_layout(struct nm_compiler *c);
struct nm_draft *nm_literal_draft(struct nm_compiler *c, struct nm_span bytes);
struct nm_draft *nm_eol_draft(struct nm_compiler *c);
void nm_add_child(struct nm_compiler *c, struct nm_draft *parent, struct nm_draft *child);
void nm_check_type_name(struct nm_compiler *c, const struct nm_token *name);
bool nm_read_width(struct nm_compiler *c, struct nm_draft *draft, size_t most);

/* compile_integers.c, compile_transforms.c. NULL when the layout is of another kind. */
struct nm_draft *nm_read_integer(struct nm_compiler *c);
struct nm_draft *nm_read_transform(struct nm_compiler *c);

/* compile_named_types.c */
const struct nm_type *nm_declared_type(struct nm_compiler *c, struct nm_declaration *declaration);
struct nm_declaration *nm_type_at(struct nm_compiler *c); /* that the next token names, or NULL */
void nm_end_recursion(struct nm_compiler *c, struct nm_draft *draft);

/* compile_modifiers.c: all that may follow a layout. */
void nm_read_modifiers(struct nm_compiler *c, struct nm_draft *draft);

/* compile_overrides.c */
struct nm_draft *nm_read_overrides(struct nm_compiler *c, struct nm_draft *draft);
void nm_read_list_defaults(struct nm_compiler *c, struct nm_draft *list);
void nm_read_choice_defaults(struct nm_compiler *c, struct nm_draft *choice);
void nm_check_value(struct nm_compiler *c, const struct nm_token *at, const struct nm_type *type,
                    const struct nm_constant *value);

/* compile_messages.c */
const struct nm_type *nm_finish_root(struct nm_compiler *c, struct nm_draft *root);
struct nm_draft *nm_add_field(struct nm_compiler *c, struct nm_draft *record, const char *name,
                              enum nm_kind kind);

/* The passes. */
void nm_number_messages(struct nm_compiler *c);
void nm_compile_messages(struct nm_compiler *c);
void nm_compile_states(struct nm_compiler *c);
void nm_compile_replies(struct nm_compiler *c);
const struct nm_predicate *nm_read_predicate(struct nm_compiler *c);
void nm_compile_rules(struct nm_compiler *c);
void nm_compile_names(struct nm_compiler *c);
void nm_finish_rules(struct nm_compiler *c);

/* compile_reply_rules.c. `memories` is how many the protocol had before the rule was read. */
void nm_read_answering(struct nm_compiler *c, struct nm_rule *rule);
void nm_end_reply_rule(struct nm_compiler *c, struct nm_rule *rule, size_t memories);
void nm_finish_reply_rule(struct nm_compiler *c, const struct nm_declaration *declaration);

/* compile_names.c. The first name of the path that the type cannot hold, or NULL. */
const struct nm_name *nm_name_not_held(const struct nm_type *root, const struct nm_path *path);

/* Refuses a path that leads nowhere in any of these messages. */
void nm_check_path(struct nm_compiler *c, const struct nm_path *path, const bool *messages);
void nm_check_expr(struct nm_compiler *c, const struct nm_expr *expr, const bool *messages);

#endif
