/* What a campaign has reached in the server's code. A feature is a basic block of a stock binary,
 * or an edge of an AFL++ build with a class of hit count. Its number is the same in every run on
 * the same binaries. The first target that is given this record fills in what there is to cover. */
#ifndef NM_COVER_MAP_COVERAGE_H
#define NM_COVER_MAP_COVERAGE_H

#include "base/span.h"

enum nm_coverage_source { NM_COVERAGE_NONE, NM_COVERAGE_BREAKPOINTS, NM_COVERAGE_AFL };

struct nm_coverage;

struct nm_coverage *nm_coverage_new(void);
void nm_coverage_free(struct nm_coverage *coverage);

enum nm_coverage_source nm_coverage_source(const struct nm_coverage *coverage);
const char *nm_coverage_source_name(enum nm_coverage_source source);

/* In blocks or edges. */
size_t nm_coverage_covered(const struct nm_coverage *coverage);
size_t nm_coverage_total(const struct nm_coverage *coverage);

/* Every feature is below this. */
size_t nm_coverage_feature_limit(const struct nm_coverage *coverage);

/* Names the binaries: features carry over between campaigns only where this is equal. */
uint64_t nm_coverage_identity(const struct nm_coverage *coverage);

bool nm_coverage_has(const struct nm_coverage *coverage, uint32_t feature);

/* Records a feature, such as one that another worker reached. True when it is new. */
bool nm_coverage_add(struct nm_coverage *coverage, uint32_t feature);

/* Short strings from the binaries' read-only data, as words to try. */
size_t nm_coverage_words(const struct nm_coverage *coverage, const struct nm_span **out);

#endif
