/* A campaign's figures as lines of text. Where they go, and when, is up to screen.c. */
#ifndef NM_REPORT_PANEL_H
#define NM_REPORT_PANEL_H

#include "store/overview.h"

struct nm_panel {
    size_t columns;  /* no line is longer */
    bool colour;     /* without it, the text holds no escape code */
    double progress; /* 0 to 1, or below 0 for no bar */
    double speed;    /* tests a second */
};

/* Appends whole lines. */
void nm_panel_draw(const struct nm_panel *panel, const struct nm_overview *overview,
                   struct nm_buffer *out);

/* The same on one line, with no newline. */
void nm_panel_line(const struct nm_panel *panel, const struct nm_overview *overview,
                   struct nm_buffer *out);

#endif
