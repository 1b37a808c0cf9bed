/* usage: moody MOOD [FILE]
 * A line server on port 7171 with one deliberate fault or bad habit, chosen by MOOD. Most faults
 * need a long argument, so that valid sessions pass and a campaign has to find them. */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PORT = 7171, LONG = 40 };

static const char *mood, *count_file;
static int *volatile nowhere;
static volatile bool spinning = true;
static volatile size_t beyond = 4;
static volatile char last_read;
static unsigned connection, poisoned_by, token;

static bool is(const char *name)
{
    return strcmp(mood, name) == 0;
}

static void fault_in_put(void)
{
    *nowhere = 1;
}

static void fault_in_get(void)
{
    *nowhere = 2;
}

static void *fault_in_thread(void *delay)
{
    usleep((useconds_t)(size_t)delay);
    fault_in_put();
    return NULL;
}

/* The heap leaves room behind so small a block, so only Memcheck sees these two. */
static void read_past_block(void)
{
    volatile char *block = calloc(beyond, 1);
    last_read = block[beyond];
    free((void *)block);
}

static void write_past_block(void)
{
    volatile char *block = malloc(beyond);
    block[beyond] = 0;
    free((void *)block);
}

__attribute__((noinline)) static void copy_to_stack(const char *value)
{
    char copy[LONG];
    static void *(*volatile const unchecked_copy)(void *, const void *, size_t) = memcpy;
    unchecked_copy(copy, value, strcspn(value, "\n"));
    last_read = copy[0];
}

static void spin(void)
{
    while (spinning)
        continue;
}

static void leave_politely(int number)
{
    _exit(number == 0);
}

static void misbehave_on_long_put(void)
{
    pthread_t thread;
    if (is("two") || is("polite"))
        fault_in_put();
    if (is("child") && fork() == 0)
        fault_in_put();
    if (is("child"))
        wait(NULL);
    if (is("thread") || is("late"))
        pthread_create(&thread, NULL, fault_in_thread, is("late") ? (void *)50000 : NULL);
    if (is("sloppy"))
        write_past_block();
    poisoned_by = connection;
}

static void answer(int fd, const char *line)
{
    bool is_long = strlen(line) > LONG;
    bool puts_value = strncmp(line, "PUT ", 4) == 0, gets_value = strncmp(line, "GET ", 4) == 0;
    if (puts_value && is_long)
        misbehave_on_long_put();
    if (gets_value && ((is("two") && is_long) ||
                       (is("remembers") && poisoned_by != 0 && poisoned_by != connection)))
        fault_in_get();
    if (gets_value && is("token") && is_long && strtoul(line + 4, NULL, 10) == token)
        fault_in_get();
    if (puts_value && is("smashes"))
        copy_to_stack(line + 4);
    if (puts_value && is("smashes") && strstr(line, "../../../../../../../") != NULL)
        fault_in_put();
    if (puts_value && is("sloppy"))
        read_past_block();
    if (is("spins") && strstr(line, "spin") != NULL)
        spin();

    if (is("rejects") || !(puts_value || gets_value))
        dprintf(fd, "500 not today\r\n");
    else if (is("noisy"))
        dprintf(fd, "%d \033[2J\033]0;<b>title\a%c\377\r\n%0100000d", puts_value ? 200 : 500, 0, 0);
    else if (is("endless") && is_long)
        while (dprintf(fd, "200-%04000d\r\n", 0) > 0)
            continue;
    else
        dprintf(fd, "200 %u\r\n", token);
}

static void parrot(int fd)
{
    char bytes[1 << 17];
    dprintf(fd, "220 hello\r\n");
    while (read(fd, bytes, sizeof bytes) > 0)
        dprintf(fd, "200 1\r\n");
    close(fd);
}

static void count(void)
{
    FILE *file = fopen(count_file, "a");
    if (file != NULL) {
        fputs("1\n", file);
        fclose(file);
    }
}

static void serve(int fd)
{
    FILE *in = fdopen(fd, "r");
    char *line = NULL;
    size_t capacity = 0;
    connection++;
    if (is("token") && getrandom(&token, sizeof token, 0) < 0)
        abort();
    /* Always ten digits, or a case of the least length would be too short for some tokens. */
    if (is("token"))
        token |= 1U << 31;
    if (!is("mute"))
        dprintf(fd, "220 hello\r\n");
    for (ssize_t size; (size = getline(&line, &capacity, in)) > 0 && line[size - 1] == '\n';) {
        if (count_file != NULL)
            count();
        if (!is("mute"))
            answer(fd, line);
    }
    free(line);
    fclose(in);
}

int main(int argc, char **argv)
{
    mood = argc > 1 ? argv[1] : "";
    count_file = argc > 2 ? argv[2] : NULL;
    signal(SIGPIPE, SIG_IGN);
    if (is("polite"))
        signal(SIGSEGV, leave_politely);
    struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;)
        (is("parrot") ? parrot : serve)(fd);
    return 1;
}
