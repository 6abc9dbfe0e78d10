/* Element-wise operators of two or more inputs. A row that expands has its IR operator's name as
 * its variant. */
#include <graft/plugin.h>

static graft_status parse_hint(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    graft_onnx_has(src, "consumed_inputs"); /* opset 1's hint about memory */
    return GRAFT_OK;
}

/* Before opset 7 the second input is broadcast on request, and may be aligned at an axis. */
static graft_status parse_legacy(const graft_onnx_node *src, graft_node *dst) {
    bool aligned = graft_onnx_has(src, "axis");
    if (graft_onnx_int(src, "broadcast", 0) && aligned)
        graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    return parse_hint(src, dst);
}

/* Before opset 7 a slope belongs to a channel. */
static graft_status parse_prelu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", 1);
    return parse_hint(src, dst);
}

static graft_status expand_legacy(const graft_node *node, graft_builder *b) {
    graft_value first = graft_data(b, 0), second = graft_data(b, 1);
    if (graft_has_attr(node, "axis")) {
        graft_node *align = GRAFT_EMIT(b, "AlignAxis", second, first);
        graft_inherit_attrs(align, node);
        second = graft_output(align, 0);
    }
    return graft_yield(b, 0, GRAFT_APPLY(b, graft_builder_variant(b), first, second));
}

static graft_value fold_inputs(const graft_node *node, graft_builder *b) {
    graft_value result = graft_data(b, 0);
    if (graft_input_count(node) < 2) return GRAFT_APPLY(b, "Identity", result);
    for (int i = 1; i < graft_input_count(node); i++)
        result = GRAFT_APPLY(b, graft_builder_variant(b), result, graft_data(b, i));
    return result;
}

static graft_status expand_fold(const graft_node *node, graft_builder *b) {
    return graft_yield(b, 0, fold_inputs(node, b));
}

static graft_status expand_mean(const graft_node *node, graft_builder *b) {
    graft_value sum = fold_inputs(node, b),
                count = graft_const_like(b, sum, graft_input_count(node));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Div", sum, count));
}

static graft_status parse_mod(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "fmod", graft_onnx_int(src, "fmod", 0));
    return GRAFT_OK;
}

static graft_status parse_shift(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "direction");
    graft_set_string(dst, "direction", graft_onnx_string(src, "direction", ""));
    return GRAFT_OK;
}

/* clang-format off */
#define ROW(version, name) {"ai.onnx::" #version "::" #name, .op = #name}
#define EXPAND(name, parse, expand, op) {"ai.onnx::1::" #name, NULL, parse, expand, .variant = #op}
#define ALL_VERSIONS(name) EXPAND(name, parse_legacy, expand_legacy, name), ROW(7, name)

const graft_plugin graft_onnx_binary[] = {
    ALL_VERSIONS(Add), ALL_VERSIONS(Sub), ALL_VERSIONS(Mul), ALL_VERSIONS(Div), ALL_VERSIONS(Pow),
    ALL_VERSIONS(And), ALL_VERSIONS(Or), ALL_VERSIONS(Xor),
    ALL_VERSIONS(Equal), ALL_VERSIONS(Less), ALL_VERSIONS(Greater),
    ROW(12, LessOrEqual), ROW(12, GreaterOrEqual),
    ROW(18, BitwiseAnd), ROW(18, BitwiseOr), ROW(18, BitwiseXor),
    ROW(9, Where),
    EXPAND(PRelu, parse_prelu, expand_legacy, PRelu), ROW(7, PRelu),
    EXPAND(Sum, parse_hint, expand_fold, Add),
    EXPAND(Max, parse_hint, expand_fold, Max),
    EXPAND(Min, parse_hint, expand_fold, Min),
    EXPAND(Mean, parse_hint, expand_mean, Add),
    {"ai.onnx::10::Mod", "Mod", .parse = parse_mod},
    {"ai.onnx::11::BitShift", "BitShift", .parse = parse_shift},
    {0}};
/* clang-format on */
