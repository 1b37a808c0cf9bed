/* Epoll sets. The kernel's would be shared by every fork, so the library keeps them. */
#include "descriptors.h"

#include <sys/epoll.h>

enum { MAX_INTERESTS = 512, MAX_NESTING = 4, POLL_EVENTS = 0xffff };

struct interest {
    uint32_t set;
    int fd;
    uint32_t events;   /* 0 once a one-shot has fired */
    uint32_t reported; /* an edge is whatever else becomes ready */
    uint64_t data;
};

static struct {
    uint32_t last_set;
    unsigned nesting;
    size_t count;
    struct interest items[MAX_INTERESTS];
} interests;

static void add_interest(struct interest interest)
{
    if (interests.count == MAX_INTERESTS)
        nm_session_give_up("it watches too many descriptors");
    interests.items[interests.count++] = interest;
}

static void remove_interest(size_t index)
{
    for (interests.count--; index < interests.count; index++)
        interests.items[index] = interests.items[index + 1];
}

static uint64_t take_field(const char **text, const char *name, unsigned base)
{
    const char *found = nm_find_text(*text, name);
    if (!found)
        return 0;
    for (*text = found; *name; name++)
        ++*text;
    return nm_take_number(text, base);
}

void nm_epoll_adopt(int fd)
{
    uint32_t set = nm_fd(fd)->serial = ++interests.last_set;
    char path[32] = "self/fdinfo/";
    nm_append_number(path, sizeof path, (unsigned)fd);
    const char *text = nm_read_proc(path);
    while (text && nm_find_text(text, "tfd:")) {
        struct interest interest = { .set = set, .fd = (int)take_field(&text, "tfd:", 10) };
        interest.events = (uint32_t)take_field(&text, "events:", 16);
        interest.data = take_field(&text, "data:", 16);
        add_interest(interest);
    }
}

void nm_epoll_forget(int fd)
{
    for (size_t i = interests.count; i-- > 0;)
        if (interests.items[i].fd == fd)
            remove_interest(i);
}

/* Room to write never runs out, so only input gives new edges. A needless one does no harm. */
void nm_epoll_rearm(void)
{
    for (size_t i = 0; i < interests.count; i++)
        interests.items[i].reported &= EPOLLOUT | EPOLLWRNORM;
}

static uint32_t due_events(struct interest *interest, unsigned *on)
{
    struct pollfd look = { interest->fd, (short)(interest->events & POLL_EVENTS), 0 };
    if (!look.events || !nm_poll_now(&look, 1, on) || (look.revents & POLLNVAL))
        return 0;
    uint32_t ready = (uint16_t)look.revents;
    return !(interest->events & EPOLLET) || (ready & ~interest->reported) ? ready : 0;
}

bool nm_epoll_is_ready(const struct nm_fd *set, unsigned *on)
{
    if (interests.nesting == MAX_NESTING)
        return false;
    bool is_ready = false;
    interests.nesting++;
    for (size_t i = 0; i < interests.count; i++)
        if (interests.items[i].set == set->serial && due_events(&interests.items[i], on))
            is_ready = true;
    interests.nesting--;
    *on |= NM_ON_IDLE_FD;
    return is_ready;
}

/* Calls */

long nm_on_epoll_create(struct nm_syscall *call)
{
    nm_descriptors_flush();
    long fd = nm_fd_opened(nm_pass(call), NM_FD_EPOLL);
    if (fd >= 0)
        nm_fd(fd)->serial = ++interests.last_set;
    return fd;
}

long nm_on_epoll_ctl(struct nm_syscall *call)
{
    int operation = (int)call->args[1], fd = (int)call->args[2];
    enum nm_fd_kind kind = nm_fd(fd)->kind;
    const struct nm_fd *set = nm_fd(call->args[0]);
    if (set->kind != NM_FD_EPOLL || kind == NM_FD_CLOSED || kind == NM_FD_FILE)
        return kind == NM_FD_FILE ? -EPERM : -EBADF;
    size_t i = 0;
    while (i < interests.count &&
           (interests.items[i].set != set->serial || interests.items[i].fd != fd))
        i++;
    bool exists = i < interests.count;
    if (exists == (operation == EPOLL_CTL_ADD))
        return exists ? -EEXIST : -ENOENT;
    if (operation == EPOLL_CTL_DEL) {
        remove_interest(i);
        return 0;
    }
    const struct epoll_event *event = (const struct epoll_event *)call->args[3];
    struct interest interest = { set->serial, fd, event->events | EPOLLHUP, 0, event->data.u64 };
    if (exists)
        interests.items[i] = interest;
    else
        add_interest(interest);
    nm_note_event();
    return 0;
}

static long look_for_epoll(struct nm_syscall *call, unsigned *on, bool is_last)
{
    (void)is_last;
    const struct nm_fd *set = nm_fd(call->args[0]);
    struct epoll_event *out = (struct epoll_event *)call->args[1];
    int most = (int)call->args[2];
    if (set->kind != NM_FD_EPOLL || most <= 0)
        return -EINVAL;
    *on |= NM_ON_IDLE_FD;
    long count = 0;
    for (size_t i = 0; i < interests.count && count < most; i++) {
        struct interest *interest = &interests.items[i];
        uint32_t events = interest->set == set->serial ? due_events(interest, on) : 0;
        if (!events)
            continue;
        out[count++] = (struct epoll_event){ events, { .u64 = interest->data } };
        interest->reported = events;
        if (interest->events & EPOLLONESHOT)
            interest->events = 0;
    }
    return count;
}

/* epoll_pwait and epoll_pwait2 too. */
long nm_on_epoll_wait(struct nm_syscall *call)
{
    int64_t deadline = call->number == SYS_epoll_pwait2
                           ? nm_deadline_after((const struct timespec *)call->args[3])
                           : nm_deadline_in_milliseconds((int)call->args[3]);
    const uint64_t *mask = call->number == SYS_epoll_wait ? NULL : (const uint64_t *)call->args[4];
    return nm_poll_until(call, look_for_epoll, deadline, mask);
}
