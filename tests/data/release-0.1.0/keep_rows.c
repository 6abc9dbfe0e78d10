/* A plugin with its own kernel: example::KeepRows keeps the rows whose sum is above `threshold`. */
#include <graft/plugin.h>
#include <string.h>

typedef struct attrs {
    double threshold;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, threshold), {0}};

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "threshold", graft_onnx_float(src, "threshold", 0));
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    graft_shape x = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x.rank == 2, "x has rank %d, not 2", x.rank);
    return graft_declare_output(c, 0, c->in[0].dtype, (graft_shape){2, {GRAFT_UNKNOWN, x.dims[1]}});
}

static void mark_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const graft_call *c = ((void **)arg)[0];
    bool *keep = ((void **)arg)[1];
    size_t width = (size_t)c->in[0].shape.dims[1];
    for (size_t row = begin; row < end; row++) {
        double sum = 0;
        for (size_t i = 0; i < width; i++) sum += graft_load(&c->in[0], row * width + i);
        keep[row] = sum > ((const attrs *)c->attrs)->threshold;
    }
}

static graft_status kernel(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    size_t rows = (size_t)x->shape.dims[0];
    size_t bytes = (size_t)x->shape.dims[1] * graft_dtype_size(x->dtype);
    bool *keep = graft_scratch(c->cx, rows, sizeof *keep);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, rows, 256, mark_rows, (void *[]){c, keep});

    graft_shape shape = {2, {0, x->shape.dims[1]}};
    for (size_t row = 0; row < rows; row++) shape.dims[0] += keep[row];
    GRAFT_TRY(graft_allocate_output(c, 0, x->dtype, shape));
    for (size_t row = 0, kept = 0; row < rows && bytes; row++)
        if (keep[row])
            memcpy((char *)c->out[0].data + kept++ * bytes, (char *)x->data + row * bytes, bytes);
    return GRAFT_OK;
}

static const graft_op ops[] = {{"KeepRows", GRAFT_PORTS({"x", GRAFT_NUMERIC}),
                                GRAFT_PORTS({"y", GRAFT_NUMERIC}), fields, infer, kernel,
                                .flags = GRAFT_OP_DYNAMIC},
                               {0}};
static const graft_plugin plugins[] = {{"example::1::KeepRows", "KeepRows", .parse = parse}, {0}};
GRAFT_EXPORT_LIBRARY(plugins, ops)
