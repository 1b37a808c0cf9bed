#include "triage/background.h"

#include "base/fd.h"
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A copy here would keep a connection open that the worker has closed. */
static void close_channels(void)
{
    NM_SCOPED_FD folder = nm_proc_folder(getpid(), "fd");
    struct nm_folder_listing listing = { .fd = folder };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;) {
        uint64_t fd;
        struct stat about;
        if (nm_span_to_number(nm_span_of_text(name), 10, &fd) && fd > STDERR_FILENO &&
            fstat((int)fd, &about) == 0 && (S_ISSOCK(about.st_mode) || S_ISFIFO(about.st_mode)))
            close((int)fd);
    }
}

enum nm_status nm_background_start(struct nm_background *background, const struct nm_triage *triage,
                                   const struct nm_suspect *suspect, struct nm_error *err)
{
    struct nm_confirmation *confirmation =
        mmap(NULL, sizeof *confirmation, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (confirmation == MAP_FAILED)
        return nm_fail_errno(err, errno, "cannot share memory to confirm a finding");
    confirmation->is_in_background = true;
    pid_t pid = nm_fork_dependent();
    *background = (struct nm_background){ confirmation, NM_MAX(pid, 0) };
    if (pid != 0)
        return pid > 0 ? NM_OK : nm_fail_errno(err, errno, "cannot fork to confirm a finding");

    close_channels();
    nm_confirm(triage, suspect, confirmation);
    fflush(NULL);
    _exit(0);
}

bool nm_background_has_ended(struct nm_background *background)
{
    int status = 0;
    if (background->pid != 0 && waitpid(background->pid, &status, WNOHANG) == 0)
        return false;
    background->pid = 0;
    if (status != 0)
        *background->confirmation =
            (struct nm_confirmation){ .messages = background->confirmation->messages };
    return true;
}

void nm_background_free(struct nm_background *background)
{
    if (background->pid != 0) {
        kill(background->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(background->pid, NULL, 0));
    }
    if (background->confirmation != NULL)
        munmap(background->confirmation, sizeof *background->confirmation);
    *background = (struct nm_background){ 0 };
}
