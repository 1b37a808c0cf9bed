#include "executor/heap_link.h"

#include "base/rng.h"
#include "fault/site.h"
#include "process/server_parts.h"

#include <inttypes.h>

static const char *const causes[NM_HEAP_CAUSES] = {
    [NM_HEAP_OVERFLOW] = "heap-buffer-overflow",      [NM_HEAP_UNDERFLOW] = "heap-buffer-underflow",
    [NM_HEAP_USE_AFTER_FREE] = "heap-use-after-free", [NM_HEAP_DOUBLE_FREE] = "double-free",
    [NM_HEAP_INVALID_FREE] = "invalid-free",          [NM_HEAP_HUGE_BLOCK] = "huge-allocation",
    [NM_HEAP_OTHER_FILLING] = NM_CAUSE_HEAP_IN_REPLY,
};

static void close_layout(struct nm_heap_link *link)
{
    if (link->layout != NULL)
        nm_address_space_close(link->layout);
    link->layout = NULL;
}

void nm_heap_link_free(struct nm_heap_link *link)
{
    close_layout(link);
    free(link->later_faults.items);
    nm_arena_free(&link->arena);
}

void nm_heap_link_launch(struct nm_heap_link *link)
{
    struct nm_shared_heap *shared = link->shared;
    close_layout(link);
    memset(shared, 0, offsetof(struct nm_shared_heap, misuse));
    shared->other_filling.state = NM_REPORT_EMPTY;
    shared->wanted = link->config.is_wanted || link->config.is_required;
    shared->watch = link->config.watch;
}

void nm_heap_link_begin(struct nm_heap_link *link, bool is_debugged)
{
    struct nm_shared_heap *shared = link->shared;
    shared->misuse.state = shared->huge_block.state = NM_REPORT_EMPTY;
    shared->watch = link->request.watch;
    shared->watch.logs = link->request.leaks != NM_LEAKS_IGNORED;
    shared->is_serving = true;
    shared->stops = is_debugged;
}

struct nm_fault nm_heap_link_stack(struct nm_heap_link *link, const struct nm_server *server,
                                   struct nm_span maps, const struct nm_heap_stack *stack)
{
    struct nm_fault fault = { 0 };
    uint64_t key = nm_span_hash(maps, 0);
    if (link->layout == NULL || key != link->layout_key) {
        close_layout(link);
        link->layout = nm_address_space_open(maps, server->keeper.root);
        link->layout_key = key;
    }
    nm_address_space_frames(link->layout, stack->places, NM_MIN(stack->count, NM_HEAP_FRAMES),
                            false, &link->arena, &fault);
    return fault;
}

static const char *describe_place(struct nm_arena *arena, const struct nm_heap_incident *incident)
{
    uint64_t offset = (uint64_t)incident->offset, size = incident->size;
    const char *block = nm_arena_format(arena, "a %sblock of %" PRIu64 " bytes",
                                        incident->freed.count > 0 ? "freed " : "", size);
    if (incident->offset < 0)
        return nm_arena_format(arena, "%" PRIu64 " bytes before %s", -offset, block);
    if (offset == size)
        return nm_arena_format(arena, "just past the end of %s", block);
    if (offset > size)
        return nm_arena_format(arena, "%" PRIu64 " bytes past the end of %s", offset - size, block);
    return nm_arena_format(arena, "at offset %" PRIu64 " of %s", offset, block);
}

static const char *account_of(struct nm_arena *arena, const struct nm_heap_incident *incident)
{
    const char *place = describe_place(arena, incident);
    if (incident->cause == NM_HEAP_HUGE_BLOCK)
        return nm_arena_format(arena, "The server asks for %" PRIu64 " bytes in one block.",
                               incident->size);
    if (incident->cause == NM_HEAP_DOUBLE_FREE)
        return nm_arena_format(arena, "A block of %" PRIu64 " bytes is freed a second time.",
                               incident->size);
    if (incident->cause == NM_HEAP_INVALID_FREE)
        return incident->allocated.count > 0
                   ? nm_arena_format(arena, "The address that is freed lies %s.", place)
                   : "The address that is freed is that of no block.";
    if (incident->access == NM_HEAP_SEND)
        return nm_arena_format(arena, "A read %s, by a call that sends those bytes out.", place);
    if (incident->access == NM_HEAP_EARLIER_WRITE)
        return nm_arena_format(arena,
                               "A write %s. It was noticed only later, so the stack at the end is "
                               "where the block was allocated.",
                               place);
    return nm_arena_format(arena, "A %s %s.", incident->access == NM_HEAP_READ ? "read" : "write",
                           place);
}

