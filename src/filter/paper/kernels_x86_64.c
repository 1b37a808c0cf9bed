/* With AVX2, a gate is one register. */
#include "filter/paper/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#define KERNEL static inline __attribute__((target("avx2")))

KERNEL nm_lanes clamp(nm_lanes x, float limit)
{
    return _mm256_max_ps(_mm256_min_ps(x, _mm256_set1_ps(limit)), _mm256_set1_ps(-limit));
}

KERNEL nm_lanes square_root(nm_lanes x)
{
    return _mm256_sqrt_ps(x);
}

#include "filter/paper/kernel_body.h"

const struct nm_qrnn_kernels *nm_qrnn_avx2_kernels(void)
{
    return __builtin_cpu_supports("avx2") ? &kernels : NULL;
}

#else

const struct nm_qrnn_kernels *nm_qrnn_avx2_kernels(void)
{
    return NULL;
}

#endif
