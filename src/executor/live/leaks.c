#include "executor/live/leaks.h"

#include "base/fd.h"
#include "base/rng.h"
#include "fault/lost_blocks.h"
#include "fault/site.h"

#include <inttypes.h>
#include <sys/stat.h>

/* A pointer may hide in a register or in the kernel, but only one to the latest block or two. */
enum { LEAST_LOSING_SESSIONS = 3 };

enum { DAY = 24 * 60 * 60 };

struct nm_resident {
    pid_t pid, inner_pid;
};

/* A block or a descriptor. */
struct nm_holding {
    pid_t pid;
    uint64_t address, size; /* or its number and inode */
    size_t session;
    struct nm_heap_stack stack;
    bool is_gone, is_lost;
    uint64_t lost; /* bytes, or 1 */
};

void nm_leak_count_free(struct nm_leak_count *count)
{
    free(count->residents.items);
    free(count->blocks.items);
    free(count->descriptors.items);
    free(count->opened.items);
    nm_map_free(&count->places);
}

void nm_leak_count_begin(struct nm_leak_count *count, const struct nm_heap_link *link)
{
    if (link->request.leaks > NM_LEAKS_FIRST && count->sessions > 0)
        return;
    count->sessions = count->blocks.count = count->descriptors.count = count->residents.count = 0;
    count->events_read = link->shared->event_count;
}

static void list_residents(struct nm_leak_count *count, struct nm_server *server)
{
    const struct nm_tasks *tasks = &server->tasks;
    count->first_task_count = tasks->all.count;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        if (!task->is_resident || task->tid != task->pid || task->state == NM_TASK_DEAD ||
            !nm_proc_read(&server->text, "%d/status", task->pid))
            continue;
        /* The last number of the line is its id in the sandbox. */
        const char *line = strstr(nm_buffer_text(&server->text), "\nNSpid:");
        const char *last = line != NULL ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
        if (last != NULL)
            NM_PUSH(count->residents,
                    (struct nm_resident){ task->pid, (pid_t)strtol(last, NULL, 10) });
    }
}

/* Blocks */

static void take_event(struct nm_leak_count *count, const struct nm_heap_event *event)
{
    struct nm_holding holding = { 0, event->address, event->size, count->sessions, event->stack };
    holding.stack.count = NM_MIN(holding.stack.count, NM_HEAP_FRAMES);
    for (size_t i = 0; i < count->residents.count; i++)
        if (count->residents.items[i].inner_pid == event->pid)
            holding.pid = count->residents.items[i].pid;
    if (holding.pid == 0)
        return;
    if (event->kind == NM_EVENT_OPENED) {
        NM_PUSH(count->opened, holding);
        return;
    }
    uint64_t *place = nm_map_at(&count->places, nm_mix((uint64_t)holding.pid, holding.address));
    if (*place != 0)
        count->blocks.items[*place - 1].is_gone = true;
    if (event->kind == NM_EVENT_ALLOCATED) {
        NM_PUSH(count->blocks, holding);
        *place = count->blocks.count;
    }
}

/* False when some were lost. */
static bool take_events(struct nm_leak_count *count, const struct nm_shared_heap *shared)
{
    uint64_t end = shared->event_count;
    if (end - count->events_read > NM_HEAP_EVENTS)
        return false;
    count->opened.count = 0;
    nm_map_clear(&count->places);
    for (size_t i = 0; i < count->blocks.count; i++) {
        const struct nm_holding *block = &count->blocks.items[i];
        *nm_map_at(&count->places, nm_mix((uint64_t)block->pid, block->address)) = i + 1;
    }
    for (; count->events_read < end; count->events_read++)
        take_event(count, &shared->events[count->events_read % NM_HEAP_EVENTS]);
    size_t kept = 0;
    for (size_t i = 0; i < count->blocks.count; i++)
        if (!count->blocks.items[i].is_gone)
            count->blocks.items[kept++] = count->blocks.items[i];
    count->blocks.count = kept;
    return true;
}

