/* Moving a window over an image one row of outputs at a time: depthwise convolution and pooling. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_SWEEP_H
#define GRAFT_CPU_KERNELS_WINDOW_SWEEP_H

#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/window/channels.h"

/* The rows of an image. Row r is at data + (r % held) rows, so a few of them may form a ring. */
typedef struct graft_rows {
    const float *data;
    int64_t held;
} graft_rows;

/* Fills in all of a sweep that follows from the widened window, for the output row `line` of an
 * image: that is, not where its results go. `runs` has capacity for one run a tap. */
graft_sweep graft_sweep_row(const graft_window_axis *axes, size_t channels, graft_rows x,
                            int64_t line, const float *weights, int64_t run_length,
                            graft_tap_run *runs);

/* How many outputs of a row make an item of work. */
int64_t graft_sweep_piece(size_t channels);

/* Outputs [begin, end) of one row of a depthwise convolution, or of one of its phases. `y` is
 * where output 0 goes. */
typedef struct graft_depthwise_row {
    const graft_window_axis *axes;
    const float *weights;
    graft_rows x;
    int64_t line, begin, end;
    float *y;
    size_t y_step;
} graft_depthwise_row;
void graft_depthwise_sweep(const graft_ctx *cx, const graft_conv *conv,
                           const graft_depthwise_row *row, graft_tap_run *runs);

#endif
