/* Figures and sentences that the screen and the reports must give alike. */
#ifndef NM_REPORT_WORDING_H
#define NM_REPORT_WORDING_H

#include "store/overview.h"

/* Returned by value, so that several can be passed to one printf. */
struct nm_figure {
    char text[96];
};

struct nm_figure nm_figure_count(uint64_t count);                     /* 1,234,567 */
struct nm_figure nm_figure_counted(uint64_t count, const char *noun); /* 1 hit, 2 hits */
struct nm_figure nm_figure_rate(double per_second);                   /* 3.5, or 1,800 */
struct nm_figure nm_figure_duration(double seconds);                  /* 45s, 2m05s, 3h10m */
struct nm_figure nm_figure_share(double share);                       /* 99% */
struct nm_figure nm_figure_part(uint64_t part, uint64_t whole);       /* 48 of 52 */
struct nm_figure nm_figure_stability(const struct nm_overview *overview);

/* "blocks" or "edges"; NULL when the campaign has no coverage. */
const char *nm_coverage_unit(const struct nm_overview *overview);

/* Such as "confirmed, recurred 3 of 3, 12 hits". */
struct nm_figure nm_finding_standing(const struct nm_overview_finding *item);

/* One line, such as "parse_path at src/path.c:40" or "server+0x1a2b". */
void nm_finding_frame_text(const struct nm_finding_frame *frame, struct nm_buffer *out);

/* The command that shows the finding again, quoted for a shell. */
void nm_finding_replay_command(const struct nm_overview *overview, const struct nm_finding *finding,
                               struct nm_buffer *out);

#endif
