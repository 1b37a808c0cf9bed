/* System calls and byte moves that stay out of libc, and leave the vector registers alone; and
 * a hook that must not show as the caller. */
#include "assembly.inc"

    .text

.macro SYSTEM_CALL name
FUNCTION \name
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
END \name
.endm

SYSTEM_CALL nm_kernel
SYSTEM_CALL nm_kernel_for_server

    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call nm_before_dlsym
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
END dlsym

FUNCTION memcpy
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret
END memcpy

FUNCTION memset
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret
END memset

    .section .note.GNU-stack, "", @progbits
