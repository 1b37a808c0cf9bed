/* INPUT operands, one session at a time: case files, captures, raw streams, AFLNet's seed and
 * replay files, and folders of these. The content tells the kind. */
#ifndef NM_INPUTS_INPUTS_H
#define NM_INPUTS_INPUTS_H

#include "formats/capture/selection.h"
#include "protocol/compile.h"

struct nm_case;
struct nm_session;

/* What the files that are no captures or cases are. In the order of --input-format's words. */
enum nm_input_format { NM_INPUT_BY_CONTENT, NM_INPUT_RAW, NM_INPUT_AFLNET };

struct nm_inputs {
    struct nm_arena *arena; /* for what outlasts a visit */
    struct nm_names paths;
    struct nm_wanted wanted; /* which sessions of a capture; the protocol fills in the rest */
    enum nm_input_format format;
    const char *keylog; /* a path, or NULL */
    struct nm_compile_options compiling;
    bool must_learn;       /* "auto" is to use no built-in description */
    const char *dissector; /* see inputs/tshark.h */

    const struct nm_protocol *protocol; /* NULL where there is none: then only recordings come */
    bool skip_bad_files;                /* in folders: name them in a warning and go on */
    bool adds_overlaps; /* connections that were open together come once more, as one session */
    bool parts_cases;   /* each connection of a case is a session of its own */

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

/* Captures then come mirrored, with the server's bytes as ours. */
bool nm_inputs_play_server(const struct nm_inputs *inputs);

/* Visits the files in order, folders by name and to any depth, and stops at the first failure. */
NM_MUST_USE enum nm_status nm_inputs_each(const struct nm_inputs *inputs, nm_input_visitor *visit,
                                          void *context, struct nm_error *err);

/* Every input as a recording in inputs->arena, for learning. A case gives its stored bytes. */
NM_MUST_USE enum nm_status nm_inputs_recordings(const struct nm_inputs *inputs,
                                                struct nm_recordings *out, struct nm_error *err);

/* For judging: the messages as they were sent, with the replies where the input has them. */
NM_MUST_USE enum nm_status nm_input_session(const struct nm_input *input, struct nm_session **out,
                                            struct nm_error *err);

/* For playing: a case in the given arena, whose tokens will come from the live replies. */
NM_MUST_USE enum nm_status nm_input_case(const struct nm_input *input, struct nm_arena *arena,
                                         struct nm_case **out, struct nm_error *err);

#endif
