/* The two ends of a mixture of experts, and the other operators that count or scatter. */
#include "dialect.h"

/* Where each input stands: the two versions order them differently. */
typedef struct ports {
    int places, skips, bias, scales;
} ports;

static graft_status parse_finalize(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    return graft_onnx_refuse_int(src, "drop_pad_mode", 0);
}

/* The places of the experts' rows come choice by choice; -1 stands for zeros. */
static graft_status expand_finalize(const graft_node *node, graft_builder *b) {
    enum { EXPERTS = 6 };
    const ports *p = graft_builder_variant(b);
    graft_value rows = wide(b, graft_output(expect(b, node, 0, "rows", FLOATS, NULL), 0));
    graft_value scales = optional(b, p->scales), bias = optional(b, p->bias),
                experts = optional(b, EXPERTS);
    graft_value choices = scales ? graft_emit_dim(b, scales, 1) : graft_emit_size(b, 1),
                any = graft_emit_size(b, -1);
    graft_value places =
        GRAFT_RESHAPE_TO(b, cast(b, graft_data(b, p->places), GRAFT_I64), choices, any);
    graft_value y =
        graft_emit_gather(b, GRAFT_RESHAPE_TO(b, rows, any, last_dim(b, rows)), places, 0);
    y = GRAFT_APPLY(b, "Where", graft_emit_unsqueeze(b, GRAFT_APPLY(b, "Equal", places, any), 2),
                    real(b, 0), y);
    if (bias)
        y = GRAFT_APPLY(
            b, "Add", y,
            graft_emit_gather(b, wide(b, bias), GRAFT_APPLY(b, "Transpose", experts), 0));
    if (scales)
        y = GRAFT_APPLY(b, "Mul", y,
                        graft_emit_unsqueeze(b, GRAFT_APPLY(b, "Transpose", wide(b, scales)), 2));
    y = reduce(b, "ReduceSum", y, 0);
    for (int i = p->skips; i < p->skips + 2; i++)
        if (optional(b, i)) y = GRAFT_APPLY(b, "Add", y, wide(b, optional(b, i)));
    return yield_rounded(b, 0, y);
}

static graft_status parse_tokens(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "experts", graft_onnx_int(src, "num_experts", 1));
    return GRAFT_OK;
}

static graft_status expand_tokens(const graft_node *node, graft_builder *b) {
    graft_value chosen =
        cast(b, of_rank(expect(b, node, 0, "sorted_experts", GRAFT_INDEX, NULL), 1, 1), GRAFT_I64);
    return graft_yield(
        b, 0,
        count_at_most(b, chosen,
                      graft_emit_count_to(b, graft_emit_size(b, graft_get_int(node, "experts")))));
}

static graft_status parse_buckets(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "boundaries");
    graft_onnx_copy_floats(src, dst, "boundaries");
    return GRAFT_OK;
}

static graft_status expand_buckets(const graft_node *node, graft_builder *b) {
    graft_floats list = graft_get_floats(node, "boundaries");
    graft_value boundaries = graft_const(b, GRAFT_F32, GRAFT_INTS((int64_t)list.len), list.data);
    return graft_yield(
        b, 0,
        count_at_most(b, cast(b, boundaries, GRAFT_F64), cast(b, graft_data(b, 0), GRAFT_F64)));
}

static graft_status expand_scatter(const graft_node *node, graft_builder *b) {
    (void)node;
    return graft_yield(b, 0,
                       GRAFT_APPLY(b, "ScatterND", graft_data(b, 0),
                                   cast(b, graft_data(b, 1), GRAFT_I64), graft_data(b, 2)));
}

#define FINALIZE(...) \
    .parse = parse_finalize, .expand = expand_finalize, .variant = &((const ports){__VA_ARGS__})

const graft_plugin graft_onnx_ascend_routing[] = {
    NPU_ROWS("NPUMoeFinalizeRouting", FINALIZE(.places = 5, .skips = 1, .bias = 3, .scales = 4)),
    NPU_ROWS("NPUMoeFinalizeRoutingV2", FINALIZE(.places = 1, .skips = 2, .bias = 4, .scales = 5)),
    NPU_ROWS("NPUMoeComputeExpertTokens", .parse = parse_tokens, .expand = expand_tokens),
    {"ai.onnx::8::Bucketize", .parse = parse_buckets, .expand = expand_buckets},
    NPU_ROWS("NPUScatterNdUpdate", .expand = expand_scatter),
    {0}};
