#include "unit/check.h"

#include "base/arena.h"
#include "base/text.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

void check_bytes(struct nm_span actual, struct nm_span expected, const char *file, int line)
{
    struct nm_buffer shown[2] = { 0 };
    nm_text_escape(&shown[0], actual);
    nm_text_escape(&shown[1], expected);
    _assert_string_equal(nm_buffer_text(&shown[0]), nm_buffer_text(&shown[1]), file, line);
    nm_buffer_free(&shown[0]);
    nm_buffer_free(&shown[1]);
}

static char scratch_root[] = "/tmp/nearmiss-test-XXXXXX";
static pid_t scratch_owner;
static struct nm_arena scratch_names;

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    if (scratch_owner == 0) {
        CHECK(mkdtemp(scratch_root) != NULL);
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    char *path = (char *)nm_arena_format(&scratch_names, "%s/XXXXXX", scratch_root);
    CHECK(mkdtemp(path) != NULL);
    return path;
}
