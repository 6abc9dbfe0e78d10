#include "cpu/kernels/gemm/gemm_typed.h"
#include "cpu/vec/vec_double.h"

#define ROWS 6
#define VECTORS (REGISTERS / 8)
#define DOTS 4
#define EACH(i, count) UNROLL for (size_t i = 0; i < (count); i++)
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))

/* A tile that passes the last row repeats it, and stores it once. */
#define PRODUCT(name, T, V, fma)                                                                \
    enum { name##_lanes = sizeof(V) / sizeof(T) };                                              \
    VEC_INLINE void name##_tiles(graft_panel_product p, size_t vectors) {                       \
        for (size_t top = 0; top < p.m; top += ROWS) {                                          \
            V sums[ROWS][VECTORS], weights[VECTORS];                                            \
            const T *a[ROWS], *b = p.b;                                                         \
            EACH(r, ROWS) a[r] = (const T *)p.a + GRAFT_MIN(top + r, p.m - 1) * p.lda;          \
            EACH(r, ROWS) EACH(v, vectors) sums[r][v] = (V){0};                                 \
            for (size_t left = p.k, at = 0; left; left--, at += p.a_step, b += p.ldb) {         \
                EACH(v, vectors) weights[v] = (V)vi32_load(b + v * name##_lanes);               \
                EACH(r, ROWS)                                                                   \
                EACH(v, vectors) sums[r][v] = fma(a[r][at] - (V){0}, weights[v], sums[r][v]);   \
            }                                                                                   \
            EACH(r, ROWS) EACH(v, vectors) {                                                    \
                if (top + r >= p.m || v * name##_lanes >= p.n) continue;                        \
                store_bytes((T *)p.c + (top + r) * p.ldc + v * name##_lanes, (vf32)sums[r][v],  \
                            (p.n - v * name##_lanes) * sizeof(T));                              \
            }                                                                                   \
        }                                                                                       \
    }                                                                                           \
    static void name##_multiply(const graft_panel_product *p) {                                 \
        p->n <= name##_lanes ? name##_tiles(*p, 1) : name##_tiles(*p, VECTORS);                 \
    }                                                                                           \
    static void name##_dots(void *y, const void *rows, size_t count, const void *x, size_t k) { \
        for (size_t top = 0; top < count; top += DOTS) {                                        \
            V sums[DOTS] = {0};                                                                 \
            const T *a[DOTS];                                                                   \
            EACH(r, DOTS) a[r] = (const T *)rows + GRAFT_MIN(top + r, count - 1) * k;           \
            size_t i = 0;                                                                       \
            for (; i + name##_lanes <= k; i += name##_lanes) {                                  \
                V b = (V)vf32_load((const T *)x + i);                                           \
                EACH(r, DOTS) sums[r] = fma((V)vf32_load(a[r] + i), b, sums[r]);                \
            }                                                                                   \
            if (i < k) {                                                                        \
                size_t bytes = (k - i) * sizeof(T);                                             \
                V b = (V)load_bytes((const T *)x + i, bytes);                                   \
                EACH(r, DOTS) sums[r] = fma((V)load_bytes(a[r] + i, bytes), b, sums[r]);        \
            }                                                                                   \
            EACH(r, DOTS) {                                                                     \
                if (top + r >= count) break;                                                    \
                T total = 0;                                                                    \
                EACH(lane, name##_lanes) total += sums[r][lane];                                \
                ((T *)y)[top + r] = total;                                                      \
            }                                                                                   \
        }                                                                                       \
    }

/* At most a vector, of any type. */
VEC_INLINE vf32 load_bytes(const void *p, size_t bytes) {
    vf32 v = vf32_zero();
    if (bytes >= sizeof v) return vf32_load(p);
    if (LANES > 4) return vf32_load_upto(p, bytes / sizeof(float));
    return memcpy(&v, p, bytes), v;
}

VEC_INLINE void store_bytes(void *p, vf32 v, size_t bytes) {
    if (LANES == 16)
        vf32_store_upto(p, v, bytes / sizeof(float));
    else if (bytes >= sizeof v)
        vf32_store(p, v);
    else
        memcpy(p, &v, bytes);
}

/* clang-format off */
PRODUCT(f64, double, vf64, vf64_fma)
PRODUCT(i64, uint64_t, vu64, MULTIPLY_ADD)
PRODUCT(i32, uint32_t, vu32, MULTIPLY_ADD)
/* clang-format on */

/* A vector holds several whole rows of A, and then of C. */
static void points(const graft_gemm *g, size_t m0, size_t m1) {
    size_t n = g->n, k = g->k, rows = LANES / GRAFT_MAX(n, k), ldb = g->ldb ? g->ldb : LANES;
    vf32 weights[GRAFT_POINT_SIZE] = {0}, bias = vf32_zero();
    vi32 starts = {0};
    for (size_t lane = 0; lane < rows * n; lane++) {
        starts[lane] = (int32_t)(lane / n * k);
        if (g->bias) bias[lane] = g->bias[lane % n];
        for (size_t q = 0; q < k; q++) weights[q][lane] = g->b[q * ldb + lane % n];
    }
    const float *a = g->a;
    float *c = g->c;
    for (size_t m = m0; m < m1; m += rows) {
        vf32 x = vf32_load_upto(a + m * k, (m1 - m) * k), sum = bias;
        EACH(q, GRAFT_POINT_SIZE)
        if (q < k) sum = vf32_fma(vf32_permute(x, starts + (int32_t)q), weights[q], sum);
        vf32_store_upto(c + m * n, sum, (m1 - m) * n);
    }
}

#define KERNELS(t) \
    { t##_lanes, VECTORS *t##_lanes, t##_multiply, t##_dots }
const graft_gemm_typed_kernels ISA(gemm_typed) = {KERNELS(f64), KERNELS(i64), KERNELS(i32),
                                                  LANES > 4 ? points : NULL};
