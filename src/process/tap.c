#include "process/tap.h"

#include "arch/machine.h"
#include "base/fd.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* A report with many stacks takes some tens of kilobytes, and is written in a few parts at once. */
enum { MAX_KEPT = 512 << 10, MAX_PART = 64 << 10, MAX_PARTS = 16 };

bool nm_tap_install(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nm_machine_audit_arch, 0, 6),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_writev, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STDERR_FILENO, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { NM_COUNT(code), code };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0;
}

static void take_part(pid_t tid, uint64_t address, uint64_t size, struct nm_buffer *out)
{
    if (out->size > MAX_KEPT)
        nm_buffer_replace(out, 0, out->size - MAX_KEPT / 2, NM_SPAN(""));
    size = NM_MIN(size, MAX_PART);
    uint8_t *room = nm_buffer_reserve(out, size);
    out->size += nm_process_read(tid, address, room, size);
}

void nm_tap_take(pid_t tid, struct nm_buffer *out)
{
    struct nm_stopped_call call;
    struct iovec parts[MAX_PARTS];
    if (!nm_machine_call(tid, &call))
        return;
    if (call.number == SYS_write)
        take_part(tid, call.args[1], call.args[2], out);
    if (call.number != SYS_writev)
        return;
    size_t size =
        nm_process_read(tid, call.args[1], parts, NM_MIN(call.args[2], MAX_PARTS) * sizeof *parts);
    for (size_t i = 0; i < size / sizeof *parts; i++)
        take_part(tid, (uintptr_t)parts[i].iov_base, parts[i].iov_len, out);
}
