/* doorway WAY: serves echo.nm behind one of the less usual ways in. A long line kills it. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { PORT = 7100, OUR_PORT = 7101 };

static const char *way;

static bool is(const char *name)
{
    return strcmp(way, name) == 0;
}

static const char *answer(const char *line, ssize_t size)
{
    if (size > 300)
        raise(SIGSEGV);
    return strncmp(line, "SAY ", 4) == 0 ? "200 ok\r\n" : "500 no\r\n";
}

static int open_port(int type)
{
    const char *host = is("group") || is("joined") ? "239.1.2.3"
                       : is("broadcast")           ? "255.255.255.255"
                       : is("address")             ? "10.1.2.3"
                                                   : "0.0.0.0";
    struct ip_mreq group = { { inet_addr(host) } };
    struct sockaddr_in address = { AF_INET, htons(PORT), { is("joined") ? 0 : inet_addr(host) } };
    int fd = socket(AF_INET, type, 0), on = 1;
    bool has_failed =
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        (is("device") && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "eth0", 5)) ||
        (is("deferred") &&
         setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){ 30 }, sizeof on)) ||
        (host[1] == '3' && setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof group)) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) ||
        (type == SOCK_STREAM && listen(fd, 8));
    if (has_failed)
        _exit(1);
    return fd;
}

static void serve_datagrams(int fd)
{
    for (;;) {
        char line[512] = "";
        struct sockaddr_in from = { 0 };
        socklen_t size = sizeof from;
        ssize_t got = recvfrom(fd, line, sizeof line, 0, (struct sockaddr *)&from, &size);
        if (is("only-from") && from.sin_port != htons(OUR_PORT))
            continue;
        if (is("reply-to"))
            from.sin_port = htons(OUR_PORT);
        sendto(fd, answer(line, got), 8, 0, (struct sockaddr *)&from, size);
    }
}

int main(int argc, char **argv)
{
    char line[512];
    way = argv[argc - 1];
    signal(SIGPIPE, SIG_IGN);
    if (is("raw"))
        return (int)read(socket(AF_INET, SOCK_RAW, IPPROTO_GRE), line, sizeof line);
    if (!is("deferred") && !is("address") && !is("device"))
        serve_datagrams(open_port(SOCK_DGRAM));
    for (int listener = open_port(SOCK_STREAM);;) {
        int client = accept(listener, NULL, NULL);
        for (ssize_t got; (got = read(client, line, sizeof line)) > 0;)
            send(client, answer(line, got), 8, 0);
        close(client);
    }
}
