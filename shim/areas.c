/* Maps the area of a text beside its code, and tells what a thread that stands in it is doing. */
#include "area.h"
#include "shim.h"

#include <sys/mman.h>
#include <unistd.h>

/* A jump reaches 2 GB. Steps of 64 MB leave room for the binary and for the area itself. */
enum { DISTANCE_STEP = 64 << 20, MOST_STEPS = 24 };

static uintptr_t room_start(const struct nm_object *object, const struct nm_shared_text *text)
{
    return object->code + (uintptr_t)text->to_area - text->counters_size;
}

/* By way of libc, so that a session undoes it along with the rest of a plug-in. */
bool nm_reserve_area(const struct nm_object *object, const struct nm_shared_text *text)
{
    if (text->area_size == 0)
        return true;
    uintptr_t start = room_start(object, text);
    size_t size = text->counters_size + (size_t)text->area_size;
    long room = syscall(SYS_mmap, start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (!nm_failed(room) && (uintptr_t)room != start)
        syscall(SYS_munmap, room, size);
    return (uintptr_t)room == start;
}

/* Below the code and far from it, where nothing grows. A program at a low, fixed address has no
 * room there, and its heap goes on elsewhere if it ever comes that far. */
bool nm_find_area(const struct nm_object *object, struct nm_shared_text *text)
{
    int64_t step =
        object->code > (uintptr_t)2 * MOST_STEPS * DISTANCE_STEP ? -DISTANCE_STEP : DISTANCE_STEP;
    bool is_in_reach = object->high - object->low < 4 * DISTANCE_STEP;
    for (int64_t steps = MOST_STEPS; is_in_reach && steps > 0; steps--) {
        text->to_area = steps * step;
        if (nm_reserve_area(object, text))
            return true;
    }
    return false;
}

bool nm_map_area(struct nm_object *object, const struct nm_shared_text *text)
{
    if (text->area_size == 0)
        return true;
    uintptr_t counters = room_start(object, text), area = counters + text->counters_size;
    size_t at = NM_TEXT_POOL_OFFSET + text->at;
    if (nm_failed(nm_sys(SYS_mmap, counters, text->counters_size, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_FIXED, NM_SHARED_FD, at + 2 * nm_text_span(text))) ||
        nm_failed(nm_sys(SYS_mmap, area, text->area_size, PROT_READ | PROT_EXEC,
                         MAP_SHARED | MAP_FIXED, NM_SHARED_FD, at + text->size)))
        return false;
    object->area = area;
    object->area_end = area + text->area_size;
    return true;
}

void nm_unmap_area(const struct nm_object *object)
{
    if (!object->area)
        return;
    uintptr_t start = room_start(object, &nm_shared->texts[object->text]);
    syscall(SYS_munmap, start, object->area_end - start);
}

const struct nm_object *nm_object_with_area_at(uintptr_t address)
{
    const struct nm_object *objects;
    for (size_t i = nm_objects(&objects); i-- > 0;)
        if (address >= objects[i].area && address < objects[i].area_end)
            return &objects[i];
    return NULL;
}

static const struct nm_area_footer *footer_of(const struct nm_object *object)
{
    return (const struct nm_area_footer *)object->area_end - 1;
}

bool nm_is_being_moved(const struct nm_object *object)
{
    return object->area && footer_of(object)->is_moving;
}

static size_t list_moves(const struct nm_object *object, const struct nm_move **out)
{
    size_t count = object->area ? footer_of(object)->move_count : 0;
    if (count == 0 || count >= (object->area_end - object->area) / sizeof **out - 2)
        return 0;
    *out = (const struct nm_move *)footer_of(object) - count;
    return count;
}

uintptr_t nm_moved_to(const struct nm_object *object, uint32_t offset)
{
    const struct nm_move *moves = NULL;
    for (size_t i = list_moves(object, &moves); i-- > 0;)
        if (offset - moves[i].origin < moves[i].size)
            return object->area + moves[i].at + (offset - moves[i].origin);
    return 0;
}

void nm_leave_area(ucontext_t *context)
{
    const struct nm_object *object = nm_object_with_area_at(nm_context_pc(context));
    const struct nm_move *moves = NULL;
    if (!object)
        return;
    uint32_t at = (uint32_t)(nm_context_pc(context) - object->area);
    for (size_t i = list_moves(object, &moves); i-- > 0;) {
        if (moves[i].at <= at) {
            nm_context_set_pc(context, object->code + nm_move_origin(&moves[i], at));
            nm_context_set_sp(context, nm_context_sp(context) + moves[i].pushed);
            return;
        }
    }
}

void nm_enter_area(ucontext_t *context)
{
    uint32_t offset;
    const struct nm_object *object = nm_locate_code(nm_context_pc(context), &offset);
    uintptr_t moved_to = object ? nm_moved_to(object, offset) : 0;
    if (moved_to)
        nm_context_set_pc(context, moved_to);
}
