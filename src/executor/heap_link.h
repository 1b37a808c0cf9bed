/* Our end of the heap guard: what it is to do in the next session, and what it has seen. */
#ifndef NM_EXECUTOR_HEAP_LINK_H
#define NM_EXECUTOR_HEAP_LINK_H

#include "executor/target.h"
#include "fault/heap_fault.h"
#include "fault/stack.h"
#include "process/server.h"

/* A leak shows over a row of like sessions on one server, and so only under `reuse`. */
enum nm_leak_step {
    NM_LEAKS_IGNORED,
    NM_LEAKS_FIRST,
    NM_LEAKS_AGAIN,
    NM_LEAKS_AGED, /* after it, the server is made to believe that a day has passed */
    NM_LEAKS_JUDGED,
};

struct nm_heap_request {
    struct nm_heap_watch watch;
    enum nm_leak_step leaks;
};

struct nm_heap_link {
    struct nm_shared_heap *shared;
    struct nm_heap_config config;

    struct nm_heap_request request; /* of the open session, or else the next */
    struct nm_fault other_block;    /* after a session: the first with the other filling, if any */
    struct nm_address_space *layout;
    uint64_t layout_key;
    NM_ARRAY(struct nm_fault) later_faults;
    struct nm_arena arena; /* for one session's faults */
};

void nm_heap_link_free(struct nm_heap_link *link);

/* Before each start of the server, and before each session. */
void nm_heap_link_launch(struct nm_heap_link *link);
void nm_heap_link_begin(struct nm_heap_link *link, bool is_debugged);

/* Adds what the guard has seen to a result that is otherwise complete. The next session is then as
 * configured again, unless `request` is set anew. */
void nm_heap_link_judge(struct nm_heap_link *link, struct nm_server *server,
                        struct nm_result *result);

/* After that, for a fault that lies in the link's arena. */
void nm_heap_link_add_fault(struct nm_heap_link *link, struct nm_result *result,
                            struct nm_fault fault);
/* Only its frames are set. `maps` is as in /proc. */
struct nm_fault nm_heap_link_stack(struct nm_heap_link *link, const struct nm_server *server,
                                   struct nm_span maps, const struct nm_heap_stack *stack);

#endif
