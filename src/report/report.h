/* A campaign's results, as files for people and for CI. */
#ifndef NM_REPORT_REPORT_H
#define NM_REPORT_REPORT_H

#include "store/overview.h"

/* Each appends a whole document. */
void nm_report_html(const struct nm_overview *overview, struct nm_buffer *out);
void nm_report_sarif(const struct nm_overview *overview, struct nm_buffer *out);
void nm_report_junit(const struct nm_overview *overview, struct nm_buffer *out);

/* Writes them into the folder, as report.html, findings.sarif and junit.xml. */
NM_MUST_USE enum nm_status nm_report_write(const struct nm_store *store,
                                           const struct nm_overview *overview,
                                           struct nm_error *err);

#endif
