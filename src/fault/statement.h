/* Names a statement within its function, so that the name stays when lines are added around it,
 * and does not pass to another statement. It goes by the text of the source where that is at hand.
 */
#ifndef NM_FAULT_STATEMENT_H
#define NM_FAULT_STATEMENT_H

#include "fault/fault.h"

/* Both count from 1. A column of 0 is unknown. */
struct nm_source_point {
    unsigned line, column;
};

/* For compiled code. `points` are those of the frame's function from which code was compiled; they
 * tell whether the file is still what the compiler read. They are sorted here. */
uint64_t nm_statement_of_code(const struct nm_frame *frame, unsigned column,
                              struct nm_source_point *points, size_t count);

/* For a frame of which only the function, file and line are known. */
uint64_t nm_statement_of_script(const struct nm_frame *frame);

#endif
