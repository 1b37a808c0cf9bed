#include "process/no_way_in.h"

#include "base/fd.h"

#include <sys/stat.h>

static bool reads_standard_input(struct nm_server *server)
{
    struct stat input;
    if (fstat(server->keeper.input, &input) != 0)
        return false;
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++)
        if (nm_wait_is_on_pipe(task, input.st_ino, &server->text))
            return true;
    return false;
}

/* The kernel's name for the kind of a socket that a task waits on, and that we cannot call. */
static bool find_strange_socket(struct nm_server *server, char kind[NM_SOCKET_KIND_SIZE])
{
    static const char *const strange[] = { "SCTP", "RAW", "PACKET", "DCCP", "AF_VSOCK", "CAN" };
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++)
        for (size_t i = 0; i < NM_COUNT(strange); i++)
            if (nm_wait_socket_kind(task, strange[i], kind, &server->text))
                return true;
    return false;
}

/* A column of the line of figures that follows the line of names in /proc/net/snmp. */
static uint64_t count_of(const char *table, const char *row, unsigned column)
{
    const char *names = strstr(table, row), *at = names != NULL ? strstr(names + 1, row) : NULL;
    uint64_t value = 0;
    for (at = at != NULL ? at + strlen(row) : NULL; at != NULL && column-- > 0;)
        value = (uint64_t)strtoll(at, (char **)&at, 10);
    return value;
}

static bool has_called_out(struct nm_server *server)
{
    enum { TCP_ACTIVE_OPENS = 5, UDP_NO_PORTS = 2 };
    if (server->config.no_sandbox ||
        !nm_proc_read(&server->text, "%d/net/snmp", server->keeper.pid))
        return false;
    const char *table = nm_buffer_text(&server->text);
    return count_of(table, "\nTcp:", TCP_ACTIVE_OPENS) + count_of(table, "\nUdp:", UDP_NO_PORTS) >
           0;
}

bool nm_waits_on_something_else(struct nm_server *server)
{
    char kind[NM_SOCKET_KIND_SIZE];
    return reads_standard_input(server) || find_strange_socket(server, kind);
}

void nm_explain_other_ways(struct nm_server *server, struct nm_buffer *text)
{
    char kind[NM_SOCKET_KIND_SIZE];
    if (reads_standard_input(server))
        nm_buffer_add_text(text, " It waits on its standard input: if it serves a session there, "
                                 "as under inetd, give --stdio.");
    if (find_strange_socket(server, kind))
        nm_buffer_printf(text, " It waits on a socket of the kind %s, which nearmiss cannot call.",
                         kind);
    if (has_called_out(server))
        nm_buffer_add_text(text, " It has tried to connect out: if it is a client, give --play "
                                 "server; if it needs a service of this machine, --forward.");
}
