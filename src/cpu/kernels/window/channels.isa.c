#include "cpu/kernels/window/channels.h"
#include "cpu/vec/vec_math.h"
#include <math.h>

typedef enum fold { WEIGHTED, MAXIMUM, TOTAL, SQUARES } fold;

/* Outputs of a row that are computed together: 7 divides the usual widths, and with 7 weights and
 * an input they fit 16 registers. */
#define OUTPUTS 7

/* `whole` is a constant: either the vector is full, or `n` lanes count. */
VEC_INLINE vf32 load(const float *p, bool whole, size_t n) {
    return whole ? vf32_load(p) : vf32_load_upto(p, n);
}

VEC_INLINE void store(float *p, vf32 v, bool whole, size_t n) {
    if (whole)
        vf32_store(p, v);
    else
        vf32_store_upto(p, v, n);
}

VEC_INLINE vf32 combine(fold how, vf32 so_far, vf32 x, vf32 operand) {
    switch (how) {
    case WEIGHTED: return vf32_fma(x, operand, so_far);
    case MAXIMUM: return vf32_max_nan(so_far, x);
    case SQUARES: return vf32_fma(x - operand, x - operand, so_far);
    default: return so_far + x;
    }
}

/* Adds one run to `count` outputs from `first` on, for the vector of channels at `c`. Each input is
 * loaded once and goes to every output under which it lies. Runs of one tap take any stride, and
 * have a `stride` of 1 here. */
VEC_INLINE void add_run(const graft_sweep *s, const graft_tap_run *run, fold how, int length,
                        int stride, bool whole, int64_t first, int64_t count, size_t c,
                        vf32 *sums) {
    vf32 weights[7] = {0};
    if (how == WEIGHTED)
        UNROLL for (int k = 0; k < length; k++) weights[k] =
            load(run->weights + (size_t)k * s->channels + c, whole, s->channels);
    int64_t column = run->origin + first * s->stride, step = length == 1 ? s->stride : 1;
    int64_t reach = column + (count - 1) * s->stride + length;
    uint64_t limit = (uint64_t)GRAFT_MAX(GRAFT_MIN(s->width, reach), 0);
    size_t at = (size_t)column * s->channels + c, pitch = (size_t)step * s->channels;
    UNROLL for (int i = 0; i < (OUTPUTS - 1) * stride + length; i++, column += step, at += pitch) {
        if (__builtin_expect((uint64_t)column >= limit, 0)) continue;
        vf32 x = load(run->row + at, whole, s->channels);
        UNROLL for (int k = 0; k < length; k++) {
            int o = (i - k) / stride;
            if (i >= k && (i - k) % stride == 0 && o < OUTPUTS)
                sums[o] = combine(how, sums[o], x, weights[k]);
        }
    }
}

/* The last vector of channels overlaps the one before, unless there is less than a `whole` one. */
VEC_INLINE void sweep(const graft_sweep *from, fold how, int length, int stride, bool whole) {
    const graft_sweep s = *from;
    vf32 low = vf32_splat(s.low), high = vf32_splat(s.high);
    for (int64_t first = s.begin; first < s.end; first += OUTPUTS) {
        int64_t count = GRAFT_MIN(OUTPUTS, s.end - first);
        for (size_t next = 0; next < s.channels; next += LANES) {
            size_t c = whole ? GRAFT_MIN(next, s.channels - LANES) : 0;
            vf32 start = how == MAXIMUM ? vf32_splat(-INFINITY) : vf32_zero(), sums[OUTPUTS];
            if (how == WEIGHTED && s.bias) start = load(s.bias + c, whole, s.channels);
            UNROLL for (int o = 0; o < OUTPUTS; o++) sums[o] = start;
            for (size_t r = 0; r < s.run_count; r++)
                add_run(&s, &s.runs[r], how, length, stride, whole, first, count, c, sums);
            float *y = s.y + (size_t)first * s.y_step + c;
            UNROLL for (int o = 0; o < OUTPUTS; o++) if (o < count) store(
                y + (size_t)o * s.y_step,
                how == WEIGHTED ? vf32_clamp(sums[o], low, high) : sums[o], whole, s.channels);
        }
    }
}

