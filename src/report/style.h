#ifndef NM_REPORT_STYLE_H
#define NM_REPORT_STYLE_H

/* The style sheet of report.html. */
extern const char nm_report_style[];

#endif
