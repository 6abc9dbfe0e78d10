/* Reductions in the types other than float32, and running totals. */
#include "cpu/kernels/batch.h"
#include "cpu/kernels/reduce/reduce.h"
#include "cpu/kernels/reduce/vec_kinds.h"
#include <math.h>

/* NOLINTBEGIN(readability-duplicate-include) */
#define T double
#define Wrapping double
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define NAME(f) f##_f64
#include "cpu/kernels/reduce/vec_fold.h"

#define T int64_t
#define Wrapping uint64_t
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#define NAME(f) f##_i64
#include "cpu/kernels/reduce/vec_fold.h"

#define T int32_t
#define Wrapping uint32_t
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#define NAME(f) f##_i32
#include "cpu/kernels/reduce/vec_fold.h"

#define T uint8_t
#define Wrapping uint8_t
#define LOWEST 0
#define HIGHEST UINT8_MAX
#define NAME(f) f##_u8
#include "cpu/kernels/reduce/vec_fold.h"
/* NOLINTEND(readability-duplicate-include) */

#define CHAINS 4 /* lines that advance in turn, to hide the latency of a step */
#define DEPTH 4  /* steps of neighbouring lines for each store of their totals */

/* Neighbouring lines advance as vectors, and others a few at a time. */
#define SCAN(name, T, Total)                                                                       \
    VEC_INLINE void name##_lines(graft_scan s, size_t first, size_t lines, bool product) {         \
        Total totals[CHAINS] = {product, product, product, product};                               \
        const T *x = (const T *)s.x + first * s.spacing;                                           \
        T *y = (T *)s.y + first * s.spacing;                                                       \
        for (ptrdiff_t k = 0, at = 0; k < (ptrdiff_t)s.length; k++, at += s.step)                  \
            UNROLL for (size_t i = 0; i < lines; i++) {                                            \
                Total term = (x + i * s.spacing)[at];                                              \
                totals[i] = product ? totals[i] * term : totals[i] + term;                         \
                (y + i * s.spacing)[at] = (T)totals[i];                                            \
            }                                                                                      \
    }                                                                                              \
    VEC_INLINE void name##_steps(graft_scan s, Total *totals, size_t lines, ptrdiff_t first,       \
                                 ptrdiff_t steps, bool product) {                                  \
        for (size_t done = 0; done < lines; done += LANES) {                                       \
            const T *x = (const T *)s.x + first * s.step + done;                                   \
            T *y = (T *)s.y + first * s.step + done;                                               \
            EACH_OF(LANES, i) {                                                                    \
                Total total = totals[done + i];                                                    \
                UNROLL for (ptrdiff_t k = 0; k < steps; k++) {                                     \
                    Total term = (x + k * s.step)[i];                                              \
                    total = product ? total * term : total + term;                                 \
                    (y + k * s.step)[i] = (T)total;                                                \
                }                                                                                  \
                totals[done + i] = total;                                                          \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    VEC_INLINE void name##_kind(graft_scan s, bool product) {                                      \
        size_t first = s.spacing == 1 ? s.lines / LANES * LANES : 0;                               \
        ptrdiff_t k = 0, length = first ? (ptrdiff_t)s.length : 0;                                 \
        _Alignas(vf32) Total totals[GRAFT_SCAN_LINES];                                             \
        EACH_BATCHED(first, LANES, i, totals[i] = product);                                        \
        for (; k + DEPTH <= length; k += DEPTH) name##_steps(s, totals, first, k, DEPTH, product); \
        for (; k < length; k++) name##_steps(s, totals, first, k, 1, product);                     \
        for (; first + CHAINS <= s.lines; first += CHAINS)                                         \
            name##_lines(s, first, CHAINS, product);                                               \
        for (; first < s.lines; first++) name##_lines(s, first, 1, product);                       \
    }                                                                                              \
    static void name(const graft_scan *s) {                                                        \
        s->product ? name##_kind(*s, true) : name##_kind(*s, false);                               \
    }

/* clang-format off */
SCAN(scan_f32, float, double)
SCAN(scan_f64, double, double)
SCAN(scan_i32, uint32_t, uint32_t)
SCAN(scan_i64, uint64_t, uint64_t)

#define KERNELS(t) {rows_##t, columns_##t, arg_row_##t, arg_columns_##t}
const graft_typed_kernels ISA(typed) = {KERNELS(f64), KERNELS(i64), KERNELS(i32), KERNELS(u8),
                                        scan_f32, scan_f64, scan_i32, scan_i64};
/* clang-format on */
