#include "executor/shim_link.h"

#include "base/log.h"
#include "base/ulimit.h"
#include "executor/heap_link.h"
#include "executor/shim_probes.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SLEEPS_SKIPPED_PER_SESSION = 32,
    LINKS_OF_A_WORKER = 4, /* for the main server, two that are left running, and a confirmation */
    HEAP_OF_A_WORKER = 64 << 20, /* a long campaign's corpus, and the analysis of a large program */
};

enum scope { NEW_FEATURES, WATCHED_FEATURES, ALL_FEATURES };

struct afl_count {
    uint32_t edge;
    uint8_t count;
};

extern const uint8_t nm_shim_image[], nm_shim_image_end[];

struct nm_shim_link {
    struct nm_inherited file;
    struct nm_shared *shared;
    struct nm_coverage *coverage;
    struct nm_arena arena;
    struct nm_names environment;
    struct nm_heap_link heap;
    bool is_plain, is_debugged;

    bool examined[NM_MAX_TEXTS];
    struct nm_breakpoints breakpoints;
    uint8_t *afl_map;
    size_t afl_map_size; /* 0 unless the server is an AFL++ build */
    bool afl_map_is_clean;

    enum scope scope, next_scope;
    struct nm_features watched, next_watched, reached, fresh;
    struct nm_features greeting;
    NM_ARRAY(struct afl_count) greeting_counts;
    bool has_greeting;      /* the open session does */
    bool greeting_is_known; /* to the record */
    struct nm_probe_set probes;
};

/* The later links of a worker are opened in mid-campaign, which is too late to find no room. */
static enum nm_status check_limits(struct nm_error *err)
{
    static bool has_passed;
    struct rlimit files;
    if (has_passed)
        return NM_OK;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max < NM_USUAL_DESCRIPTOR_LIMIT)
        return nm_fail(err, NM_SYSTEM, "the server must inherit descriptor %d", NM_SHARED_FD);
    size_t size = LINKS_OF_A_WORKER * sizeof(struct nm_shared) + HEAP_OF_A_WORKER;
    void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return nm_fail(err, NM_SYSTEM, "a worker needs %zu MB more of address space", size >> 20);
    munmap(room, size);
    has_passed = true;
    return NM_OK;
}

static enum nm_status make_shared_file(struct nm_shim_link *link, struct nm_error *err)
{
    struct nm_span image = nm_span_of(nm_shim_image, (size_t)(nm_shim_image_end - nm_shim_image));
    int fd = link->file.ours = memfd_create("nearmiss", MFD_CLOEXEC);
    if (fd < 0 || !nm_write_all(fd, image) || ftruncate(fd, NM_SHARED_FILE_SIZE) != 0)
        return nm_fail_errno(err, errno, "making the memory to share with the server");
    void *shared =
        mmap(NULL, sizeof *link->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, NM_SHARED_OFFSET);
    if (shared == MAP_FAILED)
        return nm_fail_errno(err, errno, "mapping the memory to share with the server");
    link->shared = shared;
    return NM_OK;
}

/* The loader knows a library by a link such as libx.so.1, where the user may name libx.so.1.2. */
static enum nm_status name_libraries(struct nm_shared *shared, struct nm_names libraries,
                                     struct nm_error *err)
{
    size_t at = 0;
    for (size_t i = 0; i < libraries.count; i++) {
        const char *name = nm_path_name(libraries.items[i]), *suffix = strstr(name, ".so.");
        size_t size = suffix ? (size_t)(suffix - name) + strlen(".so") : strlen(name);
        if (at + size + 2 > sizeof shared->named_libraries)
            return nm_fail(err, NM_BAD_INPUT, "too many libraries to cover, from %s on", name);
        memcpy(shared->named_libraries + at, name, size);
        at += size + (size > 0);
    }
    return NM_OK;
}

