/* Obeys lines of the form "FUNCTION NUMBER" by calling into LIBRARY, which it loads only then. */
#include "../../../examples/service.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdlib.h>

static jmp_buf way_out;

static void leave_on_two(long number)
{
    if (number == 2)
        longjmp(way_out, 1);
}

static size_t handle_line(struct client *client, char *line, size_t size)
{
    size_t used = cut_line(line, size);
    if (used == 0)
        return 0;
    long number = strtol(cut_word(line), NULL, 10);
    void (*function)(long, void (*)(long)) = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), line);
    if (setjmp(way_out) == 0)
        function(number, leave_on_two);
    send_line(client, "200 Done");
    return used;
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct protocol lines = { 7000, 1, .handle = handle_line };
    return serve(&lines, argv);
}
