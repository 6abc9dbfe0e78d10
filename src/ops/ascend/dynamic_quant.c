/* DynamicQuant: each row to int8, with the scale that takes its largest magnitude to 127. */
#include "cpu/kernels/elementwise/ascend.h"
#include "ops/ascend/ascend.h"

enum { X, SMOOTH, GROUPS };
enum { Y, SCALE };

/* torch_npu writes an absent input as an empty constant, of any type. */
static bool given(const graft_tensor *t) {
    return graft_present(t) && graft_shape_product(&t->shape, 0, t->shape.rank) != 0;
}

static graft_status check_smoothing(graft_call *c) {
    const graft_tensor *x = &c->in[X], *smooth = &c->in[SMOOTH], *groups = &c->in[GROUPS];
    int64_t width = x->shape.dims[x->shape.rank - 1];
    if (!graft_shape_is_static(&smooth->shape) || !graft_shape_is_static(&groups->shape))
        return GRAFT_OK; /* either may yet turn out to be absent */
    GRAFT_REQUIRE(c->cx, given(smooth) || !given(groups) || width == 0,
                  "'group_index' needs 'smooth_scales'");
    if (!given(smooth)) return GRAFT_OK;
    GRAFT_REQUIRE(c->cx, smooth->dtype == x->dtype, "'smooth_scales' is %s, but 'x' is %s",
                  graft_dtype_name(smooth->dtype), graft_dtype_name(x->dtype));
    if (!given(groups)) return graft_require_shape(c, SMOOTH, GRAFT_SHAPE(width));
    GRAFT_REQUIRE(c->cx, graft_dtype_in(groups->dtype, GRAFT_INDEX),
                  "input 'group_index' cannot be %s", graft_dtype_name(groups->dtype));
    GRAFT_TRY(graft_require_shape(c, GROUPS, GRAFT_SHAPE(GRAFT_UNKNOWN)));
    return graft_require_shape(c, SMOOTH, GRAFT_SHAPE(groups->shape.dims[0], width));
}

static graft_status infer(graft_call *c) {
    graft_shape shape = c->in[X].shape;
    GRAFT_REQUIRE(c->cx, shape.rank >= 2, "x has rank %d, not 2 or more", shape.rank);
    GRAFT_REQUIRE(c->cx, shape.dims[shape.rank - 1] != 0, "the rows of x are empty");
    GRAFT_TRY(check_smoothing(c));
    GRAFT_TRY(graft_declare_output(c, Y, GRAFT_I8, shape));
    shape.rank--;
    return graft_declare_output(c, SCALE, GRAFT_F32, shape);
}

static float quantize_row(int8_t *y, const float *x, const float *smooth, size_t count) {
    float most = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(x[i] * smooth[i])) return NAN;
        most = fmaxf(most, fabsf(x[i] * smooth[i]));
    }
    float scale = most * (1.0f / 127);
    if (scale == 0 || isinf(scale)) return scale;
    for (size_t i = 0; i < count; i++) /* a subnormal scale is coarse enough to need the clamp */
        y[i] = (int8_t)fmaxf(-128, fminf(rintf(x[i] * smooth[i] / scale), 127));
    return scale;
}

typedef struct job {
    graft_quantize_row_fn *quantize_row;
    const float *x, *smooth;
    const size_t *group_of; /* by row; NULL if there is one group */
    size_t width;
    int8_t *y;
    float *scale;
} job;

static void quantize_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t row = begin, at = begin * j->width; row < end; row++, at += j->width) {
        const float *smooth = j->smooth + (j->group_of ? j->group_of[row] * j->width : 0);
        j->scale[row] = j->quantize_row(j->y + at, j->x + at, smooth, j->width);
    }
}

static graft_status find_groups(graft_call *c, size_t rows, job *j) {
    size_t *group_of = graft_scratch(c->cx, rows, sizeof *group_of), row = 0;
    GRAFT_TRY(graft_ctx_status(c->cx));
    int64_t end = 0;
    for (size_t e = 0; e < graft_tensor_count(&c->in[GROUPS]); e++) {
        int64_t begin = end;
        end = graft_load_int(&c->in[GROUPS], e);
        GRAFT_REQUIRE(c->cx, end >= begin, "'group_index' falls from %" PRId64 " to %" PRId64,
                      begin, end);
        while (row < GRAFT_MIN((size_t)end, rows)) group_of[row++] = e;
    }
    GRAFT_REQUIRE(c->cx, row == rows, "'group_index' ends at %zu, but x has %zu rows", row, rows);
    j->group_of = group_of;
    return GRAFT_OK;
}

static const float *smoothing(graft_call *c, size_t width) {
    if (given(&c->in[SMOOTH])) return graft_widen(c->cx, &c->in[SMOOTH], GRAFT_F32);
    float *ones = graft_scratch(c->cx, width, sizeof *ones);
    for (size_t i = 0; ones && i < width; i++) ones[i] = 1;
    return ones;
}

static graft_status quantize(graft_call *c, graft_quantize_row_fn *kernel) {
    size_t rows = graft_tensor_count(&c->out[SCALE]);
    size_t width = graft_tensor_count(&c->in[X]) / rows;
    job j = {kernel,
             graft_widen(c->cx, &c->in[X], GRAFT_F32),
             smoothing(c, width),
             NULL,
             width,
             c->out[Y].data,
             c->out[SCALE].data};
    GRAFT_TRY(graft_ctx_status(c->cx));
    if (given(&c->in[GROUPS])) GRAFT_TRY(find_groups(c, rows, &j));
    graft_parallel_for(c->cx, rows, graft_grain(4 * width), quantize_rows, &j);
    for (size_t row = 0; row < rows; row++) {
        if (j.scale[row] == 0)
            return graft_fail(c->cx, GRAFT_UNSUPPORTED,
                              "row %zu is all zero, for which the result is not specified: its "
                              "scale is 0, and CANN's formula divides 0 by 0",
                              row);
        GRAFT_REQUIRE(c->cx, isfinite(j.scale[row]), "row %zu holds NaN or infinity", row);
    }
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) { return quantize(c, quantize_row); }

static graft_status fast(graft_call *c) {
    return quantize(c, GRAFT_KERNELS(c->cx, ascend)->quantize_row);
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "dynamic_quant_f32", fast, 0);
    return graft_ctx_status(c->cx);
}

#define OPTIONAL (GRAFT_SCALAR_TYPES | GRAFT_MAY_OMIT)
const graft_op graft_ops_dynamic_quant[] = {
    {"DynamicQuant",
     GRAFT_PORTS({"x", GRAFT_ASCEND_FLOAT}, {"smooth_scales", OPTIONAL}, {"group_index", OPTIONAL}),
     GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_I8)}, {"scale", GRAFT_TYPE(GRAFT_F32)}), NULL, infer,
     reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
