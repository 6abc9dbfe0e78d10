/* F(2, 3) interpolates at 0, 1, -1 and infinity, and F(4, 3) at 0, A, -A, B, -B and infinity. Each
 * two-dimensional transform is the one-dimensional one on the columns and then on the rows. */
#include "cpu/kernels/conv/winograd/transform.h"
#include "cpu/vec/vec.h"
#include <float.h>
#include <math.h>

/* Nearly reciprocal, which keeps the powers close to 1 and so loses less than the textbook's 1 and
 * 2 do. They and their powers are exact in binary. */
#define A 0.625F
#define B 1.5F

VEC_INLINE vf32 plus(vf32 sum, float factor, vf32 x) {
    return vf32_fma(vf32_splat(factor), x, sum);
}

/* The filter's polynomial at each point. */
VEC_INLINE void filter_1d(int m, const vf32 *g, vf32 *u) {
    const float points[] = {m == 2 ? 1 : A, B};
    u[0] = g[0];
    UNROLL for (int i = 0; i < m / 2; i++) {
        vf32 even = plus(g[0], points[i] * points[i], g[2]);
        u[2 * i + 1] = plus(even, points[i], g[1]);
        u[2 * i + 2] = vf32_fnma(vf32_splat(points[i]), g[1], even);
    }
    u[m + 1] = g[2];
}

/* What that is still to be divided by: the product of the point's distances from the others. */
VEC_INLINE float apart(int m, int point) {
    if (point == m + 1) return 1;
    if (m == 2) return point ? 2 : -1;
    return point == 0   ? A * A * B * B
           : point <= 2 ? 2 * A * A * (A * A - B * B)
                        : 2 * B * B * (B * B - A * A);
}

VEC_INLINE void input_1d(int m, const vf32 *d, vf32 *v) {
    if (m == 2) {
        v[0] = d[2] - d[0], v[1] = d[2] + d[1], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
        return;
    }
    vf32 even_a = plus(d[4], -B * B, d[2]), odd_a = plus(d[3], -B * B, d[1]);
    vf32 even_b = plus(d[4], -A * A, d[2]), odd_b = plus(d[3], -A * A, d[1]);
    v[0] = plus(even_a, -A * A, plus(d[2], -B * B, d[0]));
    v[1] = plus(even_a, A, odd_a), v[2] = plus(even_a, -A, odd_a);
    v[3] = plus(even_b, B, odd_b), v[4] = plus(even_b, -B, odd_b);
    v[5] = plus(plus(d[5], -B * B, d[3]), -A * A, odd_a);
}

VEC_INLINE void output_1d(int m, const vf32 *p, vf32 *y) {
    vf32 even_a = p[1] + p[2], odd_a = p[1] - p[2];
    if (m == 2) {
        y[0] = p[0] + even_a, y[1] = odd_a + p[3];
        return;
    }
    vf32 even_b = p[3] + p[4], odd_b = p[3] - p[4];
    y[0] = p[0] + even_a + even_b;
    y[1] = plus(odd_a * A, B, odd_b);
    y[2] = plus(even_a * (A * A), B * B, even_b);
    y[3] = plus(plus(p[5], A * A * A, odd_a), B * B * B, odd_b);
}

VEC_INLINE void transform_filter(int m, float *points, size_t stride, const float *g,
                                 size_t width) {
    for (size_t f = 0; f < width; f += LANES) {
        vf32 half[3][6], line[6];
        UNROLL for (size_t j = 0; j < 3; j++) {
            UNROLL for (size_t i = 0; i < 3; i++) line[i] = vf32_load(g + (i * 3 + j) * width + f);
            filter_1d(m, line, half[j]);
        }
        float *to = points + f;
        UNROLL for (int i = 0; i < m + 2; i++) {
            filter_1d(m, (const vf32[]){half[0][i], half[1][i], half[2][i]}, line);
            UNROLL for (int j = 0; j < m + 2; j++, to += stride)
                vf32_store(to, line[j] * (1 / (apart(m, i) * apart(m, j))));
        }
    }
}

/* The largest of some magnitudes, and their sum, lane by lane. */
typedef struct extent {
    vf32 largest, sum;
} extent;

