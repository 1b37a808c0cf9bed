/* Servers change user and give files away, which fails where only one user exists. A seccomp
 * filter makes those calls succeed and do nothing, in any program. A preloaded library, built from
 * shim/ids, also remembers them, for the servers that check. */
#ifndef NM_SANDBOX_FAKE_IDS_H
#define NM_SANDBOX_FAKE_IDS_H

#include "base/error.h"

/* Puts the filter on this process and its children, and writes the library to the path. */
NM_MUST_USE enum nm_status nm_fake_ids_install(const char *path, struct nm_error *err);

#endif
