/* A system call that the library has intercepted, and the switches between stacks. */
#ifndef NM_SHIM_SESSION_BASE_CALLS_X86_64_H
#define NM_SHIM_SESSION_BASE_CALLS_X86_64_H

#include "shim.h"

/* Lies on the caller's stack, and ends where its stack pointer was. */
struct nm_syscall {
    long number, args[6];
    long kept_registers[6];
    uintptr_t resume, origin;
    char red_zone[128];
};

/* The kernel's, which is not libc's. */
struct nm_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

_Noreturn void nm_call_return(struct nm_syscall *call, long result);

/* A copy of the call that returns on another stack, as the child of clone does. */
struct nm_syscall *nm_call_on_stack(const struct nm_syscall *call, uintptr_t stack);

/* Each leaves in *saved what a later nm_switch takes as `to`. */
void nm_switch(void **saved, void *to);
void nm_switch_to_new(void **saved, void *stack, void (*function)(void));
_Noreturn void nm_start_on(void *stack, void (*function)(void));

/* Returns in a new kernel thread, on the same stack, or else gives -errno. The old thread goes on
 * in the function, on the stack given. */
long nm_move_to_new_thread(long flags, void *stack, _Atomic uint32_t *tid, void (*function)(void));

/* Returns from the signal handler that was given this context. */
_Noreturn void nm_resume_context(ucontext_t *context);
/* Sets the flag once it has no more use for its stack. */
_Noreturn void nm_sleep_forever(volatile bool *is_asleep);

/* Faults at once. */
void nm_return_trap(void);

uintptr_t nm_thread_pointer(void);
void nm_set_thread_pointer(uintptr_t pointer);
/* Which of the memory protection keys the thread may use; 0 where there are none. */
uint32_t nm_key_rights(void);
void nm_set_key_rights(uint32_t rights);
/* Stops the kernel from writing to this thread's own storage. */
void nm_release_thread_storage(void);

void nm_install_handler(int signal, void (*handler)(int, siginfo_t *, void *), int more_flags);
/* Runs one of the server's handlers, keeping the vector registers. */
void nm_run_handler(const struct nm_action *action, int signal, siginfo_t *info);

/* These change the context of a signal handler. */
void nm_context_fail_call(ucontext_t *context, struct nm_syscall *call, long result);
/* Where the signal cut a system call short, arranges to make it again. */
void nm_context_repeat_call(ucontext_t *context);
/* After a call to a bad address: goes back to the caller. */
void nm_context_undo_jump(ucontext_t *context);

enum { NM_SYSCALL_SIZE = 2, NM_LOAD_SIZE = 5 /* mov $number, %eax */ };

static inline bool nm_is_syscall(const uint8_t *code)
{
    return code[0] == 0x0f && code[1] == 0x05;
}

static inline bool nm_follows_load(const uint8_t *syscall)
{
    const uint8_t *load = syscall - NM_LOAD_SIZE;
    bool loads_r8 = load[-1] == 0x41;
    return load[0] == 0xb8 && load[2] <= 1 && load[3] == 0 && load[4] == 0 && !loads_r8;
}

#endif
