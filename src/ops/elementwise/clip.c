/* Clip. An absent bound is the type's own, so infinities are clipped too. Where the bounds cross,
 * the upper one wins. */
#include "ops/elementwise/map.h"
#include <float.h>

static graft_status infer(graft_call *c) {
    for (int k = 1; k <= 2; k++) {
        const graft_shape *shape = &c->in[k].shape;
        if (!graft_present(&c->in[k]) || !graft_shape_is_static(shape)) continue;
        GRAFT_REQUIRE(c->cx, graft_tensor_count(&c->in[k]) == 1,
                      "%s has shape %s, but must be one number", k == 1 ? "min" : "max",
                      graft_shape_text(shape).text);
    }
    return graft_infer_same(c);
}

static void read_bound(const graft_tensor *bound, graft_dtype dtype, void *value) {
    if (graft_present(bound)) graft_convert(dtype, value, bound->dtype, bound->data, 1);
}

#define CLIP(name, type, dtype, lowest, highest)                   \
    static void name(const graft_span *s) {                        \
        const graft_tensor *in = ((const graft_call *)s->arg)->in; \
        type low = lowest, high = highest;                         \
        read_bound(&in[1], dtype, &low);                           \
        read_bound(&in[2], dtype, &high);                          \
        for (size_t i = 0; i < s->n; i++) {                        \
            type x = GRAFT_MAX(low, ((const type *)s->x[0])[i]);   \
            ((type *)s->y)[i] = GRAFT_MIN(high, x);                \
        }                                                          \
    }
CLIP(clip_real, double, GRAFT_F64, graft_dtype_lowest(in->dtype), graft_dtype_highest(in->dtype))
CLIP(clip_signed, int64_t, GRAFT_I64, INT64_MIN, INT64_MAX)
CLIP(clip_unsigned, uint64_t, GRAFT_U64, 0, UINT64_MAX)

static graft_status reference(graft_call *c) {
    graft_dtype wide = graft_wide_type(c->in[0].dtype);
    return graft_map(c,
                     wide == GRAFT_F64   ? clip_real
                     : wide == GRAFT_I64 ? clip_signed
                                         : clip_unsigned,
                     1, wide, wide);
}

static graft_status clip_f32(graft_call *c) {
    graft_activation clip = {GRAFT_ACT_CLIP, -FLT_MAX, FLT_MAX};
    read_bound(&c->in[1], GRAFT_F32, &clip.alpha);
    read_bound(&c->in[2], GRAFT_F32, &clip.beta);
    graft_instruction instruction = graft_instruction_activate(&clip);
    return graft_run_chain(c, &instruction, 1, 1);
}

static graft_status clip_typed(graft_call *c) {
    graft_mapping mapping = *(const graft_mapping *)c->state;
    graft_dtype dtype = c->in[0].dtype, wide = graft_wide_type(dtype);
    const double limits[] = {graft_dtype_lowest(dtype), graft_dtype_highest(dtype)};
    graft_convert(wide, mapping.parameters, GRAFT_F64, limits, 2);
    for (int k = 0; k < 2; k++) read_bound(&c->in[k + 1], wide, &mapping.parameters[k]);
    graft_mapping_run(c->cx, &mapping, c->out, c->in);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_mapping mapping = graft_mapping_for(c->cx, "Clip", c->in[0].dtype, 1);
    if (!mapping.fn) return GRAFT_OK;
    graft_mapping *kept = c->in[0].dtype == GRAFT_F32
                              ? graft_use_kernel(c, "clip_f32", clip_f32, sizeof *kept)
                              : graft_use_kernel(c, "clip_typed", clip_typed, sizeof *kept);
    if (kept) *kept = mapping;
    graft_allow_in_place(c, 0, 0);
    return graft_ctx_status(c->cx);
}

#define BOUND (GRAFT_NUMERIC | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT)
const graft_op graft_ops_clip[] = {
    {"Clip", GRAFT_PORTS({"x", GRAFT_NUMERIC}, {"min", BOUND}, {"max", BOUND}),
     GRAFT_PORTS({"y", GRAFT_NUMERIC}), .infer = infer, .reference = reference, .prepare = prepare,
     .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
