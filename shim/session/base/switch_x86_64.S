/* The ways back into the server, and from one thread to another. */
#include "assembly.inc"

#include <sys/syscall.h>

#define VECTOR_AREA 520 /* what fxsave fills, and padding to align it */

    .text

FUNCTION nm_call_return
    .cfi_undefined %rip
    lea 8(%rdi), %rsp
    mov %rsi, %rax
.irp register, rdi, rsi, rdx, r10, r8, r9, r15, r14, r13, r12, rbx, rbp, r11, rcx
    pop %\register
.endr
    lea RED_ZONE(%rsp), %rsp
    jmp *%r11
END nm_call_return

.macro SAVE_CONTEXT
    .cfi_undefined %rip
.irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
.endr
    sub $VECTOR_AREA, %rsp
    fxsave64 (%rsp)
    mov %rsp, (%rdi)
.endm

FUNCTION nm_switch
    SAVE_CONTEXT
    mov %rsi, %rsp
    fxrstor64 (%rsp)
    add $VECTOR_AREA, %rsp
.irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
.endr
    ret
END nm_switch

FUNCTION nm_switch_to_new
    SAVE_CONTEXT
    mov %rsi, %rdi
    mov %rdx, %rsi
    jmp nm_start_on
END nm_switch_to_new

FUNCTION nm_start_on
    .cfi_undefined %rip
    mov %rdi, %rsp
    and $-16, %rsp
    call *%rsi
    ud2
END nm_start_on

FUNCTION nm_move_to_new_thread
    mov %rsi, %r8
    mov %rcx, %r9
    xor %esi, %esi
    mov %rdx, %r10
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jg 1f
    ret
1:  mov %r8, %rdi
    mov %r9, %rsi
    jmp nm_start_on
END nm_move_to_new_thread

FUNCTION nm_resume_context
    .cfi_undefined %rip
    mov %rdi, %rsp
    jmp nm_signal_return
END nm_resume_context

FUNCTION nm_sleep_forever
    movb $1, (%rdi)
1:  mov $SYS_pause, %eax
    syscall
    jmp 1b
END nm_sleep_forever

/* An unwinder looks just before a return address, and stops at what it finds here. */
FUNCTION nm_before_return_trap
    .cfi_undefined %rip
    nop
    .globl nm_return_trap
    .hidden nm_return_trap
nm_return_trap:
    ud2
END nm_before_return_trap

FUNCTION nm_write_thread_pointer
    wrfsbase %rdi
    ret
END nm_write_thread_pointer

/* libc's own would be dispatched back to us. An unwinder knows a signal's frame by these very
 * bytes, provided that no unwind table covers them or the byte before. */
    nop
    .globl nm_signal_return
    .hidden nm_signal_return
nm_signal_return:
    mov $SYS_rt_sigreturn, %rax
    syscall
    ud2

    .section .note.GNU-stack, "", @progbits
