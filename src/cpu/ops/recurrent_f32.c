/* The recurrent operators on the matrix kernels. The input is projected for a block of steps in one
 * multiply; each step then multiplies the state and applies the gates. Threads take directions and
 * parts of the batch, which never wait for each other, or else share each step's multiply. */
#include "cpu/kernels/elementwise/gates.h"
#include "cpu/kernels/gemm/gemm.h"
#include "cpu/ops/recurrent_int8.h"
#include "ops/recurrent/recurrent.h"

enum {
    BLOCK_ROWS = 192,        /* enough for a multiply at full speed, few enough to stay in cache */
    SHARED_STEP = 128 * 1024 /* the multiply-adds from which a step is worth splitting */
};

/* Weights are one packed matrix; or two, if the last gate is multiplied apart. */
static size_t first_columns(const graft_recurrence *r, int port, size_t hidden) {
    return (port == GRAFT_RNN_R && graft_resets_first(r) ? 2 : r->cell) * hidden;
}

size_t graft_recurrent_packed_width(const graft_ctx *cx, const graft_recurrence *r, int port,
                                    size_t k, size_t hidden) {
    if (r->attrs->has_int8) return graft_recurrent_int8_width(cx, k, r->cell * hidden);
    size_t first = first_columns(r, port, hidden), lanes = graft_gemm_tiles(cx).lanes;
    return graft_round_up(first, lanes) + graft_round_up(r->cell * hidden - first, lanes);
}

void graft_recurrent_pack(graft_ctx *cx, const graft_recurrence *r, int port,
                          const graft_tensor *weights, float *packed) {
    size_t width = (size_t)weights->shape.dims[1], k = (size_t)weights->shape.dims[2];
    size_t first = first_columns(r, port, width / r->cell);
    const char *from = weights->data;
    for (size_t part = 0; k && part < 2 * r->directions; part++) {
        size_t n = part % 2 ? width - first : first;
        if (n == 0) continue;
        graft_gemm_pack_parallel(
            cx, &(graft_matrix){from, k, n, .row_stride = 1, .column_stride = k}, packed);
        from += n * k * sizeof(float);
        packed += graft_gemm_packed_size(cx, k, n);
    }
}

bool graft_recurrent_has_fast_gates(const graft_recurrence *r) {
    for (size_t i = 0; i < 3 * r->directions; i++) {
        const graft_cell_activation *a = &r->activations[i / 3][i % 3];
        if (a->function && graft_cell_fast_activation(a).kind == GRAFT_ACT_NONE) return false;
    }
    return true;
}

typedef struct direction {
    graft_gates gates;
    graft_gemm input, state, reset; /* the last two for the whole batch */
    float *h, *c;
    size_t first_step; /* the earliest of the current block */
} direction;

typedef struct job {
    graft_call *call;
    const graft_recurrence *r;
    const graft_gates_kernels *kernels;
    size_t steps, batch, hidden, width;
    size_t parts; /* of the batch */
    bool shares_steps;
    size_t block; /* steps in the current block */
    direction directions[2];
} job;

static void multiply_backwards(const graft_ctx *cx, const graft_gemm *g, size_t begin, size_t end) {
    const size_t group = 64; /* columns: whole panels, and enough of them for a single row */
    graft_gemm part = *g;
    for (size_t n = graft_round_up(g->n, group); n;) {
        n -= group;
        part.n = GRAFT_MIN(group, g->n - n);
        part.b = g->b + n * g->k;
        part.c = g->c + n;
        part.bias = g->bias ? g->bias + n : NULL;
        part.next_b = n ? part.b - group * g->k : NULL;
        graft_gemm_block(cx, &part, begin, end, 0, part.n);
    }
}

static void multiply_on_all(const job *j, const graft_gemm *g) {
    if (j->r->attrs->has_int8)
        graft_recurrent_int8_multiply(j->call->cx, g, j->r->attrs->asymmetric);
    else
        graft_gemm_parallel(j->call->cx, g);
}

