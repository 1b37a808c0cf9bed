/* The table of descriptors, and the undoing of changes to it. */
#include "session/io/descriptors.h"

#include "session/base/calls_x86_64.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/io/interests.h"
#include "session/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum {
    WORD_BITS = 64,
    MAX_FLAG_CHANGES = 16, /* the earliest of a descriptor is the one that counts */
    CLOSE_ON_EXEC_INSTEAD = 1 << 2,
};

/* A copy of a saved descriptor, made when the server first replaces it. 0 when there is none. */
struct spare {
    int fd;
    bool closes_on_exec;
};

static struct {
    int limit; /* above every entry in use */
    unsigned kind_counts[NM_FD_EPOLL + 1];
    bool is_stirred;
    uint64_t changed[NM_FD_LIMIT / WORD_BITS]; /* in the kernel, since saving */
    size_t flag_change_count;
    struct {
        int fd, flags;
    } flag_changes[MAX_FLAG_CHANGES];
    struct nm_fd out_of_range, entries[NM_FD_LIMIT];
} table;

static struct spare *spares;

/* What to drain, which the table forgets as descriptors are closed. */
static struct {
    int limit;
    bool is_silent[NM_FD_LIMIT];
    uint16_t ends[NM_FD_LIMIT];
} * saved;

struct nm_fd *nm_fd(long fd)
{
    if ((unsigned)fd < NM_FD_LIMIT)
        return &table.entries[(unsigned)fd];
    table.out_of_range = (struct nm_fd){ .kind = NM_FD_CLOSED };
    return &table.out_of_range;
}

void nm_fd_set_kind(long fd, enum nm_fd_kind kind)
{
    struct nm_fd *entry = nm_fd(fd);
    table.kind_counts[entry->kind]--;
    table.kind_counts[kind]++;
    entry->kind = (uint8_t)kind;
    table.limit = NM_MAX(table.limit, (int)fd + 1);
}

bool nm_fd_any(enum nm_fd_kind kind)
{
    return table.kind_counts[kind] > 0;
}

uint64_t nm_inode_of(long fd)
{
    struct stat status = { 0 };
    nm_sys(SYS_fstat, fd, &status);
    return status.st_ino;
}

int nm_fd_limit(void)
{
    return table.limit;
}

int nm_fd_find(enum nm_fd_kind kind, int from)
{
    for (int fd = from; fd < table.limit; fd++)
        if (table.entries[fd].kind == kind)
            return fd;
    return -1;
}

void nm_descriptors_start(void)
{
    spares = nm_keep(NM_FD_LIMIT * sizeof *spares);
    saved = nm_keep(sizeof *saved);
}

void nm_descriptors_stir(void)
{
    table.is_stirred = true;
    nm_epoll_rearm();
    nm_note_event();
}

bool nm_fd_is_silent(const struct nm_fd *entry)
{
    return entry->is_silent && !table.is_stirred;
}

/* Changes */

void nm_fd_note_change(long fd)
{
    table.changed[fd / WORD_BITS] |= (uint64_t)1 << fd % WORD_BITS;
    /* Even a spoilt member must drain what it shares with the saved ones. */
    if (!table.entries[fd].is_saved || spares[fd].fd || !(nm_session.can_rewind || nm_family))
        return;
    long copy = nm_sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, NM_FD_LIMIT);
    if (copy < 0)
        nm_session_spoil();
    else
        spares[fd] = (struct spare){ (int)copy, nm_sys(SYS_fcntl, fd, F_GETFD) == FD_CLOEXEC };
}

void nm_fd_note_flags(int fd)
{
    if (nm_fd(fd)->is_saved && table.flag_change_count < MAX_FLAG_CHANGES) {
        table.flag_changes[table.flag_change_count].fd = fd;
        table.flag_changes[table.flag_change_count++].flags = (int)nm_sys(SYS_fcntl, fd, F_GETFL);
    }
}

static void clear_entry(long fd)
{
    nm_fd_set_kind(fd, NM_FD_UNKNOWN);
    table.entries[fd] = (struct nm_fd){ 0 };
}

