/* What nearmiss and the heap guard tell each other. It is part of the shared memory. */
#ifndef NM_SHIM_HEAP_SHARED_H
#define NM_SHIM_HEAP_SHARED_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* In new and freed blocks, and around each. Neither is text or a zero, and no pointer that is
     * made of either can be followed. They differ in every bit but the highest. */
    NM_HEAP_FILLING = 0xbe,
    NM_OTHER_HEAP_FILLING = 0xc1,

    NM_HUGE_ALLOCATION = 1 << 30,
    NM_HEAP_FRAMES = 13,       /* a few in libc, and the server's own beyond its wrappers */
    NM_HEAP_EVENTS = 1 << 17,  /* of one session; one that has more is not judged */
    NM_HEAP_MAPS_SIZE = 32768, /* for some 300 libraries */
};

/* Which side of a block touches a page that cannot be read or written. */
enum nm_fence { NM_NO_FENCE, NM_FENCE_AT_END, NM_FENCE_AT_START };

/* How new blocks are treated. All zeroes is the cheapest way. */
struct nm_heap_watch {
    enum nm_fence fence;
    bool is_thorough; /* whole stacks, whole fillings, and a look at every recent block */
    bool logs;        /* each block and descriptor that comes or goes */
    /* Blocks from these sites get the other filling. A site is a hash of a stack, and never 0. */
    uint32_t other_from, other_to;
};

struct nm_heap_stack {
    uint64_t count, places[NM_HEAP_FRAMES]; /* innermost first */
};

enum nm_heap_cause {
    NM_HEAP_OVERFLOW,
    NM_HEAP_UNDERFLOW,
    NM_HEAP_USE_AFTER_FREE,
    NM_HEAP_DOUBLE_FREE,
    NM_HEAP_INVALID_FREE,
    NM_HEAP_HUGE_BLOCK,
    NM_HEAP_OTHER_FILLING,
    NM_HEAP_CAUSES
};

enum nm_heap_access {
    NM_HEAP_CALL,
    NM_HEAP_READ,
    NM_HEAP_WRITE,
    NM_HEAP_SEND,
    NM_HEAP_EARLIER_WRITE
};

struct nm_heap_incident {
    enum nm_heap_cause cause;
    enum nm_heap_access access;
    bool is_contained; /* nothing of the server's has been changed by it */
    uint64_t size;
    int64_t offset; /* from the block's start */
    struct nm_heap_stack noticed, allocated, freed;
};

enum nm_heap_report_state { NM_REPORT_EMPTY, NM_REPORT_CLAIMED, NM_REPORT_WRITTEN };

/* Holds the first incident since nearmiss emptied it. Later ones may be that one's effects. */
struct nm_heap_report {
    _Atomic enum nm_heap_report_state state;
    struct nm_heap_incident incident;
    char maps[NM_HEAP_MAPS_SIZE]; /* the process's objects, in the form of /proc/PID/maps */
};

enum nm_heap_event_kind { NM_EVENT_ALLOCATED, NM_EVENT_FREED, NM_EVENT_OPENED };

struct nm_heap_event {
    enum nm_heap_event_kind kind;
    int32_t pid;            /* in the sandbox */
    uint64_t address, size; /* or a descriptor, and nothing */
    struct nm_heap_stack stack;
};

/* Who manages the heap of the process that listens. */
enum nm_allocator {
    NM_ALLOCATOR_UNKNOWN, /* it has not loaded the library */
    NM_ALLOCATOR_GUARDED,
    NM_ALLOCATOR_SANITIZER,
    NM_ALLOCATOR_VALGRIND,
    NM_ALLOCATOR_OTHER,
};

struct nm_shared_heap {
    bool wanted;
    bool is_serving; /* the server's start is over */
    bool stops;      /* an incident raises SIGTRAP, for a debugger */
    struct nm_heap_watch watch;
    int64_t seconds_skipped; /* added to the real clock, so that what is kept for a time expires */

    enum nm_allocator allocator;
    char allocator_file[64];
    uint32_t lowest_other, highest_other; /* of the sites that have had the other filling */
    _Atomic uint64_t event_count;

    struct nm_heap_report misuse, huge_block, other_filling;
    struct nm_heap_event events[NM_HEAP_EVENTS]; /* a ring */
};

#endif
