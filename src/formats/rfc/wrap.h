/* Long lines of a draft, broken at their blanks. */
#ifndef NM_FORMATS_RFC_WRAP_H
#define NM_FORMATS_RFC_WRAP_H

#include "base/buffer.h"

/* The first line starts with `first`, and the others with `later`. */
void nm_rfc_wrap(struct nm_buffer *out, const char *first, const char *later, const char *text);

/* The same, but never within a quoted string. */
void nm_rfc_wrap_abnf(struct nm_buffer *out, const char *first, const char *later,
                      const char *text);

#endif