VEC_INLINE void sweep_taps(const graft_sweep *s, fold how) {
    if (s->channels >= LANES)
        sweep(s, how, 1, 1, true);
    else
        sweep(s, how, 1, 1, false);
}

#define SWEEP_RUNS(length, stride)                                                              \
    __attribute__((noinline)) static void depthwise_##length##_##stride(const graft_sweep *s) { \
        sweep(s, WEIGHTED, length, stride, true);                                               \
    }
SWEEP_RUNS(3, 1)
SWEEP_RUNS(3, 2)
SWEEP_RUNS(5, 1)
SWEEP_RUNS(5, 2)
SWEEP_RUNS(7, 1)
SWEEP_RUNS(7, 2)

static void depthwise(const graft_sweep *s) {
    switch (s->run_length) {
    case 3: (s->stride == 1 ? depthwise_3_1 : depthwise_3_2)(s); break;
    case 5: (s->stride == 1 ? depthwise_5_1 : depthwise_5_2)(s); break;
    case 7: (s->stride == 1 ? depthwise_7_1 : depthwise_7_2)(s); break;
    default: sweep_taps(s, WEIGHTED);
    }
}

/* Where windows overlap, each column is folded down the rows once, and the outputs share it. */
VEC_INLINE void pool_block(const graft_sweep *s, fold how, int length, int stride, int outputs,
                           int64_t first, size_t c) {
    vf32 start = how == MAXIMUM ? vf32_splat(-INFINITY) : vf32_zero(), columns[2 * OUTPUTS + 1];
    int64_t left = s->runs->origin + first * stride;
    const int reach = (outputs - 1) * stride + length;
    UNROLL for (int i = 0; i < reach; i++) columns[i] = start;
    for (size_t r = 0; r < s->run_count; r++) {
        size_t at = (size_t)left * s->channels + c;
        UNROLL for (int i = 0; i < reach; i++, at += s->channels) {
            if (__builtin_expect((uint64_t)(left + i) >= (uint64_t)s->width, 0)) continue;
            columns[i] = combine(how, columns[i], vf32_load(s->runs[r].row + at), start);
        }
    }
    UNROLL for (int o = 0; o < outputs; o++) {
        if (first + o == s->end) break;
        vf32 result = columns[o * stride];
        UNROLL for (int k = 1; k < length; k++) result =
            combine(how, result, columns[o * stride + k], start);
        vf32_store(s->y + (size_t)(first + o) * s->y_step + c, result);
    }
}

VEC_INLINE void pool_runs(const graft_sweep *s, fold how, int length, int stride) {
    const int outputs = REGISTERS < 32 && stride > 1 ? 5 : OUTPUTS;
    for (int64_t first = s->begin; first < s->end; first += outputs)
        for (size_t c = 0; c < s->channels; c += LANES)
            pool_block(s, how, length, stride, outputs, first, GRAFT_MIN(c, s->channels - LANES));
}

VEC_INLINE void pool(const graft_sweep *from, fold how) {
    const graft_sweep s = *from;
    if (s.run_length == 1)
        sweep_taps(&s, how);
    else if (s.run_length == 5)
        pool_runs(&s, how, 5, 1);
    else if (s.stride == 1)
        pool_runs(&s, how, 3, 1);
    else
        pool_runs(&s, how, 3, 2);
}

static void pool_maximum(const graft_sweep *s) { pool(s, MAXIMUM); }
static void pool_total(const graft_sweep *s) { pool(s, TOTAL); }

VEC_INLINE void scale_vector(float *y, const float *x, size_t c, bool whole, size_t n,
                             const float *centre, const float *scale, const float *shift) {
    vf32 v = load(x + c, whole, n), factor = load(scale + c, whole, n);
    store(y + c,
          centre ? vf32_fma(v - load(centre + c, whole, n), factor, load(shift + c, whole, n))
                 : v * factor,
          whole, n);
}