static void mark_lost_blocks(struct nm_leak_count *count, pid_t pid)
{
    NM_ARRAY(struct nm_searched_block) searched = { 0 };
    for (size_t i = 0; i < count->blocks.count; i++) {
        const struct nm_holding *block = &count->blocks.items[i];
        if (block->pid == pid)
            NM_PUSH(searched, (struct nm_searched_block){ block->address, block->size, i });
    }
    bool is_known = nm_find_lost_blocks(pid, searched.items, searched.count);
    for (size_t i = 0; i < searched.count; i++) {
        struct nm_holding *block = &count->blocks.items[searched.items[i].tag];
        block->is_lost = is_known && searched.items[i].is_lost;
        block->lost = searched.items[i].lost_bytes;
    }
    free(searched.items);
}

/* Descriptors */

static struct nm_holding *find_last(struct nm_holding *items, size_t count, pid_t pid, uint64_t fd)
{
    while (count-- > 0)
        if (items[count].pid == pid && items[count].address == fd)
            return &items[count];
    return NULL;
}

static void list_descriptors(struct nm_leak_count *count, pid_t pid)
{
    NM_SCOPED_FD folder = nm_proc_folder(pid, "fd");
    struct nm_folder_listing listing = { .fd = folder };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;) {
        struct stat about;
        if (fstatat(folder, name, &about, 0) != 0)
            continue;
        uint64_t fd = strtoull(name, NULL, 10);
        const struct nm_holding *opened =
            find_last(count->opened.items, count->opened.count, pid, fd);
        struct nm_holding *known =
            find_last(count->descriptors.items, count->descriptors.count, pid, fd);
        if (known != NULL && known->size == about.st_ino && opened == NULL) {
            known->is_gone = false;
            continue;
        }
        struct nm_holding found = { pid, fd, about.st_ino, count->sessions, .lost = 1 };
        if (opened != NULL)
            found.stack = opened->stack;
        NM_PUSH(count->descriptors, found);
    }
}

static void update_descriptors(struct nm_leak_count *count)
{
    for (size_t i = 0; i < count->descriptors.count; i++)
        count->descriptors.items[i].is_gone = true;
    for (size_t i = 0; i < count->residents.count; i++)
        list_descriptors(count, count->residents.items[i].pid);
    size_t kept = 0;
    for (size_t i = 0; i < count->descriptors.count; i++)
        if (!count->descriptors.items[i].is_gone)
            count->descriptors.items[kept++] = count->descriptors.items[i];
    count->descriptors.count = kept;
}

static void mark_lost_descriptors(struct nm_leak_count *count, struct nm_buffer *text)
{
    struct nm_holding *all = count->descriptors.items;
    size_t total = count->descriptors.count;
    /* Those of the first session cannot be told from those that were there before it. */
    for (size_t i = 0; i < total; i++)
        all[i].is_lost = all[i].session > 0;
    for (size_t i = 0; i < total; i++) {
        if (!nm_proc_read(text, "%d/fdinfo/%" PRIu64, all[i].pid, all[i].address))
            continue;
        for (const char *at = nm_buffer_text(text); (at = strstr(at, "tfd:")) != NULL; at++) {
            struct nm_holding *watched =
                find_last(all, total, all[i].pid, strtoull(at + strlen("tfd:"), NULL, 10));
            if (watched != NULL)
                watched->is_lost = false;
        }
    }
}

/* Verdicts */

/* What the holdings from one stack add up to. */
struct loss {
    const struct nm_holding *first;
    size_t sessions, last_session;
    uint64_t total;
};

struct losses {
    struct loss *items;
    size_t count, capacity;
};

/* The holdings are in the order of their sessions. The caller frees the items. */
static struct losses sum_up(const struct nm_holding *holdings, size_t count, bool only_lost)
{
    struct losses losses = { 0 };
    struct nm_map places = { 0 };
    for (const struct nm_holding *holding = holdings; count-- > 0; holding++) {
        if (only_lost && !holding->is_lost)
            continue;
        struct nm_span stack = nm_span_of(holding->stack.places, holding->stack.count * 8);
        uint64_t *place = nm_map_at(&places, nm_span_hash(stack, 0));
        if (*place == 0 || losses.items == NULL) {
            NM_PUSH(losses, (struct loss){ holding, .last_session = SIZE_MAX });
            *place = losses.count;
        }
        struct loss *loss = &losses.items[*place - 1];
        loss->sessions += holding->session != loss->last_session;
        loss->last_session = holding->session;
        loss->total += holding->lost;
    }
    nm_map_free(&places);
    return losses;
}

