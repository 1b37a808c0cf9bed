/* The memory that nearmiss shares with the library that it preloads into a server.
 *
 * Both live in one file in memory, which the server inherits: the library first, then this. A
 * faulty server can write anywhere in it, so nearmiss checks every size that it reads. */
#ifndef NM_SHIM_SHARED_H
#define NM_SHIM_SHARED_H

#include "family.h"
#include "heap/shared.h"
#include "probes.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Out of the way of the server's own, and within the usual limit of 1,024. */
#define NM_SHARED_FD 1000
#define NM_SHIM_PATH "/proc/self/fd/1000"
#define NM_AFL_SHM_ID 2147483001 /* the library answers shmat for this one itself */

/* Only the pages that are touched cost memory, so the sizes are generous. */
enum {
    NM_PAGE_SIZE = 4096,
    NM_SHARED_OFFSET = 4 << 20, /* room for the library, with its debugging information */
    NM_MAX_TEXTS = 256,         /* a server, and a plug-in for each of its features */
    NM_MAX_NAMED_FILES = 64,
    NM_MAX_TEXT_PATH = 512,
    NM_TEXT_POOL_SIZE = 256 << 20, /* for two copies of each text, with its area */
    NM_MAX_HITS = 1 << 20,         /* each block is hit once, and a session reaches far fewer */
    NM_AFL_MAP_SIZE = 512 << 20,   /* the most that AFL++ itself takes */
    NM_AFL_LEAST_MAP = 1 << 16,    /* where edges are hashed, and not counted */
    NM_MAX_OPERAND = 63,           /* longer than a keyword; with its size, it fills a cache line */
    NM_MAX_COMPARISONS = 8192,     /* distinct ones, in one session */
    NM_COMPARISON_FILTER_SIZE = 4 * NM_MAX_COMPARISONS, /* so that few collide */

    NM_SLOTS = 32,             /* each costs two processes */
    NM_START_SLOT = NM_SLOTS,  /* holds the server as it is after its greeting */
    NM_FIRST_SPARE_SLOT = 512, /* a family uses those below for its saved members */
    NM_ALL_SLOTS = NM_FIRST_SPARE_SLOT + NM_MAX_MEMBERS,
    NM_MAX_INHERITED = 768,
    NM_MAX_CLIENTS = 8,
    NM_MAPS_SIZE = 128 << 10,
    NM_STREAM_SIZE = 4 << 20,     /* a longer message goes to a slower executor */
    NM_REPLY_SIZE = 1 << 20,      /* ends an endless reply within a millisecond or so */
    NM_MAX_REPLY_DATAGRAMS = 256, /* about what a socket's buffer would hold */
    NM_OUTPUT_SIZE = 64 << 10,    /* a sanitizer's report, and the log before it */
    NM_MAX_FAULT_FRAMES = 16,
    NM_MAX_SPIN_SITES = 64,
};

/* The first datagram of a session over UDP. The server never sees it. */
#define NM_OPENING_DATAGRAM "\xff nearmiss opens a session"

/* Coverage */

/* The code of one binary. Every process maps the same copy, so a breakpoint is lifted once. */
struct nm_shared_text {
    char path[NM_MAX_TEXT_PATH];
    uint64_t stamp;   /* tells builds at one path apart */
    uint64_t address; /* of its first page, in the file */
    uint32_t size;    /* whole pages */
    /* In the pool: the code and the area that run, both again with no traps, and the counters. */
    uint32_t at;
    uint32_t area_size, counters_size; /* whole pages, or 0; see area.h */
    int64_t to_area;                   /* from the code, in a process; the counters end there */
    bool is_program;
    bool serves; /* a process that listens has loaded it */
};

/* From any byte that runs to its copy with no traps. An offset from `size` on is in the area. */
static inline uint64_t nm_text_span(const struct nm_shared_text *text)
{
    return (uint64_t)text->size + text->area_size;
}

