#include "formats/packed.h"

#include <archive.h>

enum { PIECE_SIZE = 1 << 16 };

static enum nm_status read_all(struct archive *archive, size_t limit, struct nm_buffer *out,
                               struct nm_error *err)
{
    struct archive_entry *entry;
    la_ssize_t size = archive_read_next_header(archive, &entry) == ARCHIVE_OK ? 1 : -1;
    while (size > 0 && out->size <= limit) {
        size = archive_read_data(archive, nm_buffer_reserve(out, PIECE_SIZE), PIECE_SIZE);
        out->size += (size_t)NM_MAX(size, 0);
    }
    if (out->size > limit)
        return nm_fail(err, NM_BAD_INPUT, "unpacked, it is past the limit of %zu MiB", limit >> 20);
    const char *cause = archive_error_string(archive);
    return size == 0 ? NM_OK
                     : nm_fail(err, NM_BAD_INPUT, "it is compressed, and cannot be unpacked: %s",
                               cause != NULL ? cause : "it is damaged");
}

enum nm_status nm_unpack(struct nm_buffer *content, size_t limit, struct nm_error *err)
{
    /* Not all the filters: libarchive starts other programs for some. */
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_format_raw(archive);
    enum nm_status status = NM_OK;
    struct nm_buffer plain = { 0 };
    bool is_packed = false;
    if (content->size > 0 &&
        archive_read_open_memory(archive, content->bytes, content->size) != ARCHIVE_OK)
        status = nm_fail(err, NM_BAD_INPUT, "it is compressed, and damaged or cut short");
    else if ((is_packed = archive_filter_count(archive) > 1))
        status = read_all(archive, limit, &plain, err);
    archive_read_free(archive);
    if (is_packed) {
        nm_buffer_free(content);
        *content = plain;
    }
    return status;
}
