#include "store/finding.h"

#include "store/layout.h"

#include <errno.h>
#include <stdio.h>

struct nm_names nm_finding_ids(const struct nm_store *store, struct nm_arena *arena)
{
    struct nm_names names = nm_disk_list(nm_store_disk(store), NM_FINDINGS, arena), ids = { 0 };
    for (size_t i = 0; i < names.count; i++)
        if (nm_disk_is_folder(nm_store_disk(store),
                              nm_disk_name(NM_FINDINGS "/%s", names.items[i]).text))
            NM_ARENA_PUSH(arena, ids, names.items[i]);
    return ids;
}

enum nm_status nm_finding_read(const struct nm_store *store, const char *id, struct nm_arena *arena,
                               struct nm_finding *out, struct nm_error *err)
{
    if (!nm_disk_is_plain_name(id))
        return nm_fail(err, NM_BAD_INPUT, "'%s' is not the id of a finding", id);
    NM_TRY(nm_schema_load(&nm_finding_schema, nm_store_disk(store), nm_finding_file_name(id).text,
                          arena, out, err));
    if (*out->kind == '\0')
        return nm_fail(err, NM_BAD_INPUT, "%s/%s: it gives no kind", nm_store_path(store),
                       nm_finding_file_name(id).text);
    /* Paths are made from the id, so it is the folder's name, whatever the file says. */
    out->id = nm_arena_text(arena, nm_span_of_text(id));
    return NM_OK;
}

int nm_finding_read_file(const struct nm_store *store, const char *id, const char *name,
                         struct nm_buffer *out)
{
    return nm_disk_read(nm_store_disk(store), nm_disk_name(NM_FINDINGS "/%s/%s", id, name).text,
                        out);
}

enum nm_status nm_finding_revise(const struct nm_store *store, const char *id,
                                 const struct nm_finding *finding, struct nm_span report,
                                 struct nm_error *err)
{
    const struct nm_disk *disk = nm_store_disk(store);
    struct nm_disk_name from = nm_disk_name(NM_FINDINGS "/%s", id),
                        to = nm_disk_name(NM_FINDINGS "/%s", finding->id);
    enum nm_status status = nm_schema_save(&nm_finding_schema, finding, NM_SCHEMA_INDENTED, disk,
                                           nm_finding_file_name(id).text, err);
    if (status == NM_OK && report.size > 0)
        status = nm_disk_replace(disk, nm_disk_name("%s/report.txt", from.text).text, report, err);
    if (status == NM_OK && renameat(disk->fd, from.text, disk->fd, to.text) != 0)
        status = nm_disk_written(disk, to.text, errno, err);
    /* Another machine that joined at the same moment may have moved it first. */
    return nm_disk_has(disk, from.text) ? status : NM_OK;
}

enum nm_status nm_place_files(const struct nm_disk *disk, const char *folder,
                              const struct nm_finding_file *files, size_t count, bool replace,
                              bool *added, struct nm_error *err)
{
    struct nm_disk_name draft = nm_disk_draft_name(), old = nm_disk_draft_name();
    NM_TRY(nm_disk_make_folder(disk, draft.text, err));
    int errnum = 0;
    for (size_t i = 0; i < count && errnum == 0; i++)
        errnum = nm_disk_fill(disk, nm_disk_name("%s/%s", draft.text, files[i].name).text,
                              files[i].content);
    if (errnum == 0 && replace)
        renameat(disk->fd, folder, disk->fd, old.text); /* if it failed, so does the next */
    /* A folder with files in it is never renamed over, so of two workers the first wins. */
    *added = errnum == 0 && renameat(disk->fd, draft.text, disk->fd, folder) == 0;
    if (errnum == 0 && !*added && errno != ENOTEMPTY && errno != EEXIST)
        errnum = errno;
    if (errnum != 0)
        renameat(disk->fd, old.text, disk->fd, folder);
    nm_disk_remove(disk, draft.text);
    nm_disk_remove(disk, old.text);
    return nm_disk_written(disk, folder, errnum, err);
}
