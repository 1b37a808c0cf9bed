/* We may not wait for a task. So whatever we make one do is an errand: we note it, let the task go,
 * and finish at the trap that ends it. */
#include "cover/meter/meter.h"

#include "cover/binary/symbols.h"
#include "cover/binary/x86_decode.h"
#include "cover/meter/spaces.h"

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The area must lie within 2 GiB of its binary. We try below it, then well above its heap. */
enum { PAGE = 4096, AREA_STRIDE = 64 << 20, PLACES_A_SIDE = 16, MAX_ANCESTORS = 8 };

enum errand_kind { STEPPING, MAPPING, DUMPING };

struct errand {
    enum errand_kind kind;
    struct nm_stopped before;
    uint64_t ends_at;              /* mapping, dumping: the breakpoint that it runs into */
    struct nm_placement placement; /* stepping: where, if in one; mapping: with the area tried */
    unsigned attempt;              /* mapping */
    int signal;                    /* dumping: to be raised afterwards, or 0 */
};

struct nm_meter {
    struct nm_spaces spaces;
    NM_ARRAY(struct errand) errands;
    uint64_t gcov_dump;   /* the function's address in the program, or 0 */
    struct nm_map dumped; /* for each task: it has written its counts, and may end */
    const char *failed;   /* the path of a binary whose probes could not be installed */
};

/* As gcc and clang name it. */
static const char *const gcov_dumpers[] = { "__gcov_dump", "__gcov_exit" };

static const int ending_signals[] = { SIGTERM, SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL };

enum nm_status nm_meter_new(const char *program, struct nm_names libraries, struct nm_meter **out,
                            struct nm_error *err)
{
    struct nm_meter *meter = nm_alloc(1, sizeof *meter);
    struct nm_spaces *spaces = &meter->spaces;
    spaces->binaries = nm_coverage_new();
    spaces->libraries = libraries;
    enum nm_status status = nm_coverage_binary(spaces->binaries, program, &spaces->program, err);
    if (status != NM_OK) {
        nm_meter_free(meter);
        return status;
    }
    for (size_t i = 0; i < NM_COUNT(gcov_dumpers) && meter->gcov_dump == 0; i++)
        meter->gcov_dump = nm_symbols_find(spaces->program, gcov_dumpers[i]);
    spaces->hooks_exit = meter->gcov_dump != 0;
    *out = meter;
    return NM_OK;
}

void nm_meter_free(struct nm_meter *meter)
{
    if (meter == NULL)
        return;
    nm_spaces_free(&meter->spaces);
    nm_coverage_free(meter->spaces.binaries);
    nm_map_free(&meter->dumped);
    free(meter->errands.items);
    free(meter);
}

/* Removes the task's latest errand of that kind. A signal handler can start a second. */
static bool take_errand(struct nm_meter *meter, const struct nm_stopped *task, bool stepping,
                        struct errand *out)
{
    for (size_t i = meter->errands.count; i-- > 0;) {
        struct errand *errand = &meter->errands.items[i];
        if (errand->before.tid != task->tid || (errand->kind == STEPPING) != stepping ||
            (!stepping && errand->ends_at != nm_stopped_breakpoint(task)))
            continue;
        *out = *errand;
        memmove(errand, errand + 1, (--meter->errands.count - i) * sizeof *errand);
        return true;
    }
    return false;
}

/* The task stands at a breakpoint that must stay. */
static void step_over(struct nm_meter *meter, const struct nm_space *space, struct nm_stopped *task,
                      uint8_t byte, struct nm_placement placement)
{
    nm_memory_write_byte(space->memory, nm_stopped_pc(task), byte);
    NM_PUSH(meter->errands, (struct errand){ STEPPING, *task, .placement = placement });
    nm_stopped_set_stepping(task, true);
}

static void finish_step(struct nm_meter *meter, const struct nm_space *space,
                        struct nm_stopped *task)
{
    struct errand step;
    nm_stopped_set_stepping(task, false);
    if (!take_errand(meter, task, true, &step))
        return;
    nm_memory_write_byte(space->memory, nm_stopped_pc(&step.before), NM_X86_BREAKPOINT);
    if (step.placement.probes != NULL)
        nm_probes_stepped(&step.placement, nm_stopped_pc(&step.before), nm_stopped_pc(task));
}

/* The binary has not run yet, so the start of its code can lend room for the system call. */
static uint64_t borrowed_code(const struct nm_placement *placement)
{
    const struct nm_binary *binary = placement->probes->tally.module->binary;
    size_t i = 0;
    while (!binary->segments.items[i].executable)
        i++;
    return placement->bias + binary->segments.items[i].address;
}

