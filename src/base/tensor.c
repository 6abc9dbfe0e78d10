#include "base/tensor.h"
#include "base/ctx.h"
#include "base/dtype.h"
#include "base/shape.h"
#include <string.h>

size_t graft_tensor_count(const graft_tensor *tensor) {
    int64_t count = graft_shape_product(&tensor->shape, 0, tensor->shape.rank);
    return count < 0 ? 0 : (size_t)count;
}

size_t graft_tensor_bytes(const graft_tensor *tensor) {
    return graft_tensor_count(tensor) * graft_dtype_size(tensor->dtype);
}

graft_status graft_tensor_check(graft_ctx *cx, const graft_tensor *tensor) {
    size_t bytes;
    GRAFT_REQUIRE(cx, tensor, "the tensor is NULL");
    GRAFT_REQUIRE(cx, graft_dtype_size(tensor->dtype), "%d is no element type", (int)tensor->dtype);
    GRAFT_TRY(graft_shape_bytes(cx, tensor->dtype, &tensor->shape, &bytes));
    GRAFT_REQUIRE(cx, tensor->data || bytes == 0, "its data is NULL");
    if (!graft_dtype_in(tensor->dtype, GRAFT_CONTAINER)) return GRAFT_OK;
    int64_t len = tensor->shape.rank == 1 ? tensor->shape.dims[0] : -1;
    bool fits = tensor->dtype == GRAFT_MAP
                    ? len == 2
                    : len >= 0 && (tensor->dtype == GRAFT_SEQUENCE || len <= 1);
    GRAFT_REQUIRE(cx, fits, "a %s cannot have the shape %s", graft_dtype_name(tensor->dtype),
                  graft_shape_text(&tensor->shape).text);
    return GRAFT_OK;
}

static graft_tensor *copy_shallow(graft_ctx *cx, graft_arena *arena, const graft_tensor *tensor) {
    graft_tensor *copy = graft_arena_copy(cx, arena, tensor, sizeof *tensor);
    if (copy) copy->data = graft_arena_copy(cx, arena, tensor->data, graft_tensor_bytes(tensor));
    return copy && copy->data ? copy : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
static graft_tensor *clone(graft_ctx *cx, graft_arena *arena, const graft_tensor *tensor,
                           int depth) {
    if (depth > cx->options->max_depth) {
        graft_fail(cx, GRAFT_LIMIT, "containers nest past the limit max_depth");
        return NULL;
    }
    if (graft_tensor_check(cx, tensor) != GRAFT_OK) return NULL;
    graft_tensor *copy = copy_shallow(cx, arena, tensor);
    if (!copy) return NULL;
    size_t count = graft_tensor_count(copy);
    for (size_t i = 0; copy->dtype == GRAFT_STRING && i < count; i++) {
        graft_string *text = (graft_string *)copy->data + i;
        text->data = graft_arena_copy(cx, arena, text->data, text->len);
        if (!text->data) return NULL;
    }
    for (size_t i = 0; graft_dtype_in(copy->dtype, GRAFT_CONTAINER) && i < count; i++) {
        graft_items(copy)[i] = clone(cx, arena, graft_items(copy)[i], depth + 1);
        if (!graft_items(copy)[i]) return NULL;
    }
    return copy;
}

graft_tensor *graft_tensor_clone(graft_ctx *cx, graft_arena *arena, const graft_tensor *tensor) {
    return clone(cx, arena, tensor, 0);
}

const graft_tensor *graft_tensor_box(graft_ctx *cx, const graft_tensor *tensor) {
    return copy_shallow(cx, cx->results ? cx->results : &cx->scratch, tensor);
}
