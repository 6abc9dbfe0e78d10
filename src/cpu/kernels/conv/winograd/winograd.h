/* What the Winograd methods share. */
#ifndef GRAFT_CPU_KERNELS_CONV_WINOGRAD_WINOGRAD_H
#define GRAFT_CPU_KERNELS_CONV_WINOGRAD_WINOGRAD_H

#include "cpu/kernels/conv/panels.h"
#include "cpu/kernels/conv/winograd/transform.h"

/* The most filters that are multiplied and transformed back together. */
#define GRAFT_WINOGRAD_SLAB 64

/* The fewest channels that the input transforms take on every instruction set. */
#define GRAFT_WIDEST_VECTOR 16

/* What is the same for all the tiles of `filters` filters from `filter` on. */
graft_winograd_tile graft_winograd_tile_for(const graft_conv *conv, graft_pixel_step step,
                                            size_t filter, size_t filters);

/* Transforms a tile's points back, to `offset` in the output, with the residual and activation.
 * Any pixel that is lost on the way is computed directly. */
void graft_winograd_finish(const graft_ctx *cx, const graft_conv *conv,
                           const graft_winograd_transforms *transforms, graft_winograd_tile *tile,
                           size_t offset, const float *points, size_t stride);

/* The untransformed filters, with which the packed weights of every method start. In floats. */
size_t graft_winograd_plain_size(const graft_ctx *cx, const graft_conv_shape *shape);
/* Adds a panel of one group to them. */
void graft_winograd_place_plain(const graft_ctx *cx, const graft_conv_shape *shape,
                                const graft_filter_panel *panel, float *packed);

/* Computes `filters` outputs of one pixel from those, at `offset` in the output. They are at most a
 * slab, and are whole groups or start at a whole vector. */
void graft_winograd_convolve_pixel(const graft_ctx *cx, const graft_conv *conv, size_t offset,
                                   size_t filters);

/* The one axis along which the line method would convolve, or -1 if it cannot. */
int graft_conv_line_axis(const graft_conv_shape *shape);

/* ---- 3 x 3 ----
 *
 * A larger kernel, or one with depth, is a sum of 3 x 3 pieces, whose inputs count as further
 * channels. The taps of a piece lie a stride apart. */

static inline size_t graft_pieces_along(const graft_window_axis *a) {
    return (size_t)(a->kernel / (3 * a->stride) * a->stride +
                    GRAFT_MIN(a->stride, a->kernel % (3 * a->stride)));
}

/* A piece's first tap along each axis. */
static inline void graft_piece_taps(const graft_window *w, size_t piece, int64_t *taps) {
    for (int i = GRAFT_WIDTH; i > GRAFT_DEPTH; i--) {
        int64_t along = (int64_t)(piece % graft_pieces_along(&w->axis[i])),
                stride = w->axis[i].stride;
        taps[i] = along / stride * 3 * stride + along % stride;
        piece /= graft_pieces_along(&w->axis[i]);
    }
    taps[GRAFT_DEPTH] = (int64_t)piece;
}

/* After the plain filters comes a run of blocks, which are read from end to end. A block is one
 * packed matrix for each point. It has a slab of the filters or, with groups, a bundle of as many
 * groups as fill a vector. A `lean` plan has none, and transforms the plain filters as it goes. */
typedef struct graft_winograd_plan {
    size_t m, points;
    bool lean;
    const graft_winograd_transforms *transforms;
    size_t joined;            /* groups in a bundle */
    size_t channels, filters; /* of a block; the last may have fewer */
    size_t blocks, lanes;
    size_t plain_size;
    size_t pieces; /* `channels` counts those of all; 1 with groups */
} graft_winograd_plan;

graft_winograd_plan graft_winograd_plan_for(const graft_ctx *cx, const graft_conv_shape *shape,
                                            size_t m, bool lean);

/* In floats: where a block starts after the plain filters, and how far apart its matrices are. */
size_t graft_winograd_block_offset(const graft_winograd_plan *plan, size_t block);
size_t graft_winograd_matrix_size(const graft_winograd_plan *plan, const graft_conv_shape *shape,
                                  size_t block);

graft_status graft_winograd_run(graft_ctx *cx, const graft_conv *conv,
                                const graft_winograd_plan *plan);

/* Tiles of m outputs along an axis. The outputs that a dilation sets apart form their own. */
static inline size_t graft_tiles_along(const graft_window_axis *a, size_t m) {
    size_t dilation = (size_t)a->dilation, whole = (size_t)a->out / (dilation * m);
    return whole * dilation + GRAFT_MIN(dilation, (size_t)a->out % (dilation * m));
}

/* An odd number of cache lines, so that rows this far apart fall into different sets. */
static inline size_t graft_staggered(size_t floats) {
    const size_t line = GRAFT_ALIGN / sizeof(float);
    return (graft_ceil_div(floats, line) | 1) * line;
}

#endif
