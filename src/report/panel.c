#include "report/panel.h"

#include "report/wording.h"

#include <stdarg.h>
#include <stdio.h>

enum { LABEL_COLUMNS = 12, BAR_COLUMNS = 40 };

static const char plain[] = "", bold[] = "\033[1m", faint[] = "\033[2m", red[] = "\033[1;31m",
                  yellow[] = "\033[33m";

struct pen {
    const struct nm_panel *panel;
    struct nm_buffer *out;
    size_t column;
};

/* Writes ASCII alone, so that a byte is a column, and stops at the right edge. */
NM_PRINTF(3, 4) static void put(struct pen *pen, const char *style, const char *format, ...)
{
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    bool styled = pen->panel->colour && *style != '\0';
    nm_buffer_add_text(pen->out, styled ? style : "");
    for (const char *at = text; *at != '\0' && pen->column < pen->panel->columns; pen->column++) {
        uint8_t byte = (uint8_t)*at++;
        nm_buffer_add_byte(pen->out, byte >= ' ' && byte <= '~' ? byte : '?');
    }
    nm_buffer_add_text(pen->out, styled ? "\033[0m" : "");
}

static void start_row(struct pen *pen, const char *label)
{
    nm_buffer_add_byte(pen->out, '\n');
    pen->column = 0;
    put(pen, faint, "  %-*s", LABEL_COLUMNS - 2, label);
}

static void draw_progress(struct pen *pen, const struct nm_stats *total)
{
    char bar[BAR_COLUMNS + 1] = "";
    memset(bar, '-', BAR_COLUMNS);
    memset(bar, '#', (size_t)(pen->panel->progress * BAR_COLUMNS));
    start_row(pen, "progress");
    put(pen, plain, "[%s] %s", bar, nm_figure_share(pen->panel->progress).text);
    if (total->suite_total > 0)
        put(pen, plain, ", %s", nm_figure_part(total->suite_done, total->suite_total).text);
}

/* Those with the most covered, which fit on a line. The report has them all. */
static void draw_covered_files(struct pen *pen, const struct nm_coverage_stats *coverage)
{
    enum { ROOM = 56 };
    size_t shown = 0, width = 0;
    for (; shown < coverage->files.count; shown++) {
        const char *name = nm_path_name(coverage->files.items[shown].path);
        width += strlen(name) + strlen(", ");
        if (shown == 0)
            start_row(pen, "in");
        else if (width > ROOM)
            break;
        put(pen, plain, "%s%s", shown > 0 ? ", " : "", name);
    }
    if (shown < coverage->files.count)
        put(pen, plain, " and %zu more", coverage->files.count - shown);
}

static void draw_reach(struct pen *pen, const struct nm_overview *overview)
{
    const struct nm_stats *total = &overview->total;
    const char *unit = nm_coverage_unit(overview);
    start_row(pen, "coverage");
    if (unit == NULL)
        put(pen, plain, "none: replies are the feedback");
    else
        put(pen, plain, "%s %s, %s from valid sessions",
            nm_figure_part(overview->now.coverage, total->coverage.total).text, unit,
            nm_figure_count(total->coverage.from_valid_sessions).text);
    draw_covered_files(pen, &total->coverage);

    size_t unreached = 0;
    for (size_t i = 0; i < total->states.count; i++)
        unreached += !total->states.items[i].reached;
    start_row(pen, "states");
    put(pen, plain, "%s of reply, %s", nm_figure_counted(total->classes.count, "kind").text,
        nm_figure_counted(total->transitions.count, "transition").text);
    if (unreached > 0)
        put(pen, yellow, "; %s not reached", nm_figure_counted(unreached, "described state").text);

    if (total->rules.count == 0)
        return;
    start_row(pen, "rules");
    put(pen, plain, "%s broken alone, %s broken at all",
        nm_figure_part(overview->now.rules_covered, total->rules.count).text,
        nm_figure_count(overview->now.rules_violated).text);
}

static void draw_findings(struct pen *pen, const struct nm_overview *overview)
{
    size_t count = overview->findings.count - overview->fixed_findings;
    size_t confirmed = overview->standing_findings;
    start_row(pen, "findings");
    if (count == 0)
        put(pen, plain, "none%s", overview->fixed_findings > 0 ? " open" : "");
    else
        put(pen, confirmed > 0 ? red : yellow, "%zu confirmed", confirmed);
    if (confirmed < count)
        put(pen, plain, ", %zu not confirmed", count - confirmed);
    if (overview->fixed_findings > 0)
        put(pen, plain, ", %zu fixed", overview->fixed_findings);
}

void nm_panel_draw(const struct nm_panel *panel, const struct nm_overview *overview,
                   struct nm_buffer *out)
{
    const struct nm_stats *total = &overview->total;
    struct pen pen = { panel, out };
    size_t workers =
        overview->running_workers > 0 ? overview->running_workers : overview->most_workers;
    put(&pen, bold, "nearmiss %s", overview->settings->protocol);
    put(&pen, plain, "  %s  method %s, executor %s, %s", nm_figure_duration(total->seconds).text,
        overview->settings->method, total->executor, nm_figure_counted(workers, "worker").text);
    if (panel->progress >= 0)
        draw_progress(&pen, total);
    start_row(&pen, "tests");
    put(&pen, plain, "%s at %s a second, %s, %s rejected", nm_figure_count(total->tests).text,
        nm_figure_rate(panel->speed).text, nm_figure_counted(total->messages, "message").text,
        nm_figure_share(overview->invalid_rate).text);
    draw_reach(&pen, overview);
    start_row(&pen, "corpus");
    put(&pen, overview->stability < 0.95 ? yellow : plain, "%s, stability %s",
        nm_figure_counted(overview->corpus, "case").text, nm_figure_stability(overview).text);
    draw_findings(&pen, overview);
    nm_buffer_add_byte(out, '\n');
}

void nm_panel_line(const struct nm_panel *panel, const struct nm_overview *overview,
                   struct nm_buffer *out)
{
    const struct nm_stats *total = &overview->total;
    nm_buffer_printf(out, "[%s", nm_figure_duration(total->seconds).text);
    if (panel->progress >= 0)
        nm_buffer_printf(out, " %s", nm_figure_share(panel->progress).text);
    nm_buffer_printf(out, "] %s, %s/s", nm_figure_counted(total->tests, "test").text,
                     nm_figure_rate(panel->speed).text);
    if (nm_coverage_unit(overview) != NULL)
        nm_buffer_printf(out, ", %s %s", nm_figure_count(overview->now.coverage).text,
                         nm_coverage_unit(overview));
    nm_buffer_printf(out, ", %s", nm_figure_counted(total->classes.count, "state").text);
    if (total->rules.count > 0)
        nm_buffer_printf(out, ", %s/%zu rules", nm_figure_count(overview->now.rules_covered).text,
                         total->rules.count);
    nm_buffer_printf(
        out, ", %s",
        nm_figure_counted(overview->findings.count - overview->fixed_findings, "finding").text);
}
