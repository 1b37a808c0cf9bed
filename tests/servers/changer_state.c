#include "changer.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 64, FDS_SHOWN = 32, SOMEONE = 1234 };

#define CHANGE(name) static void change_##name(const char *word __attribute__((unused)))
#define MEMORY (MAP_PRIVATE | MAP_ANONYMOUS)

static char *const new_mapping = (char *)0x200000000000;
static int counter, *on_heap, *shared, *in_file, reader, record, spare, channel[2], home, proc;
static __thread int of_thread;
static char *filled, *untouched, *reserved, *first_break;
static int (*plug_in_count)(int limit);

static void must(long result)
{
    if (result < 0)
        abort();
}

static void write_file(const char *name, int flags, const char *text)
{
    int fd = openat(home, name, O_WRONLY | flags, 0644);
    must(write(fd, text, strlen(text)));
    close(fd);
}

void changer_prepare(void)
{
    mkdir("files", 0755);
    must(chdir("files"));
    home = open(".", O_RDONLY);
    proc = open("/proc", O_RDONLY);
    mkdir("folder", 0755);
    write_file("text", O_CREAT, "abcdef");
    write_file("record", O_CREAT, "123456");
    reader = open("text", O_RDONLY);
    record = open("record", O_RDWR);
    spare = open("folder", O_RDONLY);
    must(pipe(channel));
    on_heap = calloc(1, sizeof *on_heap);
    filled =
        memset(mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MEMORY, -1, 0), 7, PAGES * PAGE);
    untouched = mmap(NULL, (size_t)1 << 28, PROT_READ | PROT_WRITE, MEMORY | MAP_NORESERVE, -1, 0);
    reserved = mmap(NULL, PAGES * PAGE, PROT_NONE, MEMORY, -1, 0);
    shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = 5;
    int locks = open(".", O_RDWR | O_TMPFILE, 0600);
    must(ftruncate(locks, sizeof *in_file));
    in_file = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, locks, 0); /* past its end */
    madvise(untouched, PAGE, MADV_WIPEONFORK);
    madvise(reserved, PAGE, MADV_DONTFORK);
    *untouched = 9;
    first_break = sbrk(0);
    *(void **)&plug_in_count = dlsym(dlopen("../changer-plug-in.so", RTLD_NOW), "plug_in_count");
}

/* Showing */

/* Its permissions and first byte, or "unmapped". */
static void show_page(FILE *out, const char *maps, const char *page)
{
    for (const char *line = maps; *line; line = strchr(line, '\n') + 1) {
        char *rest;
        size_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        /* Code may be put into a hole, and none of these pages is code. */
        if ((size_t)page >= start && (size_t)page < end && rest[3] != 'x') {
            fprintf(out, " %.3s:%d", rest + 1, rest[1] == 'r' ? *page : 0);
            return;
        }
    }
    fprintf(out, " unmapped");
}

static void show_memory(FILE *out)
{
    static char maps[1 << 16];
    int fd = openat(proc, "self/maps", O_RDONLY);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, maps + size, sizeof maps - 1 - size)) > 0;)
        size += (size_t)got;
    maps[size] = '\0';
    close(fd);
    fprintf(out, "memory %d %d %d %d %d %d", counter, *on_heap, *shared, *in_file, of_thread,
            untouched[1 << 27]);
    show_page(out, maps, filled + 5 * PAGE);
    show_page(out, maps, untouched);
    show_page(out, maps, reserved);
    show_page(out, maps, new_mapping);
    fprintf(out, " break %td", ((char *)sbrk(0) - first_break) >> 20);
}

static void show_descriptors(FILE *out)
{
    fprintf(out, "; descriptors");
    for (int fd = STDERR_FILENO + 1; fd < FDS_SHOWN; fd++) {
        struct stat about;
        if (fstat(fd, &about) == 0 && !S_ISSOCK(about.st_mode))
            fprintf(out, " %d:%o:%o:%d", fd, about.st_mode & S_IFMT, fcntl(fd, F_GETFL),
                    fcntl(fd, F_GETFD));
    }
    fprintf(out, " offset %ld pipe %d", lseek(reader, 0, SEEK_CUR),
            poll(&(struct pollfd){ channel[0], POLLIN }, 1, 0));
}

