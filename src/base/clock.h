/* A clock that only goes forward. It stops and measures a campaign, and never steers one. */
#ifndef NM_BASE_CLOCK_H
#define NM_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t nm_clock_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline double nm_clock_seconds(void)
{
    return (double)nm_clock_nanoseconds() / 1e9;
}

#endif
