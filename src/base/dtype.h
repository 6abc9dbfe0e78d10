/* Element types, and conversion between them. Nothing here needs aligned data. */
#ifndef GRAFT_BASE_DTYPE_H
#define GRAFT_BASE_DTYPE_H

#include <graft/plugin.h>

#define GRAFT_FLOAT8                                                                        \
    (GRAFT_TYPE(GRAFT_F8E4M3FN) | GRAFT_TYPE(GRAFT_F8E4M3FNUZ) | GRAFT_TYPE(GRAFT_F8E5M2) | \
     GRAFT_TYPE(GRAFT_F8E5M2FNUZ))
#define GRAFT_FLOAT6 (GRAFT_TYPE(GRAFT_F6E2M3) | GRAFT_TYPE(GRAFT_F6E3M2))
#define GRAFT_NARROW_FLOAT \
    (GRAFT_FLOAT8 | GRAFT_FLOAT6 | GRAFT_TYPE(GRAFT_F4E2M1) | GRAFT_TYPE(GRAFT_F8E8M0))
#define GRAFT_NARROW_INTEGER \
    (GRAFT_TYPE(GRAFT_U4) | GRAFT_TYPE(GRAFT_I4) | GRAFT_TYPE(GRAFT_U2) | GRAFT_TYPE(GRAFT_I2))
#define GRAFT_COMPLEX (GRAFT_TYPE(GRAFT_C64) | GRAFT_TYPE(GRAFT_C128))
#define GRAFT_CONTAINER (GRAFT_ANY & ~GRAFT_ANY_TENSOR)
/* What graft_load and graft_store serve. */
#define GRAFT_SCALAR_TYPES \
    (GRAFT_NUMERIC | GRAFT_NARROW_FLOAT | GRAFT_NARROW_INTEGER | GRAFT_TYPE(GRAFT_BOOL))

static inline bool graft_dtype_in(graft_dtype dtype, uint64_t mask) {
    return (unsigned)dtype <= GRAFT_MAP && (mask & GRAFT_TYPE(dtype));
}
static inline bool graft_dtype_is_float(graft_dtype dtype) {
    return graft_dtype_in(dtype, GRAFT_FLOAT | GRAFT_NARROW_FLOAT);
}

int graft_dtype_bits(graft_dtype dtype); /* that an element takes in an ONNX file */
size_t graft_dtype_alignment(graft_dtype dtype);
const char *graft_dtype_onnx_name(graft_dtype dtype); /* "float", "double", "int64" */
graft_dtype graft_dtype_by_name(const char *name);    /* as graft_dtype_name spells it */

/* The least and greatest finite values. Those of 64-bit integers are rounded. */
double graft_dtype_lowest(graft_dtype dtype);
double graft_dtype_highest(graft_dtype dtype);

/* The floats of 16 bits or fewer. Encoding rounds to nearest even. Past the greatest finite value
 * it gives that value if `saturate`, else infinity, or NaN where the type has no infinity. */
double graft_decode_float(graft_dtype dtype, uint32_t bits);
uint32_t graft_encode_float(graft_dtype dtype, double value, bool saturate);

/* Converts `count` elements as graft_load and graft_store would, but exactly between integers. The
 * 8-bit floats saturate. A float that no 64-bit integer holds saturates, and NaN gives 0. */
void graft_convert(graft_dtype to, void *dst, graft_dtype from, const void *src, size_t count);

/* For reference kernels that are written once, in one wide type.
 *
 * graft_widen gives a tensor's elements in `dtype`: its own data if it has that type, else a copy
 * in scratch memory. graft_wide_output gives space for an output in `dtype` likewise, and
 * graft_narrow then stores that space in the output. Both are NULL on failure. */
const void *graft_widen(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype);
void *graft_wide_output(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype);
void graft_narrow(const graft_tensor *tensor, graft_dtype dtype, const void *wide);

#endif
