/* Random bytes are never an ELF file, so the input is laid over a small one: from the first
 * function's code, round to the headers and tables if it is long enough. */
#include "cover/binary/graph.h"
#include "cover/binary/words.h"
#include "cover/detour/x86_detours.h"
#include "fuzz/harness.h"

#include <dwarf.h>
#include <elf.h>

enum { FUNCTIONS = 4, FUNCTION_SIZE = 16 };

struct image {
    Elf64_Ehdr file;
    Elf64_Phdr segments[2];
    uint8_t code[FUNCTIONS][FUNCTION_SIZE];
    uint8_t index[4];
    uint32_t frames_address;
    uint8_t common[20];
    struct {
        uint32_t size, back, address, length, extra;
    } frames[FUNCTIONS];
    Elf64_Sym symbol;
    Elf64_Shdr sections[3];
};

static void make_image(struct image *image)
{
    *image = (struct image){
        .file = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                  .e_type = ET_EXEC,
                  .e_machine = EM_X86_64,
                  .e_phoff = offsetof(struct image, segments),
                  .e_phnum = 2,
                  .e_shoff = offsetof(struct image, sections),
                  .e_shnum = 3 },
        .segments = { { PT_LOAD, PF_X, .p_filesz = sizeof *image, .p_memsz = sizeof *image },
                      { PT_GNU_EH_FRAME, .p_vaddr = offsetof(struct image, index) } },
        .index = { 1, DW_EH_PE_udata4 },
        .frames_address = offsetof(struct image, common),
        .common = { 16, [8] = 1, 'z', 'R', 0, 1, 0x78, 16, 1, DW_EH_PE_udata4 },
        .symbol = { .st_info = STT_FUNC, .st_shndx = 1, .st_value = offsetof(struct image, code) },
        .sections = { [1] = { .sh_type = SHT_STRTAB, .sh_size = EI_NIDENT },
                      [2] = { .sh_type = SHT_SYMTAB,
                              .sh_offset = offsetof(struct image, symbol),
                              .sh_size = sizeof image->symbol,
                              .sh_link = 1 } },
    };
    memset(image->code, 0x90, sizeof image->code);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        image->frames[i].size = sizeof image->frames[i] - 4;
        image->frames[i].back = sizeof image->common + i * sizeof image->frames[i] + 4;
        image->frames[i].address = offsetof(struct image, code) + i * FUNCTION_SIZE;
        image->frames[i].length = FUNCTION_SIZE;
    }
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_graph(const struct nm_binary *binary, const struct nm_graph *graph)
{
    for (size_t i = 0; i < graph->functions.count; i++) {
        const struct nm_function *function = &graph->functions.items[i];
        require(nm_graph_block_at(graph, function->address) == function->entry);
    }
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct nm_block *block = &graph->blocks.items[i];
        require(nm_graph_block_at(graph, block->address + block->size - 1) == i);
        require(nm_binary_bytes(binary, block->address).bytes[0] == block->first_byte);
        require(block->function < graph->functions.count);
        for (size_t e = block->first_edge; e < block->first_edge + block->edge_count; e++)
            require(graph->edges.items[e].from == i &&
                    graph->edges.items[e].to < graph->blocks.count);
    }
}

static void plan_detours(const struct nm_binary *binary, const struct nm_graph *graph,
                         const struct nm_wishes *wishes)
{
    struct nm_error err;
    struct nm_detours detours;
    require(nm_detours_plan(binary, graph, wishes, &detours, &err) == NM_OK);
    for (size_t i = 0; i < binary->segments.count; i++) {
        uint8_t *copy = nm_alloc(binary->segments.items[i].size, 1);
        nm_detours_patch(&detours, 0, &binary->segments.items[i], copy);
        free(copy);
    }
    nm_detours_free(&detours);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    make_image(&image);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)&image)[(offsetof(struct image, code) + i) % sizeof image] ^= data[i];

    struct nm_error err;
    struct nm_binary *binary;
    struct nm_graph graph;
    if (nm_binary_parse("input", nm_span_of(&image, sizeof image), &binary, &err) != NM_OK)
        return 0;
    require(nm_graph_build(binary, &graph, &err) == NM_OK);
    require(size > 0 || graph.functions.count == FUNCTIONS);
    check_graph(binary, &graph);
    plan_detours(binary, &graph, NULL);
    struct nm_wishes wishes;
    require(nm_wishes_make(binary, &graph, NM_WISH_TRAP | NM_WISH_COUNT, &wishes, &err) == NM_OK);
    plan_detours(binary, &graph, &wishes);
    nm_wishes_free(&wishes);
    struct nm_binary_words words = { 0 };
    nm_binary_words_add(&words, binary);
    nm_binary_words_free(&words);
    nm_graph_free(&graph);
    nm_binary_free(binary);
    return 0;
}
