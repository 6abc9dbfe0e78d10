/* Windows over images of a few channels, which would leave most of a vector of channels empty. Here
 * a vector holds neighbours in a row. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_PLANAR_H
#define GRAFT_CPU_KERNELS_WINDOW_PLANAR_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/kernels/window/window.h"

#define GRAFT_FEW_CHANNELS 4

typedef enum graft_planar_kind {
    GRAFT_PLANAR_CONV,
    GRAFT_PLANAR_MAX,
    GRAFT_PLANAR_MEAN
} graft_planar_kind;

/* A pool has a group, and a filter, for each channel. The result has its channels last. */
typedef struct graft_planar {
    graft_planar_kind kind;
    const graft_window *window; /* widened */
    int64_t groups, filters;
    bool x_in_planes; /* or else its channels are last */
    const float *x;
    float *y;
    const float *weights, *bias; /* in ONNX's layout; the bias may be NULL */
    graft_activation activation;
    bool count_include_pad;
} graft_planar;

/* It looks only at what the attributes decide. */
bool graft_planar_serves(const graft_window *w);
graft_status graft_planar_run(graft_ctx *cx, const graft_planar *p);

/* y[r * y_pitch + c] folds x[r * x_pitch + c + offsets[t]] over the taps, from `start` on. It reads
 * whole vectors of x and of the column counts. */
typedef struct graft_tap_block {
    const float *x, *weights;
    const size_t *offsets;
    float *y;
    size_t x_pitch, y_pitch, rows, columns, taps;
    float start;
    /* A mean divides by the product of these three, and without the lists is only a sum. */
    float count;
    const float *row_counts, *column_counts;
} graft_tap_block;

typedef struct graft_planar_kernels {
    void (*fold)(graft_planar_kind kind, const graft_tap_block *block);
} graft_planar_kernels;
GRAFT_DECLARE_KERNELS(planar);

#endif
