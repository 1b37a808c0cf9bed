#include "sandbox/sandbox.h"

#include "base/fd.h"
#include "sandbox/fake_ids.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Adds the nearest folder at or above the path that exists. */
static void add_place(struct nm_arena *arena, struct nm_names *places, const char *path)
{
    char given[PATH_MAX], real[PATH_MAX];
    if (path == NULL || strlen(path) >= sizeof given)
        return;
    snprintf(given, sizeof given, "%s", path);
    while (realpath(given, real) == NULL || !nm_path_is_folder(real)) {
        char *slash = strrchr(given, '/');
        if (slash == NULL)
            return;
        *slash = '\0';
    }
    if (strcmp(real, "/") != 0)
        NM_ARENA_PUSH(arena, *places, nm_arena_format(arena, "%s", real));
}

/* Adds the folders just below the places that we may write but do not own. */
static void add_open_folders(struct nm_arena *arena, struct nm_names *places)
{
    enum { MAX_NAMES_EACH = 100, MAX_PLACES = 100 };
    for (size_t i = 0; i < places->count && places->count < MAX_PLACES; i++) {
        NM_SCOPED_FD folder = open(places->items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct nm_folder_listing listing = { .fd = folder };
        const char *name;
        for (int names = 0;
             names < MAX_NAMES_EACH && (name = nm_folder_listing_next(&listing)) != NULL; names++) {
            struct stat about;
            if (fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(about.st_mode) &&
                (about.st_uid != geteuid() || about.st_gid != getegid()) &&
                faccessat(folder, name, W_OK, 0) == 0)
                NM_ARENA_PUSH(arena, *places,
                              nm_arena_format(arena, "%s/%s", places->items[i], name));
        }
    }
}

enum nm_status nm_sandbox_plan(char *const *command, const char *folder, struct nm_names shares,
                               struct nm_arena *arena, struct nm_mount_plan *out,
                               struct nm_error *err)
{
    *out = (struct nm_mount_plan){ 0 };
    for (size_t i = 0; i < shares.count; i++) {
        char real[PATH_MAX];
        if (realpath(shares.items[i], real) == NULL || !nm_path_is_folder(real))
            return nm_fail(err, NM_BAD_INPUT, "--share %s: there is no such folder",
                           shares.items[i]);
        if (strcmp(real, "/") == 0)
            return nm_fail(err, NM_BAD_INPUT, "--share /: to share everything, use --no-sandbox");
        NM_ARENA_PUSH(arena, out->shares, nm_arena_format(arena, "%s", real));
    }
    add_place(arena, &out->places, folder != NULL ? folder : ".");
    for (char *const *word = command + 1; *word != NULL; word++) {
        const char *value = strchr(*word, '=');
        add_place(arena, &out->places, value != NULL ? value + 1 : *word);
    }
    if (geteuid() != 0)
        add_open_folders(arena, &out->places);
    const char *usual[] = { command[0], getenv("HOME"), getenv("TMPDIR"), "/var/tmp" };
    for (size_t i = 0; i < NM_COUNT(usual); i++)
        add_place(arena, &out->places, usual[i]);
    return NM_OK;
}

/* Writes a map of each id that we have to itself, and says how many there are. */
static uint64_t identity_map(const char *name, struct nm_buffer *out)
{
    struct nm_buffer ours = { 0 };
    uint64_t total = 0;
    if (!nm_proc_read(&ours, "self/%s", name))
        nm_buffer_clear(&ours);
    for (char *at = (char *)nm_buffer_text(&ours);;) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (count == 0)
            break;
        nm_buffer_printf(out, "%lu %lu %lu\n", first, first, count);
        total += count;
    }
    nm_buffer_free(&ours);
    return total;
}

pid_t nm_sandbox_fork(struct nm_mount_plan *plan)
{
    const unsigned long flags = CLONE_NEWNS | CLONE_NEWPID | SIGCHLD;
    struct nm_buffer map = { 0 };
    uint64_t users = identity_map("uid_map", &map);
    nm_buffer_free(&map);
    if (users > 1) {
        plan->is_nested = users < UINT32_MAX;
        pid_t child = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
        if (child >= 0 || errno != EPERM)
            return child;
    }
    plan->one_user = plan->is_nested = true;
    return (pid_t)syscall(SYS_clone, flags | CLONE_NEWUSER, NULL, NULL, NULL, NULL);
}

