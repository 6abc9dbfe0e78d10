/* What the microkernels that fill a graft_gemm_tile share: its size, and the way out of the
 * registers.
 */
#ifndef GRAFT_CPU_KERNELS_GEMM_VEC_TILE_H
#define GRAFT_CPU_KERNELS_GEMM_VEC_TILE_H

#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/vec/vec.h"

/* A full tile takes ROWS * VECTORS registers for its sums, VECTORS for B and one for A. */
#define ROWS 6
#if REGISTERS >= 32
#define VECTORS 4
#else
#define VECTORS 2
#endif
#define PANEL ((size_t)VECTORS * LANES)

#define EACH_ROW(r) UNROLL for (size_t r = 0; r < rows; r++)
#define EACH_VECTOR(v) UNROLL for (size_t v = 0; v < vectors; v++)

/* Only the last vector of a row may be short. Masks cost nothing on AVX-512 alone. */
VEC_INLINE bool is_whole(size_t v, size_t vectors, size_t columns) {
    return v + 1 < vectors || (LANES < 16 && columns == vectors * LANES);
}

VEC_INLINE vf32 load_part(const float *row, size_t v, size_t vectors, size_t columns) {
    return is_whole(v, vectors, columns) ? vf32_load(row + v * LANES)
                                         : vf32_load_upto(row + v * LANES, columns - v * LANES);
}

VEC_INLINE void store_part(float *row, vf32 x, size_t v, size_t vectors, size_t columns) {
    if (is_whole(v, vectors, columns))
        vf32_store(row + v * LANES, x);
    else
        vf32_store_upto(row + v * LANES, x, columns - v * LANES);
}

/* The empty asm keeps an unrolled loop from holding every multiple of the step. */
VEC_INLINE uintptr_t prefetch_and_step(uintptr_t address, size_t step) {
    vec_prefetch_l2((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
    __asm__("" : "+r"(address));
    return address + step;
}

/* Adds the residual, clamps and stores. */
VEC_INLINE void tile_finish(const graft_gemm_tile *t, vf32 sum[][VECTORS], size_t rows,
                            size_t vectors) {
    size_t columns = t->columns, ldc = t->ldc;
    float *c = t->c;
    if (t->residual) EACH_ROW(r) EACH_VECTOR(v) {
            sum[r][v] += load_part(t->residual + r * t->ldr, v, vectors, columns);
        }
    if (t->clamp) {
        vf32 low = vf32_splat(t->low), high = vf32_splat(t->high);
        EACH_ROW(r) EACH_VECTOR(v) sum[r][v] = vf32_clamp(sum[r][v], low, high);
    }
    EACH_ROW(r) EACH_VECTOR(v) store_part(c + r * ldc, sum[r][v], v, vectors, columns);
}

#endif
