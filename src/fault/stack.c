#include "fault/stack.h"

#include "base/fd.h"
#include "base/map.h"
#include "fault/moved_code.h"
#include "fault/symbols.h"

#include <fcntl.h>
#include <gelf.h>

enum { MAX_STACK_COPY = 512 << 10, PAGE = 4096, MAX_GUARD_PAGES = 256 };

enum {
    RED_ZONE = 256, /* how far below its stack pointer a function may write */
    TURNS_KEPT = 2, /* of a recursion: enough to show that it is one */
    MAX_UNWOUND =
        1 << 15, /* as many frames as the copy can hold; a damaged stack may have no end */
};

struct nm_address_space {
    Dwfl *dwfl;
    bool attached;
    const struct nm_stack *stack; /* while it is unwound */
    struct nm_registers registers;
    struct nm_backtrace *backtrace;
    size_t unwound;

    /* A known crash is hit again and again, and libdw goes through all symbols for each frame. */
    struct nm_frames named;
    struct nm_map places; /* by address: in `named`, from 1 */
    struct nm_arena arena;
};

bool nm_stack_copy(struct nm_stack *stack, pid_t tid)
{
    if (!nm_machine_registers(tid, &stack->registers) ||
        !nm_proc_read(&stack->maps, "%d/maps", tid))
        return false;
    nm_moved_code_trace_back(stack, tid);
    nm_buffer_clear(&stack->memory);
    uint8_t *copy = nm_buffer_reserve(&stack->memory, MAX_STACK_COPY);
    stack->start = stack->registers.sp;
    stack->is_exhausted = nm_process_read(tid, stack->start - RED_ZONE, copy, 1) == 0;
    /* After an overflow, the stack pointer is some way below the stack. */
    for (int page = 0; page < MAX_GUARD_PAGES; page++) {
        stack->memory.size = nm_process_read(tid, stack->start, copy, MAX_STACK_COPY);
        if (stack->memory.size > 0)
            break;
        stack->start = (stack->start | (PAGE - 1)) + 1;
    }
    return true;
}

void nm_stack_free(struct nm_stack *stack)
{
    nm_buffer_free(&stack->memory);
    nm_buffer_free(&stack->maps);
}

/* Only local files, and only for the server's own code: libc's take long to load. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    return nm_module_is_own(name)
               ? dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found)
               : -1;
}

static const Dwfl_Callbacks file_callbacks = { .find_debuginfo = find_debug_file };

bool nm_mapping_next(struct nm_cursor *maps, struct nm_mapping *out)
{
    enum { RANGE, MODE, OFFSET, DEVICE, INODE, FIELDS };
    struct nm_span line, fields[FIELDS];
    if (!nm_cursor_line(maps, &line))
        return false;
    struct nm_cursor cursor = nm_cursor_over(line);
    for (size_t i = 0; i < FIELDS; i++)
        if (!nm_cursor_word(&cursor, &fields[i]))
            return false;
    size_t dash = nm_span_find(fields[RANGE], NM_SPAN("-"));
    out->mode = fields[MODE];
    out->path = nm_span_trim(nm_cursor_rest(&cursor));
    return nm_span_to_number(nm_span_slice(fields[RANGE], 0, dash), 16, &out->start) &&
           nm_span_to_number(nm_span_slice(fields[RANGE], dash + 1, SIZE_MAX), 16, &out->end) &&
           nm_span_to_number(fields[OFFSET], 16, &out->offset);
}

/* A module is known by the mapping of its file's start, since its code may have been remapped. */
static void report_mapping(Dwfl *dwfl, const struct nm_mapping *mapping, int root,
                           struct nm_buffer *path)
{
    if (mapping->offset != 0 || !nm_span_starts_with(mapping->path, NM_SPAN("/")) ||
        nm_span_ends_with(mapping->mode, NM_SPAN("s")))
        return;
    nm_buffer_clear(path);
    nm_buffer_add(path, mapping->path);
    const char *text = nm_buffer_text(path);
    int fd = root >= 0 ? nm_open_within(root, text, O_RDONLY | O_NONBLOCK)
                       : open(text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && dwfl_report_elf(dwfl, text, text, fd, mapping->start, false) == NULL)
        close(fd);
}

