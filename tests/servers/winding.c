/* A server with known edges and loops, written in assembly so that no compiler reshapes them.
 * With an argument, a second thread runs through them from the start. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long skip(long takes_detour), turn(long turns), peek(const long *at), spin(long forever);

#define FUNCTION(name, body)                                                                       \
    __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name                          \
            ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name)

/* The way past the increment reaches no block of its own. */
FUNCTION(skip, "mov $7, %eax; test %rdi, %rdi; jz 1f; inc %eax; 1: ret");

/* Gives twice the turns. The carry, %rcx and the red zone all live from one turn to the next. */
FUNCTION(turn, "xor %eax, %eax; movq $0, -8(%rsp); movq $0, -128(%rsp); mov %rdi, %rcx; stc;"
               "1: adc $0, %rax; incq -128(%rsp); stc; dec %rcx; jnz 1b;"
               "add -128(%rsp), %rax; add -8(%rsp), %rax; ret");

/* The load moves with the branch. */
FUNCTION(peek, "mov $1, %eax; cmpq $0, (%rdi); jz 1f; inc %eax; 1: ret");

FUNCTION(spin, "1: mov $0, %eax; test %rdi, %rdi; jnz 1b; ret");

static void *keep_turning(void *unused)
{
    while (turn(1000) == 2000 && skip(0) == 7)
        continue;
    abort();
    return unused;
}

static long obey(const char *line)
{
    long number = strtol(line + 5, NULL, 10);
    static long (*const commands[128])(long) = { ['k'] = skip, ['u'] = turn, ['p'] = spin };
    if (line[0] == 'p')
        return peek((const long *)number);
    return commands[line[1] & 127](number);
}

int main(int count, char **words)
{
    pthread_t thread;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = { AF_INET, htons(7373), { htonl(INADDR_LOOPBACK) } };
    if ((count > 1 && pthread_create(&thread, NULL, keep_turning, words) != 0) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        return 1;
    for (;;) {
        char line[64] = "";
        int fd = accept(listener, NULL, NULL);
        dprintf(fd, "hello\r\n");
        while (read(fd, line, sizeof line - 1) > 0)
            dprintf(fd, "%ld\r\n", obey(line));
        close(fd);
    }
}
