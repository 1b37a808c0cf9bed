/* Undoes what a server did to its files, without a new mount: a process that has changed its root
 * would keep the old one. Changes are noticed in the layers (see mounts.h), and undone through the
 * server's own view, since an overlay does not expect its layers to change under it. */
#ifndef NM_SANDBOX_FILES_H
#define NM_SANDBOX_FILES_H

#include "base/error.h"

#include <stdbool.h>

struct nm_file_mark;

/* What a mark may hold of files' contents. */
enum { NM_MAX_MARK_BYTES = 64 << 20 };

/* Both descriptors are the keeper's, and must stay open while the mark is restored. */
struct nm_file_mark *nm_file_mark_take(int root, int scratch);
NM_MUST_USE bool nm_file_mark_restore(struct nm_file_mark *mark);
void nm_file_mark_free(struct nm_file_mark *mark);

#endif
