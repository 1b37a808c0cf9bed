#include "cli/cover_results.h"

#include "base/log.h"
#include "base/text.h"
#include "cover/meter/source.h"

#include <stdio.h>

enum { LINE_WIDTH = 80 };

static struct nm_counts count_all(const struct nm_meter *meter)
{
    struct nm_counts counts = { 0 };
    for (size_t i = 0; i < nm_meter_tally_count(meter); i++)
        nm_tally_count(nm_meter_tally(meter, i), &counts);
    return counts;
}

static json_t *ratio_json(struct nm_ratio ratio)
{
    return json_pack("{sI sI}", "covered", (json_int_t)ratio.covered, "total",
                     (json_int_t)ratio.total);
}

static json_t *counts_json(struct nm_counts counts)
{
    return json_pack("{so so so}", "functions", ratio_json(counts.functions), "blocks",
                     ratio_json(counts.blocks), "edges", ratio_json(counts.edges));
}

json_t *nm_cover_totals_json(const struct nm_meter *meter)
{
    return counts_json(count_all(meter));
}

static json_t *binary_json(const struct nm_tally *tally, struct nm_arena *arena)
{
    struct nm_counts counts = { 0 };
    struct nm_names missed = { 0 };
    nm_tally_count(tally, &counts);
    nm_source_never_entered(tally, arena, &missed);
    json_t *binary = counts_json(counts), *names = json_array();
    for (size_t i = 0; i < missed.count; i++)
        json_array_append_new(names, nm_json_text(missed.items[i]));
    json_object_set_new(binary, "path", nm_json_text(tally->path));
    json_object_set_new(binary, "functions_left_out",
                        json_integer((json_int_t)tally->module->graph.functions_left_out));
    json_object_set_new(binary, "branches_abandoned", json_integer((json_int_t)tally->abandoned));
    json_object_set_new(binary, "never_entered", names);
    return binary;
}

void nm_cover_print_json(const struct nm_meter *meter, size_t sessions, struct nm_arena *arena)
{
    json_t *result = nm_cover_totals_json(meter), *binaries = json_array();
    for (size_t i = 0; i < nm_meter_tally_count(meter); i++)
        json_array_append_new(binaries, binary_json(nm_meter_tally(meter, i), arena));
    json_object_set_new(result, "sessions", json_integer((json_int_t)sessions));
    json_object_set_new(result, "binaries", binaries);
    nm_json_print(result);
}

static void add_never_entered(struct nm_buffer *out, const struct nm_tally *tally,
                              struct nm_arena *arena)
{
    struct nm_names missed = { 0 };
    nm_source_never_entered(tally, arena, &missed);
    if (missed.count == 0)
        return;
    nm_buffer_printf(out,
                     "Never entered, of the named functions in %s:", nm_path_name(tally->path));
    size_t column = LINE_WIDTH;
    for (size_t i = 0; i < missed.count; i++) {
        size_t width = 1 + strlen(missed.items[i]);
        if (column + width > LINE_WIDTH) {
            nm_buffer_add_text(out, "\n ");
            column = 1;
        }
        nm_buffer_printf(out, " %s", missed.items[i]);
        column += width;
    }
    nm_buffer_add_text(out, "\n\n");
}

static void add_ratio(struct nm_buffer *out, const char *label, struct nm_ratio ratio)
{
    nm_buffer_printf(out, "  %-10s %7zu of %7zu  %5.1f%%\n", label, ratio.covered, ratio.total,
                     100.0 * (double)ratio.covered / (double)NM_MAX(ratio.total, 1));
}

static void add_counts(struct nm_buffer *out, const char *title, struct nm_counts counts)
{
    nm_buffer_printf(out, "%s\n", title);
    add_ratio(out, "functions", counts.functions);
    add_ratio(out, "blocks", counts.blocks);
    add_ratio(out, "edges", counts.edges);
}

void nm_cover_print_text(const struct nm_meter *meter, size_t sessions, struct nm_arena *arena)
{
    struct nm_buffer text = { 0 }, safe = { 0 };
    size_t binaries = nm_meter_tally_count(meter);
    for (size_t i = 0; i < binaries; i++)
        add_never_entered(&text, nm_meter_tally(meter, i), arena);
    nm_buffer_printf(&text, "Coverage of %zu session%s, with the server's start:\n", sessions,
                     sessions == 1 ? "" : "s");
    for (size_t i = 0; i < binaries; i++) {
        const struct nm_tally *tally = nm_meter_tally(meter, i);
        struct nm_counts counts = { 0 };
        nm_tally_count(tally, &counts);
        add_counts(&text, tally->path, counts);
        if (tally->module->graph.functions_left_out > 0)
            nm_buffer_printf(&text, "  and %zu functions that could not be decoded safely\n",
                             tally->module->graph.functions_left_out);
        if (tally->abandoned > 0)
            nm_buffer_printf(&text, "  and %zu hot branches that were watched only at first\n",
                             tally->abandoned);
    }
    if (binaries > 1)
        add_counts(&text, "In all", count_all(meter));
    nm_text_printable(&safe, nm_buffer_span(&text));
    fputs(nm_buffer_text(&safe), stdout);
    nm_buffer_free(&safe);
    nm_buffer_free(&text);
}

enum nm_status nm_cover_write_lcov(const struct nm_meter *meter, const char *path,
                                   struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    for (size_t i = 0; i < nm_meter_tally_count(meter); i++)
        if (!nm_source_lcov(nm_meter_tally(meter, i), &text))
            nm_warn("%s has no DWARF line table", nm_meter_tally(meter, i)->path);
    enum nm_status status =
        text.size > 0 ? nm_file_write(path, nm_buffer_span(&text), err)
                      : nm_fail(err, NM_BAD_INPUT,
                                "--lcov %s: nothing to write; build the server with -g, or install "
                                "its debug symbols",
                                path);
    nm_buffer_free(&text);
    return status;
}