enum nm_status nm_shim_link_open(const struct nm_target_config *config, struct nm_shim_link **out,
                                 struct nm_error *err)
{
    NM_TRY(check_limits(err));
    struct nm_shim_link *link = nm_alloc(1, sizeof *link);
    link->file.theirs = NM_SHARED_FD;
    enum nm_status status = make_shared_file(link, err);
    if (status == NM_OK)
        status = name_libraries(link->shared, config->cover_libraries, err);
    if (status != NM_OK) {
        nm_shim_link_close(link);
        return status;
    }
    link->coverage = config->coverage;
    link->breakpoints.shared = link->shared;
    link->probes.breakpoints = &link->breakpoints;
    link->heap = (struct nm_heap_link){ &link->shared->heap, config->heap, { config->heap.watch } };
    link->is_plain = config->plain;
    link->is_debugged = config->interactive;
    link->shared->covers = config->coverage != NULL;
    NM_ARENA_PUSH(&link->arena, link->environment,
                  nm_arena_format(&link->arena, "__AFL_SHM_ID=%d", NM_AFL_SHM_ID));
    NM_ARENA_PUSH(&link->arena, link->environment,
                  nm_arena_format(&link->arena, "AFL_MAP_SIZE=%d", NM_AFL_MAP_SIZE));
    *out = link;
    return NM_OK;
}

void nm_shim_link_close(struct nm_shim_link *link)
{
    if (!link)
        return;
    if (link->shared)
        munmap(link->shared, sizeof *link->shared);
    if (link->afl_map)
        munmap(link->afl_map, link->afl_map_size);
    if (link->file.ours >= 0)
        close(link->file.ours);
    nm_breakpoints_free(&link->breakpoints);
    nm_heap_link_free(&link->heap);
    nm_arena_free(&link->arena);
    free(link->watched.items);
    free(link->next_watched.items);
    free(link->reached.items);
    free(link->fresh.items);
    free(link->greeting.items);
    free(link->greeting_counts.items);
    nm_probe_set_free(&link->probes);
    free(link);
}

struct nm_shared *nm_shim_link_shared(struct nm_shim_link *link)
{
    return link->shared;
}

struct nm_heap_link *nm_shim_link_heap(struct nm_shim_link *link)
{
    return &link->heap;
}

void nm_shim_link_launch(struct nm_shim_link *link, struct nm_launch *launch)
{
    nm_heap_link_launch(&link->heap);
    /* A debugger is told to preload it into the server alone. */
    launch->preload = link->is_debugged ? NULL : NM_SHIM_PATH;
    if (link->coverage != NULL)
        launch->environment = link->environment;
    launch->inherited = &link->file;
    launch->inherited_count = 1;

    nm_probe_set_collect(&link->probes);
    nm_breakpoints_lift(&link->breakpoints);
    link->afl_map_is_clean = false;
    link->shared->text_lock = 0;
    link->shared->hit_count = 0;
    link->shared->sleeps_to_skip = 0;
}

/* Attaching */

struct found_text {
    uint32_t index;
    bool is_program;
    const char *path;
};

/* Not by the order of loading, which may vary between processes that start together. */
static int compare_texts(const void *left, const void *right)
{
    const struct found_text *a = left, *b = right;
    if (a->is_program != b->is_program)
        return a->is_program ? -1 : 1;
    return strcmp(a->path, b->path);
}

static enum nm_status open_binary(struct nm_shim_link *link, struct nm_server *server,
                                  const char *path, const struct nm_binary **out,
                                  struct nm_error *err)
{
    int fd = nm_server_open_file(server, path);
    if (fd < 0)
        return nm_coverage_binary(link->coverage, path, out, err);
    enum nm_status status = nm_coverage_binary_at(link->coverage, fd, path, out, err);
    close(fd);
    return status;
}

static enum nm_status cover_text(struct nm_shim_link *link, uint32_t text,
                                 const struct nm_binary *binary, struct nm_error *err)
{
    const struct nm_module *module;
    NM_TRY(nm_coverage_add_module(link->coverage, binary, &module, err));
    if (!nm_breakpoints_add(&link->breakpoints, text, module))
        return nm_fail(err, NM_BAD_SERVER, "the file differs from the code that is running");
    return NM_OK;
}