static long close_for_real(long fd)
{
    nm_fd_note_change(fd);
    clear_entry(fd);
    return nm_sys(SYS_close, fd);
}

void nm_descriptors_flush(void)
{
    for (int fd = 0; nm_fd_any(NM_FD_CLOSED) && (fd = nm_fd_find(NM_FD_CLOSED, fd)) >= 0;)
        close_for_real(fd);
}

long nm_fd_opened(long fd, enum nm_fd_kind kind)
{
    if (fd < 0)
        return fd;
    if (fd >= NM_FD_LIMIT)
        nm_session_give_up("it has too many descriptors open");
    clear_entry(fd);
    nm_fd_set_kind(fd, kind);
    nm_fd_note_change(fd);
    return fd;
}

static void copy_entry(long fd, struct nm_fd entry)
{
    nm_fd_opened(fd, entry.kind);
    entry.is_saved = entry.is_silent = false;
    table.entries[fd] = entry;
}

void nm_fd_inherit(long fd, const struct nm_fd *entry)
{
    copy_entry(fd, *entry);
    if (entry->kind == NM_FD_FILE || entry->kind == NM_FD_EPOLL)
        table.entries[fd].serial = 0;
}

static long close_descriptor(long fd)
{
    struct nm_fd *entry = nm_fd(fd);
    if (entry->kind == NM_FD_CLOSED)
        return -EBADF;
    if (entry->kind == NM_FD_UNKNOWN)
        return nm_sys(SYS_close, fd);
    nm_epoll_forget((int)fd);
    if (!entry->is_saved) {
        if (entry->kind == NM_FD_CHANNEL)
            nm_descriptors_stir();
        NM_PROGRESS->kernel_calls++;
        return close_for_real(fd);
    }
    /* The saved process keeps it open anyway, and most sessions end soon after closing one. */
    nm_fd_set_kind(fd, NM_FD_CLOSED);
    return 0;
}

/* Files */