static inline uint64_t nm_text_end(const struct nm_shared_text *text)
{
    return text->at + 2 * nm_text_span(text) + text->counters_size;
}

/* A library or a program that the user wants covered, or not. */
struct nm_named_file {
    char name[256];
    bool is_left_out, is_loaded;
};

struct nm_hit {
    uint32_t text, offset;
};

struct nm_shared_comparison {
    uint8_t left_size, left[NM_MAX_OPERAND];
    uint8_t right_size, right[NM_MAX_OPERAND];
};

/* Sessions that run inside the library */

/* A futex, with a flag that saves the call when nobody sleeps on it. */
struct nm_bell {
    _Atomic uint32_t rings, has_sleeper;
};

struct nm_shared_slot {
    struct nm_bell bell;
    _Atomic uint32_t taken;      /* the rings that a process has answered */
    _Atomic uint32_t generation; /* its processes leave when this changes */
    bool busy;                   /* a session is open in it */
};

enum nm_order_kind {
    NM_ORDER_SEND,
    NM_ORDER_END,
    NM_ORDER_SAVE,
    NM_ORDER_GO_ON, /* nothing is new; to a member, it is its turn */
    NM_ORDER_CALL,  /* a new connection comes; in a family, in place of the one that has ended */
    NM_ORDER_LEAVE, /* to a member: the session is over */
    NM_ORDER_CLOSE,
    NM_ORDER_RESET,
    NM_ORDER_CLOSE_SIDE,
    NM_ORDER_RESET_SIDE,
    NM_ORDER_HOLD_SIDE, /* a message that uses the second connection no longer ends it */
    NM_ORDER_FINISH_SIDE,
};

enum nm_side_offer { NM_OFFER_NONE, NM_OFFER_CONNECT, NM_OFFER_LISTEN };

struct nm_order {
    enum nm_order_kind kind;
    uint32_t save_slot;
    enum nm_side_offer offer; /* made before the order is carried out */
    uint16_t offer_port;
    uint8_t client;
    uint8_t patience; /* seconds of the server's timers that may be skipped, until it sends */
    bool has_company; /* the session outlasts that client's connection */
    bool uses_side;
    bool is_last;       /* the session ends in the same turn */
    bool skips_hang_up; /* it just stops; after a message, only if that draws a reply */
};

/* Bytes on their way to the server. */
struct nm_shared_stream {
    uint32_t size, taken;
};

enum nm_session_status {
    NM_SESSION_OPEN, /* the session goes on */
    NM_SESSION_SAVED,
    NM_SESSION_FINISHED,
    NM_SESSION_SIGNAL,
    NM_SESSION_EXIT, /* of the whole server, with a failure */
    NM_SESSION_SPIN,
    NM_SESSION_DEADLOCK,
    NM_SESSION_NO_SERVICE,
    NM_SESSION_UNFAITHFUL,
};

/* nearmiss clears this before each session. */
struct nm_shared_progress {
    enum nm_session_status verdict;
    int signal, exit_status;
    bool has_server_ended; /* all of it, by exit or by a signal that is no fault */
    bool any_has_failed;   /* some process has exited with a status other than 0 */
    uint32_t frame_count;
    struct nm_shared_stream inputs[NM_MAX_CLIENTS], side_input;
    uint32_t overheard_sizes[NM_MAX_CLIENTS]; /* of what the other clients got in this step */
    bool is_dropped[NM_MAX_CLIENTS];
    bool datagram_waits;
    bool has_survived;      /* the server still served after the latest message */
    uint32_t taken_in_time; /* of the input, before nearmiss hung up */
    uint32_t reply_size, datagram_count, side_bytes; /* of this step */
    uint64_t output_size;                            /* may pass the buffer, which wraps */
    uint32_t kernel_calls;
    bool changed_files, needs_fork;
    bool needs_family; /* that is why it was unfaithful */
};

