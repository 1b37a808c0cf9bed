#include "base/rng.h"
#include "cover/binary/words.h"
#include "cover/map/modules.h"
#include "cover/map/stride.h"

#include <stdio.h>
#include <sys/stat.h>

/* An AFL++ edge owns one byte of afl_reached, a bit for each class of hit count. */
enum { AFL_CLASSES = 8, AFL_LEAST_MAP = 1 << 16, AFL_RESERVED_EDGES = 8 };

struct analysed {
    const struct nm_binary *binary;
    struct nm_graph graph;
};

struct nm_coverage {
    struct nm_coverage *library; /* itself, or the one that holds its binaries and their graphs */
    NM_ARRAY(struct analysed) graphs;
    enum nm_coverage_source source;
    NM_ARRAY(struct nm_binary *) binaries;
    struct nm_map files; /* a file's stamp, to its place among the binaries */
    NM_ARRAY(struct nm_module *) modules;
    struct nm_binary_words words;
    uint64_t identity;
    bool is_identity_fixed;
    uint64_t loaded;      /* a bit for each library that the user has named */
    unsigned refinements; /* NM_WISH_TRAP and NM_WISH_COUNT */
    const char *afl_path;
    uint8_t *afl_reached;
    size_t afl_size, covered, total;
};

struct nm_coverage *nm_coverage_new(void)
{
    struct nm_coverage *coverage = nm_alloc(1, sizeof *coverage);
    return coverage->library = coverage;
}

struct nm_coverage *nm_coverage_new_beside(struct nm_coverage *other)
{
    struct nm_coverage *coverage = nm_coverage_new();
    coverage->library = other;
    return coverage;
}

void nm_coverage_free(struct nm_coverage *coverage)
{
    if (coverage == NULL)
        return;
    for (size_t i = 0; i < coverage->modules.count; i++)
        nm_module_free(coverage->modules.items[i]);
    for (size_t i = 0; i < coverage->graphs.count; i++)
        nm_graph_free(&coverage->graphs.items[i].graph);
    free(coverage->graphs.items);
    for (size_t i = 0; i < coverage->binaries.count; i++)
        nm_binary_free(coverage->binaries.items[i]);
    free(coverage->modules.items);
    free(coverage->binaries.items);
    nm_map_free(&coverage->files);
    nm_binary_words_free(&coverage->words);
    free(coverage->afl_reached);
    free(coverage);
}

void nm_coverage_refine(struct nm_coverage *coverage, bool by_edges, bool by_loops)
{
    coverage->refinements = (by_edges ? NM_WISH_TRAP : 0) | (by_loops ? NM_WISH_COUNT : 0);
}

enum nm_coverage_source nm_coverage_source(const struct nm_coverage *coverage)
{
    return coverage->source;
}

const char *nm_coverage_source_name(enum nm_coverage_source source)
{
    static const char *const names[] = {
        [NM_COVERAGE_NONE] = "none",
        [NM_COVERAGE_BREAKPOINTS] = "breakpoints",
        [NM_COVERAGE_AFL] = "afl",
    };
    return names[source];
}

size_t nm_coverage_covered(const struct nm_coverage *coverage)
{
    return coverage->covered;
}

size_t nm_coverage_total(const struct nm_coverage *coverage)
{
    /* A library that is loaded late writes to the map too, and its edges were not counted. */
    return NM_MAX(coverage->total, coverage->covered);
}

uint64_t nm_coverage_identity(const struct nm_coverage *coverage)
{
    return coverage->identity;
}

/* The module that has any of so many features, or NULL. */
static struct nm_module *module_of(const struct nm_coverage *coverage, uint32_t first,
                                   uint32_t count)
{
    for (size_t i = 0; i < coverage->modules.count; i++) {
        struct nm_module *module = coverage->modules.items[i];
        if (first - module->first_feature < module->feature_count ||
            module->first_feature - first < count)
            return module;
    }
    return NULL;
}

bool nm_coverage_has(const struct nm_coverage *coverage, uint32_t feature)
{
    if (feature / AFL_CLASSES < coverage->afl_size)
        return coverage->afl_reached[feature / AFL_CLASSES] >> feature % AFL_CLASSES & 1;
    const struct nm_module *module = module_of(coverage, feature, 0);
    return module != NULL && nm_module_has(module, feature - module->first_feature);
}

bool nm_coverage_expects(const struct nm_coverage *coverage, uint32_t feature)
{
    return feature / AFL_CLASSES < coverage->afl_size || module_of(coverage, feature, 0) != NULL;
}

bool nm_coverage_is_code(const struct nm_coverage *coverage, uint32_t feature)
{
    const struct nm_module *module = module_of(coverage, feature, 0);
    return module == NULL || feature - module->first_feature < module->first_trap;
}

