/* Operators that draw one number for each element. Elements 2i and 2i + 1 share counter i. */
#include "cpu/kernels/random.h"
#include "cpu/kernels/elementwise/cast.h"
#include "ops/elementwise/map.h"
#include "ops/random/stream.h"

#define BLOCK GRAFT_RANDOM_BLOCK /* elements that are drawn at a time */

typedef struct {
    double seed, low, high, mean, scale;
    graft_dtype dtype; /* unset: the input's */
    graft_ints shape;  /* if there is no input */
} attrs;

typedef struct job job;
/* Turns `n` uniform or standard normal numbers, for the elements from `first` on, into results. */
typedef void shape_fn(const job *j, double *u, size_t first, size_t n);

struct job {
    const graft_call *call;
    const attrs *attrs;
    graft_stream stream;
    shape_fn *shape;
    double ratio;
    const graft_random_kernels *kernels; /* NULL in the reference kernel */
};

static void convert(const job *j, graft_dtype to, void *dst, graft_dtype from, const void *src,
                    size_t n) {
    if (j->kernels)
        graft_cast_span(j->call->cx, to, dst, from, src, n);
    else
        graft_convert(to, dst, from, src, n);
}

static void read_input(const job *j, double *x, size_t first, size_t n) {
    const graft_tensor *in = &j->call->in[0];
    convert(j, GRAFT_F64, x, in->dtype,
            (const char *)in->data + first * graft_dtype_size(in->dtype), n);
}

/* A number that the output's type would round up to `high` becomes `low`, to keep the range open.
 */
static void uniform(const job *j, double *u, size_t first, size_t n) {
    (void)first;
    graft_dtype dtype = j->call->out[0].dtype;
    double low = j->attrs->low, high = j->attrs->high, narrow[BLOCK];
    for (size_t i = 0; i < n; i++) u[i] = low + (high - low) * u[i];
    convert(j, dtype, narrow, GRAFT_F64, u, n);
    convert(j, GRAFT_F64, u, dtype, narrow, n);
    for (size_t i = 0; i < n; i++) u[i] = u[i] >= high && low < high ? low : u[i];
}

static void normal(const job *j, double *u, size_t first, size_t n) {
    (void)first;
    double mean = j->attrs->mean, scale = j->attrs->scale;
    for (size_t i = 0; i < n; i++) u[i] = mean + scale * u[i];
}

static void bernoulli(const job *j, double *u, size_t first, size_t n) {
    double p[BLOCK];
    read_input(j, p, first, n);
    for (size_t i = 0; i < n; i++) u[i] = u[i] < p[i];
}

static void dropout(const job *j, double *u, size_t first, size_t n) {
    uint8_t *mask = j->call->out[1].data;
    double x[BLOCK];
    read_input(j, x, first, n);
    for (size_t i = 0; i < n; i++) {
        bool kept = u[i] >= j->ratio;
        if (mask) mask[first + i] = kept;
        u[i] = kept ? x[i] / (1 - j->ratio) : 0;
    }
}

/* As graft_random_kernels.draw. */
static void draw_pairs(double *u, graft_stream stream, uint64_t first, size_t n, bool is_normal) {
    for (size_t i = 0; i < n; i += 2) {
        graft_random_bits bits = graft_philox(stream, first + i / 2);
        u[i] = graft_unit(bits.low);
        u[i + 1] = graft_unit(bits.high);
        if (!is_normal) continue;
        double radius = sqrt(-2 * log(1 - u[i])), angle = 2 * M_PI * u[i + 1];
        u[i] = radius * cos(angle);
        u[i + 1] = radius * sin(angle);
    }
}

static void draw_blocks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_tensor *out = &j->call->out[0];
    double u[BLOCK];
    for (size_t first = begin; first < end; first += BLOCK) {
        size_t n = GRAFT_MIN(BLOCK, end - first);
        if (j->kernels)
            j->kernels->draw(u, j->stream, first / 2, n, j->shape == normal);
        else
            draw_pairs(u, j->stream, first / 2, n, j->shape == normal);
        j->shape(j, u, first, n);
        convert(j, out->dtype, (char *)out->data + first * graft_dtype_size(out->dtype), GRAFT_F64,
                u, n);
    }
}

static graft_status draw(graft_call *c, shape_fn *shape, double ratio) {
    const attrs *a = c->attrs;
    job j = {c,     a,     graft_next_stream(c, a->seed),
             shape, ratio, c->state ? GRAFT_KERNELS(c->cx, random) : NULL};
    graft_parallel_for(c->cx, graft_tensor_count(&c->out[0]), (size_t)4 * BLOCK, draw_blocks, &j);
    return GRAFT_OK;
}

