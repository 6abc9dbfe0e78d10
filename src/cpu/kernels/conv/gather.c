#include "cpu/kernels/conv/gather.h"
#include "base/memory.h"

/* One row of taps, for `count` outputs of a row from `first` on. `row` is where its input starts,
 * or negative if that is padding. */
static void gather_taps(const graft_window_axis *a, int64_t channels, int64_t row, int64_t first,
                        int64_t count, int64_t taps, int32_t *offsets) {
    uint64_t width = row < 0 ? 0 : (uint64_t)a->in;
    for (int64_t k = 0, stride = a->stride; k < a->kernel; k++) {
        int64_t column = first * stride - a->before + k * a->dilation;
        for (int64_t i = 0; i < count; i++, column += stride)
            offsets[i * taps + k] =
                (uint64_t)column < width ? (int32_t)(row + column * channels) : -1;
    }
}

void graft_gather_offsets(const graft_window_axis *axes, int64_t channels, int64_t first,
                          int64_t count, int32_t *offsets) {
    const graft_window_axis *d = &axes[GRAFT_DEPTH], *h = &axes[GRAFT_HEIGHT],
                            *w = &axes[GRAFT_WIDTH];
    int64_t taps = d->kernel * h->kernel * w->kernel;
    for (int64_t end = first + count; first < end; first += count, offsets += count * taps) {
        int64_t line = first / w->out, plane = line / h->out, image = plane / d->out;
        count = GRAFT_MIN(end - first, w->out - first % w->out);
        for (int64_t i = 0; i < d->kernel; i++)
            for (int64_t j = 0; j < h->kernel; j++) {
                int64_t z = graft_axis_source(d, false, plane % d->out, i);
                int64_t y = graft_axis_source(h, false, line % h->out, j);
                int64_t row =
                    z < 0 || y < 0 ? -1 : ((image * d->in + z) * h->in + y) * w->in * channels;
                gather_taps(w, channels, row, first % w->out, count, taps,
                            offsets + (i * h->kernel + j) * w->kernel);
            }
    }
}
