/* What the tiles of cpu/kernels/gemm/narrow_tile.h share. */
#ifndef GRAFT_CPU_KERNELS_GEMM_VEC_NARROW_H
#define GRAFT_CPU_KERNELS_GEMM_VEC_NARROW_H

#include "cpu/kernels/gemm/narrow_tile.h"
#include "cpu/kernels/gemm/vec_tile.h"

#define STRIP ((size_t)2 * LANES)
#define EACH_HALF(v) UNROLL for (size_t v = 0; v < 2; v++)
_Static_assert(STRIP <= GRAFT_WIDEST_STRIP && PANEL % STRIP == 0, "panels are made of strips");

VEC_INLINE size_t chunk_bytes(size_t bits) { return STRIP * GRAFT_CHUNK * bits / 8; }

VEC_INLINE vu32 load_words(const char *chunk, size_t row, size_t v) {
    return (vu32)vi32_load(chunk + (2 * row + v) * sizeof(vu32));
}

/* These take the start of a group. */
VEC_INLINE const char *first_chunk(const graft_narrow_matrix *w, const char *group) {
    return group + STRIP * (w->scale_size + w->zero_size);
}

VEC_INLINE vf32 load_scales(const graft_narrow_matrix *w, const char *group, size_t v) {
    return w->scale_size == 2 ? vf32_load_f16(group + v * LANES * 2)
                              : vf32_load(group + v * sizeof(vf32));
}

VEC_INLINE float middle_of(size_t bits) { return (float)(1 << (bits - 1)); }

VEC_INLINE vf32 load_zeros(const graft_narrow_matrix *w, const char *group, size_t v, size_t bits) {
    const char *zeros = group + STRIP * w->scale_size;
    return w->zero_size == 0   ? vf32_splat(middle_of(bits))
           : w->zero_size == 1 ? vf32_from_i32(vi32_load_u8(zeros + v * LANES))
                               : vf32_load(zeros + v * sizeof(vf32));
}

/* Covers `step` bytes, up to what a chunk and its share of the scales take. */
VEC_INLINE uintptr_t prefetch_chunk(uintptr_t address, size_t step, size_t bits) {
    const size_t lines = chunk_bytes(bits) / GRAFT_ALIGN + (bits < 16);
    UNROLL for (size_t i = 0; i < lines; i++) {
        if (i * GRAFT_ALIGN >= step) break;
        vec_prefetch_l2((const void *)(address + i * GRAFT_ALIGN)); /* NOLINT(performance-*) */
    }
    return address + step;
}

/* Elements from `at` on of a row of k, with zeros past its end. */
VEC_INLINE vf32 load_padded(const float *a, size_t at, size_t k) {
    return at + LANES <= k ? vf32_load(a + at)
           : at < k        ? vf32_load_upto(a + at, k - at)
                           : vf32_zero();
}

/* Where element k of a row lies among rows that are laid out. */
VEC_INLINE char *place_of(const graft_narrow_rows *a, size_t row, size_t k, size_t size) {
    return a->values + ((k / GRAFT_CHUNK * a->count + row) * GRAFT_CHUNK + k % GRAFT_CHUNK) * size;
}

VEC_INLINE void store_sums(const graft_narrow_tile *t, vf32 sum[][2], size_t rows) {
    float *sums = t->sums;
    EACH_ROW(r) EACH_HALF(v) vf32_store(sums + r * STRIP + v * LANES, sum[r][v]);
}

#endif
