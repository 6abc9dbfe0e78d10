/* The microkernels of the int8 products, and the layout of their weights.
 *
 * An output reads `taps` runs of inputs. The weights, as int8, lie in panels of filters:
 * [group][panel][tap][run / step][filter][step], with runs filled up to steps, and filters to
 * vectors, by zeros. A depthwise panel has one int32 for each tap and filter, less its zero point.
 * Before the panels stand, by filter, the sums of the weights less their zero point, and those zero
 * points; and then any flags. After them, for asymmetric weights, stands a panel of ones, which
 * sums the inputs. */
#ifndef GRAFT_CPU_KERNELS_QUANT_INT8_TILE_H
#define GRAFT_CPU_KERNELS_QUANT_INT8_TILE_H

#include "cpu/kernels/quant/int8.h"

typedef struct graft_int8_layout {
    bool depthwise;
    size_t merged;                    /* narrow groups that count as one, with zeros between them */
    size_t groups, channels, filters; /* the last two of one such group */
    size_t taps, run, depth;          /* `depth` is the run in whole steps */
    size_t lanes, panel, step;
    bool signed_inputs;                                /* the tiles read int8, and not uint8 */
    size_t flag_bytes;                                 /* for each vector of filters */
    size_t zeros_at, flags_at, panels_at, group_bytes; /* the sums are at 0 */
} graft_int8_layout;

graft_int8_layout graft_int8_layout_of(const graft_ctx *cx, const graft_conv_shape *shape);

/* Where the flags are of the panel that starts `at` bytes into the panels. */
static inline size_t graft_int8_flags_at(const graft_int8_layout *l, size_t at) {
    return l->flags_at + (l->flag_bytes ? at / (l->lanes * l->taps * l->depth) * l->flag_bytes : 0);
}

/* Points the sums at an element of the output, and of the residual. */
static inline void graft_int8_aim(const graft_int8_product *p, size_t at, graft_sums *s) {
    s->y = (char *)p->y + at * graft_dtype_size(p->epilogue.y.dtype);
    if (p->residual)
        s->residual = (const char *)p->residual + at * graft_dtype_size(p->epilogue.residual);
}

/* Some outputs of one panel. */
typedef struct graft_int8_tile {
    const uint8_t *x;
    const size_t *rows, *taps; /* a run starts at x + rows[r] + taps[t] */
    size_t tap_count, depth;
    const uint8_t *weights;
    const uint64_t *flags; /* the panel's; each run starts a word */
    const int32_t *start;  /* of the sums, by filter */
    int32_t *sums;         /* rows are GRAFT_INT8_PANEL apart */
    uintptr_t prefetch;    /* moves on by prefetch_step bytes with each four bytes of a run */
    size_t prefetch_step;
    const uint64_t *large; /* NULL, or for each row what find_large gives; only with one run */
} graft_int8_tile;

/* Moves `rows`, `sums` and `prefetch` on past what it has done. */
typedef void graft_int8_tile_fn(graft_int8_tile *t);

#define GRAFT_INT8_ROWS 6
#define GRAFT_INT8_VECTORS 4

/* What a panel needs by filter, in whole vectors. */
typedef struct graft_int8_columns {
    _Alignas(GRAFT_ALIGN) int32_t start[GRAFT_INT8_PANEL];
    int32_t zeros[GRAFT_INT8_PANEL];
    float scale[GRAFT_INT8_PANEL], shift[GRAFT_INT8_PANEL];
} graft_int8_columns;

typedef struct graft_int8_kernels {
    size_t lanes, panel;
    size_t step;        /* bytes of a run that one instruction takes */
    bool signed_inputs; /* but for the depthwise tiles */
    /* Whether each step of a panel has a bit as a flag, set if two neighbours among its weights,
     * times uint8 inputs, may sum to more than an int16 holds. */
    bool flags;
    /* By depthwise, and by vectors and rows, each less one. */
    graft_int8_tile_fn *tile[2][GRAFT_INT8_VECTORS][GRAFT_INT8_ROWS];
    /* For `count` filters from `first`. `x_zero` is that of the inputs as the tiles read them. */
    void (*read_columns)(const graft_int8_product *p, const graft_int8_layout *l, int x_zero,
                         size_t first, size_t count, graft_int8_columns *columns);
    /* Takes the zero points of the weights, times each row's sum of inputs, off its sums. */
    void (*correct)(const graft_sums *s, const int32_t *zeros, const int32_t *input_sums);
    /* With flags: sets a bit for each step of a run, of whole vectors, that has an input above 127.
     * The others cannot saturate whatever the weights. */
    void (*find_large)(uint64_t *bits, const uint8_t *x, size_t depth);
} graft_int8_kernels;
GRAFT_DECLARE_DOT_KERNELS(int8);

#endif
