#include "awkward_rig.h"

#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDINARY_USER = 61234 };

static const char *const builds[] = { "awkward",      "awkward-static", "awkward-stripped",
                                      "awkward-asan", "changer",        "changer-plug-in.so",
                                      "winding",      "winding-fixed",  "winding-asan" };

struct rig rig = { .config.executor = NM_EXECUTOR_REUSE };

static struct nm_buffer images[NM_COUNT(builds)], reply;
static char *command[] = { "sh", "-c", NULL, NULL };
static const char *folder;

/* Before any change of user, since the build folder may be root's alone. */
static void read_builds(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    CHECK(program != NULL);
    for (size_t i = 0; i < NM_COUNT(builds); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*stests/servers/%s", (int)(nm_path_name(program) - program),
                 program, builds[i]);
        CHECK_OK(nm_file_read(path, SIZE_MAX / 2, &images[i], &err));
    }
    free(program);
}

const char *rig_folder(void)
{
    if (folder != NULL)
        return folder;
    folder = scratch_folder();
    for (size_t i = 0; i < NM_COUNT(builds); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, builds[i]);
        CHECK_OK(nm_file_write(path, nm_buffer_span(&images[i]), &err));
        CHECK(chmod(path, 0755) == 0);
    }
    return folder;
}

enum nm_status rig_try_open(const char *script, struct nm_error *err)
{
    rig_close();
    command[2] = (char *)script;
    rig.config.command = command;
    rig.config.folder = rig_folder();
    return nm_target_open(&rig.config, &rig.target, err);
}

void rig_open(enum nm_executor_kind executor, const char *script)
{
    rig.config.executor = executor;
    CHECK_OK(rig_try_open(script, &err));
}

void rig_close(void)
{
    nm_target_close(rig.target);
    rig.target = NULL;
}

void rig_begin(void)
{
    CHECK_OK(nm_target_begin(rig.target, &rig.answer, &err));
}

const char *rig_say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *line = nm_format("%s%s", text, rig.config.transport == NM_TCP ? "\r\n" : "");
    struct nm_outgoing message = { .bytes = nm_span_of_text(line) };
    CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
    free(line);
    nm_buffer_clear(&reply);
    nm_buffer_add(&reply, nm_span_trim(rig.answer.bytes));
    return nm_buffer_text(&reply);
}

enum nm_outcome rig_end(void)
{
    CHECK_OK(nm_target_end(rig.target, &rig.result, &err));
    return rig.result.outcome;
}

enum nm_outcome rig_session(const char *line)
{
    rig_begin();
    rig_say("%s", line);
    return rig_end();
}

const struct nm_frame *rig_own_frame(void)
{
    const struct nm_fault *fault = &rig.result.fault;
    size_t i = 0;
    while (i < fault->frame_count && !fault->frames[i].own)
        i++;
    CHECK(i < fault->frame_count);
    return &fault->frames[i];
}

int rig_reset(void **state)
{
    (void)state;
    rig_close();
    rig = (struct rig){ .config.executor = NM_EXECUTOR_REUSE };
    folder = NULL;
    return 0;
}

static int run_as_ordinary_user(const struct CMUnitTest *tests, size_t count)
{
    pid_t child = fork();
    int status;
    if (child == 0) {
        CHECK(setgroups(0, NULL) == 0 && setgid(ORDINARY_USER) == 0 && setuid(ORDINARY_USER) == 0);
        prctl(PR_SET_DUMPABLE, 1); /* as an exec would */
        unsetenv("TMPDIR");
        exit(_cmocka_run_group_tests("as an ordinary user", tests, count, NULL, NULL));
    }
    return waitpid(child, &status, 0) != child || status != 0;
}

int rig_run(const struct CMUnitTest *tests, size_t count)
{
    read_builds();
    int failures = geteuid() == 0 ? run_as_ordinary_user(tests, count) : 0;
    return failures + _cmocka_run_group_tests("as the caller", tests, count, NULL, NULL);
}
