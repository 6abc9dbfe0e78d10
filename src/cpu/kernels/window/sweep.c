#include "cpu/kernels/window/sweep.h"

graft_sweep graft_sweep_row(const graft_window_axis *axes, size_t channels, graft_rows x,
                            int64_t line, const float *weights, int64_t run_length,
                            graft_tap_run *runs) {
    const graft_window_axis *d = &axes[GRAFT_DEPTH], *h = &axes[GRAFT_HEIGHT],
                            *w = &axes[GRAFT_WIDTH];
    graft_tap_range planes = graft_axis_taps(d, line / h->out, 0, d->in);
    graft_tap_range rows = graft_axis_taps(h, line % h->out, 0, h->in);
    graft_sweep sweep = {runs, 0,      run_length, w->stride,         w->in,
                         0,    w->out, channels,   .y_step = channels};
    for (int64_t i = 0; i < planes.count; i++)
        for (int64_t j = 0; j < rows.count; j++) {
            int64_t row = (planes.start + i * d->dilation) * h->in + rows.start + j * h->dilation;
            int64_t tap = ((planes.first + i) * h->kernel + rows.first + j) * w->kernel;
            const float *start = x.data + (size_t)(row % x.held * w->in) * channels;
            for (int64_t k = 0; k < w->kernel; k += run_length)
                runs[sweep.run_count++] =
                    (graft_tap_run){start, weights ? weights + (size_t)(tap + k) * channels : NULL,
                                    k * w->dilation - w->before};
        }
    return sweep;
}

/* About 16 KB, so that an activation finds the results in the first cache, in whole blocks. */
int64_t graft_sweep_piece(size_t channels) {
    const size_t floats = 4096, block = 7;
    return (int64_t)graft_round_up(graft_ceil_div(floats, channels), block);
}

void graft_depthwise_sweep(const graft_ctx *cx, const graft_conv *conv,
                           const graft_depthwise_row *row, graft_tap_run *runs) {
    const graft_channels_kernels *kernels = GRAFT_KERNELS(cx, channels);
    const graft_window_axis *w = &row->axes[GRAFT_WIDTH];
    size_t channels = (size_t)conv->shape.filters;
    int64_t length = graft_sweep_run_length(kernels, w->kernel, w->stride, w->dilation, channels);
    graft_sweep sweep =
        graft_sweep_row(row->axes, channels, row->x, row->line, row->weights, length, runs);
    sweep.y = row->y;
    sweep.y_step = row->y_step;
    sweep.bias = conv->bias;
    bool bounds_suffice = graft_activation_bounds(&conv->activation, &sweep.low, &sweep.high);
    for (sweep.begin = row->begin; sweep.begin < row->end; sweep.begin = sweep.end) {
        sweep.end = GRAFT_MIN(row->end, sweep.begin + graft_sweep_piece(channels));
        kernels->convolve(&sweep);
        if (bounds_suffice) continue;
        float *y = sweep.y + (size_t)sweep.begin * sweep.y_step;
        GRAFT_KERNELS(cx, activation)
            ->apply(&conv->activation, y, sweep.y_step, y, sweep.y_step,
                    (size_t)(sweep.end - sweep.begin), channels);
    }
}
