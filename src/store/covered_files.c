#include "store/covered_files.h"

static struct nm_span unite(struct nm_span a, struct nm_span b, struct nm_arena *arena)
{
    size_t size = NM_MAX(a.size, b.size);
    uint8_t *bytes = NM_NEW(arena, uint8_t, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (i < a.size ? a.bytes[i] : 0) | (i < b.size ? b.bytes[i] : 0);
    return nm_span_of(bytes, size);
}

static struct nm_covered_file *find_file(struct nm_coverage_stats *total,
                                         const struct nm_covered_file *file, struct nm_arena *arena)
{
    for (size_t i = 0; i < total->files.count; i++) {
        struct nm_covered_file *known = &total->files.items[i];
        if (known->identity == file->identity)
            return known;
        /* It has been rebuilt since. */
        if (strcmp(known->path, file->path) == 0) {
            *known = *file;
            return known;
        }
    }
    NM_ARENA_PUSH(arena, total->files, *file);
    return &total->files.items[total->files.count - 1];
}

static int by_coverage(const void *left, const void *right)
{
    const struct nm_covered_file *a = left, *b = right;
    uint64_t of_a = nm_bitmap_count(a->reached), of_b = nm_bitmap_count(b->reached);
    return of_a != of_b ? (of_a < of_b) - (of_a > of_b) : strcmp(a->path, b->path);
}

void nm_covered_files_sort(struct nm_coverage_stats *total)
{
    if (total->files.count > 1)
        qsort(total->files.items, total->files.count, sizeof *total->files.items, by_coverage);
}

void nm_covered_files_join(struct nm_coverage_stats *total, const struct nm_coverage_stats *more,
                           struct nm_arena *arena)
{
    total->from_valid_sessions = NM_MAX(total->from_valid_sessions, more->from_valid_sessions);
    total->bitmap = unite(total->bitmap, more->bitmap, arena);
    for (size_t i = 0; i < NM_MIN(more->files.count, (size_t)NM_MOST_COVERED_FILES); i++) {
        const struct nm_covered_file *file = &more->files.items[i];
        struct nm_covered_file *joined = find_file(total, file, arena);
        joined->reached = unite(joined->reached, file->reached, arena);
        joined->edges = unite(joined->edges, file->edges, arena);
    }
    total->total = total->files.count > 0 ? 0 : more->total;
    for (size_t i = 0; i < total->files.count; i++)
        total->total += total->files.items[i].total;
}
