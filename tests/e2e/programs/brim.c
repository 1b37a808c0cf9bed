/* Faults at the limits of a message. Its argument picks what it serves:
 *   datagram  fails on the largest datagram
 *   varint    fails on a whole message whose size takes four bytes
 *   lines     fails on MOVE with one argument, and starts a reply with the word it got */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned char bytes[1 << 22];

static void serve_datagrams(int server)
{
    for (;;) {
        struct sockaddr_in from;
        socklen_t size = sizeof from;
        if (recvfrom(server, bytes, sizeof bytes, 0, (struct sockaddr *)&from, &size) == 65507)
            abort();
        sendto(server, "ok\n", 3, 0, (struct sockaddr *)&from, size);
    }
}

static void serve_varints(FILE *in, int client)
{
    while (getc(in) != EOF) {
        size_t size = 0;
        int byte = 0x80;
        for (int shift = 0; shift < 28 && byte >= 0x80; shift += 7)
            size |= (size_t)((byte = getc(in)) & 0x7f) << shift;
        if (size > sizeof bytes || fread(bytes, 1, size, in) != size)
            return;
        if (size >= 1 << 21)
            abort();
        send(client, "ok\n", 3, MSG_NOSIGNAL);
    }
}

static void serve_lines(FILE *in, int client)
{
    char line[256], reply[300];
    while (fgets(line, sizeof line, in) != NULL) {
        if (strcmp(line, "MOVE here\r\n") == 0)
            abort();
        const char *word = strtok(line, " \r\n");
        send(client, reply, sprintf(reply, "%s ok\r\n", word ? word : "nothing"), MSG_NOSIGNAL);
    }
}

int main(int count, char **arguments)
{
    int mode = count > 1 ? arguments[1][0] : 'l';
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int server = socket(AF_INET, mode == 'd' ? SOCK_DGRAM : SOCK_STREAM, 0);
    if (bind(server, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    if (mode == 'd')
        serve_datagrams(server);
    for (listen(server, 8);;) {
        int client = accept(server, NULL, NULL);
        FILE *in = fdopen(client, "r");
        (mode == 'v' ? serve_varints : serve_lines)(in, client);
        fclose(in);
    }
}
