/* Every conversion passes through double, or through 64 bits if it starts from an integer. */
#include "base/ctx.h"
#include "base/dtype.h"
#include <math.h>
#include <string.h>

#define BLOCK 128

/* Copies `n` elements, as the expression gives them from `x`, at any alignment. */
#define MAP(To, From, expression)                               \
    for (size_t i = 0; i < n; i++) {                            \
        From x;                                                 \
        memcpy(&x, (const char *)src + i * sizeof x, sizeof x); \
        To y = (To)(expression);                                \
        memcpy((char *)dst + i * sizeof y, &y, sizeof y);       \
    }                                                           \
    return

static void read_integers(int64_t *dst, graft_dtype from, const void *src, size_t n) {
    switch (from) {
    case GRAFT_BOOL: MAP(int64_t, uint8_t, x != 0);
    case GRAFT_U2: MAP(int64_t, uint8_t, x & 3);
    case GRAFT_I2: MAP(int64_t, uint8_t, ((x & 3) ^ 2) - 2);
    case GRAFT_U4: MAP(int64_t, uint8_t, x & 15);
    case GRAFT_I4: MAP(int64_t, uint8_t, ((x & 15) ^ 8) - 8);
    case GRAFT_U8: MAP(int64_t, uint8_t, x);
    case GRAFT_I8: MAP(int64_t, uint8_t, (x ^ 128) - 128);
    case GRAFT_U16: MAP(int64_t, uint16_t, x);
    case GRAFT_I16: MAP(int64_t, int16_t, x);
    case GRAFT_U32: MAP(int64_t, uint32_t, x);
    case GRAFT_I32: MAP(int64_t, int32_t, x);
    case GRAFT_U64:
    case GRAFT_I64: MAP(int64_t, int64_t, x);
    default: memset(dst, 0, n * sizeof *dst);
    }
}

static void write_integers(graft_dtype to, void *dst, const int64_t *src, size_t n) {
    if (to == GRAFT_BOOL) {
        MAP(uint8_t, int64_t, x != 0);
    }
    switch (graft_dtype_in(to, GRAFT_SCALAR_TYPES) ? graft_dtype_bits(to) : 0) {
    case 2: MAP(uint8_t, int64_t, x & 3);
    case 4: MAP(uint8_t, int64_t, x & 15);
    case 8: MAP(uint8_t, int64_t, x);
    case 16: MAP(uint16_t, int64_t, x);
    case 32: MAP(uint32_t, int64_t, x);
    case 64: MAP(int64_t, int64_t, x);
    default: memset(dst, 0, n * graft_dtype_size(to));
    }
}

static void read_reals(double *dst, graft_dtype from, const void *src, size_t n) {
    switch (graft_dtype_size(from)) {
    case 8: MAP(double, double, x);
    case 4: MAP(double, float, x);
    case 2: MAP(double, uint16_t, graft_decode_float(from, x));
    default: MAP(double, uint8_t, graft_decode_float(from, x));
    }
}

static void write_reals(graft_dtype to, void *dst, const double *src, size_t n) {
    switch (graft_dtype_size(to)) {
    case 8: MAP(double, double, x);
    case 4: MAP(float, double, x);
    case 2: MAP(uint16_t, double, graft_encode_float(to, x, false));
    default: MAP(uint8_t, double, graft_encode_float(to, x, true));
    }
}

static int64_t to_integer(graft_dtype to, double x) {
    if (to == GRAFT_BOOL) return x != 0;
    if (fabs(x) < 0x1p63) return (int64_t)x;
    if (isnan(x)) return 0;
    if (to == GRAFT_U64 && x > 0) return x < 0x1p64 ? (int64_t)(uint64_t)x : -1;
    return x > 0 ? INT64_MAX : INT64_MIN;
}

static double to_real(graft_dtype to, graft_dtype from, int64_t x) {
    if (to == GRAFT_F32) /* straight there: by way of double, a large value would round twice */
        return from == GRAFT_U64 ? (float)(uint64_t)x : (float)x;
    return from == GRAFT_U64 ? (double)(uint64_t)x : (double)x;
}

static void convert_block(graft_dtype to, void *dst, graft_dtype from, const void *src, size_t n) {
    double reals[BLOCK];
    int64_t integers[BLOCK];
    bool from_real = graft_dtype_is_float(from);
    if (from_real)
        read_reals(reals, from, src, n);
    else
        read_integers(integers, from, src, n);
    if (graft_dtype_is_float(to)) {
        for (size_t i = 0; !from_real && i < n; i++) reals[i] = to_real(to, from, integers[i]);
        write_reals(to, dst, reals, n);
    } else {
        for (size_t i = 0; from_real && i < n; i++) integers[i] = to_integer(to, reals[i]);
        write_integers(to, dst, integers, n);
    }
}

void graft_convert(graft_dtype to, void *dst, graft_dtype from, const void *src, size_t count) {
    size_t to_size = graft_dtype_size(to), from_size = graft_dtype_size(from);
    if (count == 0) return;
    if (to == from) {
        memmove(dst, src, count * to_size);
        return;
    }
    for (size_t i = 0; i < count; i += BLOCK)
        convert_block(to, (char *)dst + i * to_size, from, (const char *)src + i * from_size,
                      GRAFT_MIN(BLOCK, count - i));
}

static void *element(const graft_tensor *tensor, size_t index) {
    return (char *)tensor->data + index * graft_dtype_size(tensor->dtype);
}

double graft_load(const graft_tensor *tensor, size_t index) {
    double value;
    if (graft_dtype_is_float(tensor->dtype))
        read_reals(&value, tensor->dtype, element(tensor, index), 1);
    else
        value = to_real(GRAFT_F64, tensor->dtype, graft_load_int(tensor, index));
    return value;
}

int64_t graft_load_int(const graft_tensor *tensor, size_t index) {
    int64_t value;
    convert_block(GRAFT_I64, &value, tensor->dtype, element(tensor, index), 1);
    return value;
}

void graft_store(const graft_tensor *tensor, size_t index, double value) {
    convert_block(tensor->dtype, element(tensor, index), GRAFT_F64, &value, 1);
}

void graft_store_int(const graft_tensor *tensor, size_t index, int64_t value) {
    convert_block(tensor->dtype, element(tensor, index), GRAFT_I64, &value, 1);
}

const void *graft_widen(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype) {
    if (tensor->dtype == dtype && (uintptr_t)tensor->data % graft_dtype_alignment(dtype) == 0)
        return tensor->data;
    size_t count = tensor->data ? graft_tensor_count(tensor) : 0;
    void *wide = graft_scratch(cx, count, graft_dtype_size(dtype));
    if (wide) graft_convert(dtype, wide, tensor->dtype, tensor->data, count);
    return wide;
}

void *graft_wide_output(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype) {
    if (tensor->dtype == dtype) return tensor->data;
    return graft_scratch(cx, graft_tensor_count(tensor), graft_dtype_size(dtype));
}

void graft_narrow(const graft_tensor *tensor, graft_dtype dtype, const void *wide) {
    if (tensor->data && wide != tensor->data)
        graft_convert(tensor->dtype, tensor->data, dtype, wide, graft_tensor_count(tensor));
}