static bool may_be_stray(const struct nm_heap_incident *incident)
{
    enum { EDGE = 64 }; /* as much as one instruction reads */
    if (incident->cause == NM_HEAP_OVERFLOW)
        return (uint64_t)incident->offset > incident->size + EDGE;
    if (incident->cause == NM_HEAP_UNDERFLOW)
        return incident->offset < -EDGE;
    return incident->cause == NM_HEAP_USE_AFTER_FREE || incident->cause == NM_HEAP_INVALID_FREE;
}

/* False when the report is empty. The server could have written anything there. */
static bool read_report(struct nm_heap_link *link, const struct nm_server *server,
                        const struct nm_heap_report *report, struct nm_fault *out)
{
    if (report->state != NM_REPORT_WRITTEN)
        return false;
    struct nm_heap_incident incident = report->incident;
    if ((unsigned)incident.cause >= NM_HEAP_CAUSES)
        return false;
    struct nm_span maps = nm_span_of(report->maps, strnlen(report->maps, sizeof report->maps));
    struct nm_heap_fault *heap = NM_NEW(&link->arena, struct nm_heap_fault, 1);
    *heap = (struct nm_heap_fault){
        account_of(&link->arena, &incident),
        .is_resource = incident.cause == NM_HEAP_HUGE_BLOCK,
        .may_be_stray = may_be_stray(&incident),
        .fence = link->request.watch.fence,
        .allocated = nm_heap_link_stack(link, server, maps, &incident.allocated),
        .freed = nm_heap_link_stack(link, server, maps, &incident.freed),
        .noticed = nm_heap_link_stack(link, server, maps, &incident.noticed),
    };
    bool is_by_block = incident.access == NM_HEAP_EARLIER_WRITE || heap->noticed.frame_count == 0;
    struct nm_fault *main_stack = is_by_block ? &heap->allocated : &heap->noticed;
    *out = *main_stack;
    *main_stack = (struct nm_fault){ 0 };
    out->cause = heap->noticed.cause = causes[incident.cause];
    out->heap = heap;
    out->site = nm_site_of(out);
    /* A single frame may be a wrapper of malloc, through which every block comes. */
    if (is_by_block && incident.allocated.count == 1)
        out->site = nm_mix(out->site, nm_site_of(&heap->noticed));
    return true;
}

void nm_heap_link_add_fault(struct nm_heap_link *link, struct nm_result *result,
                            struct nm_fault fault)
{
    if (link->later_faults.count == 0)
        for (size_t i = 0; i < result->later_fault_count; i++)
            NM_PUSH(link->later_faults, result->later_faults[i]);
    NM_PUSH(link->later_faults, fault);
    result->later_faults = link->later_faults.items;
    result->later_fault_count = link->later_faults.count;
}

void nm_heap_link_judge(struct nm_heap_link *link, struct nm_server *server,
                        struct nm_result *result)
{
    const struct nm_shared_heap *shared = link->shared;
    struct nm_fault fault;
    nm_arena_reset(&link->arena);
    link->later_faults.count = 0;
    if (!read_report(link, server, &shared->other_filling, &link->other_block))
        link->other_block = (struct nm_fault){ 0 };
    if (result->outcome != NM_OUTCOME_UNFAITHFUL &&
        read_report(link, server, &shared->misuse, &fault)) {
        /* A crash that follows is its effect, unless nothing but a canary has been touched. */
        if (result->outcome != NM_OUTCOME_FINISHED && shared->misuse.incident.is_contained) {
            nm_heap_link_add_fault(link, result, fault);
        } else {
            result->outcome = NM_OUTCOME_MEMORY;
            result->may_be_usual = false;
            result->fault = fault;
        }
    }
    if (read_report(link, server, &shared->huge_block, &fault))
        nm_heap_link_add_fault(link, result, fault);
    link->request = (struct nm_heap_request){ link->config.watch };
}
