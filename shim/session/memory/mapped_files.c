#include "session/memory/mapped_files.h"

#include "session/base/keep.h"
#include "session/base/proc.h"
#include "session/base/state.h"
#include "session/memory/regions.h"

#include <sys/mman.h>

/* All of it is compared before each session. */
enum { MAX_FILES = 16, MAX_WORDS = (1 << 20) / sizeof(uint64_t) };

struct copies {
    size_t count, used;
    struct copy {
        uint64_t *mapped;
        const uint64_t *saved;
        size_t words;
    } files[MAX_FILES];
    uint64_t words[MAX_WORDS];
};

static struct copies *copies;

void nm_mapped_files_start(void)
{
    copies = nm_keep(sizeof *copies);
}

/* Through /proc, which stops at the end of the file, where the mapping would fault. */
static void save_region(long memory, const struct nm_region *region)
{
    size_t size = region->end - region->start;
    uint64_t *saved = copies->words + copies->used;
    if (copies->count == MAX_FILES || size / sizeof *saved > MAX_WORDS - copies->used)
        return;
    long got = nm_sys(SYS_pread64, memory, saved, size, region->start);
    if (got <= 0)
        return;
    size_t words = (size_t)got / sizeof *saved;
    copies->files[copies->count++] = (struct copy){ (uint64_t *)region->start, saved, words };
    copies->used += words;
}

void nm_mapped_files_save(void)
{
    copies->count = copies->used = 0;
    /* Another process would have them changed under it. */
    if (nm_family || !nm_is_whole_server() || !nm_shared->session.files_are_private)
        return;
    const struct nm_region *regions;
    long memory = nm_open_proc("self/mem");
    for (size_t i = 0, count = nm_regions(&regions); i < count; i++)
        if (regions[i].is_shared && !regions[i].is_anonymous && !regions[i].is_ours &&
            regions[i].protection == (PROT_READ | PROT_WRITE))
            save_region(memory, &regions[i]);
    nm_sys(SYS_close, memory);
}

/* A needless write would have the file taken for changed. */
void nm_mapped_files_put_back(void)
{
    for (const struct copy *file = copies->files; file < copies->files + copies->count; file++)
        for (size_t i = 0; i < file->words; i++)
            if (file->mapped[i] != file->saved[i])
                file->mapped[i] = file->saved[i];
}
