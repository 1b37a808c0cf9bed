#include "triage/aside.h"

#include "base/process.h"
#include "target/fd.h"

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
    struct nm_listing listing = { .fd = folder };
    for (const char *name; (name = nm_listing_next(&listing)) != NULL;) {
        uint64_t fd;
        struct stat about;
        if (nm_span_to_number(nm_span_of_text(name), 10, &fd) && fd > STDERR_FILENO &&
            fstat((int)fd, &about) == 0 && (S_ISSOCK(about.st_mode) || S_ISFIFO(about.st_mode)))
            close((int)fd);
    }
}

enum nm_status nm_aside_start(struct nm_aside *aside, const struct nm_triage *triage,
                              const struct nm_suspect *suspect, struct nm_error *err)
{
    struct nm_ruling *ruling =
        mmap(NULL, sizeof *ruling, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ruling == MAP_FAILED)
        return nm_fail_errno(err, errno, "cannot share memory to confirm a finding");
    ruling->is_aside = true;
    pid_t pid = nm_fork_dependent();
    *aside = (struct nm_aside){ ruling, NM_MAX(pid, 0) };
    if (pid != 0)
        return pid > 0 ? NM_OK : nm_fail_errno(err, errno, "cannot fork to confirm a finding");

    close_channels();
    nm_inquire(triage, suspect, ruling);
    fflush(NULL);
    _exit(0);
}

bool nm_aside_has_ended(struct nm_aside *aside)
{
    int status = 0;
    if (aside->pid != 0 && waitpid(aside->pid, &status, WNOHANG) == 0)
        return false;
    aside->pid = 0;
    if (status != 0)
        *aside->ruling = (struct nm_ruling){ .messages = aside->ruling->messages };
    return true;
}

void nm_aside_free(struct nm_aside *aside)
{
    if (aside->pid != 0) {
        kill(aside->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(aside->pid, NULL, 0));
    }
    if (aside->ruling != NULL)
        munmap(aside->ruling, sizeof *aside->ruling);
    *aside = (struct nm_aside){ 0 };
}
