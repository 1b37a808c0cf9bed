/* What several examples of one message have in common. */
#ifndef NM_LEARN_LAYOUT_H
#define NM_LEARN_LAYOUT_H

#include "learn/parts.h"

enum { NM_LAYOUT_ROWS = 32 };

/* Each row starts with the same `head` parts as the first, and ends with the same `tail`. What
 * lies between them differs in shape, and becomes one field. */
struct nm_layout {
    const struct nm_parts *rows[NM_LAYOUT_ROWS];
    size_t row_count;
    size_t head, tail;
    bool has_middle;
};

/* There must be an example. Those that would cost the layout a marked part are left out. */
struct nm_layout nm_layout_of(const struct nm_rows *examples);

/* A row's part for one of the first row's. */
const struct nm_part *nm_layout_part(const struct nm_layout *layout, size_t row, size_t index);

struct nm_span nm_layout_middle(const struct nm_layout *layout, size_t row);

#endif