static enum nm_status use_afl_map(struct nm_shim_link *link, const struct nm_binary *binary,
                                  struct nm_error *err)
{
    size_t last_edge = NM_MIN(link->shared->afl_last_edge, (uint32_t)NM_AFL_MAP_SIZE - 1);
    size_t size = nm_coverage_use_afl(link->coverage, binary, last_edge);
    void *map =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, link->file.ours, NM_AFL_MAP_OFFSET);
    if (map == MAP_FAILED)
        return nm_fail_errno(err, errno, "mapping the server's AFL++ map");
    link->afl_map = map;
    link->afl_map_size = size;
    return NM_OK;
}

static size_t find_new_texts(struct nm_shim_link *link, struct found_text *found)
{
    size_t count = 0;
    for (uint32_t i = 0; i < NM_MIN(link->shared->text_count, (uint32_t)NM_MAX_TEXTS); i++) {
        const struct nm_shared_text *text = &link->shared->texts[i];
        if (!text->serves || link->examined[i])
            continue;
        link->examined[i] = true;
        struct nm_span path = nm_span_of(text->path, strnlen(text->path, sizeof text->path));
        found[count++] =
            (struct found_text){ i, text->is_program, nm_arena_text(&link->arena, path) };
    }
    qsort(found, count, sizeof *found, compare_texts);
    return count;
}

enum nm_status nm_shim_link_attach(struct nm_shim_link *link, struct nm_server *server,
                                   struct nm_error *err)
{
    struct found_text found[NM_MAX_TEXTS];
    const struct nm_binary *binaries[NM_MAX_TEXTS] = { 0 };
    size_t count = link->coverage ? find_new_texts(link, found) : 0;
    for (size_t i = 0; i < count; i++) {
        if (open_binary(link, server, found[i].path, &binaries[i], err) != NM_OK) {
            nm_warn("no coverage of %s: %s", found[i].path, err->text);
        } else if (binaries[i]->has_afl && !link->afl_map_size &&
                   nm_coverage_source(link->coverage) != NM_COVERAGE_BREAKPOINTS) {
            NM_TRY(use_afl_map(link, binaries[i], err));
        }
    }
    for (size_t i = 0; i < count && !link->afl_map_size; i++)
        if (binaries[i] && cover_text(link, found[i].index, binaries[i], err) != NM_OK)
            nm_warn("no coverage of %s: %s", found[i].path, err->text);
    nm_breakpoints_finish_moves(&link->breakpoints, server);
    return NM_OK;
}

/* Sessions */

