/* For a window that lies mostly on padding, as a widely dilated one on a small image does. */
#ifndef GRAFT_CPU_KERNELS_CONV_LIVE_TAPS_H
#define GRAFT_CPU_KERNELS_CONV_LIVE_TAPS_H

#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/gemm/gemm.h"

/* The part of its multiplies that the direct method does: 1 unless leaving out those of padding
 * pays. An open size counts as large. */
double graft_live_share(const graft_conv_shape *shape);

/* One worker's, for up to `rows` rows. */
typedef struct graft_live_workspace {
    float *products;
    int32_t *offsets, *rows;
} graft_live_workspace;
graft_live_workspace *graft_live_workspaces(graft_ctx *cx, size_t rows);

/* A gathering multiply, tap by tap over the rows in which that tap is not padding. */
void graft_multiply_live_taps(const graft_ctx *cx, const graft_gemm *g,
                              graft_live_workspace workspace);

#endif