bool nm_coverage_add(struct nm_coverage *coverage, uint32_t feature)
{
    if (nm_coverage_has(coverage, feature))
        return false;
    if (feature / AFL_CLASSES < coverage->afl_size) {
        uint8_t *classes = &coverage->afl_reached[feature / AFL_CLASSES];
        coverage->covered += *classes == 0;
        *classes |= (uint8_t)(1U << feature % AFL_CLASSES);
        return true;
    }
    struct nm_module *module = module_of(coverage, feature, 0);
    if (module == NULL)
        return false;
    uint32_t index = feature - module->first_feature;
    module->reached[index / 8] |= (uint8_t)(1U << index % 8);
    module->covered += index < module->first_trap;
    coverage->covered += index < module->first_trap;
    return true;
}

size_t nm_coverage_words(const struct nm_coverage *coverage, const struct nm_span **out)
{
    *out = coverage->words.list.items;
    return coverage->words.list.count;
}

/* Tells that a file is one already read, without reading it; 0 when it cannot be seen. The device
 * is left out, since each new sandbox gives the same file another. */
static uint64_t stamp_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    uint64_t stamp = nm_mix(status.st_ino, (uint64_t)status.st_size);
    return nm_mix(nm_mix(stamp, (uint64_t)status.st_ctim.tv_sec), (uint64_t)status.st_ctim.tv_nsec);
}

static enum nm_status find_binary(struct nm_coverage *coverage, const char *path, const char *name,
                                  const struct nm_binary **out, struct nm_error *err)
{
    uint64_t stamp = stamp_of(path);
    const uint64_t *known = stamp != 0 ? nm_map_find(&coverage->files, stamp) : NULL;
    if (known != NULL) {
        *out = coverage->binaries.items[*known];
        return NM_OK;
    }
    struct nm_binary *binary;
    NM_TRY(nm_binary_open(path, &binary, err));
    binary->path = nm_arena_text(&binary->arena, nm_span_of_text(name));
    size_t place = 0;
    while (place < coverage->binaries.count &&
           coverage->binaries.items[place]->identity != binary->identity)
        place++;
    if (place == coverage->binaries.count)
        NM_PUSH(coverage->binaries, binary);
    else
        nm_binary_free(binary);
    *nm_map_at(&coverage->files, stamp) = place;
    *out = coverage->binaries.items[place];
    return NM_OK;
}

enum nm_status nm_coverage_binary(struct nm_coverage *coverage, const char *path,
                                  const struct nm_binary **out, struct nm_error *err)
{
    return find_binary(coverage->library, path, path, out, err);
}

enum nm_status nm_coverage_binary_at(struct nm_coverage *coverage, int fd, const char *path,
                                     const struct nm_binary **out, struct nm_error *err)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return find_binary(coverage->library, link, path, out, err);
}

/* Modules may turn up in any order, so a hash places each among the 2^32 numbers. Should two meet,
 * the order matters after all, and the identity says so. */
static bool number_features(struct nm_coverage *coverage, struct nm_module *module)
{
    enum { MOST_TRIES = 64 };
    /* The counts stand for our own analysis, which another release may change. */
    uint64_t key =
        nm_mix(nm_mix(module->binary->identity, module->first_trap), module->feature_count);
    coverage->identity += coverage->is_identity_fixed ? 0 : key;
    for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
        module->first_feature = (uint32_t)(key % (UINT32_MAX - module->feature_count));
        if (module_of(coverage, module->first_feature, module->feature_count) == NULL)
            return true;
        key = nm_scramble(key);
        coverage->identity += key;
    }
    return false;
}

static enum nm_status find_graph(struct nm_coverage *library, const struct nm_binary *binary,
                                 struct nm_graph *out, struct nm_error *err)
{
    for (size_t i = 0; i < library->graphs.count; i++) {
        *out = library->graphs.items[i].graph;
        if (library->graphs.items[i].binary == binary)
            return NM_OK;
    }
    NM_TRY(nm_graph_build(binary, out, err));
    NM_PUSH(library->graphs, (struct analysed){ binary, *out });
    return NM_OK;
}

enum nm_status nm_coverage_add_module(struct nm_coverage *coverage, const struct nm_binary *binary,
                                      const struct nm_module **out, struct nm_error *err)
{
    for (size_t i = 0; i < coverage->modules.count; i++) {
        *out = coverage->modules.items[i];
        if ((*out)->binary == binary)
            return NM_OK;
    }
    if (coverage->source == NM_COVERAGE_AFL)
        return nm_fail(err, NM_BAD_SERVER, "%s: breakpoints cannot be mixed with an AFL++ map",
                       binary->path);
    struct nm_module *module;
    struct nm_graph graph;
    NM_TRY(find_graph(coverage->library, binary, &graph, err));
    /* Code is moved only by our library, which runs in neither. */
    unsigned kinds = binary->is_go || binary->is_static ? 0 : coverage->refinements;
    NM_TRY(nm_module_new(binary, &graph, kinds, &module, err));
    if (!number_features(coverage, module)) {
        nm_module_free(module);
        return nm_fail(err, NM_BAD_SERVER, "%s: too much code to cover", binary->path);
    }
    NM_PUSH(coverage->modules, module);
    coverage->total += module->graph.blocks.count;
    coverage->source = coverage->total > 0 ? NM_COVERAGE_BREAKPOINTS : NM_COVERAGE_NONE;
    nm_binary_words_add(&coverage->words, binary);
    *out = module;
    return NM_OK;
}

