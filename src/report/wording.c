#include "report/wording.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

NM_PRINTF(1, 2) static struct nm_figure figure_of(const char *format, ...)
{
    struct nm_figure figure;
    va_list args;
    va_start(args, format);
    vsnprintf(figure.text, sizeof figure.text, format, args);
    va_end(args);
    return figure;
}

struct nm_figure nm_figure_count(uint64_t count)
{
    if (count < 1000)
        return figure_of("%" PRIu64, count);
    return figure_of("%s,%03" PRIu64, nm_figure_count(count / 1000).text, count % 1000);
}

struct nm_figure nm_figure_counted(uint64_t count, const char *noun)
{
    return figure_of("%s %s%s", nm_figure_count(count).text, noun, count == 1 ? "" : "s");
}

struct nm_figure nm_figure_rate(double per_second)
{
    if (per_second < 100)
        return figure_of("%.1f", per_second);
    return nm_figure_count((uint64_t)NM_MIN(per_second + 0.5, 1e18));
}

struct nm_figure nm_figure_duration(double seconds)
{
    uint64_t whole = (uint64_t)(seconds + 0.5), minutes = whole / 60, hours = minutes / 60;
    if (seconds > 0 && seconds < 9.95)
        return figure_of("%.2gs", NM_MAX(seconds, 0.01));
    if (minutes == 0)
        return figure_of("%" PRIu64 "s", whole);
    if (hours == 0)
        return figure_of("%" PRIu64 "m%02" PRIu64 "s", minutes, whole % 60);
    if (hours < 48)
        return figure_of("%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    return figure_of("%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}

/* Rounded down, so that only all is 100%. */
struct nm_figure nm_figure_share(double share)
{
    return figure_of("%d%%", (int)(share * 100 + 1e-9));
}

struct nm_figure nm_figure_part(uint64_t part, uint64_t whole)
{
    return figure_of("%s of %s", nm_figure_count(part).text, nm_figure_count(whole).text);
}

struct nm_figure nm_figure_stability(const struct nm_overview *overview)
{
    return overview->total.audited == 0 ? figure_of("not measured")
                                        : nm_figure_share(overview->stability);
}

const char *nm_coverage_unit(const struct nm_overview *overview)
{
    const char *source = overview->total.coverage.source;
    return strcmp(source, "breakpoints") == 0 ? "blocks"
           : strcmp(source, "afl") == 0       ? "edges"
                                              : NULL;
}

struct nm_figure nm_finding_standing(const struct nm_overview_finding *item)
{
    const struct nm_finding *finding = &item->finding;
    return figure_of("%s%s, recurred %s, %s", item->ignored ? "ignored, " : "",
                     finding->fixed       ? "fixed"
                     : finding->confirmed ? "confirmed"
                                          : "not confirmed",
                     nm_figure_part(finding->recurred, finding->attempts).text,
                     nm_figure_counted(item->hits, "hit").text);
}

void nm_finding_frame_text(const struct nm_finding_frame *frame, struct nm_buffer *out)
{
    if (*frame->function != '\0')
        nm_buffer_printf(out, "%s at ", frame->function);
    if (*frame->file != '\0')
        nm_buffer_printf(out, "%s:%" PRIu64, frame->file, frame->line);
    else
        nm_buffer_printf(out, "%s+0x%" PRIx64, nm_path_name(frame->module), frame->offset);
}

void nm_finding_replay_command(const struct nm_overview *overview, const struct nm_finding *finding,
                               struct nm_buffer *out)
{
    char *path = nm_format("%s/findings/%s/case", overview->path, finding->id);
    nm_buffer_add_text(out, "nearmiss replay ");
    nm_text_shell_word(out, path);
    if (overview->settings->command.count == 0)
        nm_buffer_add_text(out, " --connect HOST:PORT");
    free(path);
}
