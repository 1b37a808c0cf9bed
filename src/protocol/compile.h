/* From a description's text to a protocol. */
#ifndef NM_PROTOCOL_COMPILE_H
#define NM_PROTOCOL_COMPILE_H

#include "base/file.h"
#include "protocol/hook.h"
#include "protocol/model.h"

enum { NM_MAX_DESCRIPTION_SIZE = 4 << 20 };

struct nm_compile_options {
    const struct nm_hook_family *const *hooks; /* ends with NULL: nm_hook_families; or NULL */
    struct nm_names settings;                  /* each "NAME=VALUE"; the last for a name wins */
    bool ignore_unknown_settings;              /* for those that a stored case brings */
    struct nm_names only, skip;                /* message names */
    bool no_files; /* refuse `extend "path"` and file(), for a text that came from a stranger */
    struct nm_names secrets; /* params to take as secret, beside those that it marks */
    const struct nm_names *stored_settings; /* of a case that is to get the present ones, or NULL */

    /* nm_protocol_verify, or NULL. nm_protocol_load runs it, but not on what a campaign stored. */
    enum nm_status (*verify)(const struct nm_protocol *protocol, struct nm_error *err);
};

/* `path` names the text in errors, and is where `extend "path"` starts from. The text is copied.
 * The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_protocol_compile(const char *path, struct nm_span text,
                                               const struct nm_compile_options *options,
                                               struct nm_protocol **out, struct nm_error *err);

/* `name` is a built-in description's, or a file's. */
NM_MUST_USE enum nm_status nm_protocol_load(const char *name,
                                            const struct nm_compile_options *options,
                                            struct nm_protocol **out, struct nm_error *err);

/* A protocol that knows only the unknown message: enough to replay a case whose description is
 * lost. */
NM_NEVER_NULL struct nm_protocol *nm_protocol_bare(const char *name, enum nm_transport transport,
                                                   uint16_t port);

/* NULL is allowed. */
void nm_protocol_free(struct nm_protocol *protocol);

#endif