struct nm_address_space *nm_address_space_open(struct nm_span maps, int root)
{
    struct nm_address_space *layout = nm_alloc(1, sizeof *layout);
    struct nm_cursor cursor = nm_cursor_over(maps);
    struct nm_buffer path = { 0 };
    layout->dwfl = dwfl_begin(&file_callbacks);
    for (struct nm_mapping mapping; layout->dwfl != NULL && nm_mapping_next(&cursor, &mapping);)
        report_mapping(layout->dwfl, &mapping, root, &path);
    if (layout->dwfl != NULL)
        dwfl_report_end(layout->dwfl, NULL, NULL);
    nm_buffer_free(&path);
    return layout;
}

void nm_address_space_close(struct nm_address_space *layout)
{
    dwfl_end(layout->dwfl);
    nm_map_free(&layout->places);
    nm_arena_free(&layout->arena);
    free(layout);
}

static Dwfl_Module *module_at(struct nm_address_space *layout, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(layout->dwfl, address);
    Dwarf_Addr start = 0, end = 0;
    if (module != NULL)
        dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    return address >= start && address < end ? module : NULL;
}

static pid_t only_thread(Dwfl *dwfl, void *layout, void **thread)
{
    (void)dwfl;
    bool is_first = *thread == NULL;
    *thread = layout;
    return is_first ? 1 : 0;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *context)
{
    (void)dwfl;
    const struct nm_stack *stack = ((struct nm_address_space *)context)->stack;
    struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&stack->memory));
    return nm_cursor_skip(&cursor, address - stack->start) &&
           nm_cursor_little_endian(&cursor, sizeof *out, out);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct nm_registers *registers = &((struct nm_address_space *)context)->registers;
    return dwfl_thread_state_registers(thread, 0, registers->count, registers->by_dwarf_number);
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct nm_address_space *layout = context;
    struct nm_backtrace *backtrace = layout->backtrace;
    Dwarf_Addr pc;
    bool is_running;
    if (!dwfl_frame_pc(frame, &pc, &is_running))
        return DWARF_CB_ABORT;
    uint64_t address = is_running ? pc : pc - 1;
    size_t turns = 0;
    for (size_t i = 0; i < backtrace->count; i++)
        turns += backtrace->addresses[i] == address;
    if (turns < TURNS_KEPT || layout->stack->is_exhausted)
        backtrace->addresses[backtrace->count++] = address;
    return backtrace->count < NM_MAX_FRAMES && ++layout->unwound < MAX_UNWOUND ? DWARF_CB_OK
                                                                               : DWARF_CB_ABORT;
}

void nm_address_space_unwind(struct nm_address_space *layout, const struct nm_stack *stack,
                             struct nm_backtrace *out)
{
    static const Dwfl_Thread_Callbacks callbacks = { .next_thread = only_thread,
                                                     .memory_read = read_word,
                                                     .set_initial_registers = set_registers };
    layout->stack = stack;
    layout->registers = stack->registers;
    layout->backtrace = out;
    layout->unwound = 0;
    out->count = 0;
    out->is_smashed = false;
    /* After a call through a bad pointer, the caller is still on top of the stack. */
    Dwarf_Word caller;
    if (stack->moved_from != 0)
        nm_machine_place(&layout->registers, stack->moved_from,
                         stack->registers.sp + stack->pushed);
    else if (module_at(layout, stack->registers.pc) == NULL &&
             read_word(NULL, stack->registers.sp, &caller, layout) &&
             module_at(layout, caller) != NULL) {
        out->addresses[out->count++] = stack->registers.pc;
        nm_machine_return(&layout->registers, caller - 1);
    }
    layout->attached =
        layout->attached ||
        (layout->dwfl != NULL && dwfl_attach_state(layout->dwfl, NULL, 1, &callbacks, layout));
    if (layout->attached)
        dwfl_getthread_frames(layout->dwfl, 1, add_frame, layout);
    /* What follows the last known module is the content of a smashed stack. */
    while (out->count > 1 && module_at(layout, out->addresses[out->count - 1]) == NULL)
        out->is_smashed = !nm_machine_can_map(out->addresses[--out->count] + 1);
}

