/* LinearAttention: each head keeps a matrix, which every token decays, corrects and reads. The
 * specification has it computed in float32. */
#include "cpu/kernels/attention/delta_rule.h"
#include "ops/ports.h"

enum { Q, K, V, PAST, DECAY, BETA };

typedef struct {
    int64_t q_num_heads, kv_num_heads, v_num_heads; /* the second may be left to the keys' width */
    double scale;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, q_num_heads),
                                     GRAFT_FIELD(attrs, kv_num_heads),
                                     GRAFT_FIELD(attrs, v_num_heads),
                                     GRAFT_FIELD(attrs, scale),
                                     {0}};

static int64_t state_heads(const attrs *a) {
    return a->v_num_heads ? a->v_num_heads : a->kv_num_heads;
}
static int64_t output_heads(const attrs *a) { return GRAFT_MAX(a->v_num_heads, a->q_num_heads); }

static graft_status check_heads(graft_ctx *cx, const attrs *a) {
    if (a->kv_num_heads == 0 && a->v_num_heads > 0) {
        GRAFT_REQUIRE(
            cx,
            a->q_num_heads > 0 && output_heads(a) <= INT32_MAX &&
                output_heads(a) % GRAFT_MIN(a->q_num_heads, a->v_num_heads) == 0,
            "the heads of the queries must be a multiple of those of the values, or divide them");
        return GRAFT_OK;
    }
    GRAFT_REQUIRE(cx,
                  a->kv_num_heads > 0 && a->q_num_heads > 0 && a->q_num_heads <= INT32_MAX &&
                      a->q_num_heads % a->kv_num_heads == 0,
                  "'q_num_heads' must be a positive multiple of 'kv_num_heads'");
    GRAFT_REQUIRE(cx,
                  a->v_num_heads == 0 ||
                      (a->v_num_heads > 0 && a->v_num_heads <= INT32_MAX &&
                       a->q_num_heads == a->kv_num_heads && a->v_num_heads % a->kv_num_heads == 0),
                  "'v_num_heads' must be a multiple of equal numbers of query and key heads");
    return GRAFT_OK;
}

static int64_t width_of(const graft_tensor *x) {
    return x->shape.rank == 3 ? x->shape.dims[2] : -1;
}

static int64_t head_width(graft_call *c, int input, int64_t heads) {
    int64_t width = width_of(&c->in[input]);
    if (width == 0 || (width > 0 && width % heads))
        graft_fail(c->cx, GRAFT_INVALID, "a width of %lld does not hold %lld heads",
                   (long long)width, (long long)heads);
    return width > 0 ? width / heads : GRAFT_UNKNOWN;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_ctx *cx = c->cx;
    GRAFT_TRY(check_heads(cx, a));
    GRAFT_REQUIRE(cx, c->in[Q].shape.rank == 3, "the query must have rank 3");
    int64_t batch = c->in[Q].shape.dims[0], length = c->in[Q].shape.dims[1], heads = state_heads(a);
    int64_t dk = head_width(c, Q, a->q_num_heads), dv = head_width(c, V, heads);
    int64_t decays = width_of(&c->in[DECAY]) == heads ? heads : graft_dim_mul(cx, heads, dk);
    graft_shape state = GRAFT_SHAPE(batch, heads, dk, dv);
    int64_t k_heads = a->kv_num_heads ? a->kv_num_heads
                      : dk > 0        ? head_width(c, K, dk)
                                      : GRAFT_UNKNOWN;
    GRAFT_REQUIRE(cx, k_heads <= 0 || heads % k_heads == 0,
                  "the heads of the keys do not divide those of the values");
    graft_require_shape(c, K, GRAFT_SHAPE(batch, length, graft_dim_mul(cx, k_heads, dk)));
    graft_require_shape(c, V, GRAFT_SHAPE(batch, length, GRAFT_UNKNOWN));
    graft_require_shape(c, PAST, state);
    graft_require_shape(c, DECAY, GRAFT_SHAPE(batch, length, decays));
    graft_require_shape(c, BETA,
                        GRAFT_SHAPE(batch, length, width_of(&c->in[BETA]) == 1 ? 1 : heads));
    GRAFT_TRY(graft_ctx_status(cx));
    graft_dtype kept = c->in[graft_present(&c->in[PAST]) ? PAST : Q].dtype;
    graft_declare_output(c, 1, kept, state);
    graft_declare_output(c, 2, kept, GRAFT_SHAPE(batch, length, heads, dk, dv));
    return graft_declare_output(c, 0, c->in[Q].dtype,
                                GRAFT_SHAPE(batch, length, graft_dim_mul(cx, output_heads(a), dv)));
}

