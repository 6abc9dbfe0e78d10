#include "cpu/kernels/quant/requantize.h"

#ifdef GRAFT_DOT
#include "cpu/kernels/gemm/vec_narrow.h"
#include "cpu/vec/vec_dot.h"
#include <float.h>

/* What makes the largest weight that a column can hold, 8 steps of its greatest scale, 127. */
#define STEPS (127.0F / 8)

/* The greatest of half a strip's scales; NaN unless all are finite. */
static vf32 greatest_scale(const graft_narrow_matrix *w, const char *group, size_t v) {
    vf32 greatest = vf32_splat(FLT_MIN * 16), poison = vf32_zero();
    for (size_t k = 0; k < w->k; k += w->group, group += graft_group_bytes(w, STRIP)) {
        greatest = vf32_max(greatest, vf32_abs(load_scales(w, group, v)));
        poison += load_scales(w, group, v) * 0;
    }
    return greatest + poison;
}

/* Turns the eight integers of each word into two words of int8. `ratio` is in 256ths. The halves of
 * a word are worked on together, and each leaves its result in its upper byte. */
VEC_INLINE void widen_words(vu32 words, vu16 ratio, vi32 quants[2]) {
    vu32 upper[4];
    UNROLL for (int i = 0; i < 4; i++) upper[i] =
        (vu32)((vu16)(words >> 4 * i & 0x000f000f) * ratio + (128 - 8 * ratio));
    vu32 first = (upper[0] >> 8 & 0x00ff00ff) | (upper[1] & 0xff00ff00),
         second = (upper[2] >> 8 & 0x00ff00ff) | (upper[3] & 0xff00ff00);
    quants[0] = (vi32)((first & 0xffff) | second << 16);
    quants[1] = (vi32)(first >> 16 | (second & 0xffff0000));
}

VEC_INLINE void store_eight(uint8_t *to, const vi32 quants[2], size_t bytes) {
#ifdef GRAFT_DOT_I8MM /* its steps are of eight */
    (void)bytes;
    vi32_store(to, __builtin_shufflevector(quants[0], quants[1], 0, 4, 1, 5));
    vi32_store(to + BYTES, __builtin_shufflevector(quants[0], quants[1], 2, 6, 3, 7));
#else
    vi32_store(to, quants[0]);
    vi32_store(to + bytes / 2, quants[1]);
#endif
}

/* One vector of columns. Its rows of eight k lie `step` apart. Gives their sums. */
static vi32 pack_vector(const graft_narrow_matrix *matrix, const char *group, size_t v, vf32 factor,
                        uint8_t *to, size_t step) {
    const graft_narrow_matrix w = *matrix;
    vi32 sums[2] = {0};
    for (size_t k = 0; k < w.k; k += w.group, group += graft_group_bytes(&w, STRIP)) {
        vu32 ratio = (vu32)vi32_from_f32(vf32_round(load_scales(&w, group, v) * factor * 256));
        vu16 ratios = (vu16)((ratio & 0xffff) | ratio << 16);
        for (size_t row = 0; row < w.group / 8; row++) {
            vi32 quants[2];
            widen_words(load_words(first_chunk(&w, group), row, v), ratios, quants);
            UNROLL for (size_t i = 0; i < 2; i++) sums[i] =
                vi32_dot_bytes(sums[i], vi32_splat(0x01010101), quants[i]);
            store_eight(to, quants, step);
            to += step;
        }
    }
    return sums[0] + sums[1];
}

static void pack_panel(const graft_narrow_matrix *w, const graft_int8_layout *l, size_t n,
                       uint8_t *packed, float *scales) {
    size_t width = graft_round_up(GRAFT_MIN(l->panel, w->n - n), LANES);
    uint8_t *panel = packed + l->panels_at + n * l->depth;
    for (size_t i = n; i < n + width; i += LANES, panel += l->step * LANES) {
        const char *strip = w->data + i / STRIP * graft_strip_bytes(w, STRIP);
        size_t v = i / LANES % 2;
        vf32 unit = greatest_scale(w, strip, v) / STEPS;
        vf32_store(scales + i, unit);
        vi32_store(packed + i * sizeof(int32_t),
                   pack_vector(w, strip, v, 1 / unit, panel, 8 * width));
    }
}

const graft_requantize_kernels ISA(requantize) = {pack_panel};
#else
const graft_requantize_kernels ISA(requantize) = {0};
#endif
