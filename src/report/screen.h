/* A campaign's progress, on standard error: a live screen on a terminal, and now and then a plain
 * line elsewhere. */
#ifndef NM_REPORT_SCREEN_H
#define NM_REPORT_SCREEN_H

#include "store/overview.h"

#include <stdio.h>

/* This run's -t and --tests, for the progress bar; 0 where there is none. */
struct nm_screen_limits {
    double seconds;
    uint64_t tests;
};

struct nm_screen;

/* `before` is the campaign as this run found it, or NULL for a new one. Until the screen is closed,
 * nm_note and nm_warn print above it, in this process and in those forked from it. */
struct nm_screen *nm_screen_open(struct nm_screen_limits limits, const struct nm_overview *before);

/* Call it about once a second. It announces each new finding, and leaves warnings to nm_warn. */
void nm_screen_show(struct nm_screen *screen, const struct nm_overview *overview);

/* Takes the live screen away. */
void nm_screen_close(struct nm_screen *screen);

/* The closing summary: the figures, the findings, and what to try next. */
void nm_screen_summary(FILE *out, const struct nm_overview *overview);

#endif
