#include "fault/stack.h"

#include "base/fd.h"
#include "fault/symbols.h"

#include <fcntl.h>
#include <gelf.h>

enum { MAX_STACK_COPY = 512 << 10, PAGE = 4096, MAX_GUARD_PAGES = 256 };

struct nm_address_space {
    Dwfl *dwfl;
    bool attached;
    const struct nm_stack *stack; /* while it is unwound */
    struct nm_registers registers;
    struct nm_backtrace *backtrace;
};

bool nm_stack_copy(struct nm_stack *stack, pid_t tid)
{
    if (!nm_machine_registers(tid, &stack->registers) ||
        !nm_proc_read(&stack->maps, "%d/maps", tid))
        return false;
    nm_buffer_clear(&stack->memory);
    uint8_t *copy = nm_buffer_reserve(&stack->memory, MAX_STACK_COPY);
    stack->start = stack->registers.sp;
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
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
    struct nm_address_space *layout = nm_alloc(1, sizeof *layout);
    struct nm_cursor cursor = nm_cursor_over(maps);
    struct nm_buffer path = { 0 };
    layout->dwfl = dwfl_begin(&callbacks);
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
    backtrace->addresses[backtrace->count++] = is_running ? pc : pc - 1;
    return backtrace->count < NM_MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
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
    out->count = 0;
    out->is_smashed = false;
    /* After a call through a bad pointer, the caller is still on top of the stack. */
    Dwarf_Word caller;
    if (module_at(layout, stack->registers.pc) == NULL &&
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

struct nm_frame nm_address_space_frame(struct nm_address_space *layout, uint64_t address,
                                       bool with_source, struct nm_arena *arena)
{
    Dwfl_Module *module = module_at(layout, address);
    return module != NULL ? nm_symbols_frame(module, address, with_source, arena)
                          : (struct nm_frame){ .module = "?" };
}

uint64_t nm_address_space_function(struct nm_address_space *layout, uint64_t address)
{
    Dwfl_Module *module = module_at(layout, address);
    return module != NULL ? nm_symbols_function_start(module, address) : 0;
}
