/* OUT/lock tells who is running, since the kernel drops a process's locks when it dies. Every
 * running campaign shares byte 0, and each worker holds a byte that follows from its name, and each
 * run one that follows from its description. Nothing that is stored depends on these locks, and a
 * file system may lack them. */
#ifndef NM_STORE_LOCK_H
#define NM_STORE_LOCK_H

#include "store/disk.h"

enum nm_lock_kind { NM_LOCK_SHARED, NM_LOCK_ALONE };

/* Closing the descriptor releases what was locked through it. */
NM_MUST_USE enum nm_status nm_lock_open(const struct nm_disk *disk, int *fd, struct nm_error *err);

/* Changes the kind of a lock that is held already. False when another process was in the way for
 * all that time; true where there are no locks. */
bool nm_lock_campaign(int fd, enum nm_lock_kind kind, double patience_seconds);

void nm_lock_worker(int fd, const char *worker);

/* Sure only of this machine's workers: a mount may keep its locks to itself. */
bool nm_lock_worker_is_gone(const struct nm_disk *disk, const char *worker);

bool nm_lock_has_workers(int fd);

/* False, and then nothing is held, when a run with another description is under way for all that
 * time. */
bool nm_lock_description(int fd, struct nm_span description, double patience_seconds);

#endif
