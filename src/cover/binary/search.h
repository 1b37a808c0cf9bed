/* Binary search among things that are sorted by address. */
#ifndef NM_COVER_BINARY_SEARCH_H
#define NM_COVER_BINARY_SEARCH_H

#include <stddef.h>

/* Sets `result` to the first index from `first` up to `end` for which `is_past` holds, or to
 * `end`. That expression names the index `result`. */
#define NM_FIRST_WHERE(result, first, end, is_past)                                                \
    do {                                                                                           \
        size_t nm_low = (first), nm_high = (end);                                                  \
        while (nm_low < nm_high) {                                                                 \
            (result) = nm_low + (nm_high - nm_low) / 2;                                            \
            if (is_past)                                                                           \
                nm_high = (result);                                                                \
            else                                                                                   \
                nm_low = (result) + 1;                                                             \
        }                                                                                          \
        (result) = nm_low;                                                                         \
    } while (0)

#endif