static bool any_lasts(const struct nm_holding *holdings, size_t count, size_t sessions)
{
    struct losses losses = sum_up(holdings, count, false);
    bool lasts = false;
    for (size_t i = 0; i < losses.count; i++)
        lasts |= losses.items[i].sessions >= sessions;
    free(losses.items);
    return lasts;
}

static void report(struct nm_heap_link *link, struct nm_server *server, const struct loss *loss,
                   bool is_memory, struct nm_result *result)
{
    if (!nm_proc_read(&server->text, "%d/maps", loss->first->pid))
        return;
    struct nm_fault fault =
        nm_heap_link_stack(link, server, nm_buffer_span(&server->text), &loss->first->stack);
    struct nm_heap_fault *heap = NM_NEW(&link->arena, struct nm_heap_fault, 1);
    uint64_t each = loss->total / loss->sessions;
    heap->is_resource = heap->is_inferred = true;
    heap->account =
        is_memory ? nm_arena_format(&link->arena,
                                    "Each such session loses %" PRIu64 " bytes: nothing points to "
                                    "them afterwards.",
                                    each)
                  : nm_arena_format(&link->arena,
                                    "Each such session leaves %" PRIu64 " more descriptor%s open, "
                                    "in %zu sessions running.",
                                    each, each == 1 ? "" : "s", loss->sessions);
    fault.cause = is_memory ? NM_CAUSE_MEMORY_LEAK : NM_CAUSE_DESCRIPTOR_LEAK;
    fault.heap = heap;
    fault.site = nm_site_of(&fault);
    nm_heap_link_add_fault(link, result, fault);
}

static void judge(struct nm_leak_count *count, struct nm_heap_link *link, struct nm_server *server,
                  struct nm_result *result)
{
    /* Tasks that pile up may still be at work on what they hold. */
    if (count->sessions <= LEAST_LOSING_SESSIONS ||
        server->tasks.all.count >= count->first_task_count + LEAST_LOSING_SESSIONS)
        return;
    if (any_lasts(count->blocks.items, count->blocks.count, LEAST_LOSING_SESSIONS))
        for (size_t i = 0; i < count->residents.count; i++)
            mark_lost_blocks(count, count->residents.items[i].pid);
    struct losses losses = sum_up(count->blocks.items, count->blocks.count, true);
    for (size_t i = 0; i < losses.count; i++)
        if (losses.items[i].sessions >= LEAST_LOSING_SESSIONS)
            report(link, server, &losses.items[i], true, result);
    free(losses.items);

    mark_lost_descriptors(count, &server->text);
    losses = sum_up(count->descriptors.items, count->descriptors.count, true);
    for (size_t i = 0; i < losses.count; i++)
        if (losses.items[i].sessions == count->sessions - 1)
            report(link, server, &losses.items[i], false, result);
    free(losses.items);
}

/* What the server keeps for a time, such as a session's ports, is then given up. */
static void let_a_day_pass(struct nm_heap_link *link, struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    link->shared->seconds_skipped += DAY;
    for (size_t i = 0; i < server->tasks.all.count; i++)
        if (nm_wait_can_expire(&server->tasks.all.items[i]))
            nm_conversation_end_sleep(server, &server->tasks.all.items[i]);
    nm_conversation_settle(conversation);
}

void nm_leak_count_end(struct nm_leak_count *count, enum nm_leak_step step,
                       struct nm_heap_link *link, struct nm_conversation *conversation,
                       struct nm_result *result)
{
    struct nm_server *server = conversation->server;
    bool goes_on = step != NM_LEAKS_IGNORED && result->outcome == NM_OUTCOME_FINISHED;
    if (goes_on && step == NM_LEAKS_AGED)
        let_a_day_pass(link, conversation);
    if (goes_on && count->sessions == 0)
        list_residents(count, server);
    if (!goes_on || !take_events(count, link->shared)) {
        count->sessions = 0;
        return;
    }
    update_descriptors(count);
    for (size_t i = 0; i < count->descriptors.count; i++)
        result->descriptors_left += count->descriptors.items[i].session > 0;
    count->sessions++;
    result->may_leak = result->descriptors_left + 1 >= count->sessions ||
                       any_lasts(count->blocks.items, count->blocks.count, count->sessions);
    if (step == NM_LEAKS_JUDGED)
        judge(count, link, server, result);
}
