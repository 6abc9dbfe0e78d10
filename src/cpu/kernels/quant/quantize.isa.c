#include "cpu/kernels/quant/quantize.h"
#include "cpu/vec/vec_int8.h"
#include <float.h>

/* Adding 1.5 * 2^23 rounds a small float to even, and leaves the integer in its low bits. */
#define ROUNDER 12582912.0F

/* Runs the statement on each vector of `count` elements, with `i` at the first and `n` of them
 * left. `n` is a constant for all but the last. */
#define EACH_VECTOR(count, ...)                                  \
    do {                                                         \
        size_t i = 0;                                            \
        for (const size_t n = LANES; i + n <= (count); i += n) { \
            __VA_ARGS__;                                         \
        }                                                        \
        const size_t n = ((count)-i) % LANES;                    \
        if (n) {                                                 \
            __VA_ARGS__;                                         \
        }                                                        \
    } while (0)

VEC_INLINE vf32 load_floats(const float *p, size_t n) {
    return n == LANES ? vf32_load(p) : vf32_load_upto(p, n);
}

VEC_INLINE void store_floats(float *p, vf32 v, size_t n) {
    if (n == LANES)
        vf32_store(p, v);
    else
        vf32_store_upto(p, v, n);
}

VEC_INLINE vi32 load_quants(const uint8_t *p, bool is_signed, size_t n) {
    if (n == LANES) return is_signed ? vi32_load_i8(p) : vi32_load_u8(p);
    vi32 bytes = vi32_load_u8_upto(p, n);
    return is_signed ? (bytes ^ 128) - 128 : bytes;
}

/* The bounds of a value before the zero point is added to it. */
typedef struct limits {
    vf32 low, high;
    vi32 zero;
} limits;

VEC_INLINE limits limits_of(const graft_quantizer *q, float low, float high) {
    float least = (float)((q->dtype == GRAFT_I8 ? INT8_MIN : 0) - q->zero), most = least + 255;
    return (limits){vf32_splat(GRAFT_MIN(GRAFT_MAX(low, least), most)),
                    vf32_splat(GRAFT_MIN(GRAFT_MAX(high, least), most)), vi32_splat(q->zero)};
}

VEC_INLINE void store_quants(uint8_t *p, vf32 v, limits l, size_t n) {
    vi32 quants = vi32_add((vi32)(vf32_min(l.high, vf32_at_least(v, l.low)) + ROUNDER), l.zero);
    if (n == LANES)
        vi32_store_u8(p, quants);
    else
        vi32_store_u8_upto(p, quants, n);
}

static void quantize(const graft_quantizer *q, uint8_t *y, const float *x, size_t count) {
    limits l = limits_of(q, -INFINITY, INFINITY);
    float divisor = q->divisor, factor = q->factor, offset = q->offset;
    if (divisor != 0)
        EACH_VECTOR(count, store_quants(y + i, load_floats(x + i, n) / divisor, l, n));
    else
        EACH_VECTOR(count, store_quants(y + i, load_floats(x + i, n) * factor + offset, l, n));
}

static void dequantize(float *y, const uint8_t *x, bool is_signed, int zero, float scale,
                       size_t count) {
    int flip = is_signed ? 128 : 0;
    EACH_VECTOR(count, {
        vi32 steps = (load_quants(x + i, false, n) ^ flip) - (zero + flip);
        store_floats(y + i, vf32_from_i32(steps) * scale, n);
    });
}

/* The least value is found as the greatest of the negated ones. */
static void range(const float *x, size_t count, float bounds[2]) {
    enum { CHAINS = 4 };
    vf32 below[CHAINS], above[CHAINS];
    UNROLL for (int k = 0; k < CHAINS; k++) below[k] = vf32_splat(-bounds[0]),
                                            above[k] = vf32_splat(bounds[1]);
    for (; count >= CHAINS * LANES; count -= CHAINS * LANES)
        UNROLL for (int k = 0; k < CHAINS; k++, x += LANES) {
            below[k] = vf32_at_least(-vf32_load(x), below[k]);
            above[k] = vf32_at_least(vf32_load(x), above[k]);
        }
    for (size_t i = 0; i < count; i += LANES) {
        vf32 v = vf32_load_upto_or(x + i, count - i, vf32_splat(bounds[1]));
        below[0] = vf32_at_least(-v, below[0]), above[0] = vf32_at_least(v, above[0]);
    }
    UNROLL for (int k = 1; k < CHAINS; k++) below[0] = vf32_max(below[0], below[k]),
                                            above[0] = vf32_max(above[0], above[k]);
    bounds[0] = -vf32_greatest(below[0]);
    bounds[1] = vf32_greatest(above[0]);
}