VEC_INLINE void extend(extent *e, vf32 x) {
    e->largest = vf32_max(e->largest, vf32_abs(x));
    e->sum += vf32_abs(x);
}

/* The share is under a third: spikes may be several, and overlapping vectors count some twice. */
VEC_INLINE bool has_spike(extent e) {
    return vmask_bits(vf32_lt(vf32_splat(0.3F * vf32_sum(e.sum)), e.largest));
}

/* There is at least a vector of channels; the last overlaps the one before. */
VEC_INLINE bool transform_input(int m, float *points, size_t stride, size_t spread,
                                const float *const *pixels, size_t channels) {
    extent window = {0};
    for (size_t next = 0; next < channels; next += LANES) {
        size_t c = GRAFT_MIN(next, channels - LANES);
        vf32 half[6][6], line[6], done[6];
        UNROLL for (int j = 0; j < m + 2; j++) {
            UNROLL for (int i = 0; i < m + 2; i++) line[i] = vf32_load(pixels[i * (m + 2) + j] + c);
            UNROLL for (int i = 0; i < 3; i++) if (j < 3) extend(&window, line[i]);
            input_1d(m, line, half[j]);
        }
        float *to = points + c * spread;
        UNROLL for (int i = 0; i < m + 2; i++) {
            UNROLL for (int j = 0; j < m + 2; j++) line[j] = half[j][i];
            input_1d(m, line, done);
            UNROLL for (int j = 0; j < m + 2; j++, to += stride) vf32_store(to, done[j]);
        }
    }
    return has_spike(window);
}

/* An output is no larger than the sum of its own terms' magnitudes, while its error follows the
 * tile's points. So one output that is not far below the points shows that a pixel's errors are
 * small beside its terms, and a pixel for which no filter shows that is lost. The ratio is
 * about 2.5 where all the inputs of a tile are alike. */
#define MOST_CANCELLATION 24

/* These mix a few points into which, between them, every input of a tile goes. The weights follow
 * how much of a point's rounding error reaches other outputs, and the signs keep an input from
 * cancelling as it does in those. */
VEC_INLINE vf32 sample_1d(int m, const float *points, size_t stride) {
    return plus(vf32_load(points + stride), 0.25F,
                vf32_load(points + (size_t)(m + 1) * stride) - vf32_load(points));
}

VEC_INLINE vf32 sample_2d(int m, const float *points, size_t stride) {
    size_t row = (size_t)(m + 2) * stride;
    return plus(sample_1d(m, points + row, stride), 0.25F,
                sample_1d(m, points + (size_t)(m + 1) * row, stride) -
                    sample_1d(m, points, stride));
}

/* Takes in the first `n` lanes of a sample, and keeps a NaN. */
VEC_INLINE vf32 larger_sample(vf32 largest, vf32 sample, size_t n) {
    return vf32_max_nan(largest, vf32_select(vmask_first(n), vf32_abs(sample), largest));
}

/* The least output that vouches for its pixel; NaN if a sample is not finite. */
VEC_INLINE vf32 least_output(vf32 largest) {
    bool finite = vmask_bits(vf32_le(largest, vf32_splat(FLT_MAX))) == (1U << LANES) - 1;
    return vf32_splat(finite ? vf32_greatest(largest) * (1.0F / MOST_CANCELLATION) : NAN);
}

/* Bit j is set if one of the first `n` lanes vouches for pixel j of a row. */
VEC_INLINE unsigned vouched_for(int m, const vf32 *row, vf32 least, size_t n) {
    unsigned pixels = 0;
    least = vf32_select(vmask_first(n), least, vf32_splat(NAN));
    UNROLL for (int j = 0; j < m; j++) {
        pixels |= (unsigned)(vmask_bits(vf32_le(least, vf32_abs(row[j]))) != 0) << j;
    }
    return pixels;
}

VEC_INLINE unsigned all_pixels(const graft_winograd_tile *tile) {
    return ((1U << tile->columns) - 1) * (0x1111U >> 4 * (4 - tile->rows));
}

