#include "cpu/kernels/window/planar.h"
#include "cpu/vec/vec.h"

#define CHAINS 4 /* vectors of outputs at a time, below or else beside each other */
#define EACH_CHAIN(k) UNROLL for (size_t k = 0; k < chains; k++)

VEC_INLINE void fold_vectors(graft_planar_kind kind, const graft_tap_block *b, size_t row,
                             size_t column, size_t chains, bool down) {
    const float *x = b->x + row * b->x_pitch + column;
    vf32 acc[CHAINS];
    EACH_CHAIN(k) acc[k] = vf32_splat(b->start);
    for (size_t t = 0; t < b->taps; t++) EACH_CHAIN(k) {
            vf32 v = vf32_load(x + b->offsets[t] + k * (down ? b->x_pitch : LANES));
            acc[k] = kind == GRAFT_PLANAR_CONV  ? vf32_fma(v, vf32_splat(b->weights[t]), acc[k])
                     : kind == GRAFT_PLANAR_MAX ? vf32_max_nan(v, acc[k])
                                                : acc[k] + v;
        }
    EACH_CHAIN(k) {
        size_t r = down ? row + k : row, c = down ? column : column + k * LANES;
        if (kind == GRAFT_PLANAR_MEAN && b->row_counts)
            acc[k] /= b->count * b->row_counts[r] * vf32_load(b->column_counts + c);
        vf32_store_upto(b->y + r * b->y_pitch + c, acc[k], b->columns - c);
    }
}

VEC_INLINE void fold_kind(graft_planar_kind kind, graft_tap_block b) {
    size_t row = 0, column;
    for (; row + CHAINS <= b.rows; row += CHAINS)
        for (column = 0; column < b.columns; column += LANES)
            fold_vectors(kind, &b, row, column, CHAINS, true);
    for (; row < b.rows; row++) {
        const size_t span = (size_t)CHAINS * LANES;
        for (column = 0; column + span - LANES < b.columns; column += span)
            fold_vectors(kind, &b, row, column, CHAINS, false);
        for (; column < b.columns; column += LANES) fold_vectors(kind, &b, row, column, 1, false);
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
