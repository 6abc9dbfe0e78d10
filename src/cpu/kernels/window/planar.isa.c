#include "cpu/kernels/window/planar.h"
#include "cpu/vec/vec.h"

#define CHAINS 4 /* vectors of outputs at a time, which may lie in several rows */
#define EACH_CHAIN(k) UNROLL for (int k = 0; k < CHAINS; k++)

VEC_INLINE void fold_kind(graft_planar_kind kind, graft_tap_block b) {
    for (size_t row = 0, column = 0; row < b.rows;) {
        size_t rows[CHAINS], columns[CHAINS];
        const float *x[CHAINS];
        vf32 acc[CHAINS];
        EACH_CHAIN(k) {
            rows[k] = row;
            columns[k] = column;
            x[k] = row < b.rows ? b.x + row * b.x_pitch + column : b.x;
            acc[k] = vf32_splat(b.start);
            if ((column += LANES) >= b.columns) column = 0, row++;
        }
        for (size_t t = 0; t < b.taps; t++) EACH_CHAIN(k) {
                vf32 v = vf32_load(x[k] + b.offsets[t]);
                acc[k] = kind == GRAFT_PLANAR_CONV  ? vf32_fma(v, vf32_splat(b.weights[t]), acc[k])
                         : kind == GRAFT_PLANAR_MAX ? vf32_max_nan(v, acc[k])
                                                    : acc[k] + v;
            }
        EACH_CHAIN(k) {
            if (rows[k] >= b.rows) break;
            if (kind == GRAFT_PLANAR_MEAN && b.row_counts)
                acc[k] /= b.count * b.row_counts[rows[k]] * vf32_load(b.column_counts + columns[k]);
            vf32_store_upto(b.y + rows[k] * b.y_pitch + columns[k], acc[k], b.columns - columns[k]);
        }
    }
}

static void fold(graft_planar_kind kind, const graft_tap_block *block) {
    switch (kind) {
    case GRAFT_PLANAR_CONV: fold_kind(GRAFT_PLANAR_CONV, *block); break;
    case GRAFT_PLANAR_MAX: fold_kind(GRAFT_PLANAR_MAX, *block); break;
    case GRAFT_PLANAR_MEAN: fold_kind(GRAFT_PLANAR_MEAN, *block); break;
    }
}

const graft_planar_kernels ISA(planar) = {fold};
