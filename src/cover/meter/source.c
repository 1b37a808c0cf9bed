#include "cover/meter/source.h"

#include "base/map.h"
#include "cover/binary/debug_info.h"
#include "cover/binary/search.h"
#include "cover/binary/symbols.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct source {
    const struct nm_tally *tally;
    const struct nm_graph *graph;
    struct nm_debug_info info;
    const char **names; /* for each function, or NULL */
};

/* In the order of an lcov record. */
enum fact_kind { FUNCTION, BRANCH, LINE };

struct fact {
    const char *file;
    enum fact_kind kind;
    int line;
    uint32_t index; /* of the function or the edge */
    bool hit;
};

struct facts {
    NM_ARRAY(struct fact) list;
    struct nm_map paths; /* from libdw's name for a file to its place in `full_paths`, plus one */
    struct nm_names full_paths;
    struct nm_arena arena;
};

static size_t function_at(const struct nm_graph *graph, uint64_t address)
{
    size_t block = nm_graph_block_at(graph, address);
    if (block == NM_NOT_FOUND)
        return NM_NOT_FOUND;
    size_t function = graph->blocks.items[block].function;
    return graph->functions.items[function].address == address ? function : NM_NOT_FOUND;
}

static struct source open_source(const struct nm_tally *tally)
{
    const struct nm_graph *graph = &tally->module->graph;
    struct source source = { tally, graph, nm_debug_info_open(tally->module->binary),
                             nm_alloc(graph->functions.count, sizeof(const char *)) };
    for (size_t i = 0; i < graph->functions.count; i++)
        source.names[i] = graph->functions.items[i].name;
    if (source.info.debug_file == NULL)
        return source;
    struct nm_symbols symbols = nm_symbols_functions(source.info.debug_file);
    for (size_t i = 0; i < symbols.count; i++) {
        size_t function = function_at(graph, symbols.items[i].address);
        if (function != NM_NOT_FOUND && source.names[function] == NULL)
            source.names[function] = symbols.items[i].name;
    }
    free(symbols.items);
    return source;
}

static void close_source(struct source *source)
{
    nm_debug_info_close(&source->info);
    free(source->names);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void nm_source_never_entered(const struct nm_tally *tally, struct nm_arena *arena,
                             struct nm_names *out)
{
    struct source source = open_source(tally);
    size_t first = out->count;
    for (size_t i = 0; i < source.graph->functions.count; i++)
        if (source.names[i] != NULL && !tally->reached[source.graph->functions.items[i].entry])
            NM_ARENA_PUSH(arena, *out, nm_arena_text(arena, nm_span_of_text(source.names[i])));
    if (out->count > first)
        qsort(out->items + first, out->count - first, sizeof *out->items, compare_names);
    close_source(&source);
}

static const char *full_path(struct facts *facts, const char *folder, const char *file)
{
    if (file[0] == '/' || folder == NULL)
        return file;
    uint64_t *place = nm_map_at(&facts->paths, (uintptr_t)file);
    if (*place == 0) {
        NM_PUSH(facts->full_paths, nm_arena_format(&facts->arena, "%s/%s", folder, file));
        *place = facts->full_paths.count;
    }
    return facts->full_paths.items[*place - 1];
}

/* A row of the line table lays the code from `start` to `end` to one line. */
static void add_row(const struct source *source, struct facts *facts, struct fact place,
                    uint64_t start, uint64_t end)
{
    const struct nm_graph *graph = source->graph;
    const struct nm_block *blocks = graph->blocks.items;
    size_t b;
    NM_FIRST_WHERE(b, 0, graph->blocks.count, blocks[b].address + blocks[b].size > start);
    for (; b < graph->blocks.count && blocks[b].address + blocks[b].size <= end; b++) {
        for (uint32_t i = 0; blocks[b].edge_count > 1 && i < blocks[b].edge_count; i++) {
            uint32_t edge = blocks[b].first_edge + i;
            NM_PUSH(facts->list, (struct fact){ place.file, BRANCH, place.line, edge,
                                                source->tally->taken[edge] });
        }
    }
}

static void add_statement(const struct source *source, struct facts *facts, struct fact place,
                          uint64_t address, bool is_first_there)
{
    size_t block = nm_graph_block_at(source->graph, address);
    if (block == NM_NOT_FOUND)
        return;
    bool hit = source->tally->reached[block];
    NM_PUSH(facts->list, (struct fact){ place.file, LINE, place.line, 0, hit });
    size_t function = function_at(source->graph, address);
    if (is_first_there && function != NM_NOT_FOUND && source->names[function] != NULL)
        NM_PUSH(facts->list,
                (struct fact){ place.file, FUNCTION, place.line, (uint32_t)function, hit });
}

static void add_unit(const struct source *source, Dwarf_Die *unit, struct facts *facts)
{
    Dwarf_Lines *rows;
    size_t count;
    Dwarf_Attribute attribute;
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    Dwarf_Addr last_statement = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        struct fact place = { .file = dwarf_linesrc(row, NULL, NULL) };
        Dwarf_Addr start, end;
        bool is_statement, is_end;
        if (place.file == NULL || dwarf_lineno(row, &place.line) != 0 || place.line <= 0 ||
            dwarf_lineendsequence(row, &is_end) != 0 || is_end ||
            dwarf_linebeginstatement(row, &is_statement) != 0 || dwarf_lineaddr(row, &start) != 0 ||
            dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &end) != 0)
            continue;
        place.file = full_path(facts, folder, place.file);
        add_row(source, facts, place, start, end);
        if (is_statement) {
            add_statement(source, facts, place, start, start != last_statement);
            last_statement = start;
        }
    }
}