/* One row of a tile's outputs. */
VEC_INLINE void finish_row(int m, const graft_winograd_tile *restrict tile, size_t row, size_t f,
                           const vf32 *sums) {
    vf32 low = vf32_splat(tile->low), high = vf32_splat(tile->high);
    size_t n = tile->filters - f;
    float *y = tile->y + row * tile->y_step.row + f;
    UNROLL for (size_t j = 0; j < (size_t)m; j++) {
        if (j == tile->columns) break;
        vf32 v = sums[j];
        if (!tile->residual) {
            v = vf32_clamp(v, low, high);
        } else {
            vf32 residual = vf32_load_upto(tile->residual + row * tile->residual_step.row +
                                               j * tile->residual_step.column + f,
                                           n);
            v = tile->residual_last ? vf32_clamp(v, low, high) + residual
                                    : vf32_clamp(v + residual, low, high);
        }
        vf32_store_upto(y + j * tile->y_step.column, v, n);
    }
}

VEC_INLINE unsigned transform_output(int m, const graft_winograd_tile *restrict tile,
                                     const float *points, size_t stride) {
    vf32 largest = vf32_zero();
    for (size_t f = 0; f < tile->filters; f += LANES)
        largest = larger_sample(largest, sample_2d(m, points + f, stride), tile->filters - f);
    vf32 least = least_output(largest);
    unsigned lost = all_pixels(tile);
    for (size_t f = 0; f < tile->filters; f += LANES) {
        vf32 half[6][4], line[6], done[4];
        UNROLL for (int j = 0; j < m + 2; j++) {
            const float *from = points + f + (size_t)j * stride;
            UNROLL for (int i = 0; i < m + 2; i++, from += (size_t)(m + 2) * stride) line[i] =
                vf32_load(from);
            output_1d(m, line, half[j]);
        }
        vf32 bias = tile->bias ? vf32_load_upto(tile->bias + f, tile->filters - f) : vf32_zero();
        UNROLL for (size_t i = 0; i < (size_t)m; i++) {
            if (i == tile->rows) break;
            UNROLL for (int j = 0; j < m + 2; j++) line[j] = half[j][i];
            output_1d(m, line, done);
            UNROLL for (int j = 0; j < m; j++) done[j] += bias;
            if (lost) lost &= ~(vouched_for(m, done, least, tile->filters - f) << 4 * i);
            finish_row(m, tile, i, f, done);
        }
    }
    return lost;
}

static void deliver(const graft_winograd_tile *restrict tile, const float *pixels) {
    const float *residual = tile->residual_last ? tile->residual : NULL;
    for (size_t i = 0; i < tile->rows; i++)
        for (size_t j = 0; j < tile->columns; j++, pixels += tile->filters)
            for (size_t f = 0; f < tile->filters; f += LANES) {
                size_t n = tile->filters - f;
                vf32 v = vf32_load_upto(pixels + f, n);
                if (residual)
                    v += vf32_load_upto(residual + i * tile->residual_step.row +
                                            j * tile->residual_step.column + f,
                                        n);
                vf32_store_upto(tile->y + i * tile->y_step.row + j * tile->y_step.column + f, v, n);
            }
}

/* ---- Plain filters ---- */

static void split_panel(float *to, const float *panel, size_t depth, size_t width) {
    for (size_t f = 0; f < width; f += LANES)
        for (size_t k = 0; k < depth; k++, to += LANES)
            vf32_store(to, vf32_load(panel + k * width + f));
}

static void add_tap(float *sums, const float *x, const float *weights, size_t step,
                    size_t channels) {
    vf32 sum[4] = {vf32_load(sums)}; /* independent chains hide the latency of the FMA */
    size_t c = 0;
    for (; c + 4 <= channels; c += 4) UNROLL for (size_t i = 0; i < 4; i++) {
            sum[i] = plus(sum[i], x[c + i], vf32_load(weights + (c + i) * step));
        }
    for (; c < channels; c++) sum[0] = plus(sum[0], x[c], vf32_load(weights + c * step));
    vf32_store(sums, (sum[0] + sum[1]) + (sum[2] + sum[3]));
}

/* ---- Filters that are transformed as they are used ---- */

#define LEAN_TILES (REGISTERS >= 32 ? 4 : 1)
#define LEAN_DEPTH \
    32 /* channels whose weights stay in the first cache for all six rows of points */
