#include "process/exec.h"

#include "base/fd.h"
#include "process/launcher.h"
#include "process/tap.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* The user's own settings go between `defaults` and `needed`, since the last one counts. */
static const struct {
    const char *name, *separator, *defaults, *needed;
    const char *when_fuzzing; /* where nobody will read the report */
} checkers[] = {
    { "ASAN_OPTIONS", ":", "detect_odr_violation=0:handle_abort=0",
      "abort_on_error=1:detect_leaks=0:verify_asan_link_order=0:log_path=stderr:color=never",
      "symbolize=0:malloc_context_size=0" },
    { "MSAN_OPTIONS", ":", "", "abort_on_error=1:log_path=stderr:color=never", "symbolize=0" },
    { "UBSAN_OPTIONS", ":", "print_stacktrace=1",
      "print_summary=1:abort_on_error=1:log_path=stderr:color=never", "symbolize=0" },
    /* Its own form of a frame has no address. */
    { "TSAN_OPTIONS", ":", "handle_abort=0",
      "abort_on_error=1:exitcode=0:report_thread_leaks=0:log_path=stderr:color=never:"
      "stack_trace_format='    #%n %p %F %L'",
      "symbolize=0" },
    { "VALGRIND_OPTS", " ", "--vgdb=no --leak-check=no --num-callers=24", "--error-limit=no", "" },
};

/* The limit that the user gave us, which the server gets: past 1,024, select breaks. */
static rlim_t given_descriptor_limit;

void nm_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (given_descriptor_limit != 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    given_descriptor_limit = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static _Noreturn void give_up(const char *what)
{
    int cause = errno;
    dprintf(STDERR_FILENO, "nearmiss: %s: %s\n", what, strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

static void set_joined(const char *name, const char *separator, const char *const *parts,
                       size_t count)
{
    struct nm_buffer value = { 0 };
    for (size_t i = 0; i < count; i++)
        if (parts[i] != NULL && *parts[i] != '\0')
            nm_buffer_printf(&value, "%s%s", value.size > 0 ? separator : "", parts[i]);
    if (value.size > 0 && setenv(name, nm_buffer_text(&value), 1) != 0)
        give_up(name);
    nm_buffer_free(&value);
}

static void set_environment(const struct nm_target_config *config, const struct nm_launch *launch,
                            bool one_user)
{
    for (size_t i = 0; i < launch->environment.count; i++)
        putenv((char *)launch->environment.items[i]);
    for (size_t i = 0; i < NM_COUNT(checkers); i++) {
        const char *parts[] = { checkers[i].defaults, getenv(checkers[i].name), checkers[i].needed,
                                config->plain ? NULL : checkers[i].when_fuzzing };
        set_joined(checkers[i].name, checkers[i].separator, parts, NM_COUNT(parts));
    }
    /* A Rust panic's stack takes a tenth of a second to print. */
    if (config->plain)
        setenv("RUST_BACKTRACE", "1", 1);
    const char *libraries[] = { launch->preload, getenv("LD_PRELOAD"),
                                one_user ? NM_IDS_LIBRARY : NULL };
    set_joined("LD_PRELOAD", ":", libraries, NM_COUNT(libraries));

    char folder[4096];
    if (config->folder != NULL && getcwd(folder, sizeof folder) != NULL)
        setenv("PWD", folder, 1);
}

static void pass_descriptors(const struct nm_launch *launch)
{
    int *copies = nm_alloc(launch->inherited_count + 1, sizeof *copies), free_from = 3;
    /* In two steps, since one's new number may be another's old one. */
    for (size_t i = 0; i < launch->inherited_count; i++)
        free_from = NM_MAX(free_from, launch->inherited[i].theirs + 1);
    for (size_t i = 0; i < launch->inherited_count; i++) {
        copies[i] = fcntl(launch->inherited[i].ours, F_DUPFD_CLOEXEC, free_from);
        fcntl(launch->inherited[i].ours, F_SETFD, FD_CLOEXEC);
    }
    for (size_t i = 0; i < launch->inherited_count; i++)
        if (dup2(copies[i], launch->inherited[i].theirs) < 0)
            give_up("passing a descriptor to the server");
    free(copies);
}

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return;
    limit.rlim_cur = NM_MIN(value, limit.rlim_max);
    setrlimit(resource, &limit);
}

static _Noreturn void run(char *const *command)
{
    execvp(command[0], command);
    give_up(command[0]);
}

void nm_exec_server(const struct nm_target_config *config, const struct nm_launch *launch,
                    bool one_user)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGINT, SIG_DFL);
    set_environment(config, launch, one_user);
    pass_descriptors(launch);
    if (given_descriptor_limit != 0)
        lower_limit(RLIMIT_NOFILE, given_descriptor_limit);
    /* 1 is too small for a core file, and unlike 0 it also keeps the kernel from piping one. */
    lower_limit(RLIMIT_CORE, 1);
    nm_write_setting(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    /* Addresses that repeat make tests repeat. */
    if (!config->plain)
        personality(ADDR_NO_RANDOMIZE);
    /* A setuid bit would make the loader drop what we preload. */
    if (launch->preload != NULL || !config->no_sandbox)
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* Its own mounts must not change the view through which we undo its files. */
    if (!config->no_sandbox && unshare(CLONE_NEWNS) != 0)
        give_up("making a mount namespace");
    if (launch->tapped)
        (void)nm_tap_install(); /* without it, we still read what comes to our pipe */
    if (config->way_in == NM_LISTENS)
        run(config->command);
    nm_launcher_serve(config, run);
    give_up("opening a port for the program");
}

void nm_exec_guest(const struct nm_target_config *config, int words, int output, bool one_user)
{
    struct nm_buffer text = { 0 };
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 || !nm_fd_read_all(words, &text))
        give_up("starting a command in the sandbox");
    nm_fd_close_others(NULL, 0);
    NM_ARRAY(char *) command = { 0 };
    for (size_t at = 0; at < text.size; at += strlen((char *)text.bytes + at) + 1)
        NM_PUSH(command, (char *)text.bytes + at);
    NM_PUSH(command, NULL);
    struct nm_target_config guest = *config;
    guest.command = command.items;
    guest.way_in = NM_LISTENS;
    nm_exec_server(&guest, &(struct nm_launch){ 0 }, one_user);
}
