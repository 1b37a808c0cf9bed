#ifndef NM_REPORT_MARKUP_H
#define NM_REPORT_MARKUP_H

#include "base/buffer.h"

/* Like printf, for HTML, SVG and XML. The format is markup, and whatever %s brings is escaped, so
 * that it stays text in an element or a quoted attribute. It knows %s, %zu and %f (one decimal). */
void nm_markup(struct nm_buffer *out, const char *format, ...) NM_PRINTF(2, 3);

/* Up to the body. A page holds no script and loads nothing, and its policy forbids both. */
void nm_markup_open_page(struct nm_buffer *out, const char *title);

#endif