static int compare_features(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_without_repeats(struct nm_features *features)
{
    if (features->count < 2)
        return;
    qsort(features->items, features->count, sizeof *features->items, compare_features);
    size_t kept = 1;
    for (size_t i = 1; i < features->count; i++)
        if (features->items[i] != features->items[kept - 1])
            features->items[kept++] = features->items[i];
    features->count = kept;
}

void nm_shim_link_trace(struct nm_shim_link *link)
{
    link->next_scope = ALL_FEATURES;
}

void nm_shim_link_watch(struct nm_shim_link *link, const uint32_t *features, size_t count)
{
    link->next_scope = WATCHED_FEATURES;
    link->next_watched.count = 0;
    for (size_t i = 0; i < count; i++)
        NM_PUSH(link->next_watched, features[i]);
    sort_without_repeats(&link->next_watched);
}

static void set_breakpoints(struct nm_shim_link *link, struct nm_features features, bool planted)
{
    for (size_t i = 0; i < features.count; i++)
        nm_breakpoints_set(&link->breakpoints, features.items[i], planted);
}

/* Undoes what the last session's scope planted, and forgets hits that were not collected. */
static void come_to_rest(struct nm_shim_link *link, enum scope next)
{
    link->reached.count = 0;
    nm_breakpoints_take_hits(&link->breakpoints, &link->reached);
    if (next == ALL_FEATURES || link->scope == ALL_FEATURES || !link->breakpoints.planted) {
        nm_breakpoints_plant(&link->breakpoints, next == ALL_FEATURES);
    } else {
        set_breakpoints(link, link->reached, false);
        if (link->scope == WATCHED_FEATURES)
            set_breakpoints(link, link->watched, false);
    }
    link->reached.count = link->fresh.count = 0;
}

static void clear_afl_map(struct nm_shim_link *link)
{
    if (link->afl_map)
        memset(link->afl_map, 0, link->afl_map_size);
}

void nm_shim_link_begin(struct nm_shim_link *link)
{
    struct nm_shared *shared = link->shared;
    nm_probe_set_collect(&link->probes);
    come_to_rest(link, link->next_scope);
    link->scope = link->next_scope;
    link->next_scope = NEW_FEATURES;
    link->has_greeting = false;
    if (link->scope == WATCHED_FEATURES) {
        struct nm_features spare = link->watched;
        link->watched = link->next_watched;
        link->next_watched = spare;
        set_breakpoints(link, link->watched, true);
    }
    shared->sleeps_to_skip =
        shared->session.wanted || link->is_plain ? 0 : SLEEPS_SKIPPED_PER_SESSION;
    nm_heap_link_begin(&link->heap, link->is_debugged);

    /* Only a server that runs inside the library stands still between sessions. */
    if (!link->afl_map_is_clean || !shared->session.wanted)
        clear_afl_map(link);
    link->afl_map_is_clean = false;
}

static void keep_only_watched(struct nm_shim_link *link)
{
    size_t kept = 0;
    for (size_t i = 0; i < link->reached.count && link->watched.count; i++)
        if (bsearch(&link->reached.items[i], link->watched.items, link->watched.count,
                    sizeof(uint32_t), compare_features))
            link->reached.items[kept++] = link->reached.items[i];
    link->reached.count = kept;
}

void nm_shim_link_collect(struct nm_shim_link *link, struct nm_result *result)
{
    bool lists_all = link->scope != NEW_FEATURES;
    result->compared = nm_probe_set_collect(&link->probes);
    nm_breakpoints_take_hits(&link->breakpoints, &link->reached);
    if (link->has_greeting && (lists_all || !link->greeting_is_known)) {
        for (size_t i = 0; i < link->greeting.count; i++)
            NM_PUSH(link->reached, link->greeting.items[i]);
        link->greeting_is_known = true;
    }
    for (size_t i = 0; i < link->reached.count; i++)
        if (nm_coverage_add(link->coverage, link->reached.items[i]))
            NM_PUSH(link->fresh, link->reached.items[i]);
    if (link->afl_map_size)
        nm_coverage_scan_afl(link->coverage, link->afl_map, &link->fresh,
                             lists_all ? &link->reached : NULL);
    link->afl_map_is_clean = true;

    sort_without_repeats(&link->fresh);
    if (lists_all)
        sort_without_repeats(&link->reached);
    if (link->scope == WATCHED_FEATURES)
        keep_only_watched(link);
    result->new_features = link->fresh.items;
    result->new_feature_count = link->fresh.count;
    result->features = link->reached.items;
    result->feature_count = lists_all ? link->reached.count : 0;
}

void nm_shim_link_probe(struct nm_shim_link *link, const struct nm_probing *probing, size_t step)
{
    nm_probe_set_arm(&link->probes, probing, step);
}

/* Greetings */

void nm_shim_link_begin_greeting(struct nm_shim_link *link)
{
    come_to_rest(link, ALL_FEATURES);
    link->scope = ALL_FEATURES;
    clear_afl_map(link);
}

void nm_shim_link_end_greeting(struct nm_shim_link *link)
{
    link->greeting.count = link->greeting_counts.count = 0;
    nm_breakpoints_take_hits(&link->breakpoints, &link->greeting);
    for (uint32_t edge = 0; edge < link->afl_map_size; edge++)
        if (link->afl_map[edge])
            NM_PUSH(link->greeting_counts, (struct afl_count){ edge, link->afl_map[edge] });
}

void nm_shim_link_count_greeting(struct nm_shim_link *link)
{
    for (size_t i = 0; i < link->greeting_counts.count; i++)
        link->afl_map[link->greeting_counts.items[i].edge] = link->greeting_counts.items[i].count;
    link->has_greeting = true;
}