/* Weights that crowd the cache are read to and fro, so that a step starts with those still in it.
 */
static void multiply(const job *j, const graft_gemm *g, size_t t, size_t begin, size_t end) {
    if (j->shares_steps)
        multiply_on_all(j, g);
    else if (t % 2 && g->n * g->k * sizeof(float) > j->call->cx->cpu.l2 / 2)
        multiply_backwards(j->call->cx, g, begin, end);
    else
        graft_gemm_block(j->call->cx, g, begin, end, 0, g->n);
}

static void apply_gates(const job *j, const direction *d, graft_gates_fn *gates, size_t t,
                        size_t begin, size_t end) {
    const float *x = d->input.c + (t - d->first_step) * j->batch * j->width;
    for (size_t row = begin; row < end; row++)
        if (t < graft_row_length(j->call, row))
            gates(&d->gates, x + row * j->width, d->state.c + row * j->width,
                  d->h + row * j->hidden, d->c + row * j->hidden);
}

static void step(const job *j, size_t index, size_t t, size_t begin, size_t end) {
    const direction *d = &j->directions[index];
    const graft_gates_kernels *k = j->kernels;
    multiply(j, &d->state, t, begin, end);
    if (d->reset.n) {
        apply_gates(j, d, k->gru_reset, t, begin, end);
        multiply(j, &d->reset, t, begin, end);
    }
    graft_cell cell = j->r->cell;
    apply_gates(j, d,
                cell == GRAFT_CELL_LSTM  ? k->lstm
                : cell == GRAFT_CELL_GRU ? k->gru
                                         : k->rnn,
                t, begin, end);
    float *y = j->call->out[0].data;
    for (size_t row = begin; y && row < end; row++) {
        float *to = y + ((t * j->r->directions + index) * j->batch + row) * j->hidden;
        if (t < graft_row_length(j->call, row))
            memcpy(to, d->h + row * j->hidden, j->hidden * sizeof *to);
        else
            memset(to, 0, j->hidden * sizeof *to);
    }
}

static void run_block(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t task = begin; task < end; task++) {
        size_t index = task / j->parts, part = task % j->parts,
               first = j->directions[index].first_step;
        for (size_t i = 0; i < j->block; i++)
            step(j, index, first + (graft_runs_backwards(j->r, index) ? j->block - 1 - i : i),
                 j->batch * part / j->parts, j->batch * (part + 1) / j->parts);
    }
}

static void divide_work(job *j) {
    graft_ctx *cx = j->call->cx;
    size_t workers = (size_t)graft_workers(cx), directions = j->r->directions;
    size_t most = GRAFT_MAX(j->batch / graft_gemm_tiles(cx).rows, 1);
    j->parts = GRAFT_MIN(most, graft_ceil_div(workers, directions));
    j->shares_steps =
        2 * directions * j->parts <= workers && j->batch * j->width * j->hidden >= SHARED_STEP;
    j->shares_steps |= j->r->attrs->has_int8;
    if (j->shares_steps) j->parts = 1;
}

static const float *packed_weights(const job *j, int port) {
    graft_ctx *cx = j->call->cx;
    const graft_tensor *weights = &j->call->in[port];
    if (j->r->attrs->panel) return weights->data;
    float *packed = graft_scratch(
        cx, j->r->directions * (size_t)weights->shape.dims[2],
        graft_recurrent_packed_width(cx, j->r, port, (size_t)weights->shape.dims[2], j->hidden) *
            sizeof *packed);
    if (packed) graft_recurrent_pack(cx, j->r, port, weights, packed);
    return packed;
}

static const float *advanced(const float *p, size_t count) { return p ? p + count : NULL; }