#define EACH_SUM(j, t) \
    UNROLL for (size_t j = 0; j < 6; j++) UNROLL for (size_t t = 0; t < LEAN_TILES; t++)

/* Adds a vector of channels to one row of points. An `inner` row is the filter's polynomial at
 * `point`, and an outer one is the row of taps at `g`. */
VEC_INLINE void add_lean(vf32 sums[6][LEAN_TILES], bool inner, vf32 point, const float *x,
                         const float *g, const char *ahead) {
    for (const float *end = x + LANES; x < end; x++, g += 9 * LANES, ahead += 6 * LANES) {
        vf32 row[3], u[6];
        UNROLL for (size_t k = 0; k < 3; k++) {
            row[k] = vf32_load(g + k * LANES);
            if (inner)
                row[k] = vf32_fma(
                    vf32_fma(vf32_load(g + (6 + k) * LANES), point, vf32_load(g + (3 + k) * LANES)),
                    point, row[k]);
        }
        vec_prefetch_l2(ahead);
        if (LANES > 8) vec_prefetch_l2(ahead + 48);
        filter_1d(4, row, u);
        UNROLL for (size_t k = 0; k < 6; k++) {
            size_t j = k == 0 ? 5 : k - 1;
            UNROLL for (size_t t = 0; t < LEAN_TILES; t++) sums[j][t] =
                vf32_fma(vf32_splat(x[(j * LEAN_TILES + t) * LANES]), u[j], sums[j][t]);
        }
    }
}

static void winograd4_lean(float *products, size_t stride, size_t tile_step, const float *inputs,
                           const float *weights, size_t channels) {
    static const float points[6] = {0, A, -A, B, -B, 0};
    const size_t part = (size_t)LEAN_DEPTH * 9 * LANES * sizeof(float);
    vf32 kept[6][6][LEAN_TILES];
    memset(kept, 0, sizeof kept);
    for (size_t first = 0; first < channels; first += LEAN_DEPTH)
        for (size_t i = 0; i < 6; i++) {
            vf32 sums[6][LEAN_TILES];
            EACH_SUM(j, t) sums[j][t] = kept[i][j][t];
            const char *ahead = (const char *)(weights + first * 9 * LANES) + part + i * part / 6;
            for (size_t c = first; c < GRAFT_MIN(first + LEAN_DEPTH, channels);
                 c += LANES, ahead += 6 * LANES * LANES) {
                const float *x = inputs + (c * 36 + i * 6 * LANES) * LEAN_TILES,
                            *g = weights + c * 9 * LANES;
                if (i == 0 || i == 5)
                    add_lean(sums, false, vf32_zero(), x, i ? g + 6 * LANES : g, ahead);
                else
                    add_lean(sums, true, vf32_splat(points[i]), x, g, ahead);
            }
            EACH_SUM(j, t) kept[i][j][t] = sums[j][t];
        }
    for (int p = 0; p < 36; p++, products += stride)
        for (size_t t = 0; t < LEAN_TILES; t++)
            vf32_store(products + t * tile_step,
                       kept[p / 6][p % 6][t] * (1 / (apart(4, p / 6) * apart(4, p % 6))));
}

/* ---- F(4, 4) along a line, at 1/2, 1 and 2, their negatives, and infinity ---- */

#define EACH_PAIR(i) UNROLL for (size_t i = 0; i < 3; i++)
static const float line_points[3] = {0.5F, 1, 2};

/* With p and q the squares of the other two points, x^4 - (p + q) x^2 + p q vanishes at them. */
VEC_INLINE float other_square(size_t pair, size_t which) {
    return line_points[(pair + which) % 3] * line_points[(pair + which) % 3];
}

static void line_filter(float *points, size_t stride, const float *g, size_t width) {
    for (size_t f = 0; f < width; f += LANES) {
        vf32 taps[4];
        UNROLL for (size_t k = 0; k < 4; k++) taps[k] = vf32_load(g + k * width + f);
        EACH_PAIR(i) {
            float x = line_points[i],
                  scale = 1 / (2 * x * (x * x - other_square(i, 1)) * (x * x - other_square(i, 2)));
            vf32 even = plus(taps[0], x * x, taps[2]), odd = plus(taps[1], x * x, taps[3]);
            vf32_store(points + 2 * i * stride + f, plus(even, x, odd) * scale);
            vf32_store(points + (2 * i + 1) * stride + f, plus(even, -x, odd) * -scale);
        }
        vf32_store(points + 6 * stride + f, taps[3]);
    }
}

