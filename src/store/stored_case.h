/* OUT/corpus: one file for each case, named by its content. */
#ifndef NM_STORE_STORED_CASE_H
#define NM_STORE_STORED_CASE_H

#include "store/disk.h"

struct nm_disk_name nm_stored_case_name(struct nm_span text);

NM_MUST_USE enum nm_status nm_stored_case_add(const struct nm_disk *disk, struct nm_span text,
                                              struct nm_error *err);

/* Replaces what out held. False, with a warning, when the file is missing or is not what its name
 * says. A file that a user put there may have any other name. */
NM_MUST_USE bool nm_stored_case_read(const struct nm_disk *disk, const char *name,
                                     struct nm_buffer *out);

#endif
