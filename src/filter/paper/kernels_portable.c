/* The compiler maps the vectors onto whatever the processor's baseline has. */
#include "filter/paper/kernels.h"

#include <math.h>

/* Inlined always, so no vector is ever passed, and how one would be does not matter. */
#pragma GCC diagnostic ignored "-Wpsabi"
#define KERNEL static inline __attribute__((always_inline))

KERNEL nm_lanes clamp(nm_lanes x, float limit)
{
    for (size_t lane = 0; lane < NM_QRNN_MOST_HIDDEN; lane++) {
        float capped = x[lane] < limit ? x[lane] : limit;
        x[lane] = capped > -limit ? capped : -limit;
    }
    return x;
}

KERNEL nm_lanes square_root(nm_lanes x)
{
    for (size_t lane = 0; lane < NM_QRNN_MOST_HIDDEN; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

#include "filter/paper/kernel_body.h"

const struct nm_qrnn_kernels *nm_qrnn_portable_kernels(void)
{
    return &kernels;
}
