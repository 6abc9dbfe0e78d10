/* F(2, 3) interpolates at 0, 1, -1 and infinity, and F(4, 3) at 0, A, -A, B, -B and infinity. Each
 * two-dimensional transform is the one-dimensional one on the columns and then on the rows. */
#include "kernels/winograd.h"
#include "kernels/vec.h"

/* Nearly reciprocal, which keeps the powers close to 1 and so loses less than the textbook's 1 and
 * 2 do. They and their powers are exact in binary. */
#define A 0.625F
#define B 1.5F

VEC_INLINE vf32 plus(vf32 sum, float factor, vf32 x) {
    return vf32_fma(vf32_splat(factor), x, sum);
}

/* The filter's polynomial at each point, over the product of that point's distances from the rest.
 */
VEC_INLINE void filter_1d(int m, const vf32 *g, vf32 *u) {
    const float points[] = {m == 2 ? 1 : A, B};
    const float apart[] = {m == 2 ? 2 : 2 * A * A * (A * A - B * B), 2 * B * B * (B * B - A * A)};
    u[0] = g[0] * (m == 2 ? -1 : 1 / (A * A * B * B));
    UNROLL for (int i = 0; i < m / 2; i++) {
        vf32 even = plus(g[0], points[i] * points[i], g[2]);
        u[2 * i + 1] = plus(even, points[i], g[1]) * (1 / apart[i]);
        u[2 * i + 2] = plus(even, -points[i], g[1]) * (1 / apart[i]);
    }
    u[m + 1] = g[2];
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
            UNROLL for (int j = 0; j < m + 2; j++, to += stride) vf32_store(to, line[j]);
        }
    }
}

/* There is at least a vector of channels; the last overlaps the one before. */
VEC_INLINE void transform_input(int m, float *points, size_t stride, const float *const *pixels,
                                size_t channels) {
    for (size_t next = 0; next < channels; next += LANES) {
        size_t c = GRAFT_MIN(next, channels - LANES);
        vf32 half[6][6], line[6], done[6];
        UNROLL for (int j = 0; j < m + 2; j++) {
            UNROLL for (int i = 0; i < m + 2; i++) line[i] = vf32_load(pixels[i * (m + 2) + j] + c);
            input_1d(m, line, half[j]);
        }
        float *to = points + c;
        UNROLL for (int i = 0; i < m + 2; i++) {
            UNROLL for (int j = 0; j < m + 2; j++) line[j] = half[j][i];
            input_1d(m, line, done);
            UNROLL for (int j = 0; j < m + 2; j++, to += stride) vf32_store(to, done[j]);
        }
    }
}

VEC_INLINE void finish_pixel(const graft_winograd_tile *tile, int pixel, size_t f, vf32 v, vf32 low,
                             vf32 high) {
    if (!tile->y[pixel]) return;
    size_t n = tile->filters - f;
    if (!tile->residual[pixel]) {
        v = vf32_clamp(v, low, high);
    } else {
        vf32 residual = vf32_load_upto(tile->residual[pixel] + f, n);
        v = tile->residual_last ? vf32_clamp(v, low, high) + residual
                                : vf32_clamp(v + residual, low, high);
    }
    vf32_store_upto(tile->y[pixel] + f, v, n);
}

VEC_INLINE void transform_output(int m, const graft_winograd_tile *restrict tile,
                                 const float *points, size_t stride) {
    vf32 low = vf32_splat(tile->low), high = vf32_splat(tile->high);
    for (size_t f = 0; f < tile->filters; f += LANES) {
        vf32 half[6][4], line[6], done[4];
        const float *from = points + f;
        UNROLL for (int i = 0; i < m + 2; i++) {
            UNROLL for (int j = 0; j < m + 2; j++, from += stride) line[j] = vf32_load(from);
            output_1d(m, line, half[i]);
        }
        vf32 bias = tile->bias ? vf32_load_upto(tile->bias + f, tile->filters - f) : vf32_zero();
        UNROLL for (int j = 0; j < m; j++) {
            UNROLL for (int i = 0; i < m + 2; i++) line[i] = half[i][j];
            output_1d(m, line, done);
            UNROLL for (int i = 0; i < m; i++)
                finish_pixel(tile, i * m + j, f, done[i] + bias, low, high);
        }
    }
}

static void deliver(int m, const graft_winograd_tile *restrict tile, const float *pixels,
                    size_t stride) {
    for (int i = 0; i < m * m; i++, pixels += stride)
        for (size_t f = 0; tile->y[i] && f < tile->filters; f += LANES) {
            size_t n = tile->filters - f;
            vf32 v = vf32_load_upto(pixels + f, n);
            if (tile->residual_last && tile->residual[i])
                v += vf32_load_upto(tile->residual[i] + f, n);
            vf32_store_upto(tile->y[i] + f, v, n);
        }
}

#define TRANSFORMS(m)                                                                              \
    static void winograd##m##_deliver(const graft_winograd_tile *tile, const float *pixels,        \
                                      size_t stride) {                                             \
        deliver(m, tile, pixels, stride);                                                          \
    }                                                                                              \
    static void winograd##m##_filter(float *points, size_t stride, const float *g, size_t width) { \
        transform_filter(m, points, stride, g, width);                                             \
    }                                                                                              \
    static void winograd##m##_input(float *points, size_t stride, const float *const *pixels,      \
                                    size_t channels) {                                             \
        transform_input(m, points, stride, pixels, channels);                                      \
    }                                                                                              \
    static void winograd##m##_output(const graft_winograd_tile *tile, const float *points,         \
                                     size_t stride) {                                              \
        transform_output(m, tile, points, stride);                                                 \
    }
TRANSFORMS(2)
TRANSFORMS(4)

const graft_winograd_kernels ISA(winograd) = {
    {winograd2_filter, winograd2_input, winograd2_output, winograd2_deliver},
    {winograd4_filter, winograd4_input, winograd4_output, winograd4_deliver}};
