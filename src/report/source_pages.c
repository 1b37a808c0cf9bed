#include "report/source_pages.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/rng.h"
#include "cover/meter/source.h"
#include "report/blockers.h"
#include "report/markup.h"
#include "report/wording.h"
#include "store/disk.h"

#include <sys/stat.h>

enum { LARGEST_SOURCE = 32 << 20 };

struct pages {
    const struct nm_overview *overview;
    const struct nm_disk *disk;
    struct nm_buffer index, page, text, words;
    size_t count, without_text;
    struct nm_arena arena; /* for one page */
};

static struct nm_ratio count_lines(const struct nm_source_file *file, unsigned from, unsigned end)
{
    struct nm_ratio ratio = { 0 };
    for (size_t i = 0; i < file->lines.count && file->lines.items[i].line < end; i++) {
        ratio.total += file->lines.items[i].line >= from;
        ratio.covered += file->lines.items[i].line >= from && file->lines.items[i].reached;
    }
    return ratio;
}

static void add_ratio_cells(struct nm_buffer *out, struct nm_ratio lines)
{
    nm_markup(out, "<td class='n'>%s</td><td><meter max='%zu' value='%zu'></meter></td></tr>\n",
              nm_figure_part(lines.covered, lines.total).text, lines.total, lines.covered);
}

static void add_functions(struct pages *pages, const struct nm_source_file *file)
{
    nm_markup(&pages->page, "<div class='table'><table><tr><th>Function</th><th>Entered</th>"
                            "<th class='n'>Lines reached</th><th></th></tr>\n");
    for (size_t i = 0; i < file->functions.count; i++) {
        const struct nm_source_line *start = &file->functions.items[i];
        unsigned end = i + 1 < file->functions.count ? start[1].line : UINT32_MAX;
        nm_markup(&pages->page, "<tr><td><a href='#L%zu'>%s</a></td><td class='%s'>%s</td>",
                  (size_t)start->line, start->function, start->reached ? "" : "bad",
                  start->reached ? "yes" : "no");
        add_ratio_cells(&pages->page, count_lines(file, start->line, end));
    }
    nm_markup(&pages->page, "</table></div>\n");
}

static void add_blockers_at(struct pages *pages, const char *path, size_t line)
{
    const struct nm_stats *total = &pages->overview->total;
    for (size_t i = 0; i < total->blockers.count; i++) {
        const struct nm_blocker_stats *blocker = &total->blockers.items[i];
        if (blocker->line != line || strcmp(blocker->file, path) != 0)
            continue;
        nm_buffer_clear(&pages->words);
        nm_blocker_wish_text(blocker, &pages->words);
        nm_markup(&pages->page, "<b class='warning'>        ^ shuts off %s%s%s</b>\n",
                  nm_figure_counted(blocker->behind, "block").text,
                  pages->words.size > 0 ? ", and wants " : "", nm_buffer_text(&pages->words));
    }
}

static void add_text(struct pages *pages, const struct nm_source_file *file)
{
    struct nm_cursor text = nm_cursor_over(nm_span_skip_bom(nm_buffer_span(&pages->text)));
    const struct nm_source_line *next = file->lines.items, *end = next + file->lines.count;
    nm_markup(&pages->page, "<pre class='source'>");
    struct nm_span line;
    for (size_t number = 1; nm_cursor_line(&text, &line); number++) {
        bool has_code = next < end && next->line == number, reached = has_code && next->reached;
        next += has_code;
        nm_markup(&pages->page, "<span id='L%zu' class='%s'><small>%s</small>%s</span>\n", number,
                  reached    ? "reached"
                  : has_code ? "missed"
                             : "",
                  nm_arena_format(&pages->arena, "%5zu %c ", number,
                                  reached    ? '+'
                                  : has_code ? '-'
                                             : ' '),
                  nm_arena_text(&pages->arena, line));
        if (reached)
            add_blockers_at(pages, file->path, number);
    }
    nm_markup(&pages->page, "</pre>\n");
}

/* The path comes from the binary, so it may name a pipe or a device. */
static bool read_source(const char *path, struct nm_buffer *out)
{
    struct stat status;
    struct nm_error ignored;
    nm_buffer_clear(out);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           nm_file_read(path, LARGEST_SOURCE, out, &ignored) == NM_OK;
}

static enum nm_status write_page(struct pages *pages, const struct nm_source_file *file,
                                 struct nm_error *err)
{
    nm_arena_reset(&pages->arena);
    nm_buffer_clear(&pages->page);
    nm_markup_open_page(&pages->page, file->path);
    nm_markup(&pages->page, "<h1>%s</h1><nav><a href='index.html'>All files</a></nav>\n",
              file->path);
    add_functions(pages, file);
    if (read_source(file->path, &pages->text)) {
        add_text(pages, file);
    } else {
        nm_markup(&pages->page, "<p>The file is not at this path, so its text is not shown.</p>\n");
        pages->without_text++;
    }
    nm_markup(&pages->page, "</body></html>\n");

