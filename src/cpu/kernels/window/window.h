/* The geometry of a window that slides over an image: what convolutions and pools share. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_WINDOW_H
#define GRAFT_CPU_KERNELS_WINDOW_WINDOW_H

#include "base/shape.h"

/* Tap k of output o reads input o * stride - before + k * dilation. In a transposed window, input
 * and output swap places in that rule. No product in it passes a few times GRAFT_MAX_SIZE. */
typedef struct graft_window_axis {
    int64_t in, out, kernel, stride, dilation, before, after;
} graft_window_axis;

typedef struct graft_window {
    int rank; /* of the spatial axes */
    bool transposed, channels_last;
    int64_t batch, channels;       /* of the input */
    int64_t inputs, outputs, taps; /* positions in one image, and in the window */
    graft_window_axis axis[GRAFT_MAX_RANK - 2];
} graft_window;

/* The fast kernels see three spatial axes. Puts axes of size 1 in front, unless there are more. */
enum { GRAFT_DEPTH, GRAFT_HEIGHT, GRAFT_WIDTH, GRAFT_SPATIAL_AXES };
static inline void graft_window_widen(graft_window *w) {
    int missing = GRAFT_SPATIAL_AXES - w->rank;
    for (int i = GRAFT_WIDTH; i >= 0 && missing > 0; i--)
        w->axis[i] = i >= missing ? w->axis[i - missing] : (graft_window_axis){1, 1, 1, 1, 1, 0, 0};
    if (missing > 0) w->rank = GRAFT_SPATIAL_AXES;
}

/* Whether each output is just the input at its place. */
static inline bool graft_axis_passes_through(const graft_window_axis *a) {
    return a->kernel == 1 && a->stride == 1 && !a->before && !a->after;
}

/* The input that a tap of an output reads, or -1 for none. */
static inline int64_t graft_axis_source(const graft_window_axis *a, bool transposed, int64_t out,
                                        int64_t tap) {
    int64_t at;
    if (transposed) {
        at = out + a->before - tap * a->dilation;
        at = at % a->stride ? -1 : at / a->stride;
    } else {
        at = out * a->stride - a->before + tap * a->dilation;
    }
    return at >= 0 && at < a->in ? at : -1;
}

/* The same for flat row-major positions and taps. */
static inline int64_t graft_window_source(const graft_window *w, int64_t out, int64_t tap) {
    int64_t source = 0, stride = 1;
    for (int i = w->rank - 1; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        int64_t at = graft_axis_source(a, w->transposed, out % a->out, tap % a->kernel);
        if (at < 0) return -1;
        source += at * stride;
        stride *= a->in;
        out /= a->out;
        tap /= a->kernel;
    }
    return source;
}

/* The inputs and padding under `count` neighbouring outputs. Not for transposed windows. */
static inline int64_t graft_axis_reach(const graft_window_axis *a, int64_t count) {
    return (count - 1) * a->stride + (a->kernel - 1) * a->dilation + 1;
}

/* The taps of one output that fall on inputs in [low, high): `count` of them from tap `first`,
 * which reads input `start`. Not for transposed windows. */
typedef struct graft_tap_range {
    int64_t first, count, start;
} graft_tap_range;

static inline graft_tap_range graft_axis_taps(const graft_window_axis *a, int64_t out, int64_t low,
                                              int64_t high) {
    int64_t origin = out * a->stride - a->before, step = a->dilation;
    int64_t first = origin < low ? (low - origin + step - 1) / step : 0;
    int64_t end = origin + (a->kernel - 1) * step < high ? a->kernel
                  : origin < high                        ? (high - origin + step - 1) / step
                                                         : 0;
    return (graft_tap_range){first, end > first ? end - first : 0, origin + first * step};
}

#endif
