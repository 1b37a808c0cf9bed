/* Undoes writes to files. */
#ifndef NM_SHIM_SESSION_IO_JOURNAL_H
#define NM_SHIM_SESSION_IO_JOURNAL_H

#include "shim.h"

enum { NM_AT_OFFSET = -1 };

/* Before a write to a file. Where it cannot be undone here, nearmiss is told to undo it. */
void nm_journal_write(long fd, int64_t offset, size_t size);
/* For a session that is being saved. */
void nm_journal_keep_changes(void);
void nm_journal_undo(void);

#endif