/* Of two facts about one line, the hit comes first. */
static int compare_facts(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    int by_file = a->file == b->file ? 0 : strcmp(a->file, b->file);
    if (by_file != 0)
        return by_file;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    if (a->line != b->line)
        return a->line - b->line;
    return a->index != b->index ? (a->index < b->index ? -1 : 1) : b->hit - a->hit;
}

/* The format has no escapes, and a line end in a name would start a record of its own. */
static void add_name_line(struct nm_buffer *out, const char *name)
{
    for (; *name != '\0'; name++)
        nm_buffer_add_byte(out, (uint8_t)*name < ' ' ? '?' : (uint8_t)*name);
    nm_buffer_add_byte(out, '\n');
}

static void write_fact(const struct source *source, const struct fact *fact, struct nm_buffer *out)
{
    if (fact->kind == FUNCTION) {
        nm_buffer_printf(out, "FN:%d,", fact->line);
        add_name_line(out, source->names[fact->index]);
        nm_buffer_printf(out, "FNDA:%d,", fact->hit);
        add_name_line(out, source->names[fact->index]);
    } else if (fact->kind == BRANCH) {
        uint32_t block = source->graph->edges.items[fact->index].from;
        /* Never "-" for a block that was not reached: lcov 2 refuses it on a line that was hit. */
        nm_buffer_printf(out, "BRDA:%d,%u,%u,%d\n", fact->line, block,
                         fact->index - source->graph->blocks.items[block].first_edge, fact->hit);
    } else {
        nm_buffer_printf(out, "DA:%d,%d\n", fact->line, fact->hit);
    }
}

/* Gives the first fact about another file. */
static const struct fact *write_record(const struct source *source, const struct fact *first,
                                       const struct fact *end, struct nm_buffer *out)
{
    static const char *const totals[] = { [FUNCTION] = "FN", [BRANCH] = "BR", [LINE] = "L" };
    const struct fact *fact = first;
    nm_buffer_add_text(out, "TN:\nSF:");
    add_name_line(out, first->file);
    for (enum fact_kind kind = FUNCTION; kind <= LINE; kind++) {
        struct nm_ratio ratio = { 0 };
        for (; fact < end && fact->kind == kind && strcmp(fact->file, first->file) == 0; fact++) {
            if (ratio.total > 0 && fact[-1].line == fact->line && fact[-1].index == fact->index)
                continue;
            write_fact(source, fact, out);
            ratio.covered += fact->hit;
            ratio.total++;
        }
        nm_buffer_printf(out, "%sF:%zu\n%sH:%zu\n", totals[kind], ratio.total, totals[kind],
                         ratio.covered);
    }
    nm_buffer_add_text(out, "end_of_record\n");
    return fact;
}

/* Sorted. */
static struct facts read_facts(const struct source *source)
{
    Dwarf *dwarf = source->info.dwarf;
    struct facts facts = { 0 };
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf != NULL && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        add_unit(source, &root, &facts);
    if (facts.list.count > 0)
        qsort(facts.list.items, facts.list.count, sizeof *facts.list.items, compare_facts);
    return facts;
}

static void free_facts(struct facts *facts)
{
    free(facts->list.items);
    free(facts->full_paths.items);
    nm_map_free(&facts->paths);
    nm_arena_free(&facts->arena);
}

bool nm_source_lcov(const struct nm_tally *tally, struct nm_buffer *out)
{
    struct source source = open_source(tally);
    struct facts facts = read_facts(&source);
    size_t count = facts.list.count;
    for (size_t at = 0; at < count;)
        at = (size_t)(write_record(&source, &facts.list.items[at], &facts.list.items[count], out) -
                      facts.list.items);
    free_facts(&facts);
    close_source(&source);
    return count > 0;
}

struct nm_source_files nm_source_files(const struct nm_tally *tally, struct nm_arena *arena)
{
    struct source source = open_source(tally);
    struct facts facts = read_facts(&source);
    struct nm_source_files files = { 0 };
    for (size_t i = 0; i < facts.list.count; i++) {
        const struct fact *fact = &facts.list.items[i];
        if (files.count == 0 || strcmp(files.items[files.count - 1].path, fact->file) != 0)
            NM_ARENA_PUSH(
                arena, files,
                (struct nm_source_file){ nm_arena_text(arena, nm_span_of_text(fact->file)) });
        struct nm_source_file *file = &files.items[files.count - 1];
        struct nm_source_line line = { (unsigned)fact->line, fact->hit };
        if (fact->kind == FUNCTION) {
            line.function = nm_arena_text(arena, nm_span_of_text(source.names[fact->index]));
            NM_ARENA_PUSH(arena, file->functions, line);
        } else if (fact->kind == LINE && (file->lines.count == 0 || fact[-1].line != fact->line)) {
            NM_ARENA_PUSH(arena, file->lines, line);
        }
    }
    free_facts(&facts);
    close_source(&source);
    return files;
}
