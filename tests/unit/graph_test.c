/* The code under analysis is the assembly below, read back from this very program. */
#include "cover/binary/graph.h"
#include "unit/check.h"

#include "base/file.h"

#include <elf.h>

__asm__(".macro begin name\n .type \\name, @function\n \\name: .cfi_startproc\n .endm\n"
        ".macro finish name\n .cfi_endproc\n .size \\name, . - \\name\n .endm\n"
        ".text\n"

        "begin diamond\n"
        "   test %edi, %edi\n je 1f\n"
        "   call getpid@PLT\n inc %eax\n jmp 2f\n"
        "   nop\n nop\n"
        "1: dec %eax\n"
        "2: ret\n"
        "finish diamond\n"

        "begin two_switches\n"
        "   lea 8f(%rip), %rdx\n lea 9f(%rip), %rcx\n"
        "   movslq (%rdx,%rdi,4), %rax\n add %rdx, %rax\n jmp *%rax\n"
        "1: movslq (%rcx,%rsi,4), %rax\n add %rcx, %rax\n jmp *%rax\n"
        "2: inc %eax\n"
        "3: ret\n"
        "4: ret\n"
        "finish two_switches\n"
        ".section .rodata\n"
        "8: .long 1b - 8b, 2b - 8b, 2b - 8b, 3b - 8b\n"
        "9: .long 3b - 9b, 4b - 9b\n"
        ".text\n"

        "begin with_cold_part\n"
        "   push %rbx\n .cfi_def_cfa_offset 16\n test %edi, %edi\n jne 2f\n"
        "1: pop %rbx\n ret\n"
        "finish with_cold_part\n"
        "2: .cfi_startproc\n .cfi_def_cfa_offset 16\n inc %eax\n jmp 1b\n .cfi_endproc\n"

        "begin computed_goto\n"
        "   jmp *%rdi\n"
        "   inc %eax\n"
        "1: ret\n"
        "finish computed_goto\n"
        ".data\n .balign 8\n .quad 1b\n .text\n"

        "begin tail_caller\n"
        "   jmp diamond\n"
        "finish tail_caller\n"

        "begin aborts\n"
        "   test %edi, %edi\n je 1f\n"
        "   call abort@PLT\n"
        "1: ret\n"
        "finish aborts\n"

        "begin ends_in_bytes\n"
        "   ret\n .byte 0x50, 0x51\n"
        "finish ends_in_bytes\n"

        "begin reads_itself\n"
        "   mov 1f(%rip), %eax\n jmp *%rdi\n"
        "1: .byte 0x50, 0x51, 0x52, 0x53\n"
        "finish reads_itself\n"

        "begin jumps_over_a_prefix\n"
        "   je 1f\n lock\n"
        "1: incl (%rdi)\n ret\n"
        "finish jumps_over_a_prefix\n"

        "begin undecodable\n"
        "   nop\n .byte 0x06\n ret\n"
        "finish undecodable\n");

static struct nm_binary *self;
static struct nm_graph self_graph;

static const struct nm_function *find_function(const char *name)
{
    if (self == NULL) {
        CHECK_OK(nm_binary_open("/proc/self/exe", &self, &err));
        CHECK_OK(nm_graph_build(self, &self_graph, &err));
    }
    for (size_t i = 0; i < self_graph.functions.count; i++) {
        const struct nm_function *function = &self_graph.functions.items[i];
        if (function->name != NULL && strcmp(function->name, name) == 0)
            return function;
    }
    return NULL;
}

/* Each block is a letter, in order of address, followed by those that it leads to. */
static void check_shape(const struct nm_graph *graph, const char *name, const char *expected)
{
    const struct nm_function *function = find_function(name);
    CHECK(function != NULL);
    size_t entry = nm_graph_block_at(graph, function->address);
    CHECK(entry != NM_NOT_FOUND);
    const struct nm_block *blocks = graph->blocks.items;
    struct nm_buffer text = { 0 };
    for (size_t b = entry; blocks[b].function == blocks[entry].function; b++) {
        nm_buffer_printf(&text, "%s%c>", b == entry ? "" : " ", (char)('a' + b - entry));
        for (size_t e = 0; e < blocks[b].edge_count; e++)
            nm_buffer_add_byte(&text,
                               'a' + graph->edges.items[blocks[b].first_edge + e].to - entry);
    }
    assert_string_equal(nm_buffer_text(&text), expected);
    nm_buffer_free(&text);
}

