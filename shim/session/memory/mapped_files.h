/* Files that the snapshot has mapped for writing, such as a database's locks. No fork copies them,
 * and no system call shows a change. */
#ifndef NM_SHIM_SESSION_MEMORY_MAPPED_FILES_H
#define NM_SHIM_SESSION_MEMORY_MAPPED_FILES_H

void nm_mapped_files_start(void);

/* After the regions are saved. */
void nm_mapped_files_save(void);

/* Before a session, since the last one may have been another snapshot's. */
void nm_mapped_files_put_back(void);

#endif
