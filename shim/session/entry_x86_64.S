/* The way from the server's system calls into the library. */
#include "assembly.inc"

    .text

/* Jumped to in place of a syscall instruction. rcx holds the address after that instruction, for
 * unwinders, and r11 where to go on. The pushes build a struct nm_syscall. */
FUNCTION nm_call_entry
    .cfi_def_cfa %rsp, 0
    .cfi_register %rip, %rcx
    lea -RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset RED_ZONE
    push %rcx
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rip, 0
.irp register, r11, rbp, rbx, r12, r13, r14, r15, r9, r8, r10, rdx, rsi, rdi, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
.endr
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    mov %rsp, %rdi
    and $-16, %rsp
    call nm_call_handle
    mov %rbx, %rdi
    mov %rax, %rsi
    jmp nm_call_return
END nm_call_entry

    .section .note.GNU-stack, "", @progbits