typedef struct job {
    size_t length, q_heads, k_heads, heads, y_heads, dk, dv, decays, betas;
    float scale;
    const float *q, *k, *v, *past, *decay, *beta;
    float *y, *present, *states, *updates;
    const graft_delta_rule_kernels *kernels;
} job;

/* y = x S */
static void read_state(const job *j, float *restrict y, const float *x, const float *restrict s) {
    memset(y, 0, j->dv * sizeof *y);
    for (size_t i = 0; i < j->dk; i++)
        for (size_t n = 0; n < j->dv; n++) y[n] += x[i] * s[i * j->dv + n];
}

static void update_state(const job *j, size_t token, size_t head, float *restrict s,
                         float *restrict u) {
    size_t dk = j->dk, dv = j->dv, each = j->decays / j->heads;
    const float *k = j->k + (token * j->k_heads + head * j->k_heads / j->heads) * dk;
    const float *v = j->v + (token * j->heads + head) * dv;
    for (size_t i = 0; j->decay && i < dk; i++) {
        float factor = expf(j->decay[token * j->decays + head * each + i % each]);
        for (size_t n = 0; n < dv; n++) s[i * dv + n] *= factor;
    }
    if (j->beta) {
        float beta = j->beta[token * j->betas + head % j->betas];
        read_state(j, u, k, s);
        for (size_t n = 0; n < dv; n++) u[n] = beta * (v[n] - u[n]);
    } else {
        memcpy(u, v, dv * sizeof *u);
    }
    for (size_t i = 0; i < dk; i++)
        for (size_t n = 0; n < dv; n++) s[i * dv + n] += k[i] * u[n];
}

static void run_heads(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    size_t size = j->dk * j->dv, readers = j->y_heads / j->heads;
    for (size_t item = begin; item < end; item++) {
        size_t head = item % j->heads, first = item / j->heads * j->length;
        float *s = j->present + item * size;
        for (size_t i = 0; i < size; i++) s[i] = j->past ? j->past[item * size + i] : 0;
        for (size_t token = first; token < first + j->length; token++) {
            update_state(j, token, head, s, j->updates + (size_t)worker * j->dv);
            if (j->states)
                memcpy(j->states + (token * j->heads + head) * size, s, size * sizeof *s);
            for (size_t h = head * readers; h < (head + 1) * readers; h++) {
                float *y = j->y + (token * j->y_heads + h) * j->dv;
                read_state(j, y, j->q + (token * j->q_heads + h * j->q_heads / j->y_heads) * j->dk,
                           s);
                for (size_t n = 0; n < j->dv; n++) y[n] *= j->scale;
            }
        }
    }
}

