/* The sums of a first layer are short, so tiles are as large as the registers allow, and all of a
 * tile's inputs lie at constant distances from one pointer. */
#include "cpu/kernels/conv/stem.h"
#include "cpu/vec/vec.h"

#define TILE (REGISTERS / 2 - 2)
#define EACH_SUM(o, v) \
    UNROLL for (size_t o = 0; o < TILE; o++) UNROLL for (size_t v = 0; v < vectors; v++)

VEC_INLINE void convolve_row(const graft_stem_row *restrict row, size_t stride, size_t vectors) {
    for (size_t first = 0; first < row->outputs; first += TILE) {
        vf32 sums[TILE][2], weights[2] = {0};
        for (size_t v = 0; v < vectors && row->bias; v++)
            weights[v] = vf32_load_upto(row->bias + v * LANES, row->filters - v * LANES);
        EACH_SUM(o, v) sums[o][v] = weights[v];
        const float *w = row->weights, *origin = row->x + first * stride;
        for (size_t k = 0; k < row->depth; k++, w += row->weights_step) {
            const float *x = origin + row->offsets[k];
            UNROLL for (size_t v = 0; v < vectors; v++) weights[v] = vf32_load(w + v * LANES);
            EACH_SUM(o, v) sums[o][v] = vf32_fma(vf32_splat(x[o * stride]), weights[v], sums[o][v]);
        }
        vf32 low = vf32_splat(row->low), high = vf32_splat(row->high);
        size_t count = row->outputs - first, step = row->y_step,
               last = row->filters - (vectors - 1) * LANES;
        float *y = row->y + first * step;
        UNROLL for (size_t o = 0; o < TILE; o++, y += step) {
            if (o == count) break;
            if (vectors == 2) vf32_store(y, vf32_clamp(sums[o][0], low, high));
            vf32_store_upto(y + (vectors - 1) * LANES, vf32_clamp(sums[o][vectors - 1], low, high),
                            last);
        }
    }
}

static void stem(const graft_stem_row *row) {
    if (row->filters > LANES) {
        if (row->stride == 1)
            convolve_row(row, 1, 2);
        else
            convolve_row(row, 2, 2);
    } else {
        if (row->stride == 1)
            convolve_row(row, 1, 1);
        else
            convolve_row(row, 2, 1);
    }
}

const graft_stem_kernels ISA(stem) = {TILE, (size_t)2 * LANES, stem};
