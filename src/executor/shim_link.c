#include "executor/shim_link.h"

#include "base/log.h"
#include "base/ulimit.h"
#include "executor/heap_link.h"
#include "executor/shim_probes.h"
#include "executor/shim_texts.h"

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

    struct nm_shim_texts texts;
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

enum nm_status nm_shim_link_open(const struct nm_target_config *config, struct nm_shim_link **out,
                                 struct nm_error *err)
{
    NM_TRY(check_limits(err));
    struct nm_shim_link *link = nm_alloc(1, sizeof *link);
    link->file.theirs = NM_SHARED_FD;
    enum nm_status status = make_shared_file(link, err);
    if (status == NM_OK)
        status = nm_shim_texts_name(link->shared, config->cover_libraries, config->uncovered, err);
    if (status != NM_OK) {
        nm_shim_link_close(link);
        return status;
    }
    link->coverage = config->coverage;
    link->texts = (struct nm_shim_texts){ &link->breakpoints, config->coverage };
    link->breakpoints.shared = link->shared;
    link->probes.breakpoints = &link->breakpoints;
    link->heap = (struct nm_heap_link){ &link->shared->heap, config->heap, { config->heap.watch } };
    link->is_plain = config->plain;
    link->is_debugged = config->interactive;
    link->shared->is_launched = config->way_in != NM_LISTENS;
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

/* A program's is taken before a library's. NULL where there is none. */
static const struct nm_binary *find_afl_build(const struct nm_shim_link *link)
{
    const struct nm_binary *found = NULL;
    for (uint32_t i = 0; i < link->texts.count; i++) {
        const struct nm_binary *binary = link->texts.binaries[i];
        const struct nm_shared_text *text = &link->shared->texts[i];
        if (binary && binary->has_afl && text->serves && (!found || text->is_program))
            found = binary;
    }
    return found;
}

enum nm_status nm_shim_link_attach(struct nm_shim_link *link, struct nm_server *server,
                                   struct nm_error *err)
{
    if (!link->coverage || link->afl_map_size)
        return NM_OK;
    nm_shim_texts_open(&link->texts, server);
    const struct nm_binary *build = find_afl_build(link);
    if (build && nm_coverage_source(link->coverage) != NM_COVERAGE_BREAKPOINTS)
        return use_afl_map(link, build, err);
    nm_shim_texts_start(&link->texts, server);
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

/* Nothing is recorded, so that all is still new when the session is run again. */
static void repeat_scope(struct nm_shim_link *link)
{
    if (link->scope == WATCHED_FEATURES)
        nm_shim_link_watch(link, link->watched.items, link->watched.count);
    link->next_scope = link->scope;
    link->breakpoints.planted = false;
}

void nm_shim_link_end_step(struct nm_shim_link *link)
{
    nm_breakpoints_end_step(&link->breakpoints);
}

void nm_shim_link_collect(struct nm_shim_link *link, struct nm_server *server,
                          struct nm_result *result)
{
    bool lists_all = link->scope != NEW_FEATURES;
    result->compared = nm_probe_set_collect(&link->probes);
    nm_breakpoints_take_hits(&link->breakpoints, &link->reached);
    result->met_new_code =
        link->coverage && !link->afl_map_size && nm_shim_texts_follow(&link->texts, server);
    if (result->met_new_code) {
        repeat_scope(link);
        return;
    }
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
