/* Code runs from shared memory, where nearmiss plants breakpoints. Each is lifted when it is hit.
 */
#include "shim.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The holder may have been killed, so the wait ends after 2 s: enough to copy any program. */
static bool lock_texts(void)
{
    for (int tries = 0; tries < 2000; tries++) {
        if (!atomic_exchange(&nm_shared->text_lock, 1))
            return true;
        nm_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = 1000000 }));
    }
    return false;
}

/* Not the inode, which differs from one sandbox to the next, nor the time, since a wrapper script
 * may copy the program afresh for each start. */
static uint64_t stamp_code(const struct nm_object *object)
{
    uint64_t stamp = 0;
    for (const uint64_t *word = (const uint64_t *)object->code; (uintptr_t)word < object->code_end;
         word++)
        stamp = (stamp << 7 | stamp >> 57) + *word;
    return stamp;
}

static void write_full_path(char *out, size_t size, const char *path)
{
    out[0] = '\0';
    if (path[0] != '/' && nm_sys(SYS_getcwd, out, size) > 0)
        nm_append(out, size, "/");
    nm_append(out, size, nm_starts_with(path, "./") ? path + 2 : path);
}

/* Without an area, a text still gives its blocks; so areas never take the last of the pool. */
static void add_area(const struct nm_object *object, struct nm_shared_text *text)
{
    /* Detours and their list take up to twice the code's size, and a loop is over 32 bytes. */
    text->area_size = 3 * text->size;
    text->counters_size = (uint32_t)nm_page_up(text->size / 16);
    if (nm_text_end(text) > NM_TEXT_POOL_SIZE / 4 * 3 || !nm_find_area(object, text))
        text->area_size = text->counters_size = 0;
}

/* NM_MAX_TEXTS when there is no room. A process that has something else where the area must lie
 * gets a text of its own. */
static uint32_t find_or_add_text(const struct nm_object *object, bool is_program, uint64_t stamp)
{
    struct nm_shared_text *texts = nm_shared->texts;
    size_t size = object->code_end - object->code, at = 0;
    uint32_t count = NM_MIN(nm_shared->text_count, NM_MAX_TEXTS);
    for (uint32_t i = 0; i < count; i++) {
        if (texts[i].stamp == stamp && texts[i].size == size && nm_reserve_area(object, &texts[i]))
            return i;
        at = nm_text_end(&texts[i]);
    }
    if (count == NM_MAX_TEXTS || at + 2 * size > NM_TEXT_POOL_SIZE)
        return NM_MAX_TEXTS;

    struct nm_shared_text *text = &texts[count];
    *text = (struct nm_shared_text){ .stamp = stamp,
                                     .address = object->code - object->bias,
                                     .size = (uint32_t)size,
                                     .at = (uint32_t)at,
                                     .is_program = is_program };
    add_area(object, text);
    write_full_path(text->path, sizeof text->path, object->path);
    memcpy(nm_shared->text_pool + at, (const void *)object->code, size);
    nm_shared->text_count = count + 1;
    return count;
}

bool nm_share_code(struct nm_object *object, bool is_program)
{
    /* The server may have put a file of its own under our number. */
    struct stat status;
    if (nm_sys(SYS_fstat, NM_SHARED_FD, &status) < 0 ||
        (size_t)status.st_size != NM_SHARED_FILE_SIZE)
        return false;
    uint64_t stamp = stamp_code(object);
    if (!lock_texts())
        return false;
    object->text = find_or_add_text(object, is_program, stamp);
    nm_shared->text_lock = 0;
    if (object->text == NM_MAX_TEXTS)
        return false;

    nm_catch_breakpoints();
    const struct nm_shared_text *text = &nm_shared->texts[object->text];
    return nm_map_area(object, text) &&
           !nm_failed(nm_sys(SYS_mmap, object->code, text->size, PROT_READ | PROT_EXEC,
                             MAP_SHARED | MAP_FIXED, NM_SHARED_FD, NM_TEXT_POOL_OFFSET + text->at));
}

const struct nm_object *nm_locate_code(uintptr_t address, uint32_t *offset)
{
    const struct nm_object *object = nm_object_at(address);
    if (object) {
        *offset = (uint32_t)(address - object->code);
        return object->is_covered && address >= object->code && address < object->code_end ? object
                                                                                           : NULL;
    }
    object = nm_object_with_area_at(address);
    if (object)
        *offset = (uint32_t)(object->code_end - object->code + (address - object->area));
    return object;
}

static bool is_exiting;

/* This runs after the program's own destructors. Those of its libraries run whether or not it has
 * used them, and must not be taken for a sign that it has. */
__attribute__((destructor)) static void note_exit(void)
{
    is_exiting = true;
}

/* The kernel reads the set before it finds that the request means nothing. */
static bool can_read_page(uintptr_t address)
{
    return nm_sys(SYS_rt_sigprocmask, -1, nm_page_down(address), NULL, sizeof(uint64_t)) == -EINVAL;
}

static const uint8_t *read_in_place(struct nm_probe_site *site, uintptr_t address, size_t size)
{
    (void)site;
    uintptr_t last = address + size - 1;
    bool can_read = can_read_page(address) &&
                    (nm_page_down(last) == nm_page_down(address) || can_read_page(last));
    return can_read ? (const uint8_t *)address : NULL;
}

static void log_bytes(struct nm_probe_site *site, const void *left, const void *right, size_t size)
{
    (void)site;
    nm_log_compared_bytes(left, right, size);
}

bool nm_take_breakpoint(const siginfo_t *info, ucontext_t *context)
{
    uintptr_t address = nm_context_pc(context) - NM_BREAKPOINT_SIZE;
    uint32_t offset;
    const struct nm_object *object = nm_locate_code(address, &offset);
    if (info->si_code != SI_KERNEL || !object)
        return false;
    const struct nm_shared_text *text = &nm_shared->texts[object->text];
    uint8_t *live = nm_shared->text_pool + text->at + offset;
    bool is_being_moved = nm_is_being_moved(object);
    uint8_t original = live[nm_text_span(text)];

    /* Breakpoints fill the place of moved instructions, for a thread that was among them. */
    if (is_being_moved || original == NM_BREAKPOINT || *live != NM_BREAKPOINT) {
        uintptr_t moved_to = nm_moved_to(object, offset);
        if (moved_to) {
            nm_context_set_pc(context, moved_to);
            return true;
        }
    }
    if (original == NM_BREAKPOINT)
        return false;

    struct nm_probe_site site = { context, object->bias, read_in_place, log_bytes };
    if (nm_shared->probes.count > 0 &&
        nm_take_probe(&nm_shared->probes, object->text, offset, &site))
        return true;
    uint32_t index = is_exiting ? NM_MAX_HITS : nm_shared->hit_count++;
    if (index < NM_MAX_HITS)
        nm_shared->hits[index] = (struct nm_hit){ object->text, offset };
    *live = original;
    nm_context_set_pc(context, address);
    return true;
}
