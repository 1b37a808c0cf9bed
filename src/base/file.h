/* Whole files and folders. Every error names the path. */
#ifndef NM_BASE_FILE_H
#define NM_BASE_FILE_H

#include "base/arena.h"
#include "base/buffer.h"

struct nm_names {
    const char **items;
    size_t count, capacity;
};

bool nm_names_have(const struct nm_names *names, const char *name);

/* Appends the file to out. NM_BAD_INPUT when it is missing, unreadable or past the limit. */
NM_MUST_USE enum nm_status nm_file_read(const char *path, size_t limit, struct nm_buffer *out,
                                        struct nm_error *err);

/* Equal for all the names and links that lead to one file; 0 when there is none. */
uint64_t nm_file_identity(const char *path);

/* Has nm_file_read add the identity of each file that it reads; NULL ends that. */
struct nm_map;
void nm_file_note_reads(struct nm_map *identities);

/* Writes a hidden file beside the path and renames it, so a reader sees all or nothing. */
NM_MUST_USE enum nm_status nm_file_write(const char *path, struct nm_span content,
                                         struct nm_error *err);

/* The same, with these permissions less the umask. */
NM_MUST_USE enum nm_status nm_file_write_with_mode(const char *path, struct nm_span content,
                                                   unsigned mode, struct nm_error *err);

/* Goes on after short writes and signals. False leaves errno set. */
NM_MUST_USE bool nm_write_all(int fd, struct nm_span content);

bool nm_path_exists(const char *path);
bool nm_path_is_folder(const char *path);

/* The part after the last slash. */
const char *nm_path_name(const char *path);

/* With its parents. It may exist already. */
NM_MUST_USE enum nm_status nm_folder_make(const char *path, struct nm_error *err);

/* The names in a folder, sorted, without the hidden ones. The list lives in the arena. */
NM_MUST_USE enum nm_status nm_folder_list(const char *path, struct nm_arena *arena,
                                          struct nm_names *out, struct nm_error *err);

#endif