static graft_status draw_uniform(graft_call *c) { return draw(c, uniform, 0); }
static graft_status draw_normal(graft_call *c) { return draw(c, normal, 0); }
static graft_status draw_bernoulli(graft_call *c) { return draw(c, bernoulli, 0); }

static graft_status draw_dropout(graft_call *c) {
    bool training = graft_present(&c->in[2]) && graft_load_int(&c->in[2], 0);
    double ratio = !training ? 0 : graft_present(&c->in[1]) ? graft_load(&c->in[1], 0) : 0.5;
    GRAFT_REQUIRE(c->cx, ratio >= 0 && ratio < 1, "ratio is %g, outside [0, 1)", ratio);
    return draw(c, dropout, ratio);
}

/* The same kernel, which a state tells to use vectors. */
static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "random_philox", *(graft_kernel_fn *const *)c->variant, 1);
    return graft_ctx_status(c->cx);
}

static graft_status declare(graft_call *c, uint64_t types) {
    const attrs *a = c->attrs;
    const graft_tensor *like = &c->in[0];
    graft_dtype dtype = a->dtype ? a->dtype : like->dtype;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(dtype, types), "cannot draw numbers of type %s",
                  graft_dtype_name(dtype));
    for (size_t i = 0; i < a->shape.len; i++)
        GRAFT_REQUIRE(c->cx, a->shape.data[i] >= 0, "shape has a negative dimension");
    return graft_declare_output(
        c, 0, dtype, graft_present(like) ? like->shape : graft_shape_from(c->cx, a->shape));
}

static graft_status infer_real(graft_call *c) { return declare(c, GRAFT_FLOAT); }
static graft_status infer_bernoulli(graft_call *c) {
    return declare(c, GRAFT_NUMERIC | GRAFT_BOOLEAN);
}

static graft_status infer_dropout(graft_call *c) {
    for (int k = 1; k <= 2; k++)
        GRAFT_REQUIRE(c->cx,
                      !graft_present(&c->in[k]) || !graft_shape_is_static(&c->in[k].shape) ||
                          graft_tensor_count(&c->in[k]) == 1,
                      "%s must be one value", k == 1 ? "ratio" : "training_mode");
    GRAFT_TRY(graft_declare_output(c, 1, GRAFT_BOOL, c->in[0].shape));
    return graft_infer_same(c);
}

#define SHARED GRAFT_SEED_FIELD(attrs), GRAFT_FIELD(attrs, dtype), GRAFT_FIELD(attrs, shape)
static const graft_field uniform_fields[] = {
    SHARED, GRAFT_FIELD(attrs, low), GRAFT_FIELD_OR(attrs, high, 1), {0}};
static const graft_field normal_fields[] = {
    SHARED, GRAFT_FIELD(attrs, mean), GRAFT_FIELD_OR(attrs, scale, 1), {0}};
static const graft_field bernoulli_fields[] = {SHARED, {0}};
static const graft_field dropout_fields[] = {GRAFT_SEED_FIELD(attrs), {0}};

#define REAL (GRAFT_FLOAT | GRAFT_FLOAT8)
#define DRAWN(kernel)                                   \
    kernel, prepare, &(graft_kernel_fn *const){kernel}, \
        .flags = GRAFT_OP_RANDOM | GRAFT_OP_ANY_SHAPE
static const graft_port like[] = {{"like", GRAFT_ANY_TENSOR | GRAFT_SHAPE_ONLY | GRAFT_MAY_OMIT},
                                  {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};

const graft_op graft_ops_random[] = {
    {"RandomUniform", like, result, uniform_fields, infer_real, DRAWN(draw_uniform)},
    {"RandomNormal", like, result, normal_fields, infer_real, DRAWN(draw_normal)},
    {"Bernoulli", GRAFT_PORTS({"p", GRAFT_FLOAT}), result, bernoulli_fields, infer_bernoulli,
     DRAWN(draw_bernoulli)},
    {"Dropout",
     GRAFT_PORTS({"x", REAL}, {"ratio", REAL | GRAFT_MAY_OMIT},
                 {"training_mode", GRAFT_BOOLEAN | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"y", REAL}, {"mask", GRAFT_BOOLEAN | GRAFT_MAY_OMIT}), dropout_fields,
     infer_dropout, DRAWN(draw_dropout)},
    {0}};
