/* SATFuzz's XML test file: each state's optimal sequence, and what testing it has yielded. */
#ifndef NM_PLAN_TEST_FILE_H
#define NM_PLAN_TEST_FILE_H

#include "base/buffer.h"
#include "plan/state_selector.h"

void nm_test_file_write(const struct nm_state_selector *selector, const struct nm_corpus *corpus,
                        const struct nm_machine *machine, struct nm_buffer *out);

/* Adds the file's states to the machine, in whose arena what is remembered lives. */
NM_MUST_USE enum nm_status nm_test_file_read(struct nm_state_selector *selector,
                                             struct nm_machine *machine, struct nm_span text,
                                             struct nm_error *err);

#endif
