/* A state machine as SVG, laid out here so that a report looks the same on every machine. */
#ifndef NM_REPORT_DIAGRAM_H
#define NM_REPORT_DIAGRAM_H

#include "store/stats.h"

/* Appends an HTML figure. The first state is the start. Of a large machine it draws the busiest
 * states and transitions, and says so. */
void nm_diagram_draw(const char *title, const struct nm_state_stats *states, size_t state_count,
                     const struct nm_transition_stats *transitions, size_t transition_count,
                     struct nm_buffer *out);

#endif
