/* What SPFuzz's files add to boofuzz's language. */
#ifndef NM_FORMATS_BOOFUZZ_SPFUZZ_H
#define NM_FORMATS_BOOFUZZ_SPFUZZ_H

#include "formats/boofuzz/tree.h"

/* Mends what copying the paper's listings does to them: lost underscores, typographic quotes, tags
 * and calls cut short. Lines keep their numbers. A script with an import is left as it is. */
struct nm_span nm_spfuzz_repair(struct nm_bf_model *model, struct nm_span text);

/* Turns inDep, outDep and resDep into links, once the requests are planted. */
void nm_spfuzz_apply_dependencies(struct nm_bf_forest *forest);

#endif