static void set_up(job *j, size_t index, const float *w, const float *r, void *const *state) {
    graft_call *c = j->call;
    const graft_recurrent_attrs *a = j->r->attrs;
    const graft_cell_activation *f = j->r->activations[index];
    size_t hidden = j->hidden, width = j->width, k = (size_t)c->in[GRAFT_RNN_X].shape.dims[2];
    size_t first = first_columns(j->r, GRAFT_RNN_R, hidden);
    const float *bias = advanced(c->in[GRAFT_RNN_B].data, index * 2 * width);
    direction *d = &j->directions[index];
    d->gates =
        (graft_gates){hidden,
                      graft_cell_fast_activation(f),
                      graft_cell_fast_activation(f + 1),
                      graft_cell_fast_activation(f + 2),
                      (float)a->clip,
                      a->input_forget,
                      a->linear_before_reset,
                      advanced(graft_recurrent_input(c, GRAFT_RNN_P)->data, index * 3 * hidden)};
    d->h = (float *)state[0] + index * j->batch * hidden;
    d->c = (float *)state[1] + index * j->batch * hidden;
    d->input = (graft_gemm){
        .n = width,
        .k = k,
        .lda = k,
        .ldc = width,
        .bias = bias,
        .b = advanced(w, index * k *
                             graft_recurrent_packed_width(c->cx, j->r, GRAFT_RNN_W, k, hidden)),
        .c = graft_scratch(c->cx, j->block * j->batch, width * sizeof(float))};
    d->state = (graft_gemm){
        j->batch,
        first,
        hidden,
        .a = d->h,
        .lda = hidden,
        .ldc = width,
        .bias = advanced(bias, width),
        .b = r + index * hidden *
                     graft_recurrent_packed_width(c->cx, j->r, GRAFT_RNN_R, hidden, hidden),
        .c = graft_scratch(c->cx, j->batch, width * sizeof(float))};
    if (first == width || !d->state.c) return;
    d->reset = (graft_gemm){j->batch,
                            hidden,
                            hidden,
                            .a = d->c,
                            .lda = hidden,
                            .ldc = width,
                            .b = d->state.b + graft_gemm_packed_size(c->cx, hidden, first),
                            .c = d->state.c + first,
                            .bias = advanced(bias, width + first)};
}

static void project(job *j, size_t index, size_t done) {
    direction *d = &j->directions[index];
    d->first_step = graft_runs_backwards(j->r, index) ? j->steps - done - j->block : done;
    d->input.m = j->block * j->batch;
    d->input.a = advanced(j->call->in[GRAFT_RNN_X].data, d->first_step * j->batch * d->input.k);
    multiply_on_all(j, &d->input);
}

graft_status graft_recurrent_run_f32(graft_call *c, const graft_recurrence *r, size_t hidden) {
    const int64_t *dims = c->in[GRAFT_RNN_X].shape.dims;
    job j = {c,
             r,
             GRAFT_KERNELS(c->cx, gates),
             (size_t)dims[0],
             (size_t)dims[1],
             hidden,
             .width = r->cell * hidden};
    void *state[2];
    GRAFT_TRY(graft_recurrent_begin(c, r, hidden, GRAFT_F32, state));
    const float *w = packed_weights(&j, GRAFT_RNN_W), *recurrent = packed_weights(&j, GRAFT_RNN_R);
    GRAFT_TRY(graft_ctx_status(c->cx));
    j.block = GRAFT_MIN(j.steps, graft_ceil_div(BLOCK_ROWS, j.batch));
    for (size_t i = 0; i < r->directions; i++) set_up(&j, i, w, recurrent, state);
    GRAFT_TRY(graft_ctx_status(c->cx));
    divide_work(&j);
    size_t tasks = r->directions * j.parts,
           grain = graft_grain(j.block * j.batch / j.parts * j.width * hidden / 4);
    for (size_t done = 0; done < j.steps; done += j.block) {
        if (done) GRAFT_TRY(graft_check_cancel(c->cx));
        j.block = GRAFT_MIN(j.block, j.steps - done);
        for (size_t i = 0; i < r->directions; i++) project(&j, i, done);
        if (j.shares_steps)
            run_block(&j, 0, tasks, 0);
        else
            graft_parallel_for(c->cx, tasks, grain, run_block, &j);
    }
    graft_recurrent_end(c, GRAFT_F32, state);
    return graft_ctx_status(c->cx);
}
