#include "report/chart.h"

#include "report/markup.h"
#include "report/wording.h"

enum { TICKS = 4 };
static const double width = 420, height = 200, left = 58, right = 396, top = 10, bottom = 174;

static uint64_t value_of(const struct nm_stats_point *sample, size_t member)
{
    return *(const uint64_t *)((const char *)sample + member);
}

/* The least round step of which TICKS reach the value. */
static uint64_t step_for(uint64_t most)
{
    static const uint64_t rounds[] = { 1, 2, 3, 4, 5, 6, 8 };
    for (uint64_t scale = 1;; scale *= 10)
        for (size_t i = 0; i < NM_COUNT(rounds); i++)
            if (rounds[i] * scale >= (most + TICKS - 1) / TICKS)
                return rounds[i] * scale;
}

static double y_of(uint64_t value, uint64_t step)
{
    return bottom - (bottom - top) * (double)value / (double)step / TICKS;
}

static void draw_axes(uint64_t step, double seconds, struct nm_buffer *out)
{
    for (uint64_t tick = 0; tick <= TICKS; tick++) {
        double y = y_of(tick * step, step), share = (double)tick / TICKS;
        nm_markup(out, "<path class='grid' d='M%f %fH%f'/>", left, y, right);
        nm_markup(out, "<text x='%f' y='%f' text-anchor='end'>%s</text>", left - 6, y + 4,
                  nm_figure_count(tick * step).text);
        nm_markup(out, "<text x='%f' y='%f' text-anchor='middle'>%s</text>\n",
                  left + (right - left) * share, bottom + 18,
                  nm_figure_duration(seconds * share).text);
    }
}

void nm_chart_draw(const struct nm_chart *chart, const struct nm_overview *overview,
                   struct nm_buffer *out)
{
    const struct nm_stats_point *samples = overview->series.items;
    size_t line_count = 0;
    uint64_t most = chart->level;
    for (; line_count < NM_CHART_LINES && chart->lines[line_count].name != NULL; line_count++)
        for (size_t i = 0; i < overview->series.count; i++)
            most = NM_MAX(most, value_of(&samples[i], chart->lines[line_count].member));
    uint64_t step = step_for(most);
    double seconds = NM_MAX(overview->now.seconds, 0.01);

    nm_markup(out, "<figure><figcaption><b>%s</b>", chart->title);
    for (size_t line = 0; line < line_count; line++)
        nm_markup(out, " <span class='key line%zu'>%s</span>", line, chart->lines[line].name);
    if (chart->level_name != NULL)
        nm_markup(out, " <span class='key level'>%s</span>", chart->level_name);
    nm_markup(out, "</figcaption>\n<svg class='chart' viewBox='0 0 %f %f' role='img' ", width,
              height);
    nm_markup(out, "aria-label='%s over time'>\n", chart->title);
    draw_axes(step, seconds, out);
    if (chart->level_name != NULL)
        nm_markup(out, "<path class='level' d='M%f %fH%f'/>\n", left, y_of(chart->level, step),
                  right);
    for (size_t line = line_count; line-- > 0;) {
        nm_markup(out, "<path class='line%zu' d='M%f %f", line, left, bottom);
        for (size_t i = 0; i < overview->series.count; i++)
            nm_markup(out, "L%f %f", left + (right - left) * samples[i].seconds / seconds,
                      y_of(value_of(&samples[i], chart->lines[line].member), step));
        nm_markup(out, "'/>\n");
    }
    nm_markup(out, "</svg></figure>\n");
}
