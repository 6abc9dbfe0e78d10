#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/elementwise/vec_span.h"
#include <math.h>

/* Whole vectors by `statement`, and the rest by graft_convert. */
#define HALVES(name, to, To, from, From, statement)                       \
    static void name(const graft_span *s) {                               \
        To *y = s->y;                                                     \
        const From *x = s->x[0];                                          \
        size_t n = s->n;                                                  \
        for (; n >= LANES; n -= LANES, x += LANES, y += LANES) statement; \
        graft_convert(to, y, from, x, n);                                 \
    }

/* Batches that 32 bits hold are truncated here. Instruction sets differ on the others. */
#define TRUNCATE(name, to, To, from, From)                          \
    static void name(const graft_span *s) {                         \
        To *y = s->y;                                               \
        const From *x = s->x[0];                                    \
        size_t n = s->n;                                            \
        for (; n >= BATCH; n -= BATCH, x += BATCH, y += BATCH) {    \
            int32_t fits = 1;                                       \
            EACH_OF(BATCH, i) fits &= fabsf((float)x[i]) < 0x1p31f; \
            if (fits)                                               \
                EACH_OF(BATCH, i) y[i] = (To)(int32_t)x[i];         \
            else                                                    \
                graft_convert(to, y, from, x, BATCH);               \
        }                                                           \
        graft_convert(to, y, from, x, n);                           \
    }

/* clang-format off */
/* Where C's conversion is the right one. */
#define PLAIN(X) \
    X(U8, uint8_t, I32, int32_t) X(I8, int8_t, I32, int32_t) X(U16, uint16_t, I32, int32_t) \
    X(I16, int16_t, I32, int32_t) X(U32, uint32_t, I64, int64_t) X(U8, uint8_t, F32, float) \
    X(I32, int32_t, U8, uint8_t) X(I32, int32_t, I8, int8_t) X(I32, int32_t, U16, uint16_t) \
    X(I32, int32_t, I16, int16_t) \
    X(I32, int32_t, I64, int64_t) X(I32, int32_t, F32, float) X(I32, int32_t, F64, double) \
    X(I64, int64_t, I32, int32_t) X(I64, int64_t, F32, float) X(I64, int64_t, F64, double) \
    X(I8, int8_t, F32, float) X(U16, uint16_t, F32, float) X(I16, int16_t, F32, float) \
    X(F32, float, F64, double) X(F64, double, F32, float)
#define TRUTH(X) \
    X(U8, uint8_t, BOOL, uint8_t) X(I32, int32_t, BOOL, uint8_t) X(I64, int64_t, BOOL, uint8_t) \
    X(F32, float, BOOL, uint8_t) X(F64, double, BOOL, uint8_t) \
    X(BOOL, uint8_t, U8, uint8_t) X(BOOL, uint8_t, I32, int32_t) X(BOOL, uint8_t, I64, int64_t) \
    X(BOOL, uint8_t, F32, float)
#define TRUNCATED(X) \
    X(F32, float, U8, uint8_t) X(F32, float, I32, int32_t) X(F32, float, I64, int64_t) \
    X(F32, float, U16, uint16_t) X(F32, float, I16, int16_t) \
    X(F64, double, I32, int32_t) X(F64, double, I64, int64_t)

#define DEFINE_PLAIN(from, From, to, To) UNARY(from##_to_##to, To, From, a)
#define DEFINE_TRUTH(from, From, to, To) UNARY(from##_to_##to, To, From, a != 0)
#define DEFINE_TRUNCATED(from, From, to, To) TRUNCATE(from##_to_##to, GRAFT_##to, To, GRAFT_##from, From)
PLAIN(DEFINE_PLAIN)
TRUTH(DEFINE_TRUTH)
TRUNCATED(DEFINE_TRUNCATED)
HALVES(F16_to_F32, GRAFT_F32, float, GRAFT_F16, uint16_t, vf32_store(y, vf32_load_f16(x)))
HALVES(BF16_to_F32, GRAFT_F32, float, GRAFT_BF16, uint16_t, vf32_store(y, vf32_load_bf16(x)))
HALVES(F32_to_F16, GRAFT_F16, uint16_t, GRAFT_F32, float, vf32_store_f16(y, vf32_load(x)))
HALVES(F32_to_BF16, GRAFT_BF16, uint16_t, GRAFT_F32, float, vf32_store_bf16(y, vf32_load(x)))

#define ROW(from, From, to, To) [GRAFT_##from][GRAFT_##to] = from##_to_##to,
const graft_cast_kernels ISA(cast) = {{
    PLAIN(ROW) TRUTH(ROW) TRUNCATED(ROW)
    ROW(F16, , F32, ) ROW(BF16, , F32, ) ROW(F32, , F16, ) ROW(F32, , BF16, )}};
/* clang-format on */
