/* The server's source, reached and not, as pages in OUT/source. They are kept apart from
 * report.html, which people publish. */
#ifndef NM_REPORT_SOURCE_PAGES_H
#define NM_REPORT_SOURCE_PAGES_H

#include "store/overview.h"

#define NM_SOURCE_FOLDER "source"

/* NM_BAD_INPUT when no covered file is still there as it was, with a line table. */
NM_MUST_USE enum nm_status nm_source_pages_write(const struct nm_store *store,
                                                 const struct nm_overview *overview,
                                                 struct nm_error *err);

#endif
