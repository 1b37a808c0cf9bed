/* INPUT operands, one session at a time: case files, captures, raw streams, AFLNet's seed and
 * replay files, and folders of these. The content tells the kind.
 *
 *     struct nm_inputs inputs = nm_inputs_from(args, 1);
 *     NM_TRY(nm_inputs_protocol(&inputs, args->operands.items[0], &protocol, err));
 *     NM_TRY(nm_inputs_each(&inputs, visit, context, err));
 */
#ifndef NM_CLI_INPUTS_H
#define NM_CLI_INPUTS_H

#include "cli/args.h"
#include "formats/recording.h"

struct nm_case;
struct nm_protocol;
struct nm_session;

/* --conversation, --capture-port, --transport, --input-format, --keylog. */
extern const struct nm_option nm_input_options[];

/* --port, as another name for --capture-port, for commands that have no target options. */
extern const struct nm_option nm_input_port_option[];

struct nm_inputs {
    const struct nm_args *args;
    struct nm_names paths;
    const struct nm_protocol *protocol; /* NULL where there is none: then only recordings come */
    bool skip_bad_files;                /* in folders: name them in a warning and go on */

    /* With "auto", inputs may hold sessions over the transport that the protocol does not use.
     * They are left out, unless this is set before nm_inputs_protocol: then they come with a
     * protocol of their own. */
    bool both_transports;
    const struct nm_protocol *other_protocol;
    bool learned; /* the protocol is "auto" */
    bool quiet;   /* they have been read once, and their warnings given */
};

/* One session. All of it lasts only as long as the visit. */
struct nm_input {
    const char *path;
    size_t session;       /* within its file, from 0 */
    size_t session_count; /* of its file */
    const struct nm_protocol *protocol;
    struct nm_span case_text;             /* empty unless the file is a case */
    const struct nm_recording *recording; /* NULL when the file is a case */
    struct nm_span keylog;                /* the content of --keylog */
    struct nm_arena *arena;               /* for the visitor too; reset after each file */
    struct nm_session *reader;            /* what nm_input_session fills */
};

typedef enum nm_status nm_input_visitor(void *context, const struct nm_input *input,
                                        struct nm_error *err);

/* The operands from `first` on. For an option such as -i, fill in the struct yourself. */
struct nm_inputs nm_inputs_from(const struct nm_args *args, size_t first);

/* Loads a PROTOCOL operand, applies --set, and keeps it in inputs->protocol until the program
 * ends. "auto" is learned from the inputs. */
NM_MUST_USE enum nm_status nm_inputs_protocol(struct nm_inputs *inputs, const char *name,
                                              const struct nm_protocol **out, struct nm_error *err);

/* Visits the files in order, folders by name and to any depth, and stops at the first failure. */
NM_MUST_USE enum nm_status nm_inputs_each(const struct nm_inputs *inputs, nm_input_visitor *visit,
                                          void *context, struct nm_error *err);

/* Every input as a recording in args->arena, for learning. A case gives its stored bytes. */
NM_MUST_USE enum nm_status nm_inputs_recordings(const struct nm_inputs *inputs,
                                                struct nm_recordings *out, struct nm_error *err);

/* Tells the user of the recordings that learning will leave out, for their transport. */
void nm_inputs_note_transports(const struct nm_recordings *recordings);

/* For judging: the messages as they were sent, with the replies where the input has them. */
NM_MUST_USE enum nm_status nm_input_session(const struct nm_input *input, struct nm_session **out,
                                            struct nm_error *err);

/* For playing: a case in the given arena, whose tokens will come from the live replies. */
NM_MUST_USE enum nm_status nm_input_case(const struct nm_input *input, struct nm_arena *arena,
                                         struct nm_case **out, struct nm_error *err);

#endif
