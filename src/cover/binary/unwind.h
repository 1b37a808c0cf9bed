/* Reads .eh_frame, which names every compiled function's range even in a stripped file. */
#ifndef NM_COVER_BINARY_UNWIND_H
#define NM_COVER_BINARY_UNWIND_H

#include "cover/binary/extents.h"

/* Appends an extent for each record, unchecked and unsorted. Damaged records are passed over. */
void nm_unwind_add_extents(const struct nm_binary *binary, struct nm_code_ranges *extents);

/* Tells of each place where the unwinder may enter the function's code. */
void nm_unwind_landing_pads(const struct nm_binary *binary, const struct nm_code_range *extent,
                            void (*visit)(void *context, uint64_t address), void *context);

#endif
