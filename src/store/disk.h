/* Files inside a campaign folder, by names relative to it. Unlike base/file.h, this trusts nothing
 * there: it follows no symbolic link, and opens no pipe or device. */
#ifndef NM_STORE_DISK_H
#define NM_STORE_DISK_H

#include "store/store.h"

enum {
    NM_DISK_NAME_SIZE = 600, /* holds any relative name that we build */
    NM_DISK_FILE_LIMIT = 64 << 20,
};

struct nm_disk {
    int fd;
    const char *path;
    bool is_private; /* new files are for their owner alone */
};

const struct nm_disk *nm_store_disk(const struct nm_store *store);

struct nm_disk_name {
    char text[NM_DISK_NAME_SIZE];
};

struct nm_disk_name nm_disk_name(const char *format, ...) NM_PRINTF(1, 2);

/* True for a name that is safe in a path, a link and a command: letters, digits and ._- */
bool nm_disk_is_plain_name(const char *name);

/* Seconds since 1970, to the millisecond: the only clock that machines share. */
double nm_disk_time(void);

/* Sixteen hexadecimal digits' worth that no other process, on any machine, will draw. */
uint64_t nm_disk_unique(void);

bool nm_disk_has(const struct nm_disk *disk, const char *name);
bool nm_disk_is_folder(const struct nm_disk *disk, const char *name);

/* Changes whenever the file is replaced; 0 when it is missing. */
uint64_t nm_disk_stamp(const struct nm_disk *disk, const char *name);

/* Seconds since the file was written; a great many when it is missing. */
double nm_disk_age(const struct nm_disk *disk, const char *name);

/* Appends the file to out. Gives 0 or an errno. */
NM_MUST_USE int nm_disk_read(const struct nm_disk *disk, const char *name, struct nm_buffer *out);

/* The plain names in a folder, sorted. A folder that is missing has none. */
struct nm_names nm_disk_list(const struct nm_disk *disk, const char *folder,
                             struct nm_arena *arena);
size_t nm_disk_count(const struct nm_disk *disk, const char *folder);

NM_MUST_USE enum nm_status nm_disk_make_folder(const struct nm_disk *disk, const char *name,
                                               struct nm_error *err);

/* Removes a file, or a folder and all in it. */
void nm_disk_remove(const struct nm_disk *disk, const char *name);

/* A draft is a hidden file or folder, filled at leisure and then given its name in one step. */
struct nm_disk_name nm_disk_draft_name(void);
void nm_disk_remove_drafts(const struct nm_disk *disk);

/* Writes a new file in place: a draft, or a file in a draft folder. Gives 0 or an errno. */
NM_MUST_USE int nm_disk_fill(const struct nm_disk *disk, const char *name, struct nm_span content);

/* Gives a draft file a name too. EEXIST when the name is taken, by whatever machine. */
NM_MUST_USE int nm_disk_claim(const struct nm_disk *disk, const char *draft, const char *name);

NM_MUST_USE enum nm_status nm_disk_replace(const struct nm_disk *disk, const char *name,
                                           struct nm_span content, struct nm_error *err);

/* Leaves a file that is already there as it is. `added` may be NULL. */
NM_MUST_USE enum nm_status nm_disk_add(const struct nm_disk *disk, const char *name,
                                       struct nm_span content, bool *added, struct nm_error *err);

/* NM_OK for 0; otherwise says that the file could not be written. */
NM_MUST_USE enum nm_status nm_disk_written(const struct nm_disk *disk, const char *name, int errnum,
                                           struct nm_error *err);

#endif