static bool line_input(float *points, size_t stride, size_t spread, const float *const *pixels,
                       size_t channels) {
    extent window = {0};
    for (size_t next = 0; next < channels; next += LANES) {
        size_t c = GRAFT_MIN(next, channels - LANES);
        float *to = points + c * spread;
        vf32 d[7];
        UNROLL for (size_t k = 0; k < 7; k++) d[k] = vf32_load(pixels[k] + c);
        UNROLL for (size_t k = 0; k < 4; k++) extend(&window, d[k]);
        EACH_PAIR(i) {
            float sum = other_square(i, 1) + other_square(i, 2),
                  product = other_square(i, 1) * other_square(i, 2);
            vf32 even = plus(plus(d[4], -sum, d[2]), product, d[0]),
                 odd = plus(plus(d[5], -sum, d[3]), product, d[1]);
            vf32_store(to + 2 * i * stride, plus(odd, line_points[i], even));
            vf32_store(to + (2 * i + 1) * stride, plus(odd, -line_points[i], even));
        }
        vf32_store(to + 6 * stride, plus(d[6] - d[0], 5.25F, d[2] - d[4])); /* 5.25 = 1/4 + 1 + 4 */
    }
    return has_spike(window);
}

/* The points at 2 weigh eightfold in the last output. */
VEC_INLINE vf32 sample_line(const float *points, size_t stride) {
    vf32 others =
        vf32_load(points) - vf32_load(points + 2 * stride) + vf32_load(points + 6 * stride);
    return plus(others * 0.5F, 2, vf32_load(points + 4 * stride));
}

static unsigned line_output(const graft_winograd_tile *restrict tile, const float *points,
                            size_t stride) {
    vf32 largest = vf32_zero();
    for (size_t f = 0; f < tile->filters; f += LANES)
        largest = larger_sample(largest, sample_line(points + f, stride), tile->filters - f);
    vf32 least = least_output(largest);
    unsigned lost = all_pixels(tile);
    for (size_t f = 0; f < tile->filters; f += LANES) {
        vf32 bias = tile->bias ? vf32_load_upto(tile->bias + f, tile->filters - f) : vf32_zero();
        vf32 y[4] = {bias, bias, bias, bias + vf32_load(points + 6 * stride + f)};
        EACH_PAIR(i) {
            vf32 up = vf32_load(points + 2 * i * stride + f),
                 down = vf32_load(points + (2 * i + 1) * stride + f);
            float power = 1;
            UNROLL for (size_t j = 0; j < 4; j++) {
                y[j] = plus(y[j], power, j % 2 ? up - down : up + down);
                power *= line_points[i];
            }
        }
        if (lost) lost &= ~vouched_for(4, y, least, tile->filters - f);
        finish_row(4, tile, 0, f, y);
    }
    return lost;
}

#define TRANSFORMS(m)                                                                              \
    static void winograd##m##_filter(float *points, size_t stride, const float *g, size_t width) { \
        transform_filter(m, points, stride, g, width);                                             \
    }                                                                                              \
    static bool winograd##m##_input(float *points, size_t stride, size_t spread,                   \
                                    const float *const *pixels, size_t channels) {                 \
        return transform_input(m, points, stride, spread, pixels, channels);                       \
    }                                                                                              \
    static unsigned winograd##m##_output(const graft_winograd_tile *tile, const float *points,     \
                                         size_t stride) {                                          \
        return transform_output(m, tile, points, stride);                                          \
    }
TRANSFORMS(2)
TRANSFORMS(4)

const graft_winograd_kernels ISA(winograd) = {{winograd2_filter, winograd2_input, winograd2_output},
                                              {winograd4_filter, winograd4_input, winograd4_output},
                                              {line_filter, line_input, line_output},
                                              deliver,
                                              split_panel,
                                              add_tap,
                                              LEAN_TILES,
                                              winograd4_lean};
