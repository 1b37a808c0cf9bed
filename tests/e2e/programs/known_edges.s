# A library of 5 functions, 16 blocks and 17 edges. Each takes a number, and a function to call.
# Every way in which nearmiss can see an edge is needed by one of them.

.macro begin name
    .p2align 5
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.text

# In these three, 0 jumps over the middle block, and any other number runs through it.
begin long_tail
    cmp zero(%rip), %edi
    je 1f
    inc %eax
1:  ret
    .cfi_endproc

begin short_tail
    test %edi, %edi
    je 1f
    inc %eax
1:  ret
    .cfi_endproc

begin odd_branch
    mov %edi, %ecx
    jrcxz 1f
    inc %eax
1:  ret
    .cfi_endproc

# Three cases, each falling into the next.
begin table
    lea cases(%rip), %rdx
    movslq (%rdx,%rdi,4), %rax
    add %rdx, %rax
    jmp *%rax
.Lfirst:
    inc %eax
.Lsecond:
    inc %eax
.Lthird:
    ret
    .cfi_endproc

# The middle block ends in a call, which may not return.
begin calling
    push %rbx
    test %edi, %edi
    je 1f
    call *%rsi
1:  pop %rbx
    ret
    .cfi_endproc

.section .rodata
cases: .long .Lfirst - cases, .Lsecond - cases, .Lthird - cases
zero:  .long 0

.section .note.GNU-stack, "", @progbits