/* A worker's `updates` hold the factors of decay. */
static void run_heads_in_vectors(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    size_t size = j->dk * j->dv, each = j->decays / j->heads;
    float *decays = j->updates + (size_t)worker * j->dk;
    graft_delta_step s = {j->dk, j->dv, .decays = decays, .readers = j->y_heads / j->heads,
                          .scale = j->scale};
    for (size_t item = begin; item < end; item++) {
        size_t head = item % j->heads, first = item / j->heads * j->length;
        s.to = j->present + item * size;
        s.from = j->past ? j->past + item * size : memset(s.to, 0, size * sizeof *s.to);
        for (size_t token = first; token < first + j->length; token++, s.from = s.to) {
            const float *logs = j->decay ? j->decay + token * j->decays + head * each : NULL;
            decays[0] = logs ? expf(logs[0]) : 1;
            if (logs && each > 1)
                for (size_t i = 1; i < j->dk; i++) decays[i] = expf(logs[i]);
            else
                for (size_t i = 1; i < j->dk; i++) decays[i] = decays[0];
            s.k = j->k + (token * j->k_heads + head * j->k_heads / j->heads) * j->dk;
            s.v = j->v + (token * j->heads + head) * j->dv;
            s.q = j->q + (token * j->q_heads + head * j->q_heads / j->heads) * j->dk;
            s.y = j->y + (token * j->y_heads + head * s.readers) * j->dv;
            s.beta = j->beta ? j->beta + token * j->betas + head % j->betas : NULL;
            j->kernels->step(&s);
            if (j->states)
                memcpy(j->states + (token * j->heads + head) * size, s.to, size * sizeof *s.to);
        }
    }
}

static graft_status run(graft_call *c, graft_task_fn *task) {
    const attrs *a = c->attrs;
    const int64_t *state = c->out[1].shape.dims;
    job j = {.length = (size_t)c->in[Q].shape.dims[1],
             .q_heads = (size_t)a->q_num_heads,
             .k_heads = (size_t)(width_of(&c->in[K]) / state[2]),
             .heads = (size_t)state[1],
             .y_heads = (size_t)output_heads(a),
             .dk = (size_t)state[2],
             .dv = (size_t)state[3],
             .decays = (size_t)width_of(&c->in[DECAY]),
             .betas = (size_t)width_of(&c->in[BETA]),
             .scale = (float)(a->scale != 0 ? a->scale : 1 / sqrt((double)state[2])),
             .q = graft_input_as(c, Q, GRAFT_F32),
             .k = graft_input_as(c, K, GRAFT_F32),
             .v = graft_input_as(c, V, GRAFT_F32),
             .past = graft_input_as(c, PAST, GRAFT_F32),
             .decay = graft_input_as(c, DECAY, GRAFT_F32),
             .beta = graft_input_as(c, BETA, GRAFT_F32),
             .y = graft_output_as(c, 0, GRAFT_F32),
             .present = graft_output_as(c, 1, GRAFT_F32),
             .states = graft_output_as(c, 2, GRAFT_F32),
             .kernels = GRAFT_KERNELS(c->cx, delta_rule)};
    j.updates = graft_scratch(c->cx, (size_t)graft_workers(c->cx) * GRAFT_MAX(j.dk, j.dv),
                              sizeof *j.updates);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(graft_parallel_items(c->cx, (size_t)state[0] * j.heads, 4 * j.length * j.dk * j.dv,
                                   task, &j));
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    graft_narrow(&c->out[1], GRAFT_F32, j.present);
    graft_narrow(&c->out[2], GRAFT_F32, j.states);
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) { return run(c, run_heads); }
static graft_status fast(graft_call *c) { return run(c, run_heads_in_vectors); }

static graft_status prepare(graft_call *c) {
    if (c->in[Q].shape.dims[1] > 0) graft_use_kernel(c, "delta_rule_f32", fast, 0);
    return graft_ctx_status(c->cx);
}

#define TYPES (GRAFT_FLOAT & ~GRAFT_TYPE(GRAFT_F64))
#define ALIKE (TYPES | GRAFT_SAME_TYPE)

const graft_op graft_ops_linear_attention[] = {
    {"LinearAttention",
     GRAFT_PORTS({"query", TYPES}, {"key", ALIKE}, {"value", ALIKE},
                 {"past_state", TYPES | GRAFT_MAY_OMIT}, {"decay", ALIKE | GRAFT_MAY_OMIT},
                 {"beta", ALIKE | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output", TYPES}, {"present_state", TYPES}, {"states", TYPES | GRAFT_MAY_OMIT}),
     fields, infer, reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
