#include "sandbox/fake_ids.h"

#include "arch/machine.h"
#include "base/fd.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* From shim/ids/image.S.in. */
extern const uint8_t nm_ids_library[];
extern const uint64_t nm_ids_library_size;

static const uint32_t faked_calls[] = {
    SYS_setuid,    SYS_setgid,   SYS_setreuid, SYS_setregid,  SYS_setresuid,
    SYS_setresgid, SYS_setfsuid, SYS_setfsgid, SYS_setgroups, SYS_chown,
    SYS_fchown,    SYS_lchown,   SYS_fchownat,
};

static bool install_filter(void)
{
    enum { CALLS = NM_COUNT(faked_calls), HEAD = 3 };
    struct sock_filter code[HEAD + CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nm_machine_audit_arch, 0, CALLS + 1),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [HEAD + CALLS] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO), /* with error 0 */
    };
    for (unsigned i = 0; i < CALLS; i++)
        code[HEAD + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, faked_calls[i], CALLS - i, 0);
    struct sock_fprog program = { NM_COUNT(code), code };
    /* Without the flag, older kernels take any filter as a wish for slow speculation guards. */
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0;
}

enum nm_status nm_fake_ids_install(const char *path, struct nm_error *err)
{
    NM_SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0555);
    if (fd < 0 || !nm_write_all(fd, nm_span_of(nm_ids_library, nm_ids_library_size)))
        return nm_fail_errno(err, errno, "writing %s", path);
    if (!install_filter())
        return nm_fail_errno(err, errno, "faking changes of user with a seccomp filter");
    return NM_OK;
}
