/* What a campaign's folder says of its protocol: the description, and the values of its params. */
#ifndef NM_INPUTS_STORED_PROTOCOL_H
#define NM_INPUTS_STORED_PROTOCOL_H

#include "protocol/compile.h"
#include "store/store.h"

/* Each "NAME=VALUE" that the campaign was given, the latest last. They point into the store. */
struct nm_names nm_stored_settings(const struct nm_store *store, struct nm_arena *arena);

/* Appends the setting for this param, if the file or folder lies in a campaign that has one. */
void nm_add_stored_setting(const char *path, const char *name, struct nm_arena *arena,
                           struct nm_names *settings);

/* The params that the built-in description of this name, if any, marks as secret. A copy of it in
 * an older campaign marks none. */
struct nm_names nm_builtin_secrets(const char *name, struct nm_arena *arena);

/* The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_stored_protocol(const struct nm_store *store,
                                              struct nm_compile_options options,
                                              struct nm_protocol **out, struct nm_error *err);

#endif
