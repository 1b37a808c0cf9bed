/* Compressed files. */
#ifndef NM_FORMATS_PACKED_H
#define NM_FORMATS_PACKED_H

#include "base/buffer.h"

/* Replaces content that gzip, bzip2, xz, zstd or lz4 has packed with what it holds, and leaves any
 * other as it is. NM_BAD_INPUT when it is damaged or
 * holds more than `limit` bytes. */
NM_MUST_USE enum nm_status nm_unpack(struct nm_buffer *content, size_t limit, struct nm_error *err);

#endif