static void map_area(struct nm_meter *meter, const struct nm_space *space, struct nm_stopped *task,
                     struct errand errand)
{
    const struct nm_probes *probes = errand.placement.probes;
    const struct nm_binary *binary = probes->tally.module->binary;
    uint64_t size = probes->detours.area.size, code = borrowed_code(&errand.placement);
    uint64_t place =
        errand.attempt < PLACES_A_SIDE
            ? binary->low - size - (uint64_t)errand.attempt * AREA_STRIDE
            : binary->high + (uint64_t)(2 * PLACES_A_SIDE - errand.attempt) * AREA_STRIDE;
    errand.placement.area = (errand.placement.bias + place) / PAGE * PAGE;
    errand.ends_at = code + nm_stopped_mapping_code().size - 1;
    if (!nm_memory_write(space->memory, code, nm_stopped_mapping_code())) {
        meter->failed = probes->tally.path;
        return;
    }
    NM_PUSH(meter->errands, errand);
    nm_stopped_map(task, code, errand.placement.area, size);
}

static void finish_mapping(struct nm_meter *meter, const struct nm_space *space,
                           struct nm_stopped *task, struct errand errand)
{
    bool mapped = nm_stopped_mapped(task) == errand.placement.area;
    if (!mapped && ++errand.attempt < 2 * PLACES_A_SIDE) {
        map_area(meter, space, task, errand);
        return;
    }
    if (!mapped || !nm_probes_install(&errand.placement, space->memory))
        meter->failed = errand.placement.probes->tally.path;
    *task = errand.before;
    nm_spaces_forget(&meter->spaces);
}

/* Sends the task to install the first binary that lacks its probes. False when none does. */
static bool install_next(struct nm_meter *meter, const struct nm_space *space,
                         struct nm_stopped *task)
{
    for (size_t i = 0; meter->failed == NULL && i < space->placements.count; i++) {
        struct nm_placement placement = space->placements.items[i];
        if (placement.area == 0) {
            map_area(meter, space, task, (struct errand){ MAPPING, *task, .placement = placement });
            return true;
        }
    }
    return false;
}

static void plant_hooks(const struct nm_space *space)
{
    for (size_t i = 0; i < NM_HOOKED_KINDS; i++)
        if (space->hooks[i].address != 0)
            nm_memory_write_byte(space->memory, space->hooks[i].address, NM_X86_BREAKPOINT);
}

/* The task stands at the loader's hook, and comes back to it after each installation. */
static void notice_libraries(struct nm_meter *meter, struct nm_stopped *task)
{
    nm_spaces_forget(&meter->spaces);
    const struct nm_space *space = nm_spaces_get(&meter->spaces, task->tid);
    if (space == NULL || install_next(meter, space, task))
        return;
    plant_hooks(space);
    step_over(meter, space, task, space->hooks[NM_HOOKED_LOADER].byte, (struct nm_placement){ 0 });
}

static const struct nm_placement *find_placement(const struct nm_space *space,
                                                 const struct nm_binary *binary)
{
    for (size_t i = 0; i < space->placements.count; i++)
        if (space->placements.items[i].probes->tally.module->binary == binary)
            return &space->placements.items[i];
    return NULL;
}

static bool dump_counts(struct nm_meter *meter, const struct nm_space *space,
                        struct nm_stopped *task, int signal)
{
    const struct nm_placement *program = find_placement(space, meter->spaces.program);
    if (program == NULL || program->area == 0)
        return false;
    struct errand errand = { DUMPING, *task, program->area, .signal = signal };
    uint64_t slot = nm_stopped_call(task, program->bias + meter->gcov_dump);
    if (!nm_memory_write(space->memory, slot, nm_span_of(&errand.ends_at, sizeof errand.ends_at))) {
        *task = errand.before;
        return false;
    }
    NM_PUSH(meter->errands, errand);
    return true;
}

static void finish_dump(struct nm_meter *meter, struct nm_stopped *task,
                        const struct errand *errand)
{
    *task = errand->before;
    if (errand->signal == 0)
        return;
    *nm_map_at(&meter->dumped, (uint64_t)task->tid) = true;
    syscall(SYS_tkill, task->tid, errand->signal);
}

/* Without this, each child of a forking server would inherit every trap, and meet it again. */
static void lift_from_ancestors(struct nm_meter *meter, const struct nm_space *space,
                                struct nm_placement placement, uint64_t address, uint8_t byte)
{
    for (int i = 0; i < MAX_ANCESTORS && space->parent > 1; i++) {
        space = nm_spaces_get(&meter->spaces, space->parent);
        const struct nm_placement *same =
            space != NULL ? find_placement(space, placement.probes->tally.module->binary) : NULL;
        if (same == NULL || same->bias != placement.bias || same->area != placement.area)
            return;
        nm_memory_write_byte(space->memory, address, byte);
    }
}

static bool handle_probe(struct nm_meter *meter, const struct nm_space *space,
                         struct nm_stopped *task)
{
    uint64_t address = nm_stopped_breakpoint(task);
    for (size_t i = 0; i < space->placements.count; i++) {
        struct nm_placement placement = space->placements.items[i];
        struct nm_trap_action action;
        if (!nm_probes_fired(&placement, space->memory, task, &action))
            continue;
        nm_stopped_set_pc(task, address);
        if (action.needed_here)
            step_over(meter, space, task, action.byte, placement);
        else
            nm_memory_write_byte(space->memory, address, action.byte);
        if (!action.needed_later)
            lift_from_ancestors(meter, space, placement, address, action.byte);
        return true;
    }
    return false;
}