/* Gives the scale of a row, and its least element or 0. */
VEC_INLINE float scale_of_row(const float *x, size_t length, float *least) {
    vf32 low = vf32_zero(), high = vf32_zero();
    vi32 poison = {0};
    EACH_VECTOR(length, {
        vf32 v = load_floats(x + i, n);
        low = vf32_min(low, v), high = vf32_max(high, v), poison |= (vi32)(v * 0);
    });
    *least = vf32_least(low);
    if (vmask_bits(vf32_is_nan((vf32)poison))) return NAN;
    return GRAFT_MAX(vf32_greatest(high) / 255 - *least / 255, FLT_MIN);
}

/* Several rows go through each stage together, which hides the wait for a row's scale. */
static void quantize_rows(uint8_t *y, float *scales, uint8_t *zeros, const float *x, size_t rows,
                          size_t length) {
    enum { TOGETHER = 4 };
    for (size_t first = 0; first < rows; first += TOGETHER) {
        size_t end = GRAFT_MIN(first + TOGETHER, rows);
        for (size_t r = first; r < end; r++) {
            float least, scale = scales[r] = scale_of_row(x + r * length, length, &least);
            zeros[r] = isnan(scale) ? 0 : (uint8_t)(0.5F - least / scale);
        }
        for (size_t r = first; r < end; r++) {
            graft_quantizer q = {GRAFT_U8, .factor = 1 / scales[r], .zero = zeros[r]};
            quantize(&q, y + r * length, x + r * length, length);
        }
    }
}

/* ---- The epilogue of a product ---- */

typedef enum middle { NO_MIDDLE, NO_RESIDUAL, PLUS_U8, PLUS_I8, PLUS_F32 } middle;

VEC_INLINE vf32 through_middle(const graft_epilogue *e, middle kind, vf32 v, const void *residual,
                               size_t at, size_t n) {
    if (kind == NO_MIDDLE) return v;
    float rounder = e->rounds ? ROUNDER : 0;
    v = (vf32_clamp(v, vf32_splat(e->low), vf32_splat(e->high)) + rounder - rounder) * e->scale;
    if (kind == NO_RESIDUAL) return v;
    vf32 other =
        kind == PLUS_F32
            ? load_floats((const float *)residual + at, n)
            : vf32_from_i32(load_quants((const uint8_t *)residual + at, kind == PLUS_I8, n));
    return v + (other * e->residual_scale + e->offset);
}

/* Where results go, and the bounds that they are held to. */
typedef struct target {
    void *y;
    size_t stride;
    float low, high;
} target;

VEC_INLINE void finish_rows(const graft_epilogue *how, const graft_sums *block, target t,
                            middle kind, bool to_quants) {
    const graft_epilogue e = *how; /* copies, which no store of bytes can change */
    const graft_sums s = *block;
    limits l = to_quants ? limits_of(&e.y, t.low, t.high)
                         : (limits){vf32_splat(t.low), vf32_splat(t.high), {0}};
    const bool by_row = !to_quants && s.row_scales;
#if defined(GRAFT_ISA_AVX2) /* a whole panel is too narrow for a loop, and just fills one store */
    if (to_quants && s.columns == 2 * LANES) {
        vf32 scale[2] = {vf32_load(s.scale), vf32_load(s.scale + LANES)}, v[2];
        vf32 shift[2] = {vf32_load(s.shift), vf32_load(s.shift + LANES)};
        for (size_t r = 0; r < s.rows; r++) {
            UNROLL for (size_t i = 0; i < 2; i++) {
                v[i] =
                    vf32_from_i32(vi32_load(s.sums + r * GRAFT_INT8_PANEL + i * LANES)) * scale[i] +
                    shift[i];
                v[i] = through_middle(&e, kind, v[i], s.residual, r * s.stride + i * LANES, LANES);
                v[i] = vf32_min(l.high, vf32_at_least(v[i], l.low));
            }
            vf32_store_two_u8((uint8_t *)t.y + r * t.stride, v, (int8_t)e.y.zero);
        }
        return;
    }
#endif
    for (size_t r = 0; r < s.rows; r++) {
        vi32 zero = vi32_splat(by_row ? s.row_zeros[r] : 0);
        vf32 scale = vf32_splat(by_row ? s.row_scales[r] : 1);
        EACH_VECTOR(s.columns, {
            vi32 sum = vi32_load(s.sums + r * GRAFT_INT8_PANEL + i);
            if (by_row) sum = vi32_sub(sum, vi32_mul(vi32_load(s.column_sums + i), zero));
            vf32 v = by_row ? vf32_from_i32(sum) * scale : vf32_from_i32(sum);
            v = v * vf32_load(s.scale + i) + vf32_load(s.shift + i);
            v = through_middle(&e, kind, v, s.residual, r * s.stride + i, n);
            if (to_quants)
                store_quants((uint8_t *)t.y + r * t.stride + i, v, l, n);
            else
                store_floats((float *)t.y + r * t.stride + i, vf32_clamp(v, l.low, l.high), n);
        });
    }
}

