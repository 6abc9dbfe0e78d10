/* There are kernels among the four wide types, and between each narrow type and the next wider. Any
 * other pair goes by way of those, a tile at a time. */
#include "cpu/kernels/elementwise/cast.h"
#include "base/os/pool.h"
#include "base/tensor.h"

#define TILE 512

graft_dtype graft_wider_type(graft_dtype dtype) {
    switch (dtype) {
    case GRAFT_U8:
    case GRAFT_I8:
    case GRAFT_U16:
    case GRAFT_I16: return GRAFT_I32;
    case GRAFT_U32:
    case GRAFT_I32: return GRAFT_I64;
    case GRAFT_F16:
    case GRAFT_BF16: return GRAFT_F32;
    case GRAFT_F32: return GRAFT_F64;
    default: return GRAFT_UNDEFINED;
    }
}

/* A type on the way that changes no result, or undefined. Float32 would round a wider type twice.
 */
static graft_dtype way(graft_dtype from, graft_dtype to) {
    if (from == GRAFT_BOOL) return GRAFT_I32;
    if (graft_dtype_size(from) < 4 || from == GRAFT_U32) return graft_wider_type(from);
    if (to == GRAFT_U32 || graft_wider_type(to) == GRAFT_I32) return GRAFT_I32;
    return to == GRAFT_F16 && from != GRAFT_F64 ? GRAFT_F32 : GRAFT_UNDEFINED;
}

/* NOLINTNEXTLINE(misc-no-recursion): each step of the way is a shorter one */
void graft_cast_span(const graft_ctx *cx, graft_dtype to, void *dst, graft_dtype from,
                     const void *src, size_t count) {
    bool listed = from != to && from < GRAFT_CAST_TYPES && to < GRAFT_CAST_TYPES;
    graft_span_fn *direct = listed ? GRAFT_KERNELS(cx, cast)->direct[from][to] : NULL;
    if (direct) {
        direct(&(graft_span){dst, {src}, {1}, count, NULL});
        return;
    }
    graft_dtype via = listed ? way(from, to) : GRAFT_UNDEFINED;
    if (via == GRAFT_UNDEFINED || via == from || via == to) {
        graft_convert(to, dst, from, src, count);
        return;
    }
    _Alignas(GRAFT_ALIGN) graft_number tile[TILE];
    for (size_t i = 0; i < count; i += TILE) {
        size_t n = GRAFT_MIN(TILE, count - i);
        graft_cast_span(cx, via, tile, from, (const char *)src + i * graft_dtype_size(from), n);
        graft_cast_span(cx, to, (char *)dst + i * graft_dtype_size(to), via, tile, n);
    }
}

typedef struct job {
    const graft_ctx *cx;
    graft_dtype to, from;
    char *dst;
    const char *src;
} job;

static void cast_range(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    graft_cast_span(j->cx, j->to, j->dst + begin * graft_dtype_size(j->to), j->from,
                    j->src + begin * graft_dtype_size(j->from), end - begin);
}

void graft_cast(graft_ctx *cx, graft_dtype to, void *dst, graft_dtype from, const void *src,
                size_t count) {
    const size_t grain = 32768;
    graft_parallel_for(cx, count, grain, cast_range, &(job){cx, to, from, dst, src});
}

const void *graft_cast_input(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype) {
    if (tensor->dtype == dtype || !tensor->data ||
        (uintptr_t)tensor->data % graft_dtype_alignment(tensor->dtype))
        return graft_widen(cx, tensor, dtype);
    size_t count = graft_tensor_count(tensor);
    void *wide = graft_scratch(cx, count, graft_dtype_size(dtype));
    if (wide) graft_cast(cx, dtype, wide, tensor->dtype, tensor->data, count);
    return wide;
}

void graft_cast_output(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype,
                       const void *wide) {
    if (tensor->data && wide != tensor->data)
        graft_cast(cx, tensor->dtype, tensor->data, dtype, wide, graft_tensor_count(tensor));
}