VEC_INLINE void scale_vectors(float *y, const float *x, size_t pixels, size_t channels,
                              const float *centre, const float *scale, const float *shift) {
    for (size_t p = 0; p < pixels; p++, x += channels, y += channels) {
        size_t c = 0;
        for (; c + LANES <= channels; c += LANES)
            scale_vector(y, x, c, true, LANES, centre, scale, shift);
        if (c < channels) scale_vector(y, x, c, false, channels - c, centre, scale, shift);
    }
}

static void scale_channels(float *y, const float *x, size_t pixels, size_t channels,
                           const float *scale) {
    scale_vectors(y, x, pixels, channels, NULL, scale, NULL);
}

__attribute__((nonnull)) static void standardize(float *y, const float *x, size_t pixels,
                                                 size_t channels, const float *centre,
                                                 const float *scale, const float *shift) {
    scale_vectors(y, x, pixels, channels, centre, scale, shift);
}

static void scale_pixels(float *y, const float *x, size_t pixels, size_t channels,
                         const float *factors) {
    for (size_t p = 0; p < pixels; p++, x += channels, y += channels)
        for (size_t c = 0; c < channels; c += LANES)
            vf32_store_upto(y + c, vf32_load_upto(x + c, channels - c) * factors[p], channels - c);
}

/* Four chains, over every fourth pixel each, hide the latency. */
VEC_INLINE void fold_pixels(fold how, float *result, const float *x, size_t pixels, size_t channels,
                            const float *centre) {
    for (size_t c = 0; c < channels; c += LANES) {
        size_t n = channels - c, p = 0;
        vf32 start = how == MAXIMUM ? vf32_splat(-INFINITY) : vf32_zero(),
             chain[4] = {start, start, start, start};
        vf32 operand = how == SQUARES ? vf32_load_upto(centre + c, n) : start;
        for (; p + 4 <= pixels; p += 4)
            UNROLL for (size_t k = 0; k < 4; k++) chain[k] =
                combine(how, chain[k], vf32_load_upto(x + (p + k) * channels + c, n), operand);
        for (; p < pixels; p++)
            chain[0] = combine(how, chain[0], vf32_load_upto(x + p * channels + c, n), operand);
        UNROLL for (int k = 1; k < 4; k++) chain[0] =
            combine(how == MAXIMUM ? MAXIMUM : TOTAL, chain[0], chain[k], start);
        vf32_store_upto(result + c, chain[0], n);
    }
}

static void sum_pixels(float *result, const float *x, size_t pixels, size_t channels) {
    fold_pixels(TOTAL, result, x, pixels, channels, NULL);
}

static void spread_pixels(float *result, const float *x, size_t pixels, size_t channels,
                          const float *centre) {
    fold_pixels(SQUARES, result, x, pixels, channels, centre);
}

static void greatest_pixel(float *result, const float *x, size_t pixels, size_t channels) {
    fold_pixels(MAXIMUM, result, x, pixels, channels, NULL);
}

static void normalize_response(float *y, const float *x, const float *squares, size_t channels,
                               const graft_response *r) {
    for (size_t c = 0; c < channels; c += LANES) {
        vf32 sum = vf32_zero();
        for (size_t k = 0; k < r->size; k++) sum += vf32_load(squares + c + k);
        vf32 base = vf32_fma(sum, vf32_splat(r->scale), vf32_splat(r->bias));
        vf32_store_upto(y + c,
                        vf32_load_upto(x + c, channels - c) * vf32_exp(vf32_log(base) * -r->beta),
                        channels - c);
    }
}

const graft_channels_kernels ISA(channels) = {
    LANES,        depthwise,  pool_maximum,  pool_total,     scale_channels,    standardize,
    scale_pixels, sum_pixels, spread_pixels, greatest_pixel, normalize_response};
