/* The files that INPUT operands stand for. */
#ifndef NM_INPUTS_FILES_H
#define NM_INPUTS_FILES_H

#include "base/file.h"

/* Appends the path, or the regular files under it if it is a folder: by name, to any depth, and
 * without the hidden ones. Of a campaign's folder that is its corpus and its findings, and of a
 * finding's folder its case. */
NM_MUST_USE enum nm_status nm_input_files(const char *path, struct nm_arena *arena,
                                          struct nm_names *out, struct nm_error *err);

/* Appends the path, or the cases under it if it is a folder, without their history files. */
NM_MUST_USE enum nm_status nm_case_files(const char *path, struct nm_arena *arena,
                                         struct nm_names *out, struct nm_error *err);

/* False for a pipe or a device, which can be read only once. */
bool nm_input_is_regular(const char *path);

#endif
