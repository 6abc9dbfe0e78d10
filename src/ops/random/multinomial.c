/* Multinomial: draws classes, with replacement, from rows of unnormalised log-probabilities. A
 * sample finds its block of classes by bisection, and its class by a scan of that block. */
#include "cpu/kernels/reduce/reduce.h"
#include "cpu/kernels/reduce/select.h"
#include "ops/random/stream.h"

typedef struct {
    graft_dtype dtype;
    double seed;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, dtype, GRAFT_I32), GRAFT_SEED_FIELD(attrs), {0}};

static graft_status infer(graft_call *c) {
    const graft_tensor *logits = &c->in[0], *num_samples = &c->in[1];
    graft_dtype dtype = ((const attrs *)c->attrs)->dtype;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(dtype, GRAFT_INDEX), "dtype is %s, not int32 or int64",
                  graft_dtype_name(dtype));
    GRAFT_REQUIRE(c->cx, logits->shape.rank == 2, "the logits have shape %s, not [batch,classes]",
                  graft_shape_text(&logits->shape).text);
    GRAFT_REQUIRE(c->cx, num_samples->data && num_samples->shape.rank == 0,
                  "num_samples must be a constant of rank 0");
    int64_t samples = graft_load_int(num_samples, 0);
    GRAFT_REQUIRE(c->cx, samples >= 0, "the number of samples is negative");
    return graft_declare_output(c, 0, dtype, GRAFT_SHAPE(logits->shape.dims[0], samples));
}

typedef enum { SOUND, HAS_NAN, NONE_FINITE } verdict;

typedef struct {
    const graft_call *call;
    const graft_reduce_kernels *reduce; /* this and the next are NULL in the reference kernel */
    const graft_select_kernels *select;
    graft_stream stream;
    size_t classes, blocks, samples;
    float *weights; /* these two for each worker */
    double *sums;
    verdict *verdicts; /* for each row */
} job;

/* Where some logits are +infinity, those classes share all the weight. */
static verdict weigh_exactly(const job *j, size_t row, float *weights, double *sums) {
    const graft_tensor *logits = &j->call->in[0];
    double greatest = -INFINITY;
    bool any_finite = false;
    for (size_t i = 0; i < j->classes; i++) {
        double x = graft_load(logits, row * j->classes + i);
        if (isnan(x)) return HAS_NAN;
        greatest = GRAFT_MAX(greatest, x);
        any_finite |= isfinite(x) != 0;
    }
    if (!any_finite) return NONE_FINITE;
    memset(sums, 0, j->blocks * sizeof *sums);
    for (size_t i = 0; i < j->classes; i++) {
        double x = graft_load(logits, row * j->classes + i);
        weights[i] = x == greatest ? 1 : (float)exp(x - greatest);
        sums[i / GRAFT_WEIGHT_BLOCK] += weights[i];
    }
    return SOUND;
}

static bool weigh_fast(const job *j, size_t row, float *weights, double *sums) {
    const float *x = (const float *)j->call->in[0].data + row * j->classes;
    float greatest;
    j->reduce->rows(GRAFT_FOLD_MAX, &greatest, x, 1, j->classes);
    if (isfinite(greatest)) j->select->weigh(weights, sums, x, j->classes, greatest);
    return isfinite(greatest);
}

/* `totals` are the running sums of the blocks. Rounding never lands on a class of no weight. */
static size_t pick(const job *j, const float *weights, const double *totals, double u) {
    double target = u * totals[j->blocks - 1];
    size_t low = 0, high = j->blocks - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (totals[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    if (low > 0) target -= totals[low - 1];
    size_t first = low * GRAFT_WEIGHT_BLOCK,
           end = GRAFT_MIN(j->classes, first + GRAFT_WEIGHT_BLOCK), chosen = first;
    for (size_t i = first; i < end && target >= 0; i++) {
        if (weights[i] > 0) chosen = i;
        target -= weights[i];
    }
    return chosen;
}

static void draw_rows(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    float *weights = j->weights + (size_t)worker * j->classes;
    double *sums = j->sums + (size_t)worker * j->blocks;
    for (size_t row = begin; row < end; row++) {
        j->verdicts[row] = j->select && weigh_fast(j, row, weights, sums)
                               ? SOUND
                               : weigh_exactly(j, row, weights, sums);
        if (j->verdicts[row] != SOUND) continue;
        for (size_t block = 1; block < j->blocks; block++) sums[block] += sums[block - 1];
        for (size_t i = row * j->samples; i < (row + 1) * j->samples; i++) {
            double u = graft_unit(graft_philox(j->stream, i).low);
            graft_store_int(&j->call->out[0], i, (int64_t)pick(j, weights, sums, u));
        }
    }
}

static graft_status draw(graft_call *c, job j) {
    size_t rows = (size_t)c->in[0].shape.dims[0], workers = (size_t)graft_workers(c->cx);
    j.call = c;
    j.stream = graft_next_stream(c, ((const attrs *)c->attrs)->seed);
    j.classes = (size_t)c->in[0].shape.dims[1];
    j.blocks = graft_ceil_div(j.classes, GRAFT_WEIGHT_BLOCK);
    j.samples = (size_t)c->out[0].shape.dims[1];
    GRAFT_REQUIRE(c->cx, j.classes > 0, "row 0 has no finite logit");
    j.weights = graft_scratch(c->cx, workers, j.classes * sizeof *j.weights);
    j.sums = graft_scratch(c->cx, workers, j.blocks * sizeof *j.sums);
    j.verdicts = graft_scratch(c->cx, rows, sizeof *j.verdicts);
    if (!j.weights || !j.sums || !j.verdicts) return graft_ctx_status(c->cx);
    graft_parallel_for(c->cx, rows, graft_grain(2 * j.classes + 256 * j.samples), draw_rows, &j);
    for (size_t row = 0; row < rows; row++)
        GRAFT_REQUIRE(c->cx, j.verdicts[row] == SOUND, "row %zu has %s", row,
                      j.verdicts[row] == HAS_NAN ? "a logit that is NaN" : "no finite logit");
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) { return draw(c, (job){0}); }

static graft_status multinomial_f32(graft_call *c) {
    return draw(
        c, (job){.reduce = GRAFT_KERNELS(c->cx, reduce), .select = GRAFT_KERNELS(c->cx, select)});
}

static graft_status prepare(graft_call *c) {
    if (c->in[0].dtype == GRAFT_F32) graft_use_kernel(c, "multinomial_f32", multinomial_f32, 0);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_multinomial[] = {
    {"Multinomial", GRAFT_PORTS({"logits", GRAFT_FLOAT}, {"num_samples", GRAFT_TYPE(GRAFT_I32)}),
     GRAFT_PORTS({"y", GRAFT_INDEX}), fields, infer, reference, prepare,
     .flags = GRAFT_OP_RANDOM | GRAFT_OP_SYMBOLIC},
    {0}};
