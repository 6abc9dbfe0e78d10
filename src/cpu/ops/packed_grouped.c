/* PackedGroupedMatMul: GroupedMatMul in float32, by weights that a pass has packed group by group:
 * floats as for graft_gemm, or bytes as a graft_narrow_matrix. */
#include "cpu/kernels/gemm/gemm_narrow.h"
#include "ops/matrix/grouped_matmul.h"

typedef struct attrs {
    int64_t groups, k, n;
    int64_t format, group, scale_size, zero_size; /* as in graft_narrow_matrix */
    bool rounds_x;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, groups),    GRAFT_FIELD(attrs, k),        GRAFT_FIELD(attrs, n),
    GRAFT_FIELD(attrs, format),    GRAFT_FIELD(attrs, group),    GRAFT_FIELD(attrs, scale_size),
    GRAFT_FIELD(attrs, zero_size), GRAFT_FIELD(attrs, rounds_x), {0}};

static bool is_narrow(const graft_call *c) {
    return c->in[GRAFT_GROUPED_WEIGHTS].dtype == GRAFT_U8;
}

static graft_narrow_matrix narrow_matrix(const attrs *a) {
    return (graft_narrow_matrix){.format = (graft_weight_format)a->format,
                                 .k = (size_t)a->k,
                                 .n = (size_t)a->n,
                                 .group = (size_t)a->group,
                                 .scale_size = (size_t)a->scale_size,
                                 .zero_size = (size_t)a->zero_size,
                                 .rounds_a = a->rounds_x};
}

/* The elements of one group; 0 if the attributes describe no weights. */
static size_t group_length(const graft_call *c) {
    const attrs *a = c->attrs;
    graft_narrow_matrix w = narrow_matrix(a);
    if (a->k <= 0 || a->n <= 0 || a->n > GRAFT_MAX_SIZE / a->k || a->format < 0) return 0;
    if (!is_narrow(c)) return graft_gemm_packed_size(c->cx, w.k, w.n);
    return graft_narrow_is_valid(&w) ? graft_narrow_bytes(c->cx, &w) : 0;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    int64_t length = (int64_t)group_length(c);
    GRAFT_REQUIRE(c->cx, length > 0 && a->groups > 0, "the attributes describe no weights");
    GRAFT_TRY(graft_require_shape(c, GRAFT_GROUPED_WEIGHTS, GRAFT_SHAPE(a->groups, length)));
    return graft_infer_grouped(c, a->groups, a->k, a->n);
}

static void multiply(graft_call *c, graft_gemm *g, size_t group, void *arg) {
    const void *weights = c->in[GRAFT_GROUPED_WEIGHTS].data;
    size_t first = group * *(const size_t *)arg;
    if (is_narrow(c)) {
        graft_narrow_matrix w = narrow_matrix(c->attrs);
        graft_gemm narrow = *g;
        w.data = (const char *)weights + first;
        narrow.narrow = &w;
        graft_gemm_narrow(c->cx, &narrow, NULL);
    } else {
        g->b = (const float *)weights + first;
        graft_gemm_parallel(c->cx, g);
    }
}

static graft_status run(graft_call *c) {
    size_t length = group_length(c);
    return graft_multiply_by_group(c, (size_t)((const attrs *)c->attrs)->groups, multiply, &length);
}

#define F32 GRAFT_TYPE(GRAFT_F32)

const graft_op graft_ops_packed_grouped[] = {
    {"PackedGroupedMatMul",
     GRAFT_PORTS({"input", F32}, {"weights", F32 | GRAFT_TYPE(GRAFT_U8)},
                 {"group_indices", GRAFT_INDEX}, {"bias", F32 | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output", F32}), fields, infer, run, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
