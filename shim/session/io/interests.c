#include "session/io/interests.h"

#include "session/base/proc.h"
#include "session/base/state.h"

#include <sys/epoll.h>

struct nm_interests nm_interests;

void nm_interest_add(struct nm_interest interest)
{
    if (nm_interests.count == NM_MAX_INTERESTS)
        nm_session_give_up("it watches too many descriptors");
    nm_interests.items[nm_interests.count++] = interest;
}

void nm_interest_remove(size_t index)
{
    for (nm_interests.count--; index < nm_interests.count; index++)
        nm_interests.items[index] = nm_interests.items[index + 1];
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

uint32_t nm_epoll_adopt(int fd)
{
    uint32_t set = ++nm_interests.last_set;
    char path[32] = "self/fdinfo/";
    nm_append_number(path, sizeof path, (unsigned)fd);
    const char *text = nm_read_proc(path);
    while (text && nm_find_text(text, "tfd:")) {
        struct nm_interest interest = { .set = set, .fd = (int)take_field(&text, "tfd:", 10) };
        interest.events = (uint32_t)take_field(&text, "events:", 16);
        interest.data = take_field(&text, "data:", 16);
        nm_interest_add(interest);
    }
    return set;
}

void nm_epoll_forget(int fd)
{
    for (size_t i = nm_interests.count; i-- > 0;)
        if (nm_interests.items[i].fd == fd)
            nm_interest_remove(i);
}

/* Room to write never runs out, so only input gives new edges. A needless one does no harm. */
void nm_epoll_rearm(void)
{
    for (size_t i = 0; i < nm_interests.count; i++)
        nm_interests.items[i].reported &= EPOLLOUT | EPOLLWRNORM;
}