void nm_coverage_fix_identity(struct nm_coverage *coverage)
{
    coverage->is_identity_fixed = true;
}

void nm_coverage_note_loaded(struct nm_coverage *coverage, size_t index)
{
    coverage->loaded |= (uint64_t)1 << index;
}

bool nm_coverage_has_loaded(const struct nm_coverage *coverage, size_t index)
{
    return index < 64 && (coverage->loaded >> index & 1);
}

size_t nm_coverage_module_count(const struct nm_coverage *coverage)
{
    return coverage->modules.count;
}

const struct nm_module *nm_coverage_module(const struct nm_coverage *coverage, size_t index)
{
    return coverage->modules.items[index];
}

/* A 4-byte guard for each of the binary's own edges, unless the compiler hashes them. */
static size_t count_guards(const struct nm_binary *binary)
{
    uint64_t address;
    return nm_binary_section(binary, "__sancov_guards", &address).size / 4;
}

size_t nm_coverage_use_afl(struct nm_coverage *coverage, const struct nm_binary *binary,
                           size_t last_edge)
{
    if (coverage->source == NM_COVERAGE_NONE) {
        size_t edges = last_edge > 0 ? last_edge : count_guards(binary);
        size_t size =
            NM_MAX(last_edge > 0 ? last_edge + 1 : edges + AFL_RESERVED_EDGES, AFL_LEAST_MAP);
        coverage->source = NM_COVERAGE_AFL;
        coverage->afl_path = binary->path;
        coverage->total = edges > 0 ? edges : size;
        /* A library's edges come first, and so shift the program's. */
        coverage->identity = nm_mix(nm_mix(binary->identity, NM_COVERAGE_AFL), edges);
        coverage->afl_size = (size + NM_BLANK_STRIDE - 1) / NM_BLANK_STRIDE * NM_BLANK_STRIDE;
        coverage->afl_reached = nm_alloc(coverage->afl_size, 1);
        nm_binary_words_add(&coverage->words, binary);
    }
    return coverage->afl_size;
}

size_t nm_coverage_afl_size(const struct nm_coverage *coverage)
{
    return coverage->afl_size;
}

const char *nm_coverage_afl_path(const struct nm_coverage *coverage)
{
    return coverage->afl_path;
}

bool nm_coverage_has_afl_edge(const struct nm_coverage *coverage, size_t edge)
{
    return coverage->afl_reached[edge] != 0;
}

/* 1, 2, 3, 4 to 7, 8 to 15, 16 to 31, 32 to 127, and more. */
static unsigned class_of(uint8_t hits)
{
    if (hits < 4)
        return hits - 1U;
    if (hits < 32)
        return 32U - (unsigned)__builtin_clz(hits);
    return hits < 128 ? 6 : 7;
}

static void scan_word(struct nm_coverage *coverage, uint64_t word, size_t first_edge,
                      struct nm_features *fresh, struct nm_features *all)
{
    while (word != 0) {
        unsigned shift = (unsigned)__builtin_ctzll(word) / 8 * 8;
        size_t edge = first_edge + shift / 8;
        uint32_t feature = (uint32_t)edge * AFL_CLASSES + class_of((uint8_t)(word >> shift));
        word &= ~((uint64_t)0xff << shift);
        /* The run-time library sets the first byte to show that it is there. */
        if (edge == 0)
            continue;
        if (nm_coverage_add(coverage, feature))
            NM_PUSH(*fresh, feature);
        if (all != NULL)
            NM_PUSH(*all, feature);
    }
}

void nm_coverage_scan_afl(struct nm_coverage *coverage, uint8_t *map, struct nm_features *fresh,
                          struct nm_features *all)
{
    for (size_t at = 0; at < coverage->afl_size; at += NM_BLANK_STRIDE) {
        if (nm_stride_is_blank(map + at))
            continue;
        uint64_t words[NM_BLANK_STRIDE / 8];
        memcpy(words, map + at, sizeof words);
        memset(map + at, 0, sizeof words);
        for (size_t i = 0; i < NM_COUNT(words); i++)
            scan_word(coverage, words[i], at + i * 8, fresh, all);
    }
}
