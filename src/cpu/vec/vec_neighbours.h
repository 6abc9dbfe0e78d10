/* Sums across lanes, for many vectors at once, beside cpu/vec/vec.h. */
#ifndef GRAFT_CPU_VEC_VEC_NEIGHBOURS_H
#define GRAFT_CPU_VEC_VEC_NEIGHBOURS_H

#include "cpu/vec/vec.h"

/* a[0] + a[1], a[2] + a[3] and so on, and then likewise of b. */
VEC_INLINE vf32 vf32_add_neighbours(vf32 a, vf32 b) {
#if defined(GRAFT_ISA_AVX512)
    vi32 even = vi32_iota() * 2;
    return _mm512_permutex2var_ps(a, (__m512i)even, b) +
           _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
#elif defined(GRAFT_ISA_AVX2)
    return (vf32)_mm256_permute4x64_pd((__m256d)_mm256_hadd_ps(a, b), 0xd8);
#else
    return (vf32){a[0], a[2], b[0], b[2]} + (vf32){a[1], a[3], b[1], b[3]};
#endif
}

/* Adds neighbours until a power of two of vectors are one. It overwrites them. Of LANES vectors,
 * lane i is then the sum of vector i. */
VEC_INLINE vf32 vf32_fold_neighbours(vf32 *v, size_t count) {
    UNROLL for (size_t i = 0; i + 1 < count; i++) /* the results queue up behind the vectors */
        v[i] = vf32_add_neighbours(v[2 * i % count], v[(2 * i + 1) % count]);
    return v[count > 1 ? count - 2 : 0];
}

#endif