/* What a member leaves to the program that it starts. */
struct nm_bequest {
    int real_pid;
    unsigned member;
    bool is_child;
    uint32_t fd_count;
    _Alignas(8) uint8_t entries[NM_MAX_INHERITED][NM_FD_ENTRY_SIZE];
};

/* Where the first snapshot is to be taken. */
enum nm_opening {
    NM_OPEN_NOWHERE,
    NM_OPEN_AT_PORT,   /* in the process that takes a connection from `client_port` */
    NM_OPEN_AT_SOCKET, /* or one from `caller_pid`, on a Unix socket */
    NM_OPEN_AT_CALL,   /* in the one that calls `client_port` */
};

struct nm_shared_session {
    bool wanted, rewinds;
    bool is_family;           /* every process of the server takes part */
    bool may_call_for_family; /* otherwise a lone process asks the others as they run on */
    bool is_recruiting;       /* a SIGTRAP then asks a process to join */
    bool files_are_private;   /* no write of the server's is meant to last */
    bool can_start;           /* a process with the library listens */
    bool is_alone_on_port;    /* no other process does */
    bool returns_to_port;     /* some session has ended with it waiting there again */
    bool is_called;           /* the program is a client */
    enum nm_opening opening;
    uint16_t client_port; /* our own */
    int caller_pid;
    struct nm_bell answer;
    struct nm_order order;
    struct nm_shared_progress progress;
    bool is_napping; /* it waits for another process, and has not got stuck */
    struct nm_shared_slot slots[NM_ALL_SLOTS];
    struct nm_family family;
    struct nm_bequest bequest;

    char reason[128]; /* for NM_SESSION_UNFAITHFUL */
    uint32_t spin_site_count;
    uint64_t spin_sites[NM_MAX_SPIN_SITES];
    uint64_t frames[NM_MAX_FAULT_FRAMES]; /* innermost first, and none in libc */
    uint32_t datagram_sizes[NM_MAX_REPLY_DATAGRAMS];
    uint8_t inputs[NM_MAX_CLIENTS][NM_STREAM_SIZE], side_input[NM_STREAM_SIZE];
    uint8_t reply[NM_REPLY_SIZE], overheard[NM_MAX_CLIENTS][NM_REPLY_SIZE];
    uint8_t output[NM_OUTPUT_SIZE];
    char maps[NM_MAPS_SIZE]; /* of the member that `frames` are from */
};

struct nm_shared {
    bool covers, logs_comparisons;
    bool is_launched; /* for each session: what has a connection from the start is the server */
    _Atomic int32_t sleeps_to_skip;
    _Atomic uint32_t hit_count, comparison_count;
    _Atomic uint32_t text_lock, text_count;
    uint32_t afl_last_edge; /* 0 where it is not known */
    struct nm_shared_session session;
    struct nm_shared_heap heap;

    struct nm_named_file named_files[NM_MAX_NAMED_FILES]; /* an empty name ends the list */
    struct nm_shared_text texts[NM_MAX_TEXTS];
    struct nm_hit hits[NM_MAX_HITS];
    uint16_t comparison_filter[NM_COMPARISON_FILTER_SIZE];
    struct nm_shared_comparison comparisons[NM_MAX_COMPARISONS];
    struct nm_shared_probes probes;
    _Alignas(NM_PAGE_SIZE) uint8_t text_pool[NM_TEXT_POOL_SIZE];
};

#define NM_TEXT_POOL_OFFSET (NM_SHARED_OFFSET + offsetof(struct nm_shared, text_pool))

/* An AFL++ map comes last in the file. It is mapped apart, and only where there is one. */
#define NM_AFL_MAP_OFFSET (NM_SHARED_OFFSET + sizeof(struct nm_shared))
#define NM_SHARED_FILE_SIZE (NM_AFL_MAP_OFFSET + NM_AFL_MAP_SIZE)

#endif
