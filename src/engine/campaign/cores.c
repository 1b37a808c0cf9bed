#include "engine/campaign/cores.h"

#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* An abstract socket name is a lock that leaves no file and dies with its holder. */
static bool lock_core(int core)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "nearmiss-core-%d", core);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    if (bind(fd, (const struct sockaddr *)&name, sizeof name) == 0)
        return true;
    close(fd);
    return false;
}

bool nm_core_claim(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    /* From the core that the kernel chose for us, which is likely an idle one. */
    int first = sched_getcpu();
    for (int i = 0; first >= 0 && i < CPU_SETSIZE; i++) {
        int core = (first + i) % CPU_SETSIZE;
        if (!CPU_ISSET(core, &allowed) || !lock_core(core))
            continue;
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(core, &only);
        return sched_setaffinity(0, sizeof only, &only) == 0;
    }
    return false;
}
