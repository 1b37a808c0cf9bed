/* A server whose sessions span several processes, as nearmiss and the library both see it.
 *
 * Each process is a member. Only one runs at a time: nearmiss gives turns to those that are due.
 * The kernel still carries their pipes and sockets, but saved processes keep every end open, so who
 * holds which end is counted here. A snapshot is a copy of this state, and a saved process for each
 * member. */
#ifndef NM_SHIM_FAMILY_H
#define NM_SHIM_FAMILY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NM_MAX_MEMBERS = 64, /* a bit each, in a set */
    NM_MAX_ENDS = 2048,  /* made in one session and its prefix; none is used twice */
    NM_MAX_PARCELS = 16,
    NM_FD_ENTRY_SIZE = 24,
    NM_LINE_SIZE = 512,
    NM_FIRST_MADE_UP_PID = 20001, /* the kernel's would differ from run to run */
};

typedef uint64_t nm_members;

enum nm_life { NM_UNBORN, NM_ALIVE, NM_ZOMBIE };

struct nm_member {
    enum nm_life life;
    int pid, parent_pid; /* as the server knows them */
    int status;          /* of a zombie, as wait gives it */
    uint32_t slot;       /* where it takes its orders */
    uint64_t signals;    /* sent by other members since its last turn */
};

/* Of a pipe or a Unix socket. Number 0 stands for none. */
struct nm_end {
    uint64_t key;  /* twice the inode, plus 1 for the end of a pipe that is written to */
    uint64_t name; /* a hash of the address that it is bound to, or 0 */
    nm_members holders;
    int maker;     /* its pid as the server knows it; 0 if it is older than the session */
    uint16_t peer; /* until it is accepted, the listener; 0 where that is not known */
    bool is_listener, is_unaccepted, is_shut;
    bool may_have_input, awaits_room;
};

/* A descriptor on its way from one member to another. */
struct nm_parcel {
    uint64_t inode;
    _Alignas(8) uint8_t entry[NM_FD_ENTRY_SIZE];
};

struct nm_family {
    nm_members due;       /* something has happened that they have not seen */
    nm_members drowsy;    /* they would skip a sleep, once nobody is due */
    nm_members connected; /* they hold the connection */
    nm_members beside;    /* they hold a second connection, or a port for one */
    nm_members listening; /* they wait to read the connection */
    bool is_closed;       /* the connection */
    int main_pid;         /* the server as a whole ends with this one */
    int last_pid;
    int journal_pid; /* only one member's writes to files can be undone in order */
    uint32_t step, skips;
    int64_t now, real_start, monotonic_start;
    _Alignas(16) uint8_t line[NM_LINE_SIZE]; /* the state of the connections */
    uint32_t parcel_count, end_count;
    struct nm_parcel parcels[NM_MAX_PARCELS];
    struct nm_member members[NM_MAX_MEMBERS];
    struct nm_end ends[NM_MAX_ENDS];
};

static inline nm_members nm_member_bit(unsigned member)
{
    return (nm_members)1 << member;
}

#endif
