#include "executor/shim_detours.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/server_parts.h"
#include "shim/machine_x86_64.h"

static struct nm_area_footer *footer_of(const struct nm_planted_text *text)
{
    return (struct nm_area_footer *)(text->live + text->span) - 1;
}

static bool fits(const struct nm_planted_text *text, const struct nm_shared_text *shared)
{
    const struct nm_detours *detours = &text->module->detours;
    size_t needed = detours->area.size + detours->moves.count * sizeof(struct nm_move) +
                    2 * sizeof(struct nm_area_footer);
    return detours->moves.count > 0 && needed <= shared->area_size &&
           detours->counter_switches.count * sizeof(uint16_t) <= shared->counters_size &&
           text->end_block - text->first_block == text->module->graph.blocks.count;
}

static void write_area(const struct nm_planted_text *text, int64_t to_area)
{
    const struct nm_detours *detours = &text->module->detours;
    struct nm_buffer area = { 0 };
    nm_detours_link_area(detours, text->address + (uint64_t)to_area, &area);
    memcpy(text->live + text->size, area.bytes, area.size);
    memcpy(text->live + text->span + text->size, area.bytes, area.size);
    nm_buffer_free(&area);

    struct nm_area_footer *footer = footer_of(text);
    struct nm_move *moves = (struct nm_move *)footer - detours->moves.count;
    for (size_t i = 0; i < detours->moves.count; i++) {
        moves[i] = detours->moves.items[i];
        moves[i].origin -= (uint32_t)text->address;
    }
    footer->magic = NM_AREA_MAGIC;
    footer->to_code = -to_area;
    footer->move_count = (uint32_t)detours->moves.count;
    footer->is_moving = true;
}

bool nm_shim_detours_begin(const struct nm_planted_text *text, const struct nm_shared_text *shared)
{
    if (!fits(text, shared))
        return false;
    write_area(text, shared->to_area);
    const struct nm_module *module = text->module;
    uint8_t *resting = text->live + text->span;
    for (size_t i = 0; i < module->stretches.count; i++) {
        struct nm_move stretch = module->stretches.items[i];
        size_t at = stretch.origin - text->address;
        /* Byte by byte, so that no instruction is changed behind a first byte that still runs. */
        for (volatile uint8_t *byte = text->live + at; byte < text->live + at + stretch.size;
             byte++)
            *byte = NM_BREAKPOINT;
        memset(resting + at, NM_BREAKPOINT, stretch.size);
    }
    nm_detours_patch(&module->detours, text->address + (uint64_t)shared->to_area,
                     &(struct nm_segment){ .address = text->address, .size = text->size }, resting);
    return true;
}

/* One that sleeps is in a system call, and none of those is moved. */
static bool have_all_moved_on(struct nm_server *server, struct nm_map *first_times)
{
    enum { ENOUGH_NANOSECONDS = 100000 }; /* far more than it takes to leave the kernel */
    bool have_all = true;
    nm_tasks_survey(&server->tasks);
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        if (nm_map_add(first_times, (uint64_t)task->tid))
            *nm_map_at(first_times, (uint64_t)task->tid) = task->cpu_time;
        if (task->state == NM_TASK_BUSY || task->is_stopped)
            have_all &=
                task->cpu_time > *nm_map_at(first_times, (uint64_t)task->tid) + ENOUGH_NANOSECONDS;
    }
    return have_all;
}

void nm_shim_detours_await_threads(struct nm_server *server)
{
    enum { MOST_SECONDS = 2 }; /* for one that is stuck in the kernel */
    struct nm_map first_times = { 0 };
    double deadline = nm_clock_seconds() + MOST_SECONDS;
    for (unsigned round = 0;
         !have_all_moved_on(server, &first_times) && nm_clock_seconds() < deadline; round++)
        nm_server_pause(server, NULL, round);
    nm_map_free(&first_times);
}

/* Each stretch's first byte comes last of all, since a short jump leads into another stretch. */
void nm_shim_detours_finish(const struct nm_planted_text *text)
{
    const struct nm_module *module = text->module;
    const uint8_t *resting = text->live + text->span;
    size_t done = 0;
    for (size_t i = 0; i < module->stretches.count; i++) {
        size_t first = module->stretches.items[i].origin - text->address;
        memcpy(text->live + done, resting + done, first - done);
        done = first + 1;
    }
    memcpy(text->live + done, resting + done, text->size - done);
    atomic_thread_fence(memory_order_seq_cst);
    memcpy(text->live, resting, text->size);
    footer_of(text)->is_moving = false;
}