    size_t entered = 0;
    for (size_t i = 0; i < file->functions.count; i++)
        entered += file->functions.items[i].reached;
    nm_markup(&pages->index,
              "<tr><td class='wide'><a href='%zu.html'>%s</a></td><td class='n'>%s</td>",
              ++pages->count, file->path, nm_figure_part(entered, file->functions.count).text);
    add_ratio_cells(&pages->index, count_lines(file, 0, UINT32_MAX));
    return nm_disk_replace(pages->disk,
                           nm_disk_name(NM_SOURCE_FOLDER "/%zu.html", pages->count).text,
                           nm_buffer_span(&pages->page), err);
}

static bool *unpack(struct nm_span bitmap, size_t count, struct nm_arena *arena)
{
    bool *bits = NM_NEW(arena, bool, count);
    for (size_t i = 0; i < count && i / 8 < bitmap.size; i++)
        bits[i] = bitmap.bytes[i / 8] >> i % 8 & 1;
    return bits;
}

static enum nm_status write_module(struct pages *pages, const struct nm_covered_file *covered,
                                   const struct nm_module *module, struct nm_error *err)
{
    if (nm_mix(module->binary->identity, module->graph.edges.count) != covered->identity) {
        nm_warn("%s is not the build that the campaign ran; go on with --resume first",
                covered->path);
        return NM_OK;
    }
    struct nm_arena arena = { 0 };
    struct nm_tally tally = { covered->path, module,
                              unpack(covered->reached, module->graph.blocks.count, &arena),
                              unpack(covered->edges, module->graph.edges.count, &arena) };
    struct nm_source_files files = nm_source_files(&tally, &arena);
    if (files.count == 0)
        nm_warn("%s has no DWARF line table", covered->path);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < files.count && status == NM_OK; i++)
        status = write_page(pages, &files.items[i], err);
    nm_arena_free(&arena);
    return status;
}

static enum nm_status write_binary(struct pages *pages, const struct nm_covered_file *covered,
                                   struct nm_error *err)
{
    struct nm_binary *binary;
    if (nm_binary_open(covered->path, &binary, err) != NM_OK) {
        nm_warn("%s", err->text);
        return NM_OK;
    }
    struct nm_module module = { binary };
    enum nm_status status = nm_graph_build(binary, &module.graph, err);
    if (status == NM_OK)
        status = write_module(pages, covered, &module, err);
    nm_graph_free(&module.graph);
    nm_binary_free(binary);
    return status;
}

static enum nm_status write_all(struct pages *pages, struct nm_error *err)
{
    const struct nm_coverage_stats *coverage = &pages->overview->total.coverage;
    if (strcmp(coverage->source, "breakpoints") != 0 || coverage->files.count == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "--source: the campaign has no record of blocks by file; for lines, run "
                       "nearmiss cover %s --lcov FILE",
                       pages->overview->path);
    NM_TRY(nm_disk_make_folder(pages->disk, NM_SOURCE_FOLDER, err));
    nm_markup_open_page(&pages->index, "nearmiss: source");
    nm_markup(&pages->index,
              "<h1>Source, reached and not</h1>\n<p class='soft'>Sessions alone count, so code "
              "that runs only as the server starts shows as not reached.</p>\n"
              "<div class='table'><table><tr><th>File</th><th class='n'>Functions entered</th>"
              "<th class='n'>Lines reached</th><th></th></tr>\n");
    for (size_t i = 0; i < coverage->files.count; i++)
        NM_TRY(write_binary(pages, &coverage->files.items[i], err));
    if (pages->count == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "--source: nothing to show; it needs the build that the campaign ran, made "
                       "with -g or with its debug symbols installed");
    if (pages->without_text > 0)
        nm_warn("%zu of %zu source files are not where the server was built; their pages list only "
                "functions",
                pages->without_text, pages->count);
    nm_markup(&pages->index, "</table></div></body></html>\n");
    return nm_disk_replace(pages->disk, NM_SOURCE_FOLDER "/index.html",
                           nm_buffer_span(&pages->index), err);
}

enum nm_status nm_source_pages_write(const struct nm_store *store,
                                     const struct nm_overview *overview, struct nm_error *err)
{
    struct pages pages = { overview, nm_store_disk(store) };
    enum nm_status status = write_all(&pages, err);
    nm_buffer_free(&pages.index);
    nm_buffer_free(&pages.page);
    nm_buffer_free(&pages.text);
    nm_buffer_free(&pages.words);
    nm_arena_free(&pages.arena);
    return status;
}
