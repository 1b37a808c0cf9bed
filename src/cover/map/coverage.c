#include "base/rng.h"
#include "cover/binary/words.h"
#include "cover/map/modules.h"

#include <sys/stat.h>

/* An AFL++ edge owns one byte of `reached`, a bit for each class of hit count. */
enum { AFL_CLASSES = 8, AFL_LEAST_MAP = 1 << 16, AFL_RESERVED_EDGES = 8, AFL_STRIDE = 64 };

struct nm_coverage {
    enum nm_coverage_source source;
    NM_ARRAY(struct nm_binary *) binaries;
    struct nm_map files; /* a file's stamp, to its place among the binaries */
    NM_ARRAY(struct nm_module *) modules;
    struct nm_binary_words words;
    uint64_t identity;
    uint8_t *reached; /* a bit for each feature */
    size_t feature_limit, covered, total;
};

struct nm_coverage *nm_coverage_new(void)
{
    return nm_alloc(1, sizeof(struct nm_coverage));
}

void nm_coverage_free(struct nm_coverage *coverage)
{
    if (coverage == NULL)
        return;
    for (size_t i = 0; i < coverage->modules.count; i++) {
        nm_graph_free(&coverage->modules.items[i]->graph);
        free(coverage->modules.items[i]);
    }
    for (size_t i = 0; i < coverage->binaries.count; i++)
        nm_binary_free(coverage->binaries.items[i]);
    free(coverage->modules.items);
    free(coverage->binaries.items);
    nm_map_free(&coverage->files);
    nm_binary_words_free(&coverage->words);
    free(coverage->reached);
    free(coverage);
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

size_t nm_coverage_feature_limit(const struct nm_coverage *coverage)
{
    return coverage->feature_limit;
}

uint64_t nm_coverage_identity(const struct nm_coverage *coverage)
{
    return coverage->identity;
}

bool nm_coverage_has(const struct nm_coverage *coverage, uint32_t feature)
{
    return feature < coverage->feature_limit && (coverage->reached[feature / 8] >> feature % 8 & 1);
}

bool nm_coverage_add(struct nm_coverage *coverage, uint32_t feature)
{
    if (feature >= coverage->feature_limit || nm_coverage_has(coverage, feature))
        return false;
    if (coverage->source != NM_COVERAGE_AFL || coverage->reached[feature / 8] == 0)
        coverage->covered++;
    coverage->reached[feature / 8] |= (uint8_t)(1U << feature % 8);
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

enum nm_status nm_coverage_binary(struct nm_coverage *coverage, const char *path,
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

static void raise_limit(struct nm_coverage *coverage, size_t limit)
{
    size_t old_size = (coverage->feature_limit + 7) / 8, size = (limit + 7) / 8;
    coverage->reached = nm_resize(coverage->reached, size + 1, 1);
    memset(coverage->reached + old_size, 0, size - old_size);
    coverage->feature_limit = limit;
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
    struct nm_graph graph;
    NM_TRY(nm_graph_build(binary, &graph, err));
    struct nm_module *module = nm_alloc(1, sizeof *module);
    *module = (struct nm_module){ binary, graph, (uint32_t)coverage->feature_limit };
    NM_PUSH(coverage->modules, module);
    raise_limit(coverage, coverage->feature_limit + graph.blocks.count);
    coverage->total = coverage->feature_limit;
    coverage->source = coverage->total > 0 ? NM_COVERAGE_BREAKPOINTS : NM_COVERAGE_NONE;
    /* The count stands for our own analysis, which another release may change. */
    coverage->identity = nm_mix(nm_mix(coverage->identity, binary->identity), graph.blocks.count);
    nm_binary_words_add(&coverage->words, binary);
    *out = module;
    return NM_OK;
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
        coverage->total = edges > 0 ? edges : size;
        /* A library's edges come first, and so shift the program's. */
        coverage->identity = nm_mix(nm_mix(binary->identity, NM_COVERAGE_AFL), edges);
        raise_limit(coverage, (size + AFL_STRIDE - 1) / AFL_STRIDE * AFL_STRIDE * AFL_CLASSES);
        nm_binary_words_add(&coverage->words, binary);
    }
    return coverage->feature_limit / AFL_CLASSES;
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

/* The compiler turns these into the machine's vector instructions. */
static bool is_blank(const uint8_t *stride)
{
    uint64_t __attribute__((vector_size(16))) any = { 0 }, part;
#pragma GCC unroll 4
    for (size_t at = 0; at < AFL_STRIDE; at += sizeof part) {
        memcpy(&part, stride + at, sizeof part);
        any |= part;
    }
    return (any[0] | any[1]) == 0;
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
    size_t size = coverage->source == NM_COVERAGE_AFL ? coverage->feature_limit / AFL_CLASSES : 0;
    for (size_t at = 0; at < size; at += AFL_STRIDE) {
        if (is_blank(map + at))
            continue;
        uint64_t words[AFL_STRIDE / 8];
        memcpy(words, map + at, sizeof words);
        memset(map + at, 0, sizeof words);
        for (size_t i = 0; i < NM_COUNT(words); i++)
            scan_word(coverage, words[i], at + i * 8, fresh, all);
    }
}