/* Putting files back may have replaced this one with another of the same name. */
static void reopen_if_replaced(long fd)
{
    static char path[PATH_MAX];
    static const char mark[] = " (deleted)";
    struct stat status = { 0 };
    if (nm_sys(SYS_fstat, fd, &status) < 0 || status.st_nlink > 0)
        return;
    char link[32] = "self/fd/";
    nm_append_number(link, sizeof link, (unsigned long)fd);
    long size = nm_sys(SYS_readlinkat, NM_PROC_FD, link, path, sizeof path);
    if (size < (long)sizeof mark)
        return;
    path[size - (long)(sizeof mark - 1)] = '\0';
    long fresh = nm_sys(SYS_open, path, nm_sys(SYS_fcntl, fd, F_GETFL));
    if (fresh < 0)
        return;
    nm_sys(SYS_dup3, fresh, fd, nm_sys(SYS_fcntl, fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0);
    nm_sys(SYS_close, fresh);
}

/* Every fork, of every slot, shares the offset. So each session sets it before its first use. */
void nm_fd_place(long fd)
{
    struct nm_fd *entry = nm_fd(fd);
    if (entry->kind != NM_FD_FILE || !entry->is_saved || entry->is_placed)
        return;
    entry->is_placed = true;
    if (entry->is_young)
        reopen_if_replaced(fd);
    nm_sys(SYS_lseek, fd, entry->offset, SEEK_SET);
}

/* Saving and undoing */

void nm_descriptors_prepare_to_save(void)
{
    for (int fd = 0; fd < table.limit; fd++) {
        struct nm_fd *entry = &table.entries[fd];
        if (entry->kind == NM_FD_FILE && (!entry->is_saved || entry->is_placed))
            entry->offset = nm_sys(SYS_lseek, fd, 0, SEEK_CUR);
        else if (entry->kind >= NM_FD_CHANNEL && entry->kind <= NM_FD_RELATIVE)
            entry->is_silent = nm_sys(SYS_poll, (&(struct pollfd){ fd, POLLIN, 0 }), 1, 0) == 0;
    }
}

void nm_descriptors_save(void)
{
    nm_session_spoil();
    nm_descriptors_flush();
    for (int fd = 0; fd < NM_FD_LIMIT; fd++) {
        if (spares[fd].fd)
            nm_sys(SYS_close, spares[fd].fd);
        spares[fd].fd = 0;
    }
    for (int fd = 0; fd < table.limit; fd++) {
        table.entries[fd].is_saved = table.entries[fd].kind != NM_FD_UNKNOWN;
        table.entries[fd].is_placed = false;
        saved->is_silent[fd] = table.entries[fd].is_silent;
        saved->ends[fd] = table.entries[fd].end;
    }
    saved->limit = table.limit;
    memset(table.changed, 0, sizeof table.changed);
    table.flag_change_count = 0;
    table.is_stirred = false;
}

/* Takes out some bytes, or else a caller. */
static bool discard_input(int fd)
{
    static char bytes[NM_PAGE_SIZE];
    long size = nm_sys(SYS_read, fd, bytes, sizeof bytes);
    long caller = size < 0 ? nm_sys(SYS_accept, fd, NULL, NULL) : -1;
    return size > 0 || (caller >= 0 && nm_sys(SYS_close, caller) == 0);
}

static void drain(int fd, uint16_t end)
{
    struct pollfd look = { fd, POLLIN, 0 };
    if (end && !nm_family->ends[end % NM_MAX_ENDS].may_have_input)
        return;
    while (nm_sys(SYS_poll, &look, 1, 0) > 0 && (look.revents & POLLIN) && discard_input(fd))
        continue;
}

static bool put_back(int fd)
{
    const struct spare *spare = &spares[fd];
    if (spare->fd)
        return nm_sys(SYS_dup3, spare->fd, fd, spare->closes_on_exec ? O_CLOEXEC : 0) == fd;
    if (table.entries[fd].kind != NM_FD_UNKNOWN && !table.entries[fd].is_saved)
        nm_sys(SYS_close, fd);
    return true;
}

bool nm_descriptors_undo(void)
{
    bool is_undone = true;
    for (int word = 0; word * WORD_BITS < table.limit; word++)
        for (uint64_t bits = table.changed[word]; bits; bits &= bits - 1)
            is_undone &= put_back(word * WORD_BITS + __builtin_ctzll(bits));
    for (size_t i = table.flag_change_count; i-- > 0;)
        nm_sys(SYS_fcntl, table.flag_changes[i].fd, F_SETFL, table.flag_changes[i].flags);
    for (int fd = 0; fd < saved->limit && (table.is_stirred || nm_family); fd++)
        if (saved->is_silent[fd])
            drain(fd, saved->ends[fd]);
    return is_undone;
}

/* Calls */

long nm_on_close(struct nm_syscall *call)
{
    return close_descriptor((int)call->args[0]);
}

long nm_on_close_range(struct nm_syscall *call)
{
    for (unsigned fd = (unsigned)call->args[0];
         fd <= (unsigned)call->args[1] && fd < (unsigned)table.limit; fd++) {
        if (table.entries[fd].kind == NM_FD_UNKNOWN)
            continue;
        if (call->args[2] & CLOSE_ON_EXEC_INSTEAD) {
            nm_fd_note_change(fd);
            nm_sys(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
        } else {
            close_descriptor(fd);
        }
    }
    return 0;
}

static long copied(long from, long to)
{
    if (to >= 0)
        copy_entry(to, *nm_fd(from));
    return to;
}

long nm_on_dup(struct nm_syscall *call)
{
    nm_descriptors_flush();
    nm_fd_place(call->args[0]);
    return copied(call->args[0], nm_pass(call));
}

/* dup2 too. */
long nm_on_dup3(struct nm_syscall *call)
{
    int from = (int)call->args[0], to = (int)call->args[1];
    if (to < 0 || to >= NM_FD_LIMIT)
        return -EBADF;
    if (from == to)
        return nm_pass(call);
    nm_fd_place(from);
    nm_epoll_forget(to);
    nm_fd_note_change(to);
    return copied(from, nm_pass(call));
}
