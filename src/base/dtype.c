#include "base/dtype.h"
#include "base/ctx.h"
#include <float.h>
#include <math.h>
#include <string.h>

typedef struct type_row {
    const char *name, *onnx_name;
    uint8_t size, bits;
    double lowest, highest;
} type_row;

static const type_row types[GRAFT_MAP + 1] = {
    [GRAFT_F32] = {"float32", "float", 4, 32, -FLT_MAX, FLT_MAX},
    [GRAFT_U8] = {"uint8", "uint8", 1, 8, 0, UINT8_MAX},
    [GRAFT_I8] = {"int8", "int8", 1, 8, INT8_MIN, INT8_MAX},
    [GRAFT_U16] = {"uint16", "uint16", 2, 16, 0, UINT16_MAX},
    [GRAFT_I16] = {"int16", "int16", 2, 16, INT16_MIN, INT16_MAX},
    [GRAFT_I32] = {"int32", "int32", 4, 32, INT32_MIN, INT32_MAX},
    [GRAFT_I64] = {"int64", "int64", 8, 64, -0x1p63, 0x1p63},
    [GRAFT_STRING] = {"string", "string", sizeof(graft_string), 0, 0, 0},
    [GRAFT_BOOL] = {"bool", "bool", 1, 8, 0, 1},
    [GRAFT_F16] = {"float16", "float16", 2, 16, -65504, 65504},
    [GRAFT_F64] = {"float64", "double", 8, 64, -DBL_MAX, DBL_MAX},
    [GRAFT_U32] = {"uint32", "uint32", 4, 32, 0, UINT32_MAX},
    [GRAFT_U64] = {"uint64", "uint64", 8, 64, 0, 0x1p64},
    [GRAFT_C64] = {"complex64", "complex64", 8, 64, 0, 0},
    [GRAFT_C128] = {"complex128", "complex128", 16, 128, 0, 0},
    [GRAFT_BF16] = {"bfloat16", "bfloat16", 2, 16, -0x1.fep127, 0x1.fep127},
    [GRAFT_F8E4M3FN] = {"float8e4m3fn", "float8e4m3fn", 1, 8, -448, 448},
    [GRAFT_F8E4M3FNUZ] = {"float8e4m3fnuz", "float8e4m3fnuz", 1, 8, -240, 240},
    [GRAFT_F8E5M2] = {"float8e5m2", "float8e5m2", 1, 8, -57344, 57344},
    [GRAFT_F8E5M2FNUZ] = {"float8e5m2fnuz", "float8e5m2fnuz", 1, 8, -57344, 57344},
    [GRAFT_U4] = {"uint4", "uint4", 1, 4, 0, 15},
    [GRAFT_I4] = {"int4", "int4", 1, 4, -8, 7},
    [GRAFT_F4E2M1] = {"float4e2m1", "float4e2m1", 1, 4, -6, 6},
    [GRAFT_F8E8M0] = {"float8e8m0", "float8e8m0", 1, 8, 0x1p-127, 0x1p127},
    [GRAFT_U2] = {"uint2", "uint2", 1, 2, 0, 3},
    [GRAFT_I2] = {"int2", "int2", 1, 2, -2, 1},
    [GRAFT_F6E2M3] = {"float6e2m3", "float6e2m3", 1, 6, -7.5, 7.5},
    [GRAFT_F6E3M2] = {"float6e3m2", "float6e3m2", 1, 6, -28, 28},
    [GRAFT_SEQUENCE] = {"sequence", "seq", sizeof(void *), 0, 0, 0},
    [GRAFT_OPTIONAL] = {"optional", "optional", sizeof(void *), 0, 0, 0},
    [GRAFT_MAP] = {"map", "map", sizeof(void *), 0, 0, 0},
};

static const type_row *row(graft_dtype dtype) {
    static const type_row none = {"undefined", "undefined", 0, 0, 0, 0};
    return (unsigned)dtype <= GRAFT_MAP && types[dtype].name ? &types[dtype] : &none;
}

const char *graft_dtype_name(graft_dtype dtype) { return row(dtype)->name; }
const char *graft_dtype_onnx_name(graft_dtype dtype) { return row(dtype)->onnx_name; }
size_t graft_dtype_size(graft_dtype dtype) { return row(dtype)->size; }
int graft_dtype_bits(graft_dtype dtype) { return row(dtype)->bits; }
double graft_dtype_lowest(graft_dtype dtype) { return row(dtype)->lowest; }
double graft_dtype_highest(graft_dtype dtype) { return row(dtype)->highest; }

size_t graft_dtype_alignment(graft_dtype dtype) {
    size_t size = graft_dtype_size(dtype);
    if (dtype == GRAFT_STRING || graft_dtype_in(dtype, GRAFT_COMPLEX)) return size / 2;
    return size ? size : 1;
}

graft_dtype graft_dtype_by_name(const char *name) {
    for (size_t t = 0; t < GRAFT_LEN(types); t++)
        if (types[t].name && strcmp(types[t].name, name) == 0) return (graft_dtype)t;
    return GRAFT_UNDEFINED;
}
