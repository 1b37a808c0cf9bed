/* Files that users take for inputs, and that we would otherwise misread as a raw stream. */
#ifndef NM_FORMATS_FOREIGN_H
#define NM_FORMATS_FOREIGN_H

#include "base/error.h"
#include "base/span.h"

/* NM_BAD_INPUT names the format or the encoding, and says how to convert it. */
NM_MUST_USE enum nm_status nm_refuse_foreign(struct nm_span content, struct nm_error *err);

#endif
