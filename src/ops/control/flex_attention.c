/* FlexAttention: attention whose scores and probabilities each pass through a subgraph. */
#include "ops/control/control.h"
#include "ops/ports.h"

enum { Q, K, V };

typedef struct {
    const graft_graph *score_mod, *prob_mod;
    graft_dtype softmax_precision;
    double scale;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, score_mod),
                                     GRAFT_FIELD(attrs, prob_mod),
                                     GRAFT_FIELD(attrs, softmax_precision),
                                     GRAFT_FIELD_OR(attrs, scale, NAN),
                                     {0}};

static graft_shape shape_of(const graft_call *c, int input) {
    return c->in[input].shape.rank < 0 ? graft_shape_of_rank(4) : c->in[input].shape;
}

/* What the subgraphs take and give. */
static graft_tensor scores_of(const graft_call *c) {
    graft_tensor scores = {((const attrs *)c->attrs)->softmax_precision, shape_of(c, Q), NULL};
    if (!scores.dtype) scores.dtype = c->in[Q].dtype == GRAFT_F64 ? GRAFT_F64 : GRAFT_F32;
    scores.shape.dims[3] = shape_of(c, K).dims[2];
    return scores;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape q = shape_of(c, Q), k = shape_of(c, K), v = shape_of(c, V);
    GRAFT_REQUIRE(c->cx, q.rank == 4 && k.rank == 4 && v.rank == 4, "the inputs need rank 4");
    bool fits =
        !graft_dims_differ(q.dims[0], k.dims[0]) && !graft_dims_differ(q.dims[3], k.dims[3]);
    for (int i = 0; i < 3; i++) fits &= !graft_dims_differ(k.dims[i], v.dims[i]);
    fits &= q.dims[1] <= 0 || k.dims[1] < 0 || (k.dims[1] && q.dims[1] % k.dims[1] == 0);
    GRAFT_REQUIRE(c->cx, fits, "the shapes %s, %s and %s do not fit each other",
                  graft_shape_text(&q).text, graft_shape_text(&k).text, graft_shape_text(&v).text);
    graft_tensor scores = scores_of(c);
    GRAFT_REQUIRE(c->cx, graft_dtype_in(scores.dtype, GRAFT_FLOAT),
                  "'softmax_precision' cannot be %s", graft_dtype_name(scores.dtype));
    for (int i = 0; i < 2; i++) {
        const graft_graph *graph = i ? a->prob_mod : a->score_mod;
        if (graph) GRAFT_TRY(graft_check_body(c, graph, i ? "prob_mod" : "score_mod", 1, 1, 0));
        if (graph && !graft_infer_subgraph(c, graph, &scores)) return graft_ctx_status(c->cx);
    }
    q.dims[3] = v.dims[3];
    return graft_declare_output(c, 0, c->in[Q].dtype, q);
}

static graft_status modify(graft_call *c, const graft_graph *graph, double *values) {
    if (!graph) return GRAFT_OK;
    graft_tensor scores = scores_of(c);
    size_t count = graft_tensor_count(&scores);
    scores.data = graft_scratch(c->cx, count, graft_dtype_size(scores.dtype));
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_narrow(&scores, GRAFT_F64, values);
    const graft_tensor *result;
    GRAFT_TRY(graft_run_graph(c, graph, &scores, &result));
    GRAFT_REQUIRE(c->cx,
                  result->dtype == scores.dtype && graft_shape_equal(&result->shape, &scores.shape),
                  "a subgraph must give %s%s", graft_dtype_name(scores.dtype),
                  graft_shape_text(&scores.shape).text);
    graft_convert(GRAFT_F64, values, result->dtype, result->data, count);
    return GRAFT_OK;
}

static void softmax(double *x, size_t n) {
    double largest = -INFINITY, sum = 0;
    for (size_t i = 0; i < n; i++) largest = fmax(largest, x[i]);
    for (size_t i = 0; i < n; i++) sum += x[i] = exp(x[i] - largest);
    for (size_t i = 0; i < n; i++) x[i] /= sum;
}

static double dot(const double *a, const double *b, size_t b_first, size_t b_step, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += a[i] * b[b_first + i * b_step];
    return sum;
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[Q].shape, scores = scores_of(c).shape;
    size_t depth = (size_t)shape.dims[3], keys = (size_t)scores.dims[3], bytes;
    size_t width = (size_t)(shape.dims[3] = c->in[V].shape.dims[3]);
    GRAFT_TRY(graft_allocate_output(c, 0, c->in[Q].dtype, shape));
    if (graft_tensor_count(&c->out[0]) == 0) return GRAFT_OK;
    GRAFT_TRY(graft_shape_bytes(c->cx, GRAFT_F64, &scores, &bytes));
    size_t rows = (size_t)graft_shape_product(&shape, 0, 3);
    size_t sharers = (size_t)(shape.dims[1] / c->in[K].shape.dims[1] * shape.dims[2]);
    const double *q = graft_input_as(c, Q, GRAFT_F64), *k = graft_input_as(c, K, GRAFT_F64);
    const double *v = graft_input_as(c, V, GRAFT_F64);
    double *s = graft_scratch(c->cx, bytes, 1);
    double scale = isnan(a->scale) ? 1 / sqrt((double)depth) : a->scale;
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t r = 0; r < rows; r++)
        for (size_t j = 0; j < keys; j++)
            s[r * keys + j] =
                scale * dot(q + r * depth, k, (r / sharers * keys + j) * depth, 1, depth);
    GRAFT_TRY(modify(c, a->score_mod, s));
    for (size_t r = 0; r < rows; r++) softmax(s + r * keys, keys);
    GRAFT_TRY(modify(c, a->prob_mod, s));
    for (size_t r = 0; r < rows; r++)
        for (size_t j = 0; j < width; j++)
            graft_store(&c->out[0], r * width + j,
                        dot(s + r * keys, v, r / sharers * keys * width + j, width, keys));
    return GRAFT_OK;
}

const graft_op graft_ops_flex_attention[] = {
    {"FlexAttention",
     GRAFT_PORTS({"Q", GRAFT_FLOAT}, {"K", GRAFT_FLOAT | GRAFT_SAME_TYPE},
                 {"V", GRAFT_FLOAT | GRAFT_SAME_TYPE}),
     GRAFT_PORTS({"Y", GRAFT_FLOAT}), fields, infer, reference, .flags = GRAFT_CONTROL_FLAGS},
    {0}};