static bool map_all(int child_folder, const char *name)
{
    struct nm_buffer map = { 0 };
    bool done =
        identity_map(name, &map) > 0 && nm_write_setting(child_folder, name, nm_buffer_text(&map));
    nm_buffer_free(&map);
    return done;
}

static bool map_one(int child_folder, const char *name, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "0 %u 1\n", id);
    return nm_write_setting(child_folder, name, line);
}

enum nm_status nm_sandbox_map_ids(pid_t child, bool one_user, struct nm_error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", child);
    NM_SCOPED_FD folder = open(path, O_PATH | O_CLOEXEC);
    bool done = one_user ? nm_write_setting(folder, "setgroups", "deny") &&
                               map_one(folder, "uid_map", geteuid()) &&
                               map_one(folder, "gid_map", getegid())
                         : map_all(folder, "uid_map") && map_all(folder, "gid_map");
    return done ? NM_OK : nm_fail_errno(err, errno, "mapping user ids");
}

static enum nm_status raise_loopback(struct nm_error *err)
{
    NM_SCOPED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    /* With no address but 127.0.0.1, getaddrinfo's AI_ADDRCONFIG denies that there is IPv4. */
    struct ifreq alias = { .ifr_name = "lo:1" };
    struct sockaddr_in second = { AF_INET, 0, { htonl(INADDR_LOOPBACK + 1) } };
    memcpy(&alias.ifr_addr, &second, sizeof second);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &up) != 0 || ioctl(fd, SIOCSIFADDR, &alias) != 0)
        return nm_fail_errno(err, errno, "bringing up the loopback interface");
    return NM_OK;
}

enum nm_status nm_sandbox_new_network(struct nm_error *err)
{
    if (unshare(CLONE_NEWNET) != 0)
        return nm_fail_errno(err, errno, "making a network namespace");
    return raise_loopback(err);
}

/* Takes the kernel's timers out of a conversation. A kernel that lacks a setting is only slower. */
static void tune_network(int settings)
{
    static const char *const rows[][2] = {
        { "net/ipv4/tcp_max_tw_buckets", "0" },        /* a closed port is free again at once */
        { "net/ipv4/tcp_congestion_control", "reno" }, /* which does not pace */
        { "net/ipv4/tcp_autocorking", "0" },           { "net/ipv4/tcp_no_metrics_save", "1" },
        { "net/ipv4/ip_nonlocal_bind", "1" },          /* a server may insist on its address */
        { "net/ipv6/conf/default/disable_ipv6", "1" }, /* eth0 would be busy for seconds */
    };
    for (size_t i = 0; i < NM_COUNT(rows); i++)
        nm_write_setting(settings, rows[i][0], rows[i][1]);
}

enum nm_status nm_sandbox_enter(const struct nm_mount_plan *plan, void (*ask_for_ids)(int channel),
                                int channel, int *scratch, struct nm_error *err)
{
    bool is_root_outside = geteuid() == 0;
    if (plan->one_user)
        ask_for_ids(channel);
    NM_TRY(nm_mounts_build(plan, scratch, err));
    NM_SCOPED_FD settings = open("/proc/sys", O_PATH | O_CLOEXEC);
    if (is_root_outside || !plan->one_user)
        NM_TRY(nm_mounts_guard_proc(err));
    if (!plan->one_user) {
        /* From here on, root cannot undo those mounts, make devices or steer the kernel. */
        if (unshare(CLONE_NEWUSER) != 0)
            return nm_fail_errno(err, errno, "making a user namespace");
        ask_for_ids(channel);
    }
    if (unshare(CLONE_NEWIPC | CLONE_NEWUTS) != 0)
        return nm_fail_errno(err, errno, "making IPC and host name namespaces");
    NM_TRY(nm_sandbox_new_network(err));
    tune_network(settings);
    return plan->one_user ? nm_fake_ids_install(NM_IDS_LIBRARY, err) : NM_OK;
}

void nm_sandbox_advise(struct nm_error *err)
{
    struct nm_error cause = *err;
    nm_error_write(err, 0,
                   "cannot make the sandbox: %s\n"
                   "It needs Linux 5.12 or later, with user namespaces and overlay mounts.\n"
                   "  In Docker, add: --cap-add SYS_ADMIN --cap-add SYS_PTRACE"
                   " --security-opt seccomp=unconfined --security-opt apparmor=unconfined\n"
                   "  On Ubuntu, run as root, or set the sysctl"
                   " kernel.apparmor_restrict_unprivileged_userns=0\n"
                   "--no-sandbox does without, and lets the fuzzed server change your files and"
                   " use your network.",
                   cause.text);
}
