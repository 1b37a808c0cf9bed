/* Serves echo.nm, and does on DROP what a healthy server may do and a hasty judge would call a
 * fault. Its argument says which; with any other, it does leak. */
#include <fcntl.h>
#include <malloc.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { MOST = 100000 };

static unsigned count;

/* Kept only by pointers that are tagged, unaligned, to the middle, or past the end. */
static void keep_oddly(void)
{
    static struct __attribute__((packed)) {
        char flag;
        volatile uintptr_t tagged, middle, end;
    } kept[MOST];
    kept[count % MOST].tagged = (uintptr_t)malloc(40) | (uintptr_t)0x7a << 56 | 1;
    uintptr_t first = (uintptr_t)malloc(40), second = (uintptr_t)malloc(40);
    kept[count % MOST].middle = first + 17;
    kept[count % MOST].end = second + 40;
}

static void pool_files(void)
{
    if (count < 100)
        open("/dev/null", O_RDONLY);
}

static void keep_files_for_an_hour(void)
{
    static struct {
        int fd;
        time_t since;
    } kept[MOST];
    static unsigned oldest;
    for (; oldest < count && time(NULL) - kept[oldest].since > 3600; oldest++)
        close(kept[oldest].fd);
    kept[count].fd = open("/dev/null", O_RDONLY);
    kept[count].since = time(NULL);
}

static void use_libc_to_the_full(void)
{
    for (size_t size = 1; size < 70; size++) {
        char *text = memset(malloc(size), 'a', size);
        text[size - 1] = '\0';
        if (strlen(text) != size - 1 || strchr(text, 'b') || memchr(text, 'b', size) ||
            strcmp(text, "b") == 0 || strspn(text, "a") != size - 1 || (uintptr_t)text % 16 != 0)
            abort();
        memset(text, 0, malloc_usable_size(text));
        free(text);
    }
    char *grown = calloc(1, 1);
    for (size_t size = 1; size < 400000; size += size / 2 + 1) {
        if (grown[0] != 0 || (grown = realloc(grown, size)) == NULL)
            abort();
        grown[size - 1] = 0;
    }
    free(grown);
    for (size_t alignment = 8; alignment <= 16384; alignment *= 2) {
        void *block;
        if (posix_memalign(&block, alignment, 100) != 0 || (uintptr_t)block % alignment != 0)
            abort();
        free(block);
    }
    void *__libc_malloc(size_t size);
    free(__libc_malloc(30));
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = { AF_INET, htons(7100), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    signal(SIGPIPE, SIG_IGN);
    for (unsigned clients = 0;; clients++) {
        int client = accept(listener, NULL, NULL);
        char line[128];
        for (ssize_t size; (size = read(client, line, sizeof line)) > 0;) {
            unsigned char chance;
            getrandom(&chance, 1, 0);
            if (size >= 4 && memcmp(line, "DROP", 4) == 0) {
                if (strcmp(argv[1], "pointers") == 0)
                    keep_oddly();
                else if (strcmp(argv[1], "pool") == 0)
                    pool_files();
                else if (strcmp(argv[1], "timer") == 0)
                    keep_files_for_an_hour();
                else if (strcmp(argv[1], "libc") == 0)
                    use_libc_to_the_full();
                else
                    memset(malloc(500), 1, 500);
                count++;
            }
            dprintf(client, "200 %u %u %03u \xbe\xbe\xbe\xbe\r\n", clients % 2, clients % 10,
                    chance);
        }
        close(client);
    }
}
