/* Checks the processor's flags after comparisons of what it is sent. Under a probe it is the shim
 * that works those out, and a wrong one ends in abort(). One value, far from any that is sent, ends
 * in a trap instead, which shows that the comparisons were probed. */
#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { CARRY = 1, PARITY = 4, ZERO = 64, SIGN = 128, OVERFLOW = 2048 };

/* `sub` and `and` give the same flags, and are never carried out by the shim. */
#define CHECK(type, left, right)                                                                   \
    do {                                                                                           \
        type a = (type)(left), b = (type)(right), spare = a, other = a;                            \
        uint64_t flags[4];                                                                         \
        __asm__ volatile("lea -128(%%rsp), %%rsp\n"                                                \
                         "cmp %[b], %[a]; pushf; pop %0\n"                                         \
                         "sub %[b], %[spare]; pushf; pop %1\n"                                     \
                         "test %[b], %[a]; pushf; pop %2\n"                                        \
                         "and %[b], %[other]; pushf; pop %3\n"                                     \
                         "lea 128(%%rsp), %%rsp"                                                   \
                         : "=&r"(flags[0]), "=&r"(flags[1]), "=&r"(flags[2]),                      \
                           "=&r"(flags[3]), [spare] "+&r"(spare), [other] "+&r"(other)             \
                         : [a] "r"(a), [b] "r"(b));                                                \
        wrong |= (flags[0] ^ flags[1]) | (flags[2] ^ flags[3]);                                    \
    } while (0)

static void compare(uint64_t left, uint64_t right)
{
    uint64_t wrong = 0;
    CHECK(uint8_t, left, right);
    CHECK(uint16_t, left, right);
    CHECK(uint32_t, left, right);
    CHECK(uint64_t, left, right);
    if (wrong & (CARRY | PARITY | ZERO | SIGN | OVERFLOW))
        abort();
}

int main(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in address = { AF_INET, htons(7474), { htonl(INADDR_LOOPBACK) } };
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    for (;;) {
        uint64_t words[2] = { 0 };
        socklen_t size = sizeof address;
        recvfrom(fd, words, sizeof words, 0, (struct sockaddr *)&address, &size);
        compare(words[0], words[1]);
        if (words[0] - 77 == 0x0123456789abcdefU)
            __builtin_trap();
        sendto(fd, "ok", 2, 0, (struct sockaddr *)&address, size);
    }
}
