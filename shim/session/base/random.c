#include "session/base/random.h"

#include <string.h>

static uint64_t random_state;

/* SplitMix64. */
void nm_fill_random(uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof random_state) {
        uint64_t word = random_state += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        word ^= word >> 31;
        memcpy(bytes + done, &word, NM_MIN(sizeof word, size - done));
    }
}

long nm_on_getrandom(struct nm_syscall *call)
{
    nm_fill_random((uint8_t *)call->args[0], (size_t)call->args[1]);
    return call->args[1];
}
