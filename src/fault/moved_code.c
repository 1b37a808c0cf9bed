#include "fault/moved_code.h"

#include "base/fd.h"
#include "cover/binary/search.h"
#include "shim/area.h"

static bool find_area(const struct nm_stack *stack, struct nm_mapping *out)
{
    struct nm_cursor maps = nm_cursor_over(nm_buffer_span(&stack->maps));
    while (nm_mapping_next(&maps, out))
        if (stack->registers.pc >= out->start && stack->registers.pc < out->end)
            return nm_span_equal(out->mode, NM_SPAN("r-xs"));
    return false;
}

/* All zeroes where it cannot be read. */
static struct nm_move read_move(pid_t tid, uint64_t list, size_t index)
{
    struct nm_move move = { 0 };
    nm_process_read(tid, list + index * sizeof move, &move, sizeof move);
    return move;
}

void nm_moved_code_trace_back(struct nm_stack *stack, pid_t tid)
{
    struct nm_mapping area;
    struct nm_area_footer footer;
    stack->moved_from = 0;
    if (!find_area(stack, &area) ||
        nm_process_read(tid, area.end - sizeof footer, &footer, sizeof footer) != sizeof footer ||
        footer.magic != NM_AREA_MAGIC)
        return;
    uint64_t list = area.end - sizeof footer - footer.move_count * sizeof(struct nm_move);
    uint32_t at = (uint32_t)(stack->registers.pc - area.start);
    size_t next;
    NM_FIRST_WHERE(next, 0, footer.move_count, read_move(tid, list, next).at > at);
    if (next == 0)
        return;
    struct nm_move move = read_move(tid, list, next - 1);
    stack->moved_from = area.start + (uint64_t)footer.to_code + nm_move_origin(&move, at);
    stack->pushed = move.pushed;
}
