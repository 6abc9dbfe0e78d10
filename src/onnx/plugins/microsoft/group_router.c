/* MoEGroupRouter: DeepSeek-V3's choice of experts, from among the best groups of them. */
#include "onnx/plugins/emit.h"
#include <math.h>

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    static const struct {
        const char *name;
        int64_t fallback;
    } counts[] = {{"top_k", 0}, {"n_group", 1}, {"topk_group", 1}, {"group_topk", 2}};
    for (size_t i = 0; i < GRAFT_LEN(counts); i++) {
        int64_t count = graft_onnx_int(src, counts[i].name, counts[i].fallback);
        GRAFT_REQUIRE(graft_onnx_ctx(src), count > 0, "attribute '%s' must be positive",
                      counts[i].name);
        graft_set_int(dst, counts[i].name, count);
    }
    graft_set_float(dst, "sentinel", graft_onnx_float(src, "router_sentinel", -10000));
    return GRAFT_OK;
}

static graft_node *top(graft_builder *b, graft_value x, graft_value k) {
    graft_node *node = GRAFT_EMIT(b, "TopK", x);
    graft_set_from_value(node, "k", k);
    return node;
}

/* Whether each of a row is among its k greatest. */
static graft_value is_top(graft_builder *b, graft_value rows, int64_t k) {
    graft_value chosen = graft_output(top(b, rows, graft_emit_size(b, k)), 1);
    graft_value no =
        graft_emit_expand(b, graft_const_int(b, GRAFT_BOOL, 0), GRAFT_APPLY(b, "Shape", rows));
    graft_value yes =
        graft_emit_expand(b, graft_const_int(b, GRAFT_BOOL, 1), GRAFT_APPLY(b, "Shape", chosen));
    graft_node *marks = GRAFT_EMIT(b, "ScatterElements", no, chosen, yes);
    graft_set_int(marks, "axis", 1);
    return graft_output(marks, 0);
}

static graft_value choose(const graft_node *node, graft_builder *b, graft_value ranks) {
    graft_value groups =
        graft_emit_reshape(b, ranks, GRAFT_INTS(0, graft_get_int(node, "n_group"), -1));
    graft_value counted = GRAFT_APPLY(b, "Min", graft_emit_dim(b, groups, 2),
                                      graft_emit_size(b, graft_get_int(node, "group_topk")));
    graft_value totals = graft_emit_sum(b, graft_output(top(b, groups, counted), 0), 2, false);
    graft_value open =
        graft_emit_unsqueeze(b, is_top(b, totals, graft_get_int(node, "topk_group")), 2);
    groups = GRAFT_APPLY(b, "Where", open, groups, graft_const_float(b, GRAFT_F32, -INFINITY));
    return is_top(b, graft_emit_flatten(b, groups, 1), graft_get_int(node, "top_k"));
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value logits = graft_emit_flatten(b, graft_emit_cast(b, graft_data(b, 0), GRAFT_F32), -1);
    if (graft_data(b, 2)) {
        graft_node *product =
            GRAFT_EMIT(b, "MatMul", logits, graft_emit_cast(b, graft_data(b, 2), GRAFT_F32));
        graft_set_bool(product, "transB", true);
        logits = graft_output(product, 0);
    }
    graft_value weights = GRAFT_APPLY(b, "Sigmoid", logits),
                ranks = GRAFT_APPLY(b, "Add", weights, graft_data(b, 1));
    graft_yield(b, 1, ranks);
    graft_yield(b, 2, weights);
    graft_value logs = GRAFT_APPLY(
        b, "Log", GRAFT_APPLY(b, "Max", weights, graft_const_float(b, GRAFT_F32, 1e-20)));
    graft_value y = GRAFT_APPLY(b, "Where", choose(node, b, ranks), logs,
                                graft_const_float(b, GRAFT_F32, graft_get_float(node, "sentinel")));
    return graft_yield(b, 0, GRAFT_APPLY(b, "CastLike", y, graft_data(b, 0)));
}

const graft_plugin graft_onnx_ms_group_router[] = {
    {"com.microsoft::1::MoEGroupRouter", .parse = parse, .expand = expand}, {0}};
