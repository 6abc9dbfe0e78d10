#include "ops/elementwise/map.h"
#include "cpu/kernels/elementwise/tiles.h"

#define WIDE_TILE 256 /* elements that are converted at a time, on the stack */
#define TILE 8192

graft_status graft_declare_broadcast(graft_call *c, graft_dtype dtype) {
    graft_shape shape = c->in[0].shape;
    for (int k = 1; k < c->n_in; k++) shape = graft_shape_broadcast(c->cx, &shape, &c->in[k].shape);
    return graft_declare_output(c, 0, dtype, shape);
}

graft_dtype graft_wide_type(graft_dtype dtype) {
    if (graft_dtype_is_float(dtype)) return GRAFT_F64;
    return dtype == GRAFT_U64 ? GRAFT_U64 : GRAFT_I64;
}

static graft_walk walk_inputs(const graft_call *c, int operands) {
    const graft_shape *shapes[GRAFT_WALK_OPERANDS] = {0};
    for (int k = 0; k < operands; k++) shapes[k] = &c->in[k].shape;
    return graft_walk_broadcast(&c->out[0].shape, shapes, operands);
}

typedef struct {
    const graft_call *call;
    graft_span_fn *fn;
    int operands;
    graft_dtype from, to;
} map;

static bool converts(const graft_tensor *tensor, graft_dtype dtype) {
    return dtype != GRAFT_UNDEFINED && dtype != tensor->dtype;
}

static void map_tile(const void *arg, const graft_tile *tile, int worker) {
    (void)worker;
    const map *m = arg;
    const graft_tensor *in = m->call->in, *out = m->call->out;
    union {
        double real[WIDE_TILE];
        uint64_t integer[WIDE_TILE];
    } wide[GRAFT_SPAN_OPERANDS], result;
    graft_span s = {.n = tile->columns, .arg = m->call};
    for (size_t row = 0; row < tile->rows; row++) {
        for (int k = 0; k < m->operands; k++) {
            size_t offset = (size_t)tile->offset[k] + row * (size_t)tile->stride[k];
            s.x[k] = (const char *)in[k].data + offset * graft_dtype_size(in[k].dtype);
            s.step[k] = (size_t)tile->step[k];
            if (!converts(&in[k], m->from)) continue;
            graft_convert(m->from, &wide[k], in[k].dtype, s.x[k], s.step[k] ? s.n : 1);
            s.x[k] = &wide[k];
        }
        char *y = (char *)out->data + (tile->first + row * s.n) * graft_dtype_size(out->dtype);
        s.y = converts(out, m->to) ? (void *)&result : y;
        m->fn(&s);
        if (s.y != y) graft_convert(out->dtype, y, m->to, &result, s.n);
    }
}

graft_status graft_map(graft_call *c, graft_span_fn *fn, int operands, graft_dtype from,
                       graft_dtype to) {
    map m = {c, fn, operands, from, to};
    graft_walk walk = walk_inputs(c, operands);
    bool wide = from != GRAFT_UNDEFINED || to != GRAFT_UNDEFINED;
    graft_each_tile(c->cx, &walk, wide ? WIDE_TILE : TILE, wide ? 8 : 1, map_tile, &m);
    return GRAFT_OK;
}

static void allow_in_place(graft_call *c, int operands) {
    for (int k = 0; k < operands; k++)
        if (c->in[k].dtype == c->out[0].dtype &&
            graft_tensor_count(&c->in[k]) == graft_tensor_count(&c->out[0]))
            graft_allow_in_place(c, 0, k);
}

static graft_status run_mapping(graft_call *c) {
    graft_mapping_run(c->cx, c->state, c->out, c->in);
    return GRAFT_OK;
}

graft_status graft_prepare_mapping(graft_call *c, const graft_mapping *mapping) {
    if (!mapping->fn) return GRAFT_OK;
    graft_mapping *kept = graft_use_kernel(c, "elementwise_typed", run_mapping, sizeof *kept);
    if (!kept) return graft_ctx_status(c->cx);
    *kept = *mapping;
    allow_in_place(c, mapping->operands);
    return GRAFT_OK;
}

graft_status graft_prepare_span(graft_call *c, const char *op, graft_dtype dtype, double p,
                                double q) {
    graft_mapping mapping = graft_mapping_for(c->cx, op, dtype, c->n_in);
    mapping.parameters[0].real = p;
    mapping.parameters[1].real = q;
    return graft_prepare_mapping(c, &mapping);
}

static graft_status run_walk(graft_call *c, const graft_instruction *chain, int length,
                             const graft_walk *walk) {
    const float *inputs[GRAFT_CHAIN_INPUTS] = {0};
    for (int k = 0; k < walk->operands; k++) inputs[k] = c->in[k].data;
    return graft_chain_run(c->cx, chain, length, walk, inputs, c->out[0].data);
}

graft_status graft_run_chain(graft_call *c, const graft_instruction *chain, int length,
                             int operands) {
    graft_walk walk = walk_inputs(c, operands);
    return run_walk(c, chain, length, &walk);
}

typedef struct {
    graft_walk walk;
    int length;
    graft_instruction chain[];
} chain_state;

static graft_status run_prepared_chain(graft_call *c) {
    const chain_state *state = c->state;
    return run_walk(c, state->chain, state->length, &state->walk);
}

graft_status graft_prepare_chain(graft_call *c, const char *name, const graft_instruction *chain,
                                 int length, int operands) {
    size_t bytes = (size_t)length * sizeof *chain;
    chain_state *state = graft_use_kernel(c, name, run_prepared_chain, sizeof *state + bytes);
    if (!state) return graft_ctx_status(c->cx);
    state->walk = walk_inputs(c, operands);
    state->length = length;
    memcpy(state->chain, chain, bytes);
    allow_in_place(c, operands);
    return GRAFT_OK;
}
