/* Covers the programs that our library cannot: static ones, which do not load it, and Go's, whose
 * runtime has its own use for signals. The tracer does its work instead. At each exec it maps the
 * shared copy of the code, and it takes the breakpoints and probes. */
#ifndef NM_EXECUTOR_LIVE_FOREIGN_H
#define NM_EXECUTOR_LIVE_FOREIGN_H

#include "process/config.h"
#include "shim/shared.h"

struct nm_foreign;

struct nm_foreign *nm_foreign_new(struct nm_shared *shared, struct nm_coverage *coverage);
void nm_foreign_free(struct nm_foreign *foreign); /* NULL is allowed */

/* For the target's configuration. It lasts as long as `foreign`. */
const struct nm_probe *nm_foreign_probe(struct nm_foreign *foreign);

/* Says that this process listens, so that its program is covered at once. */
void nm_foreign_note_server(struct nm_foreign *foreign, pid_t pid);

#endif
