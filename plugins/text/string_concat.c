#include "text.h"

/* Counting from the last axis, as broadcasting does. */
static int64_t dim_from_end(const graft_shape *shape, int i) {
    return i < shape->rank ? shape->dims[shape->rank - 1 - i] : 1;
}

graft_status concat_infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *y = &c->in[1].shape;
    graft_shape z = {.rank = x->rank > y->rank ? x->rank : y->rank};
    for (int i = 0; i < z.rank; i++) {
        int64_t a = dim_from_end(x, i), b = dim_from_end(y, i);
        GRAFT_REQUIRE(c->cx, a == b || a == 1 || b == 1,
                      "dimensions %lld and %lld do not broadcast", (long long)a, (long long)b);
        z.dims[z.rank - 1 - i] = a == 1 ? b : a;
    }
    return graft_declare_output(c, 0, GRAFT_STRING, z);
}

/* Where the elements that broadcast to one row of the result lie. */
typedef struct row {
    const graft_string *at;
    size_t step;
} row;

static row broadcast_row(const graft_tensor *x, const graft_shape *to, int64_t index) {
    int64_t at = 0, stride = dim_from_end(&x->shape, 0);
    for (int i = 1; i < x->shape.rank; i++) {
        at += index % dim_from_end(&x->shape, i) * stride;
        stride *= dim_from_end(&x->shape, i);
        index /= dim_from_end(to, i);
    }
    return (row){(const graft_string *)x->data + at, dim_from_end(&x->shape, 0) > 1};
}

static char *append(char *to, graft_string text) {
    return text.len ? (char *)memcpy(to, text.data, text.len) + text.len : to;
}

graft_status concat_run(graft_call *c) {
    const graft_shape *shape = &c->out[0].shape;
    size_t width = (size_t)dim_from_end(shape, 0), rows = graft_tensor_count(&c->out[0]) / width;
    graft_string *z = c->out[0].data;
    for (int64_t r = 0; r < (int64_t)rows; r++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        row x = broadcast_row(&c->in[0], shape, r), y = broadcast_row(&c->in[1], shape, r);
        size_t size = 0;
        for (size_t i = 0; i < width; i++) size += x.at[i * x.step].len + y.at[i * y.step].len;
        char *end = graft_result_memory(c->cx, size);
        if (!end) return graft_ctx_status(c->cx);
        for (size_t i = 0; i < width; i++) {
            char *start = end;
            end = append(append(start, x.at[i * x.step]), y.at[i * y.step]);
            *z++ = (graft_string){start, (size_t)(end - start)};
        }
    }
    return GRAFT_OK;
}
