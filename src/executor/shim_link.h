/* Our end of the library that is preloaded into a server: coverage, comparisons, and shortened
 * sleeps. One link serves any number of starts of the same server, one at a time.
 *
 *     open -> (launch -> start the server -> attach -> (begin -> session -> collect)...)...
 *
 * A breakpoint raises SIGTRAP, which the library handles: a tracer must pass it on. */
#ifndef NM_EXECUTOR_SHIM_LINK_H
#define NM_EXECUTOR_SHIM_LINK_H

#include "executor/target.h"
#include "process/server.h"

struct nm_shim_link;

/* Features go to config->coverage, which may be NULL. The configuration is not kept. */
NM_MUST_USE enum nm_status nm_shim_link_open(const struct nm_target_config *config,
                                             struct nm_shim_link **out, struct nm_error *err);
/* NULL is allowed. */
void nm_shim_link_close(struct nm_shim_link *link);

struct nm_heap_link *nm_shim_link_heap(struct nm_shim_link *link);

/* Before each start: sets preload, environment and inherited, which then point into the link. */
void nm_shim_link_launch(struct nm_shim_link *link, struct nm_launch *launch);

/* After each start: analyses the code that serves, where that is new. A server that did not load
 * the library, such as a static one, is no error; it gives no features. */
NM_MUST_USE enum nm_status nm_shim_link_attach(struct nm_shim_link *link, struct nm_server *server,
                                               struct nm_error *err);

/* As their namesakes in target.h: they apply to the session of the next nm_shim_link_begin. */
void nm_shim_link_trace(struct nm_shim_link *link);
void nm_shim_link_watch(struct nm_shim_link *link, const uint32_t *features, size_t count);

/* Just before a session connects. What the server ran until now is not counted. */
void nm_shim_link_begin(struct nm_shim_link *link);

/* Before each message. */
void nm_shim_link_end_step(struct nm_shim_link *link);

/* Once the session is over, even if the server has died: records what it reached, and sets the
 * result's new_features and features, which last until the next nm_shim_link_begin. */
void nm_shim_link_collect(struct nm_shim_link *link, struct nm_server *server,
                          struct nm_result *result);

/* As nm_target_probe. */
void nm_shim_link_probe(struct nm_shim_link *link, const struct nm_probing *probing, size_t step);

/* The rest is for the executors that run sessions inside the library. */

struct nm_shared *nm_shim_link_shared(struct nm_shim_link *link);

/* A greeting is run only once, between the first two calls, which keep what it reached. The third
 * counts that as reached by the open session. */
void nm_shim_link_begin_greeting(struct nm_shim_link *link);
void nm_shim_link_end_greeting(struct nm_shim_link *link);
void nm_shim_link_count_greeting(struct nm_shim_link *link);

#endif