static struct nm_frame named_frame(struct nm_address_space *layout, Dwfl_Module *module,
                                   uint64_t address, struct nm_arena *arena)
{
    uint64_t *place = nm_map_at(&layout->places, address);
    if (*place == 0) {
        nm_symbols_add_frames(module, address, false, &layout->arena, &layout->named);
        *place = layout->named.count;
    }
    struct nm_frame frame = layout->named.items[*place - 1];
    frame.module = nm_arena_text(arena, nm_span_of_text(frame.module));
    if (frame.function != NULL)
        frame.function = nm_arena_text(arena, nm_span_of_text(frame.function));
    return frame;
}

void nm_address_space_frames(struct nm_address_space *layout, const uint64_t *addresses,
                             size_t count, bool with_source, struct nm_arena *arena,
                             struct nm_fault *fault)
{
    struct nm_frames frames = { 0 };
    for (size_t i = 0; i < count; i++) {
        Dwfl_Module *module = module_at(layout, addresses[i]);
        size_t first = frames.count;
        if (module != NULL && with_source)
            nm_symbols_add_frames(module, addresses[i], true, arena, &frames);
        else if (module != NULL)
            NM_ARENA_PUSH(arena, frames, named_frame(layout, module, addresses[i], arena));
        else
            NM_ARENA_PUSH(arena, frames, (struct nm_frame){ .module = "?" });
        /* A checker's report gives an address again for each function that is inlined there. */
        while (++first < frames.count && i + 1 < count && addresses[i + 1] == addresses[i])
            i++;
    }
    fault->frames = frames.items;
    fault->frame_count = frames.count;
}

/* It has no module where the file is not there, as when only the sandbox had it. */
static Dwfl *open_module(const char *path)
{
    Dwfl *dwfl = dwfl_begin(&file_callbacks);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && dwfl_report_elf(dwfl, path, path, fd, 0, true) == NULL)
        close(fd);
    dwfl_report_end(dwfl, NULL, NULL);
    return dwfl;
}

struct nm_fault nm_fault_with_source(const struct nm_fault *fault, struct nm_arena *arena)
{
    struct nm_frames frames = { 0 };
    Dwfl *dwfl = NULL;
    const char *opened = "";
    for (size_t i = 0; i < fault->frame_count; i++) {
        const struct nm_frame *frame = &fault->frames[i];
        bool lacks_source = frame->statement == 0 && frame->offset != 0 && frame->module != NULL &&
                            nm_module_is_own(frame->module);
        if (lacks_source && strcmp(frame->module, opened) != 0) {
            dwfl_end(dwfl);
            dwfl = open_module(opened = frame->module);
        }
        Dwfl_Module *module = lacks_source ? dwfl_addrmodule(dwfl, frame->offset) : NULL;
        size_t first = frames.count;
        if (module != NULL)
            nm_symbols_add_frames(module, frame->offset, true, arena, &frames);
        else
            NM_ARENA_PUSH(arena, frames, *frame);
        while (++first < frames.count && i + 1 < fault->frame_count &&
               fault->frames[i + 1].offset == frame->offset)
            i++;
    }
    dwfl_end(dwfl);
    struct nm_fault described = *fault;
    described.frames = frames.items;
    described.frame_count = frames.count;
    return described;
}

uint64_t nm_address_space_function(struct nm_address_space *layout, uint64_t address)
{
    Dwfl_Module *module = module_at(layout, address);
    return module != NULL ? nm_symbols_function_start(module, address) : 0;
}
