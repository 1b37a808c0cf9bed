#include "models.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096 };

static const struct protocol *served;
static int count_file = -1;

static void send_parts(struct client *client, struct iovec *parts, size_t count)
{
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
    if (sendmsg(client->fd, &message, MSG_NOSIGNAL) < 0)
        client->done = true;
}

void send_bytes(struct client *client, const void *bytes, size_t size)
{
    send_parts(client, &(struct iovec){ (void *)bytes, size }, 1);
}

void send_line(struct client *client, const char *text)
{
    struct iovec parts[] = { { (void *)text, strlen(text) }, { "\r\n", 2 } };
    send_parts(client, parts, COUNT(parts));
}

size_t cut_line(char *input, size_t size)
{
    char *end = memchr(input, '\n', size);
    if (end == NULL)
        return 0;
    end[end > input && end[-1] == '\r' ? -1 : 0] = '\0';
    return (size_t)(end + 1 - input);
}

char *cut_word(char *text)
{
    char *rest = strchrnul(text, ' ');
    if (*rest != '\0')
        *rest++ = '\0';
    return rest;
}

volatile char *fenced_buffer(size_t size)
{
    char *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, PAGE, PROT_READ | PROT_WRITE) != 0)
        err(1, "mapping a buffer");
    return pages + PAGE - size;
}

struct client *client_open(int fd)
{
    struct client *client = malloc(sizeof *client);
    if (client == NULL || (client->session = calloc(1, served->session_size)) == NULL)
        err(1, "accepting a client");
    client->fd = fd;
    client->done = false;
    client->input_size = 0;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (served->greet != NULL)
        served->greet(client);
    return client;
}

/* A mutated message may hold any number of lines, so a message is whatever arrives together. It is
 * written down at once, since the session may never reach its end. */
static void count_message(const struct client *client)
{
    int unread = 0;
    if (ioctl(client->fd, FIONREAD, &unread) == 0 && unread == 0 && write(count_file, "1\n", 2) < 0)
        err(1, "counting a message");
}

bool client_read(struct client *client)
{
    /* A message that overfills the buffer loses its start. */
    if (client->input_size == INPUT_SIZE)
        client->input_size = 0;
    ssize_t got =
        read(client->fd, client->input + client->input_size, INPUT_SIZE - client->input_size);
    if (got <= 0)
        return false;
    if (count_file >= 0)
        count_message(client);
    size_t size = client->input_size + (size_t)got, at = 0, used;
    while (!client->done && (used = served->handle(client, client->input + at, size - at)) > 0)
        at += used;
    client->input_size = size - at;
    memmove(client->input, client->input + at, client->input_size);
    return !client->done;
}

void client_close(struct client *client)
{
    if (served->finish != NULL)
        served->finish(client);
    close(client->fd);
    free(client->session);
    free(client);
}

int listen_on(uint16_t port, int flags)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | flags, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 64) == 0)
        return fd;
    close(fd);
    return -1;
}

static int usage(const char *program)
{
    fprintf(stderr, "usage: %s [--model loop|fork|thread|epoll] [--port N] [--count FILE]\n",
            program);
    return 2;
}

int serve(const struct protocol *protocol, char **argv)
{
    const struct model *model = find_model(protocol->model != NULL ? protocol->model : "loop");
    long port = protocol->port;
    for (char **option = argv + 1; *option != NULL; option += 2) {
        const char *value = option[1];
        if (value == NULL)
            return usage(argv[0]);
        if (strcmp(*option, "--model") == 0)
            model = find_model(value);
        else if (strcmp(*option, "--port") == 0)
            port = strtol(value, NULL, 10);
        else if (strcmp(*option, "--count") != 0)
            return usage(argv[0]);
        else if ((count_file = open(value, O_WRONLY | O_CREAT | O_APPEND, 0644)) < 0)
            err(1, "%s", value);
    }
    if (model == NULL || port < 1 || port > UINT16_MAX)
        return usage(argv[0]);
    served = protocol;
    int listener = listen_on((uint16_t)port, 0);
    if (listener >= 0)
        model->run(listener);
    err(1, "serving port %ld", port);
}
