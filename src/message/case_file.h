/* A case as text that stands alone. docs/reference/cases.md gives the format. */
#ifndef NM_MESSAGE_CASE_FILE_H
#define NM_MESSAGE_CASE_FILE_H

#include "base/file.h"
#include "message/case.h"

/* Format 2 adds secrets and several connections. A case with neither is written in format 1. */
enum { NM_CASE_FORMAT = 2 };

enum { NM_MAX_CASE_FILE_SIZE = 64 << 20, NM_MAX_CASE_STEPS = 65536 };

struct nm_case_header {
    const char *protocol;
    enum nm_transport transport;
    uint16_t port;
    struct nm_names settings; /* "NAME=VALUE", for nm_compile_options */
    struct nm_names secrets;  /* the params whose values it needs, and does not hold */
    struct nm_names notes;
    unsigned connections;
};

/* Do these first bytes of a file start a case? */
bool nm_case_text_recognised(struct nm_span text);

/* Appends the text. Equal cases give equal text. `notes` may be NULL. */
void nm_case_write(const struct nm_case *test, const struct nm_names *notes, struct nm_buffer *out);

/* Needs no protocol. `path` names the text in errors. The results live in the arena. */
NM_MUST_USE enum nm_status nm_case_read_header(struct nm_arena *arena, const char *path,
                                               struct nm_span text, struct nm_case_header *out,
                                               struct nm_error *err);

/* NM_BAD_INPUT, naming --set, unless the protocol has been given each secret that the case needs.
 */
NM_MUST_USE enum nm_status nm_case_check_secrets(const struct nm_case_header *header,
                                                 const struct nm_protocol *protocol,
                                                 const char *path, struct nm_error *err);

/* As nm_case_read, for a case that is not to be sent: a secret with no value keeps its stand-in. */
NM_MUST_USE enum nm_status nm_case_read_to_inspect(struct nm_arena *arena,
                                                   const struct nm_protocol *protocol,
                                                   const char *path, struct nm_span text,
                                                   struct nm_case *out, struct nm_error *err);

/* Any protocol will do, even nm_protocol_bare: the steps give the stored bytes, and a marked field
 * is live again if the protocol still derives one at that place. It checks the secrets. */
NM_MUST_USE enum nm_status nm_case_read(struct nm_arena *arena, const struct nm_protocol *protocol,
                                        const char *path, struct nm_span text, struct nm_case *out,
                                        struct nm_error *err);

#endif
