/* Counts what a row of like sessions leaves behind in the processes that were there before them.
 *
 * Memory is lost when nothing points to it. A descriptor has no pointer, so it counts as lost when
 * every session leaves one more and no epoll set watches them. */
#ifndef NM_EXECUTOR_LIVE_LEAKS_H
#define NM_EXECUTOR_LIVE_LEAKS_H

#include "base/map.h"
#include "executor/heap_link.h"
#include "executor/live/conversation.h"

/* All zeroes is one that has counted nothing. */
struct nm_leak_count {
    size_t sessions; /* 0 until a row begins, or once it is broken */
    size_t first_task_count;
    uint64_t events_read;
    NM_ARRAY(struct nm_resident) residents;
    NM_ARRAY(struct nm_holding) blocks, descriptors, opened;
    struct nm_map places; /* by process and address: an index into blocks, plus 1 */
};

void nm_leak_count_free(struct nm_leak_count *count);

/* Before each session. */
void nm_leak_count_begin(struct nm_leak_count *count, const struct nm_heap_link *link);

/* After it, and after nm_heap_link_judge. */
void nm_leak_count_end(struct nm_leak_count *count, enum nm_leak_step step,
                       struct nm_heap_link *link, struct nm_conversation *conversation,
                       struct nm_result *result);

#endif
