/* Keeps the library with a server that closes every descriptor, or clears its environment and
 * starts itself again. Nothing here allocates, since it may run in the child of a vfork. */
#include "heap/heap.h"
#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <unistd.h>

/* Well above any usual environment, and still fit for the small stack of a thread. */
enum { MAX_VARIABLES = 1024, MAX_VARIABLE_SIZE = 2048 };

static const char *const kept_names[] = {
    "LD_PRELOAD=",   "ASAN_OPTIONS=", "UBSAN_OPTIONS=",
    "TSAN_OPTIONS=", "__AFL_SHM_ID=", "AFL_MAP_SIZE=",
};

/* Copies: a server that sets its title writes over the originals. */
static char kept[NM_COUNT(kept_names)][MAX_VARIABLE_SIZE];

struct environment {
    char *variables[MAX_VARIABLES + NM_COUNT(kept_names) + 1];
    char preload[2 * MAX_VARIABLE_SIZE];
};

static char *const *find_variable(char *const *variables, const char *name)
{
    for (; variables && *variables; variables++)
        if (nm_starts_with(*variables, name))
            return variables;
    return NULL;
}

void nm_remember_environment(void)
{
    for (size_t i = 0; i < NM_COUNT(kept_names); i++) {
        char *const *found = find_variable(environ, kept_names[i]);
        if (found)
            nm_append(kept[i], sizeof kept[i], *found);
    }
}

static char *const *prepare_exec(char *const *given, struct environment *room)
{
    if (!nm_shared || nm_sys(SYS_fcntl, NM_SHARED_FD, F_SETFD, 0) < 0)
        return given;
    size_t count = 0;
    for (; given && given[count]; count++) {
        if (count == MAX_VARIABLES)
            return given;
        char *variable = given[count];
        if (nm_starts_with(variable, kept_names[0]) && !nm_find_text(variable, NM_SHIM_PATH)) {
            room->preload[0] = '\0';
            nm_append(room->preload, sizeof room->preload, kept[0]);
            nm_append(room->preload, sizeof room->preload, ":");
            nm_append(room->preload, sizeof room->preload, nm_find_text(variable, "=") + 1);
            variable = room->preload;
        }
        room->variables[count] = variable;
    }
    for (size_t i = 0; i < NM_COUNT(kept_names); i++)
        if (kept[i][0] && !find_variable(given, kept_names[i]))
            room->variables[count++] = kept[i];
    room->variables[count] = NULL;
    return room->variables;
}

char *const *nm_environment_with_library(char *const *given)
{
    static struct environment room;
    return prepare_exec(given, &room);
}

NM_HOOK int execve(const char *path, char *const arguments[], char *const variables[])
{
    struct environment room;
    return NM_NEXT(execve)(path, arguments, prepare_exec(variables, &room));
}

NM_HOOK int execvpe(const char *file, char *const arguments[], char *const variables[])
{
    struct environment room;
    return NM_NEXT(execvpe)(file, arguments, prepare_exec(variables, &room));
}

NM_HOOK int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

NM_HOOK int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

NM_HOOK int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const arguments[],
                        char *const variables[])
{
    struct environment room;
    return NM_NEXT(posix_spawn)(pid, path, actions, attributes, arguments,
                                prepare_exec(variables, &room));
}

NM_HOOK int close(int fd)
{
    if (nm_shared && (fd == NM_SHARED_FD || fd == NM_PROC_FD))
        return 0;
    nm_heap_check();
    return NM_NEXT(close)(fd);
}

/* Declared here, as libc has had them only since 2.34. */
int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);

NM_HOOK int close_range(unsigned first, unsigned last, int flags)
{
    if (!nm_shared || first > NM_PROC_FD || last < NM_SHARED_FD)
        return NM_NEXT(close_range)(first, last, flags);
    int result = first < NM_SHARED_FD ? NM_NEXT(close_range)(first, NM_SHARED_FD - 1, flags) : 0;
    if (result == 0 && last > NM_PROC_FD)
        result = NM_NEXT(close_range)(NM_PROC_FD + 1, last, flags);
    return result;
}

NM_HOOK void closefrom(int first)
{
    if (close_range((unsigned)NM_MAX(first, 0), UINT_MAX, 0) == 0)
        return;
    for (int fd = first; fd < NM_SHARED_FD; fd++)
        nm_sys(SYS_close, fd);
    NM_NEXT(closefrom)(NM_MAX(first, NM_PROC_FD + 1));
}
