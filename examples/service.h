/* What the example servers share: the command line, the process models and the input buffer.
 * A server supplies a protocol. Its faults are there only when PLANTED is 1. */
#ifndef EXAMPLES_SERVICE_H
#define EXAMPLES_SERVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { INPUT_SIZE = 1 << 17 };

struct client {
    int fd;
    bool done;     /* set it to close the connection */
    void *session; /* the protocol's own; zeroes at first */
    size_t input_size;
    char input[INPUT_SIZE];
};

struct protocol {
    uint16_t port;
    size_t session_size;
    void (*greet)(struct client *client);  /* may be NULL */
    void (*finish)(struct client *client); /* may be NULL */
    /* Gives the size of the message that it handled, or 0 while that is incomplete. */
    size_t (*handle)(struct client *client, char *input, size_t size);
    const char *model; /* the default; NULL for one connection at a time */
};

/* A server's whole main function. */
int serve(const struct protocol *protocol, char **argv);

void send_bytes(struct client *client, const void *bytes, size_t size);
void send_line(struct client *client, const char *text);

/* Ends the first line with a zero byte in place of its line end. Gives its former size, or 0. */
size_t cut_line(char *input, size_t size);

/* Ends the text at its first space, and gives what follows that. */
char *cut_word(char *text);

/* A socket that listens on 127.0.0.1, or -1. Port 0 is any that is free. */
int listen_on(uint16_t port, int flags);

/* A buffer with an unmapped page after it, so that an overflow always crashes, and in one place. */
volatile char *fenced_buffer(size_t size);

#endif