static void show_files(FILE *out)
{
    struct dirent **names;
    int count = scandirat(home, ".", &names, NULL, alphasort);
    fprintf(out, "; files");
    for (int i = 0; i < count; i++) {
        char text[32] = "";
        struct stat about = { 0 };
        int fd = openat(home, names[i]->d_name, O_RDONLY);
        if (names[i]->d_name[0] != '.' && fstat(fd, &about) == 0)
            fprintf(out, " %s:%o=%s", names[i]->d_name, about.st_mode,
                    read(fd, text, sizeof text - 1) > 0 ? text : "");
        close(fd);
        free(names[i]);
    }
    free(names);
}

static void show_process(FILE *out)
{
    char folder[256] = "";
    struct sigaction action;
    struct rlimit limit;
    sigset_t mask;
    mode_t mode = umask(0);
    unsigned seconds = alarm(0);
    umask(mode);
    alarm(seconds);
    sigaction(SIGUSR1, NULL, &action);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    getrlimit(RLIMIT_STACK, &limit);
    fprintf(out, "; in %s umask %o user %d ignores %d blocks %d alarm %d limit %lu",
            getcwd(folder, sizeof folder) ? strrchr(folder, '/') : "nothing", mode, geteuid(),
            action.sa_handler == SIG_IGN, sigismember(&mask, SIGUSR2), seconds > 0, limit.rlim_cur);
}

static void show(int fd)
{
    char text[2048] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    show_memory(out);
    show_descriptors(out);
    show_files(out);
    show_process(out);
    fclose(out);
    dprintf(fd, "%s\r\n", text);
}

/* Changing */

static void *count_and_end(void *unused)
{
    counter += 100;
    return unused;
}

/* clang-format off */
CHANGE(global) { counter++; }
CHANGE(heap) { ++*on_heap; }
CHANGE(shared) { ++*shared; }
CHANGE(mapped_file) { ++*in_file; }
CHANGE(thread_local) { of_thread++; }
CHANGE(fresh_page) { untouched[1 << 27]++; }
CHANGE(by_kernel) { must(pread(reader, filled + 5 * PAGE, 1, 0)); }
CHANGE(break) { memset(sbrk(2 << 20), 1, 2 << 20); }
CHANGE(map) { must((long)mmap(new_mapping, PAGE, PROT_READ, MEMORY | MAP_FIXED, -1, 0)); }
CHANGE(unmap) { munmap(filled, PAGES * PAGE); }
CHANGE(protect) { mprotect(filled, PAGES * PAGE, PROT_READ); }
CHANGE(drop) { madvise(filled, PAGES * PAGE, MADV_DONTNEED); }
CHANGE(map_over) { must((long)mmap(filled, PAGES * PAGE, PROT_READ | PROT_WRITE, MEMORY | MAP_FIXED, -1, 0)); }
CHANGE(commit) { mprotect(reserved, PAGE, PROT_READ | PROT_WRITE); ++*reserved; }
CHANGE(remap) { mremap(filled, PAGES * PAGE, PAGE, 0); }
CHANGE(open) { must(openat(home, "text", O_RDONLY)); }
CHANGE(close) { close(spare); }
CHANGE(reopen) { close(spare); must(openat(home, "text", O_RDONLY)); }
CHANGE(replace) { dup2(reader, spare); }
CHANGE(close_on_exec) { fcntl(spare, F_SETFD, FD_CLOEXEC); }
CHANGE(flags) { fcntl(channel[0], F_SETFL, O_NONBLOCK); }
CHANGE(offset) { must(read(reader, &(char){ 0 }, 1)); }
CHANGE(pipe) { must(write(channel[1], "x", 1)); }
CHANGE(overwrite) { must(write(record, word, strlen(word))); }
CHANGE(append) { write_file("text", O_APPEND, word); }
CHANGE(create) { write_file(word, O_CREAT, "new"); }
CHANGE(truncate) { write_file("text", O_TRUNC, ""); }
CHANGE(delete) { unlinkat(home, "text", 0); }
CHANGE(rename) { renameat(home, "folder", home, word); }
CHANGE(mode) { fchmodat(home, "text", 0600, 0); }
CHANGE(hold) { record = openat(home, word, O_RDWR | O_CREAT, 0644); }
CHANGE(enter) { mkdirat(home, word, 0755); must(chdir(word)); }
CHANGE(folder) { must(chdir("folder")); }
CHANGE(umask) { umask(0123); }
CHANGE(handler) { signal(SIGUSR1, SIG_IGN); }
CHANGE(mask) { sigset_t set = { 0 }; sigaddset(&set, SIGUSR2); sigprocmask(SIG_BLOCK, &set, NULL); }
CHANGE(alarm) { alarm(1000); }
CHANGE(user) { must(seteuid(SOMEONE)); }
CHANGE(user_for_good) { must(setuid(SOMEONE)); }
CHANGE(limit) { struct rlimit l; getrlimit(RLIMIT_STACK, &l); l.rlim_cur = 1 << 20; setrlimit(RLIMIT_STACK, &l); }
CHANGE(unknown_call) { must(prctl(PR_SET_TIMERSLACK, 12345)); counter++; }
CHANGE(root) { must(chroot(".")); }
CHANGE(thread) { pthread_t t; pthread_create(&t, NULL, count_and_end, NULL); pthread_join(t, NULL); }
CHANGE(helper) { must(system("echo helped > made")); }
CHANGE(plug_in) { counter += plug_in_count(10); }
CHANGE(guess) { counter += strcmp(word, "swordfish") == 0; }

