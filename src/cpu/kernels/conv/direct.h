/* The direct method, for those that are built on it. */
#ifndef GRAFT_CPU_KERNELS_CONV_DIRECT_H
#define GRAFT_CPU_KERNELS_CONV_DIRECT_H

#include "cpu/kernels/conv/phase.h"
#include "cpu/kernels/conv/pointwise.h"

/* Takes the finished tile g->c, which starts at a phase's pixel `first` of the batch, to its place
 * in the output `y`. */
typedef struct graft_tile_sink {
    void (*scatter)(const graft_conv_shape *shape, float *y, const graft_phase *phase,
                    const graft_gemm *g, int64_t first, size_t filter);
    const graft_conv_shape *shape; /* of the convolution whose output that is */
    /* NULL, or corrects the tile first. */
    void (*mend)(const graft_ctx *cx, const graft_conv_shape *shape, const graft_gemm *g,
                 size_t filter);
} graft_tile_sink;

/* Without a sink, tiles are computed in place. */
graft_status graft_direct_run(graft_ctx *cx, const graft_conv *conv, const graft_tile_sink *sink);

/* The ordinary convolution that the subpixel method runs. Its weights are right at open sizes too.
 */
graft_conv_shape graft_subpixel_shape(const graft_conv_shape *shape);

#endif
