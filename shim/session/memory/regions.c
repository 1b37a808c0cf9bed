#include "session/memory/regions.h"

#include "session/base/keep.h"
#include "session/base/proc.h"

#include <sys/mman.h>

/* A large server has some hundreds. One with more than this is forked, not rewound. */
enum { MAX_REGIONS = 8192 };

struct layout {
    size_t count;
    struct nm_region regions[MAX_REGIONS];
};

static struct layout *layout;

void nm_regions_start(void)
{
    layout = nm_keep(sizeof *layout);
}

/* "start-end rwxp offset major:minor inode path" */
struct nm_region nm_parse_region(const char **text)
{
    struct nm_region region = { .start = nm_take_number(text, 16) };
    ++*text;
    region.end = nm_take_number(text, 16);
    const char *mode = *text + 1;
    region.protection = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
                        (mode[2] == 'x' ? PROT_EXEC : 0);
    region.is_shared = mode[3] == 's';
    *text = mode + 4;
    nm_take_number(text, 16);
    region.is_anonymous = nm_starts_with(*text, " 00:00 0");
    while (**text && **text != '\n' && **text != '/')
        ++*text;
    region.is_anonymous |= nm_starts_with(*text, "/dev/zero ") || nm_starts_with(*text, "/SYSV");
    region.is_ours = nm_starts_with(*text, "/memfd:nearmiss");
    while (**text && *(*text)++ != '\n')
        continue;
    return region;
}

bool nm_regions_save(void)
{
    layout->count = 0;
    const char *text = nm_read_proc("self/maps");
    while (text && *text && layout->count < MAX_REGIONS)
        layout->regions[layout->count++] = nm_parse_region(&text);
    return text && !*text;
}

size_t nm_regions(const struct nm_region **out)
{
    *out = layout->regions;
    return layout->count;
}
