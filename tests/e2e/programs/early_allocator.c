/* An allocator that, like a sanitizer's, starts before any library's constructor, and calls
 * functions that the shim hooks. It aborts if one of them turns to the loader. */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

static volatile int is_inside;

void *dlsym(void *restrict handle, const char *restrict name)
{
    if (is_inside)
        abort();
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real(handle, name);
}

void *malloc(size_t size)
{
    if (is_inside++)
        abort();
    struct timespec exact;
    struct timeval rough;
    sigset_t blocked;
    char name[16];
    if (clock_gettime(CLOCK_MONOTONIC, &exact) != 0 || gettimeofday(&rough, NULL) != 0 ||
        time(NULL) <= 0 || sigprocmask(SIG_BLOCK, NULL, &blocked) != 0 ||
        prctl(PR_GET_NAME, name) != 0 || strcmp(name, "") == 0 || strstr(name, "/") != NULL ||
        close(-1) == 0)
        abort();
    is_inside--;
    return __libc_malloc(size);
}

static void start_early(void)
{
    void *volatile block = malloc(1);
    free(block);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = start_early;