static bool handle_breakpoint(struct nm_meter *meter, const struct nm_space *space,
                              struct nm_stopped *task)
{
    uint64_t address = nm_stopped_breakpoint(task);
    struct errand errand;
    if (take_errand(meter, task, false, &errand)) {
        if (errand.kind == MAPPING)
            finish_mapping(meter, space, task, errand);
        else
            finish_dump(meter, task, &errand);
        return true;
    }
    if (address == space->hooks[NM_HOOKED_LOADER].address) {
        nm_stopped_set_pc(task, address);
        notice_libraries(meter, task);
        return true;
    }
    bool is_probe = handle_probe(meter, space, task);
    if (address != space->hooks[NM_HOOKED_EXIT].address)
        return is_probe;
    if (!is_probe)
        nm_memory_write_byte(space->memory, address, space->hooks[NM_HOOKED_EXIT].byte);
    nm_stopped_set_pc(task, address);
    dump_counts(meter, space, task, 0);
    return true;
}

/* A cached space may be that of a dead task whose number this one now has. */
static const struct nm_space *space_of(struct nm_meter *meter, const struct nm_stopped *task)
{
    const struct nm_space *space = nm_spaces_get(&meter->spaces, task->tid);
    uint8_t byte;
    if (space == NULL || nm_memory_read(space->memory, nm_stopped_pc(task), &byte, 1))
        return space;
    nm_spaces_forget(&meter->spaces);
    return nm_spaces_get(&meter->spaces, task->tid);
}

bool nm_meter_on_trap(void *context, pid_t tid)
{
    struct nm_meter *meter = context;
    struct nm_stopped task;
    if (!nm_stopped_load(tid, &task))
        return true;
    enum nm_trap_kind kind = nm_stopped_trap_kind(&task);
    const struct nm_space *space = kind != NM_TRAP_OTHER ? space_of(meter, &task) : NULL;
    if (space == NULL)
        return false;
    if (kind == NM_TRAP_STEP)
        finish_step(meter, space, &task);
    else if (!handle_breakpoint(meter, space, &task))
        return false;
    nm_stopped_store(&task);
    return true;
}

void nm_meter_on_exec(void *context, pid_t pid)
{
    struct nm_meter *meter = context;
    nm_spaces_forget(&meter->spaces);
    const struct nm_space *space = nm_spaces_get(&meter->spaces, pid);
    struct nm_stopped task;
    if (space == NULL || find_placement(space, meter->spaces.program) == NULL ||
        !nm_stopped_load(pid, &task))
        return;
    if (meter->spaces.libraries.count > 0 || meter->spaces.hooks_exit)
        plant_hooks(space);
    install_next(meter, space, &task);
    nm_stopped_store(&task);
}

bool nm_meter_on_signal(void *context, pid_t tid, int signal)
{
    struct nm_meter *meter = context;
    bool ends = false;
    for (size_t i = 0; i < NM_COUNT(ending_signals); i++)
        ends |= signal == ending_signals[i];
    struct nm_stopped task;
    if (!ends || meter->gcov_dump == 0 || !nm_stopped_load(tid, &task))
        return false;
    uint64_t *dumped = nm_map_at(&meter->dumped, (uint64_t)tid);
    if (*dumped) {
        *dumped = false;
        return false;
    }
    /* A second signal waits for the dump, unless the dump itself has crashed. */
    for (size_t i = 0; i < meter->errands.count; i++) {
        struct errand *errand = &meter->errands.items[i];
        if (errand->kind == DUMPING && errand->before.tid == tid)
            return signal == SIGTERM;
    }
    const struct nm_space *space = space_of(meter, &task);
    if (space == NULL || !dump_counts(meter, space, &task, signal))
        return false;
    nm_stopped_store(&task);
    return true;
}

enum nm_gcov nm_meter_gcov(const struct nm_meter *meter)
{
    if (meter->gcov_dump != 0)
        return NM_GCOV_WRITTEN;
    return meter->spaces.program->has_gcov ? NM_GCOV_STRIPPED : NM_GCOV_NONE;
}

size_t nm_meter_tally_count(const struct nm_meter *meter)
{
    return meter->spaces.measured.count;
}

const struct nm_tally *nm_meter_tally(const struct nm_meter *meter, size_t index)
{
    return &meter->spaces.measured.items[index]->tally;
}

enum nm_status nm_meter_check(const struct nm_meter *meter, struct nm_error *err)
{
    if (meter->failed != NULL)
        return nm_fail(err, NM_SYSTEM,
                       "%s cannot be measured: its process would not map memory beside it, or let "
                       "us write there",
                       meter->failed);
    return NM_OK;
}
