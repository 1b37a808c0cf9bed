/* The file system that a sandboxed server sees: ours, under layers that are thrown away.
 *
 * All layers live in one bounded tmpfs, the scratch space. Layer N is the folder `N/upper` there,
 * and the link `N/at` holds the path where the server sees it. Where `N/work` exists, it is an
 * overlay on our own folder of that path. */
#ifndef NM_SANDBOX_MOUNTS_H
#define NM_SANDBOX_MOUNTS_H

#include "base/file.h"

enum { NM_SCRATCH_MEGABYTES = 512, NM_SCRATCH_FILES = 65536 };

struct nm_mount_plan {
    bool one_user;          /* the namespace maps one user, so files of others cannot be copied */
    bool is_nested;         /* in a user namespace, ours or a container's, which limits overlays */
    struct nm_names shares; /* real paths that the server may really write */
    struct nm_names places; /* real paths of folders where it is likely to work */
};

/* Builds it and makes it the root. The caller is process 1 of new mount and PID namespaces, and
 * closes *scratch. */
NM_MUST_USE enum nm_status nm_mounts_build(const struct nm_mount_plan *plan, int *scratch,
                                           struct nm_error *err);

/* Makes the parts of /proc that steer the whole machine read-only. */
NM_MUST_USE enum nm_status nm_mounts_guard_proc(struct nm_error *err);

#endif
