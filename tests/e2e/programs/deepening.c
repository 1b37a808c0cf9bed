/* Each byte of a key that is right doubles the turns of a loop, and nothing else: no branch tells
 * how many were. The sixth divides by zero. */
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

static volatile int work;

static int unlock(const unsigned char *key)
{
    int right = 1, depth = 0;
#define TRY(i, nibble) (right &= (unsigned)(((key[i] & 15) ^ (nibble)) - 1) >> 31, depth += right)
    TRY(0, 3), TRY(1, 12), TRY(2, 7), TRY(3, 0), TRY(4, 9), TRY(5, 5);
    for (int turns = 0; turns < 5 << depth; turns++)
        work++;
    return 600 / (6 - depth);
}

int main(void)
{
    int listener = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in address = { AF_INET, htons(7474), { htonl(INADDR_LOOPBACK) } };
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    for (;;) {
        unsigned char key[8] = { 0 };
        socklen_t size = sizeof address;
        recvfrom(listener, key, sizeof key, 0, (struct sockaddr *)&address, &size);
        work = unlock(key);
        sendto(listener, "ok", 2, 0, (struct sockaddr *)&address, size);
    }
}
