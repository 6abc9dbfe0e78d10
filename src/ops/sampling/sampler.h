/* Reading a tensor between its elements: the loop under GridSample, RoiAlign and the deformable
 * convolutions. An operator says where each point lies; the point is then read in many channels. */
#ifndef GRAFT_OPS_SAMPLING_SAMPLER_H
#define GRAFT_OPS_SAMPLING_SAMPLER_H

#include "ops/ops.h"

#define GRAFT_SAMPLED_TYPES \
    (GRAFT_NUMERIC | GRAFT_COMPLEX | GRAFT_TYPE(GRAFT_BOOL) | GRAFT_TYPE(GRAFT_STRING))

typedef struct graft_tap {
    int64_t offset;
    double weight;
} graft_tap;

/* In its first channel, y[to] is the sum of weight * x[from + offset] over the point's taps. */
typedef struct graft_point {
    size_t from, to, taps;
} graft_point;

typedef struct graft_sampler {
    size_t points, max_taps;
    size_t channels, x_stride, y_stride; /* the strides are from channel to channel */
    bool copies; /* a point has no tap, or one of weight 1; this serves every type */
    /* Fills in the taps of a point. It runs on any thread. */
    graft_point (*locate)(const void *arg, size_t point, graft_tap *taps);
    const void *arg;
} graft_sampler;

graft_status graft_sample(graft_ctx *cx, const graft_sampler *sampler, const graft_tensor *x,
                          const graft_tensor *y);

/* Takes `count` taps along one more axis, in place: each becomes one for each of `along`. Returns
 * their new number. Begin with the one tap {0, 1}. */
static inline size_t graft_taps_cross(graft_tap *taps, size_t count, const graft_tap *along,
                                      size_t n, int64_t length) {
    for (size_t i = count; i-- > 0;) {
        graft_tap tap = taps[i];
        for (size_t k = 0; k < n; k++)
            taps[i * n + k] =
                (graft_tap){tap.offset * length + along[k].offset, tap.weight * along[k].weight};
    }
    return count * n;
}

/* The taps, two at most, that read `at` linearly on an axis with zeros beyond its ends. */
static inline size_t graft_taps_linear(double at, int64_t length, graft_tap *taps) {
    if (!(at > -1 && at < (double)length)) return 0;
    int64_t low = (int64_t)(at + 1) - 1;
    double fraction = at - (double)low;
    size_t n = 0;
    if (low >= 0 && low < length) taps[n++] = (graft_tap){low, 1 - fraction};
    if (low + 1 < length) taps[n++] = (graft_tap){low + 1, fraction};
    return n;
}

/* Keys' cubic convolution kernel, with the free coefficient `a`. */
static inline double graft_cubic_weight(double distance, double a) {
    double d = fabs(distance);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

/* A flat view of a tensor in which a complex element is two real ones. */
graft_tensor graft_real_view(const graft_tensor *tensor);

/* Stores interpolated values, which graft_wide_output made space for in float64. Unlike
 * graft_narrow it rounds, and saturates, into an integer type. */
void graft_narrow_rounded(const graft_tensor *tensor, double *wide);

#endif
