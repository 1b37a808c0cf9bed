/* What a campaign has reached in the server's code. In a stock binary, a feature is a basic block,
 * an edge that the blocks do not tell, or a class of the number of a loop's turns. In an AFL++
 * build it is an edge with a class of hit count. Its number is the same in every run on the same
 * binaries. The targets that are given this record fill in what there is to cover. */
#ifndef NM_COVER_MAP_COVERAGE_H
#define NM_COVER_MAP_COVERAGE_H

#include "base/span.h"

enum nm_coverage_source { NM_COVERAGE_NONE, NM_COVERAGE_BREAKPOINTS, NM_COVERAGE_AFL };

struct nm_coverage;

struct nm_coverage *nm_coverage_new(void);
/* One that reads and analyses no binary a second time. `other` must outlive it. */
struct nm_coverage *nm_coverage_new_beside(struct nm_coverage *other);
void nm_coverage_free(struct nm_coverage *coverage);

/* A new record has blocks alone. Call this before it is given to a target. */
void nm_coverage_refine(struct nm_coverage *coverage, bool by_edges, bool by_loops);

enum nm_coverage_source nm_coverage_source(const struct nm_coverage *coverage);
const char *nm_coverage_source_name(enum nm_coverage_source source);

/* In blocks or edges. */
size_t nm_coverage_covered(const struct nm_coverage *coverage);
size_t nm_coverage_total(const struct nm_coverage *coverage);

/* Names the binaries that the server starts with: features carry over between campaigns only where
 * this is equal. */
uint64_t nm_coverage_identity(const struct nm_coverage *coverage);

bool nm_coverage_has(const struct nm_coverage *coverage, uint32_t feature);

/* False for a feature of a binary that has not turned up here. */
bool nm_coverage_expects(const struct nm_coverage *coverage, uint32_t feature);

/* True for a block or an AFL++ edge; false for what only refines the blocks. */
bool nm_coverage_is_code(const struct nm_coverage *coverage, uint32_t feature);

/* Records a feature, such as one that another worker reached. True when it is new. */
bool nm_coverage_add(struct nm_coverage *coverage, uint32_t feature);

/* By its place among the libraries that the user has named: the server has loaded it. */
bool nm_coverage_has_loaded(const struct nm_coverage *coverage, size_t index);

/* Short strings from the binaries' read-only data, as words to try. */
size_t nm_coverage_words(const struct nm_coverage *coverage, const struct nm_span **out);

#endif