VEC_INLINE void finish_kind(const graft_epilogue *e, const graft_sums *s, target t,
                            bool to_quants) {
    if (!e->middle)
        finish_rows(e, s, t, NO_MIDDLE, to_quants);
    else if (e->residual == GRAFT_U8)
        finish_rows(e, s, t, PLUS_U8, to_quants);
    else if (e->residual == GRAFT_I8)
        finish_rows(e, s, t, PLUS_I8, to_quants);
    else if (e->residual == GRAFT_F32)
        finish_rows(e, s, t, PLUS_F32, to_quants);
    else
        finish_rows(e, s, t, NO_RESIDUAL, to_quants);
}

/* Anything more than bounds is applied to floats that take the place of the sums. */
static void finish(const graft_epilogue *e, const graft_sums *s) {
    const graft_quantizer *q = &e->y;
    if (q->dtype == GRAFT_I32) {
        for (size_t r = 0; r < s->rows; r++)
            memcpy((int32_t *)s->y + r * s->stride, s->sums + r * GRAFT_INT8_PANEL,
                   s->columns * sizeof(int32_t));
        return;
    }
    target t = {.y = s->y, .stride = s->stride};
    bool bounds = graft_activation_bounds(&e->activation, &t.low, &t.high);
    bool to_floats = q->dtype == GRAFT_F32;
    if (bounds && !to_floats && !s->row_scales && q->divisor == 0 && q->factor == 1 &&
        q->offset == 0) {
        finish_kind(e, s, t, true);
        return;
    }
    float *values = (float *)s->sums;
    if (!bounds || !to_floats) t.y = values, t.stride = GRAFT_INT8_PANEL;
    finish_kind(e, s, t, false);
    if (!bounds)
        ISA(activation)
            .apply(&e->activation, to_floats ? s->y : values,
                   to_floats ? s->stride : GRAFT_INT8_PANEL, values, GRAFT_INT8_PANEL, s->rows,
                   s->columns);
    for (size_t r = 0; !to_floats && r < s->rows; r++)
        quantize(q, (uint8_t *)s->y + r * s->stride, values + r * GRAFT_INT8_PANEL, s->columns);
}

/* ---- From quantised values to quantised values ---- */

VEC_INLINE void add_kind(graft_epilogue e, bool is_signed, uint8_t *y, const uint8_t *x,
                         const uint8_t *other, size_t count) {
    limits l = limits_of(&e.y, e.low, e.high);
    EACH_VECTOR(count, {
        vf32 a = vf32_from_i32(load_quants(x + i, is_signed, n));
        vf32 b = vf32_from_i32(load_quants(other + i, is_signed, n));
        store_quants(y + i, a * e.scale + (b * e.residual_scale + e.offset), l, n);
    });
}

static void add(const graft_epilogue *e, uint8_t *y, const uint8_t *x, const uint8_t *other,
                size_t count) {
    if (e->y.dtype == GRAFT_I8)
        add_kind(*e, true, y, x, other, count);
    else
        add_kind(*e, false, y, x, other, count);
}

static void unsign(uint8_t *y, const uint8_t *x, size_t count) {
    size_t i = 0;
    for (; i + BYTES <= count; i += BYTES) vi32_store(y + i, (vi32)((vu8)vi32_load(x + i) ^ 128));
    if (i < count) vu8_store_upto(y + i, vu8_load_upto(x + i, count - i) ^ 128, count - i);
}

static void max_pool_row(const graft_window *w, bool is_signed, uint8_t *y, const uint8_t *x,
                         int64_t row) {
    const graft_window_axis d = w->axis[GRAFT_DEPTH], h = w->axis[GRAFT_HEIGHT],
                            across = w->axis[GRAFT_WIDTH];
    const int64_t channels = w->channels, line = across.in * channels, plane = h.in * line;
    graft_tap_range deep = graft_axis_taps(&d, row / h.out % d.out, 0, d.in);
    graft_tap_range high = graft_axis_taps(&h, row % h.out, 0, h.in);
    int64_t origin = (row / h.out / d.out * d.in + deep.start) * plane + high.start * line;
    vu8 flip = (vu8){0} + (uint8_t)(is_signed ? 128 : 0);
    y += row * across.out * channels;
    for (int64_t o = 0; o < across.out; o++, y += channels) {
        graft_tap_range wide = graft_axis_taps(&across, o, 0, across.in);
        for (int64_t c = 0; c < channels; c += (int64_t)BYTES) {
            vu8 best = {0};
            for (int64_t i = 0; i < deep.count; i++)
                for (int64_t j = 0; j < high.count; j++) {
                    int64_t at = origin + i * d.dilation * plane + j * h.dilation * line +
                                 wide.start * channels + c;
                    for (int64_t k = 0; k < wide.count; k++, at += across.dilation * channels)
                        best = vu8_max(best, vu8_load_upto(x + at, (size_t)(channels - c)) ^ flip);
                }
            vu8_store_upto(y + c, best ^ flip, (size_t)(channels - c));
        }
    }
}

const graft_quantize_kernels ISA(quantize) = {quantize, dequantize, range,  quantize_rows,
                                              finish,   add,        unsign, max_pool_row};