#define ROW(name) { #name, change_##name }

static const struct {
    const char *name;
    void (*make)(const char *word);
} changes[] = {
    ROW(global), ROW(heap), ROW(thread_local), ROW(fresh_page), ROW(by_kernel), ROW(break),
    ROW(map), ROW(unmap), ROW(protect), ROW(drop), ROW(map_over), ROW(commit), ROW(remap),
    ROW(open), ROW(close), ROW(reopen), ROW(replace), ROW(close_on_exec), ROW(flags), ROW(offset),
    ROW(pipe), ROW(overwrite), ROW(append), ROW(create), ROW(truncate), ROW(delete), ROW(rename),
    ROW(mode), ROW(hold), ROW(enter), ROW(folder), ROW(umask), ROW(handler), ROW(mask), ROW(alarm),
    ROW(user), ROW(user_for_good), ROW(limit), ROW(root), ROW(thread), ROW(helper), ROW(plug_in),
    ROW(guess), ROW(shared), ROW(mapped_file), ROW(unknown_call),
};
/* clang-format on */

/* The kernel's number for the process, which getpid is not under a snapshot. */
static void tell_process(int fd)
{
    char number[32] = "";
    must(readlinkat(proc, "self", number, sizeof number - 1));
    dprintf(fd, "%s\r\n", number);
}

static void tell_chance(int fd)
{
    struct timespec before, after;
    long number;
    must(getrandom(&number, sizeof number, 0));
    clock_gettime(CLOCK_REALTIME, &before);
    sleep(3600);
    clock_gettime(CLOCK_REALTIME, &after);
    dprintf(fd, "%ld seconds later, at %ld, drew %ld\r\n", after.tv_sec - before.tv_sec,
            after.tv_nsec, number);
}

static void misuse_address(int fd)
{
    int fails = (write(fd, reserved, 1) < 0) + (nanosleep((void *)reserved, NULL) < 0) +
                (poll((void *)reserved, 1, 0) < 0);
    dprintf(fd, "%d %s\r\n", fails, strerror(errno));
}

static const struct {
    const char *name;
    void (*answer)(int fd);
} questions[] = {
    { "show", show },
    { "process", tell_process },
    { "chance", tell_chance },
    { "bad_address", misuse_address },
};

void changer_obey(int fd, char *line)
{
    const char *name = strsep(&line, " ");
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
        if (strcmp(questions[i].name, name) == 0)
            questions[i].answer(fd);
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        if (strcmp(changes[i].name, name) == 0) {
            changes[i].make(line ? line : "word");
            dprintf(fd, "200 ok\r\n");
        }
    }
}
