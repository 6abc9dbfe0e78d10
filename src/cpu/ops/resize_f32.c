/* Resize in float32. A pass sees its input as [outer, rows, columns, inner] and resizes the middle
 * two, so an image takes one pass in either layout. Each input row is resized once, into a small
 * ring of rows that the output rows are blended from. */
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/quant/quantize.h"
#include "cpu/kernels/window/resample.h"
#include "ops/sampling/resize.h"

typedef struct pass {
    size_t outer, inner;
    graft_resample_axis rows, columns; /* the rows have no taps if they stay as they are */
    const graft_resample_lanes *lanes; /* for the columns, if they can be permuted */
} pass;

struct graft_resize_plan {
    int count;
    pass passes[GRAFT_MAX_RANK];
};

static graft_resample_axis narrow_axis(graft_call *c, const graft_resize_axis *axis) {
    float *weight = graft_plan_memory(c, axis->out * axis->taps, sizeof *weight);
    if (weight) graft_convert(GRAFT_F32, weight, GRAFT_F64, axis->weight, axis->out * axis->taps);
    return (graft_resample_axis){axis->in, axis->out, axis->taps, axis->index, weight};
}

static const graft_resample_lanes *plan_lanes(graft_call *c, const graft_resample_axis *axis) {
    if (axis->out < axis->in || graft_ctx_status(c->cx) != GRAFT_OK) return NULL;
    size_t width = GRAFT_KERNELS(c->cx, resample)->lanes, taps = axis->taps;
    graft_resample_lanes *lanes =
        graft_plan_memory(c, graft_ceil_div(axis->out, width) * taps, sizeof *lanes);
    for (size_t i = 0; lanes && i < axis->out; i++)
        for (size_t t = 0; t < taps; t++) {
            graft_resample_lanes *tap = &lanes[i / width * taps + t];
            size_t index = axis->index[i * taps + t];
            if (i % width == 0) tap->first = index;
            if (index < tap->first || index >= tap->first + width) return NULL;
            tap->lane[i % width] = (int32_t)(index - tap->first);
            tap->weight[i % width] = axis->weight[i * taps + t];
        }
    return lanes;
}

const graft_resize_plan *graft_resize_plan_f32(graft_call *c, const graft_resize_tables *tables) {
    graft_resize_plan *plan = graft_plan_memory(c, 1, sizeof *plan);
    size_t outer = graft_tensor_count(&c->in[0]), inner = 1;
    for (int i = tables->rank - 1; plan && i >= 0; i--) {
        const graft_resize_axis *axis = &tables->axes[i];
        outer /= axis->in;
        if (axis->taps) {
            pass *p = &plan->passes[plan->count++];
            *p = (pass){
                .inner = inner, .rows = {.in = 1, .out = 1}, .columns = narrow_axis(c, axis)};
            if (inner == 1) p->lanes = plan_lanes(c, &p->columns);
            if (i > 0 && axis[-1].taps) p->rows = narrow_axis(c, &tables->axes[--i]);
            p->outer = outer /= p->rows.in;
            inner = (size_t)graft_dim_mul(c->cx, (int64_t)inner, (int64_t)p->rows.out);
        }
        inner = (size_t)graft_dim_mul(c->cx, (int64_t)inner, (int64_t)axis->out);
    }
    return graft_ctx_status(c->cx) == GRAFT_OK ? plan : NULL;
}

typedef struct job {
    const pass *pass;
    const graft_resample_kernels *kernels;
    const float *x;
    float *y;
    char *rings; /* for each worker: the rows, which input each holds, and a list of slots */
    size_t ring_bytes, width;
} job;

static void resize_row(const job *j, float *y, size_t source) {
    const pass *p = j->pass;
    const float *x = j->x + source * p->columns.in * p->inner;
    if (p->lanes)
        j->kernels->permute(y, x, &p->columns, p->lanes);
    else
        j->kernels->positions(y, x, &p->columns, p->inner);
}

/* For rows that are not blended: picking a repeated one again costs less than the ring would. */
static void resize_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_resample_axis *rows = &j->pass->rows;
    size_t plane = begin / rows->out, i = begin % rows->out;
    for (size_t row = begin; row < end; row++) {
        resize_row(j, j->y + row * j->width, plane * rows->in + (rows->taps ? rows->index[i] : 0));
        if (++i == rows->out) i = 0, plane++;
    }
}

static void resize_planes(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_resample_axis *rows = &j->pass->rows;
    size_t taps = rows->taps, plane = begin / rows->out, i = begin % rows->out;
    float *ring = (float *)(j->rings + (size_t)worker * j->ring_bytes);
    size_t *held = (size_t *)((char *)ring + j->ring_bytes) - 2 * taps, *slots = held + taps;
    for (size_t t = 0; t < taps; t++) held[t] = SIZE_MAX;
    for (size_t row = begin; row < end; row++) {
        for (size_t t = 0; t < taps; t++) {
            size_t source = plane * rows->in + rows->index[i * taps + t];
            size_t slot = slots[t] = taps == 2 ? source % 2 : source % taps;
            if (held[slot] != source) resize_row(j, ring + slot * j->width, source);
            held[slot] = source;
        }
        j->kernels->blend(j->y + row * j->width, ring, slots, rows->weight + i * taps, taps,
                          j->width);
        if (++i == rows->out) i = 0, plane++;
    }
}

static graft_status run_pass(graft_ctx *cx, job *j) {
    const pass *p = j->pass;
    size_t taps = p->rows.taps, ring = (size_t)graft_dim_mul(cx, (int64_t)taps, (int64_t)j->width);
    j->ring_bytes = graft_round_up(ring * sizeof(float) + 2 * taps * sizeof(size_t), GRAFT_ALIGN);
    j->rings = graft_scratch(cx, (size_t)graft_workers(cx), j->ring_bytes);
    GRAFT_TRY(graft_ctx_status(cx));
    size_t grain = GRAFT_MAX(graft_grain(j->width), 4 * taps); /* a range starts with a cold ring */
    graft_parallel_for(cx, p->outer * p->rows.out, grain, taps > 1 ? resize_planes : resize_rows,
                       j);
    return GRAFT_OK;
}

graft_status graft_resize_run_f32(graft_call *c, const graft_resize_plan *plan) {
    const graft_tensor *y = &c->out[0];
    job j = {.kernels = GRAFT_KERNELS(c->cx, resample),
             .x = graft_cast_input(c->cx, &c->in[0], GRAFT_F32)};
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int i = 0; i < plan->count; i++) {
        const pass *p = j.pass = &plan->passes[i];
        j.width = p->columns.out * p->inner;
        j.y = i + 1 == plan->count && y->dtype == GRAFT_F32
                  ? y->data
                  : graft_scratch(c->cx, p->outer, p->rows.out * j.width * sizeof *j.y);
        GRAFT_TRY(run_pass(c->cx, &j));
        j.x = j.y;
    }
    if (y->dtype != GRAFT_F32)
        graft_quantize(c->cx, &(graft_quantizer){y->dtype, .factor = 1}, y->data, j.x,
                       graft_tensor_count(y));
    return GRAFT_OK;
}
