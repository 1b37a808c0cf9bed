#ifndef NM_REPORT_CHART_H
#define NM_REPORT_CHART_H

#include "store/overview.h"

enum { NM_CHART_LINES = 2 };

struct nm_chart {
    const char *title;
    struct {
        const char *name; /* NULL for a line that is not used */
        size_t member;    /* the offset of a count in struct nm_stats_point */
    } lines[NM_CHART_LINES];
    const char *level_name; /* of a level to compare with, or NULL */
    uint64_t level;
};

/* Appends an HTML figure of the lines over the campaign's time. */
void nm_chart_draw(const struct nm_chart *chart, const struct nm_overview *overview,
                   struct nm_buffer *out);

#endif