TEST(branches_end_blocks_but_calls_and_padding_make_none)
{
    check_shape(&self_graph, "diamond", "a>bc b>d c>d d>");
}

TEST(a_table_gives_one_edge_a_target_and_ends_where_the_next_begins)
{
    check_shape(&self_graph, "two_switches", "a>bcd b>de c>d d> e>");
}

TEST(a_nameless_cold_part_joins_its_function)
{
    check_shape(&self_graph, "with_cold_part", "a>bc b> c>b");
}

TEST(a_label_whose_address_is_stored_starts_a_block)
{
    check_shape(&self_graph, "computed_goto", "a> b>c c>");
}

TEST(a_tail_call_is_no_edge)
{
    check_shape(&self_graph, "tail_caller", "a>");
}

TEST(nothing_follows_a_call_that_never_returns)
{
    check_shape(&self_graph, "aborts", "a>bc b> c>");
}

TEST(bytes_that_nothing_leads_to_are_in_no_block)
{
    check_shape(&self_graph, "ends_in_bytes", "a>");
    uint64_t data = find_function("ends_in_bytes")->address + 1;
    CHECK(nm_graph_block_at(&self_graph, data) == NM_NOT_FOUND);
}

TEST(doubtful_functions_are_left_out)
{
    CHECK(find_function("reads_itself") == NULL);
    CHECK(find_function("jumps_over_a_prefix") == NULL);
    CHECK(find_function("undecodable") == NULL);
    CHECK(self_graph.functions_left_out >= 3);
}

TEST(a_file_without_section_headers_gives_the_same_blocks)
{
    struct nm_buffer file = { 0 };
    CHECK_OK(nm_file_read("/proc/self/exe", NM_MAX_BINARY_SIZE, &file, &err));
    Elf64_Ehdr *header = (Elf64_Ehdr *)file.bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    struct nm_binary *bare;
    struct nm_graph graph;
    CHECK_OK(nm_binary_parse("bare", nm_buffer_span(&file), &bare, &err));
    CHECK_OK(nm_graph_build(bare, &graph, &err));
    check_shape(&graph, "two_switches", "a>bcd b>de c>d d> e>");
    check_shape(&graph, "with_cold_part", "a>bc b> c>b");
    CHECK(bare->identity == self->identity);
    nm_graph_free(&graph);
    nm_binary_free(bare);
    nm_buffer_free(&file);
}

TEST(other_files_are_refused_by_name_and_cause)
{
    struct nm_binary *binary;
    CHECK(find_function("diamond") != NULL);
    CHECK_FAILS(nm_binary_parse("run.sh", NM_SPAN("#!/bin/sh\n"), &binary, &err),
                "run.sh: not an ELF file");
    CHECK_FAILS(nm_binary_parse("cut", nm_span_slice(self->image, 0, 2000), &binary, &err),
                "cut: its program headers are damaged or cut short");
    CHECK_FAILS(nm_binary_open(scratch_folder(), &binary, &err), "not an ELF file");
    Elf64_Ehdr header;
    memcpy(&header, self->image.bytes, sizeof header);
    header.e_machine = EM_AARCH64;
    CHECK_FAILS(nm_binary_parse("arm", nm_span_of(&header, sizeof header), &binary, &err),
                "arm: not built for x86-64");
}

RUN_TESTS(CASE(branches_end_blocks_but_calls_and_padding_make_none),
          CASE(a_table_gives_one_edge_a_target_and_ends_where_the_next_begins),
          CASE(a_nameless_cold_part_joins_its_function),
          CASE(a_label_whose_address_is_stored_starts_a_block), CASE(a_tail_call_is_no_edge),
          CASE(nothing_follows_a_call_that_never_returns),
          CASE(bytes_that_nothing_leads_to_are_in_no_block), CASE(doubtful_functions_are_left_out),
          CASE(a_file_without_section_headers_gives_the_same_blocks),
          CASE(other_files_are_refused_by_name_and_cause))
