#include "heap/reports.h"

#include "heap/tail_calls_x86_64.h"

#include <link.h>
#include <unistd.h>

/* Ours, a signal's or a sanitizer's, which come before the place that is asked for. */
enum { MOST_INNER_FRAMES = 10 };

static int (*unwind)(void **places, int most);
static __thread bool is_unwinding __attribute__((tls_model("initial-exec")));

void nm_heap_stacks_start(void)
{
    /* By the name that no sanitizer intercepts. Its first call loads a library. */
    int (*found)(void **, int) = nm_find_first("__backtrace");
    void *place;
    if (found && found(&place, 1) > 0)
        unwind = found;
}

static bool is_ours(uintptr_t place)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char _etext[] __attribute__((visibility("hidden")));
    return place >= (uintptr_t)__ehdr_start && place < (uintptr_t)_etext;
}

void nm_heap_stack_take(struct nm_heap_stack *out, uintptr_t place, bool is_whole)
{
    /* A whole one is stored, and a pointer left in its unused places would hide a leak. */
    if (is_whole)
        *out = (struct nm_heap_stack){ 0 };
    out->count = 0;
    if (!is_ours(place))
        out->places[out->count++] = place - 1;
    if (!is_whole || !unwind || is_unwinding)
        return;
    void *places[MOST_INNER_FRAMES + NM_HEAP_FRAMES];
    is_unwinding = true;
    int count = unwind(places, NM_COUNT(places)), at = 0;
    is_unwinding = false;
    while (at < count && (uintptr_t)places[at] != place)
        at++;
    while (++at < count && out->count < NM_HEAP_FRAMES)
        if (!is_ours((uintptr_t)places[at]))
            out->places[out->count++] = (uintptr_t)places[at] - 1;
}

uint32_t nm_heap_site_of(const struct nm_heap_stack *stack)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->count; i++)
        hash = (hash + stack->places[i] % NM_PAGE_SIZE + 1) * 0x9e3779b97f4a7c15;
    return (uint32_t)(hash >> 32) | 1;
}

static void write_hex(char *out, uintptr_t number)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[number >> shift & 15];
}

/* Gives the size that it took. */
static size_t write_mapping(char *out, size_t room, uintptr_t start, const char *path)
{
    char head[] = "0000000000000000-0000000000000000 r--p 0 00:00 0 ";
    write_hex(head, start);
    write_hex(head + 17, start);
    size_t size = 0;
    out[0] = '\0';
    nm_append(out, room, head);
    if (path[0] == '.' && room > sizeof head &&
        nm_sys(SYS_getcwd, out + sizeof head - 1, room - sizeof head) > 0)
        nm_append(out, room, "/");
    nm_append(out, room, path);
    nm_append(out, room, "\n");
    while (out[size])
        size++;
    return size;
}

/* The process may be gone by the time that nearmiss looks, and may have no /proc of its own. */
static void write_maps(char *out, size_t room)
{
    const struct nm_object *program;
    size_t size = 0;
    out[0] = '\0';
    if (nm_objects(&program) > 0)
        size = write_mapping(out, room, nm_page_down(program->low), program->path);
    for (const struct link_map *map = _r_debug.r_map->l_next; map; map = map->l_next)
        if (!is_ours(map->l_addr))
            size += write_mapping(out + size, room - size, map->l_addr, map->l_name);
}

/* Between libc's frames and the server's. An access by the server's own code has no such place. */
static void restore_tail_caller(struct nm_heap_stack *stack, bool is_of_access)
{
    for (size_t at = 0; at < stack->count; at++) {
        const struct nm_object *object = nm_object_at(stack->places[at]);
        if (object && object->is_runtime)
            continue;
        uintptr_t callee = object && (at > 0 || !is_of_access)
                               ? nm_direct_callee(object, stack->places[at] + 1)
                               : 0;
        if (!callee)
            return;
        stack->count += stack->count < NM_HEAP_FRAMES;
        for (size_t i = stack->count - 1; i > at; i--)
            stack->places[i] = stack->places[i - 1];
        stack->places[at] = callee;
        return;
    }
}

static void stop_in_debugger(void)
{
    static const char text[] = "The heap guard has noticed a fault here; 'bt' shows the stack.\n";
    nm_sys(SYS_write, STDERR_FILENO, text, sizeof text - 1);
    nm_sys(SYS_tkill, nm_sys(SYS_gettid), SIGTRAP);
}

void nm_heap_report(struct nm_heap_report *report, const struct nm_heap_incident *incident)
{
    enum nm_heap_report_state empty = NM_REPORT_EMPTY;
    if (!atomic_compare_exchange_strong(&report->state, &empty, NM_REPORT_CLAIMED))
        return;
    report->incident = *incident;
    bool is_access = incident->access == NM_HEAP_READ || incident->access == NM_HEAP_WRITE;
    restore_tail_caller(&report->incident.noticed, is_access);
    restore_tail_caller(&report->incident.freed, false);
    write_maps(report->maps, sizeof report->maps);
    report->state = NM_REPORT_WRITTEN;
    /* The debugger has already stopped at an access that faulted. */
    if (nm_shared->heap.stops && !is_access)
        stop_in_debugger();
}

void nm_heap_log(enum nm_heap_event_kind kind, uintptr_t address, size_t size,
                 const struct nm_heap_stack *stack)
{
    struct nm_shared_heap *heap = &nm_shared->heap;
    struct nm_heap_event *event = &heap->events[heap->event_count++ % NM_HEAP_EVENTS];
    event->kind = kind;
    event->pid = (int32_t)nm_sys(SYS_getpid);
    event->address = address;
    event->size = size;
    if (stack)
        event->stack = *stack;
}
