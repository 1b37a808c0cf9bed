/* The library that nearmiss preloads into a server. The files in this folder hook libc, in every
 * process. Those in session/ take over the process that accepts nearmiss's connection. */
#ifndef NM_SHIM_SHIM_H
#define NM_SHIM_SHIM_H

#include "machine_x86_64.h"
#include "shared.h"

#include <signal.h>
#include <stddef.h>

#define NM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NM_TEXT_OF(macro) NM_QUOTE(macro)
#define NM_QUOTE(token) #token

/* /proc, opened before the server can change its root. Only there when sessions are wanted. */
enum { NM_PROC_FD = NM_SHARED_FD + 1 };

/* NULL until the constructor or malloc has run; a sanitizer's start-up calls hooks before that. */
extern struct nm_shared *nm_shared;
/* For one that cannot wait. */
void nm_map_shared_memory(void);

static inline uintptr_t nm_page_down(uintptr_t address)
{
    return address & ~(uintptr_t)(NM_PAGE_SIZE - 1);
}

static inline uintptr_t nm_page_up(uintptr_t address)
{
    return nm_page_down(address + NM_PAGE_SIZE - 1);
}

static inline uint64_t nm_signal_bit(long signal)
{
    return (uint64_t)1 << (signal - 1);
}

/* Hooks */

#define NM_HOOK __attribute__((visibility("default")))

struct nm_next {
    const char *name;
    void *function;
};

/* As dlsym with RTLD_NEXT and RTLD_DEFAULT, but safe anywhere: no lock, and no allocation. */
void *nm_find_next(struct nm_next *next);
void *nm_find_first(const char *name);
/* The path of the first object but this library that has it; "" for the program, or for none. */
const char *nm_other_definer(const char *name);

/* The function that a hook stands in front of. The constructor looks all of them up, or each
 * session would after its rewind. */
#define NM_NEXT(hooked) ((__typeof__(&(hooked)))NM_NEXT_NAMED(#hooked))
#define NM_NEXT_NAMED(name)                                                                        \
    (__extension__({                                                                               \
        static struct nm_next next __attribute__((section("nm_next"), used)) = { name };           \
        next.function ? next.function : nm_find_next(&next);                                       \
    }))

/* Text, without libc: its versions are hooked, here or by a sanitizer. */

bool nm_starts_with(const char *text, const char *start);
bool nm_same_text(const char *a, const char *b);
const char *nm_find_text(const char *text, const char *wanted);
const char *nm_file_name(const char *path);
/* Appends as much as fits in a buffer of that size. */
void nm_append(char *buffer, size_t size, const char *text);
void nm_append_number(char *buffer, size_t size, unsigned long number);
/* Skips blanks, reads digits of base 10 or 16, and moves *text past them. */
uint64_t nm_take_number(const char **text, unsigned base);

/* Loaded objects */

/* At once: as soon as a process that listens has loaded it. */
enum nm_choice { NM_COVER_NEVER, NM_COVER_IF_IT_RUNS, NM_COVER_AT_ONCE };

struct nm_object {
    const char *path;
    uintptr_t bias, low, high;
    uintptr_t code, code_end;               /* whole pages */
    uintptr_t area, area_end;               /* 0 where it has none */
    const uintptr_t *imports, *imports_end; /* addresses that the loader may fill in lazily */
    bool is_runtime;                        /* libc, a sanitizer, this library and the like */
    enum nm_choice choice;
    bool is_covered; /* its code is shared */
    uint32_t text;   /* in nm_shared->texts, where it is covered */
};

/* The loader relocates an address in the dynamic section, except where that is read-only. */
static inline uintptr_t nm_dynamic_address(uintptr_t address, uintptr_t bias)
{
    return address + (address < bias ? bias : 0);
}

/* Takes note of newly loaded objects, and shares the code of those to be covered. */
void nm_objects_scan(void);
/* The same, but not before the constructor's scan. A sanitizer that is starting looks up symbols,
 * and its sigaction, which breakpoints need, does not work until it has them all. */
void nm_objects_rescan(void);
/* As the first, in a process that has turned out to be the server. */
void nm_objects_serve(void);
void nm_objects_drop_unloaded(void);
size_t nm_objects(const struct nm_object **out);
/* These take no lock. NULL when there is none. */
const struct nm_object *nm_object_at(uintptr_t address);
const struct nm_object *nm_object_named(const char *start);

bool nm_is_runtime(const char *path);
enum nm_choice nm_choose_for_program(const char *path);
enum nm_choice nm_choose_for_library(const char *path, const char *program, bool is_plug_in);

/* Breakpoints */

/* Maps the shared copy over the object's code, and sets object->text. */
bool nm_share_code(struct nm_object *object, bool is_program);
/* The object whose shared code or area holds the address, and the offset in its text; or NULL. */
const struct nm_object *nm_locate_code(uintptr_t address, uint32_t *offset);
/* Records and lifts the breakpoint behind a SIGTRAP. False when it was not ours. */
bool nm_take_breakpoint(const siginfo_t *info, ucontext_t *context);
void nm_catch_breakpoints(void);

void nm_log_compared_bytes(const void *left, const void *right, size_t size);

/* The set itself, or a copy without the signals that must not be blocked. */
const sigset_t *nm_without_our_signals(const sigset_t *set, sigset_t *copy);

/* Areas */

/* These two set aside the room for a text's area: at its distance, or at one that they choose. */
bool nm_reserve_area(const struct nm_object *object, const struct nm_shared_text *text);
bool nm_find_area(const struct nm_object *object, struct nm_shared_text *text);
bool nm_map_area(struct nm_object *object, const struct nm_shared_text *text);
void nm_unmap_area(const struct nm_object *object);
const struct nm_object *nm_object_with_area_at(uintptr_t address);

bool nm_is_being_moved(const struct nm_object *object);
/* Where the instruction at an offset in the code now runs, or 0 if it has not moved. Slow. */
uintptr_t nm_moved_to(const struct nm_object *object, uint32_t offset);
/* Puts a context that stands in an area at its true place. It can then be unwound; after a fault,
 * it can be resumed once it has entered again. */
void nm_leave_area(ucontext_t *context);
void nm_enter_area(ucontext_t *context);

/* Where a session may start. The first waits as the server's own call would, and gives false, with
 * errno set, where that would have failed. */

bool nm_look_for_opening(int fd, int flags);
void nm_serve_standard_input(void);
void nm_note_call(int fd, const void *address);

/* The rest */

void nm_remember_environment(void);
/* For exec: the given one, with what keeps this library loaded. It lasts until the next call. */
char *const *nm_environment_with_library(char *const *given);
void nm_afl_publish_size(void);
/* Lets this thread's sleeps be skipped. */
void nm_note_serving_thread(void);

#endif
