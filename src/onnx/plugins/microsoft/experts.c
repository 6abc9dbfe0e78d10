/* MoE and QMoE: each token goes through the layers of the k experts that its router ranks highest,
 * as GroupedMatMul. Where the schema leaves a choice, these do as ONNX Runtime's CPU provider. */
#include "../copy.h"
#include "ir/graph.h"
#include "onnx/plugins/emit.h"
#include <math.h>
#include <string.h>

enum { X, ROUTER, FIRST_LAYER, FIRST_ZEROS = 11, ROUTER_WEIGHTS = 14 };
enum { FC1, FC2, FC3, LAYERS };
enum { RELU, GELU, SILU, IDENTITY, SWIGLU, GEGLU };
enum { APART, INTERLEAVED, CONCATENATED };

static const char *const layer_bits[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                         "fc3_expert_weight_bits"};

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const activations[] = {"relu",   "gelu",  "silu", "identity",
                                              "swiglu", "geglu", NULL};
    graft_ctx *cx = graft_onnx_ctx(src);
    int64_t k = graft_onnx_int(src, "k", 1), fusion = graft_onnx_int(src, "swiglu_fusion", APART);
    GRAFT_REQUIRE(cx, k > 0 && k <= INT32_MAX, "attribute 'k' must be positive");
    GRAFT_REQUIRE(cx, fusion >= APART && fusion <= CONCATENATED,
                  "attribute 'swiglu_fusion' must be 0, 1 or 2");
    graft_set_int(dst, "k", k);
    graft_set_int(dst, "fusion", fusion);
    graft_set_int(dst, "kind", graft_onnx_choice(src, "activation_type", activations));
    graft_set_bool(dst, "normalize", graft_onnx_int(src, "normalize_routing_weights", 0));
    graft_set_float(dst, "slope", graft_onnx_float(src, "activation_alpha", 1));
    graft_set_float(dst, "shift", graft_onnx_float(src, "activation_beta", 0));
    graft_onnx_copy_float(src, dst, "swiglu_limit");
    if (graft_onnx_int(src, "use_sparse_mixer", 0))
        graft_warn(cx, "'use_sparse_mixer' is ignored, as in ONNX Runtime on a CPU");
    return graft_onnx_refuse_int(src, "swiglu_limit_after_activation", 0);
}

static graft_status parse_quantized(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    if (strcmp(graft_onnx_string(src, "quant_type", "int"), "int") != 0)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "attribute 'quant_type' is supported only as 'int'");
    if (graft_onnx_int(src, "weights_prepacked", 0) == 1)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "the weights are laid out for a GPU; quantise with weights_prepacked=0");
    for (int i = FC1; i < LAYERS; i++) {
        int64_t bits = graft_onnx_int(src, "expert_weight_bits", 4);
        bits = graft_onnx_int(src, layer_bits[i], bits);
        if (bits != 2 && bits != 4 && bits != 8)
            return graft_fail(cx, GRAFT_UNSUPPORTED, "the weights must have 2, 4 or 8 bits");
        graft_set_int(dst, layer_bits[i], bits);
    }
    graft_set_bool(dst, "quantized", true);
    graft_set_int(dst, "block", graft_onnx_int(src, "block_size", 0));
    graft_set_bool(dst, "allows_int8", graft_onnx_int(src, "accuracy_level", 0) == 4);
    return parse(src, dst);
}

/* Zero points that bytes hold for several rows each, as floats of shape [experts, rows]. */
static graft_value unpack_row_zeros(graft_builder *b, graft_value bytes, int64_t rows,
                                    int64_t bits) {
    graft_node *zeros = GRAFT_EMIT(b, "GatherBlockQuantized", bytes,
                                   graft_emit_count_to(b, graft_emit_dim(b, bytes, 0)),
                                   graft_const(b, GRAFT_F32, GRAFT_INTS(1, 1), &(float){1}),
                                   graft_const(b, GRAFT_U8, GRAFT_INTS(1, 1), &(uint8_t){0}));
    graft_set_int(zeros, "bits", bits);
    graft_set_int(zeros, "quantize_axis", 1);
    return graft_emit_slice(b, graft_output(zeros, 0), 1, 0, rows);
}

/* As [experts, outputs, inputs]. Without a block size, each output has one scale. */
static graft_value dequantize(const graft_node *node, graft_builder *b, int layer) {
    int64_t bits = graft_get_int(node, layer_bits[layer]), block = graft_get_int(node, "block");
    graft_value quants = graft_data(b, FIRST_LAYER + 3 * layer);
    graft_value zeros = graft_data(b, FIRST_ZEROS + layer);
    if (!quants || quants->tensor.shape.rank != 3 ||
        !graft_shape_is_static(&quants->tensor.shape)) {
        graft_fail(graft_node_ctx(node), GRAFT_INVALID,
                   "the weights of FC%d need a fixed shape of rank 3", layer + 1);
        return NULL;
    }
    const int64_t *dims = quants->tensor.shape.dims, k = dims[2] * (8 / bits);
    if (zeros && block <= 0) zeros = unpack_row_zeros(b, zeros, dims[1], bits);
    graft_node *weights = GRAFT_EMIT(b, "DequantizeBlocks", quants,
                                     graft_data(b, FIRST_LAYER + 3 * layer + 1), zeros);
    graft_set_int(weights, "bits", bits);
    graft_set_bool(weights, "allows_int8", block > 0 && graft_get_bool(node, "allows_int8"));
    graft_set_int(weights, "k", k);
    graft_set_int(weights, "n", graft_dim_mul(graft_node_ctx(node), dims[0], dims[1]));
    graft_set_int(weights, "block_size", block > 0 ? block : k);
    return graft_emit_reshape(b, graft_output(weights, 0), GRAFT_INTS(dims[0], dims[1], k));
}

/* [rows, choices, outputs], or NULL if there is no such layer. */
static graft_value apply_layer(const graft_node *node, graft_builder *b, int layer, graft_value x,
                               graft_value chosen) {
    bool quantized = graft_get_bool(node, "quantized");
    int inputs = quantized ? 3 : 2, first = FIRST_LAYER + layer * inputs;
    if (layer == FC3 && !graft_data(b, first)) return NULL;
    graft_value weights = graft_data(b, first);
    if (quantized) weights = GRAFT_APPLY(b, "CastLike", dequantize(node, b, layer), x);
    graft_node *product =
        GRAFT_EMIT(b, "GroupedMatMul", x, weights, chosen, graft_data(b, first + inputs - 1));
    graft_set_bool(product, "transB", true);
    return graft_output(product, 0);
}

static void split_gate(graft_builder *b, int64_t fusion, graft_value *gate, graft_value *linear) {
    bool pairs = fusion == INTERLEAVED;
    graft_value both = pairs ? graft_emit_reshape(b, *gate, GRAFT_INTS(0, 0, -1, 2)) : *gate;
    graft_node *halves = GRAFT_EMIT(b, "Split", both);
    graft_set_output_count(halves, 2);
    graft_set_int(halves, "axis", -1);
    *gate = graft_output(halves, 0);
    *linear = graft_output(halves, 1);
}

static graft_value swiglu(const graft_node *node, graft_builder *b, graft_value gate,
                          graft_value linear) {
    double limit = graft_get_float(node, "swiglu_limit"), shift = graft_get_float(node, "shift");
    if (graft_has_attr(node, "swiglu_limit") && !isinf(limit)) {
        graft_value high = graft_const_like(b, gate, limit);
        gate = GRAFT_APPLY(b, "Clip", gate, NULL, high);
        linear = GRAFT_APPLY(b, "Clip", linear, graft_const_like(b, gate, -limit), high);
    }
    if (shift != 0) linear = GRAFT_APPLY(b, "Add", linear, graft_const_like(b, linear, shift));
    graft_node *swish = GRAFT_EMIT(b, "Swish", gate);
    graft_set_float(swish, "alpha", graft_get_float(node, "slope"));
    return GRAFT_APPLY(b, "Mul", graft_output(swish, 0), linear);
}

/* `linear` may be NULL. */
static graft_value activate(const graft_node *node, graft_builder *b, graft_value gate,
                            graft_value linear) {
    static const char *const ops[] = {"Relu", "Gelu", "Swish", "Identity", NULL, "Gelu"};
    int64_t kind = graft_get_int(node, "kind");
    if (kind == SWIGLU) return swiglu(node, b, gate, linear);
    graft_node *y = GRAFT_EMIT(b, ops[kind], gate);
    if (kind == GELU || kind == GEGLU) graft_set_string(y, "approximate", "tanh");
    return linear ? GRAFT_APPLY(b, "Mul", graft_output(y, 0), linear) : graft_output(y, 0);
}

/* What each chosen expert counts for, as [tokens, k]. QMoE's softmax is over those alone, even if
 * it is not asked to normalise. */
static graft_value weigh(const graft_node *node, graft_builder *b, const graft_node *top) {
    bool normalize = graft_get_bool(node, "normalize"),
         quantized = graft_get_bool(node, "quantized");
    graft_value given = quantized ? graft_data(b, ROUTER_WEIGHTS) : NULL;
    if (!given && (normalize || quantized)) return GRAFT_APPLY(b, "Softmax", graft_output(top, 0));
    graft_value all = given ? given : GRAFT_APPLY(b, "Softmax", graft_data(b, ROUTER));
    graft_node *pick = GRAFT_EMIT(b, "GatherElements", all, graft_output(top, 1));
    graft_set_int(pick, "axis", 1);
    graft_value weights = graft_output(pick, 0);
    if (!normalize) return weights;
    graft_value sum = graft_emit_sum(b, weights, 1, true), zero = graft_const_like(b, all, 0);
    return GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Equal", sum, zero), zero,
                       GRAFT_APPLY(b, "Div", weights, sum));
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_node *top = GRAFT_EMIT(b, "TopK", graft_data(b, ROUTER));
    graft_inherit_attrs(top, node);
    graft_value x = graft_emit_flatten(b, graft_data(b, X), -1), chosen = graft_output(top, 1);
    graft_value gate = apply_layer(node, b, FC1, x, chosen);
    graft_value linear = apply_layer(node, b, FC3, x, chosen);
    int64_t fusion = graft_get_int(node, "fusion");
    if (graft_get_int(node, "kind") >= SWIGLU) {
        GRAFT_REQUIRE(graft_node_ctx(node), (fusion == APART) == (linear != NULL),
                      "a gated activation needs either 'swiglu_fusion' or the weights of FC3");
        if (!linear) split_gate(b, fusion, &gate, &linear);
    }
    graft_value hidden = graft_emit_flatten(b, activate(node, b, gate, linear), 2);
    graft_value y = apply_layer(node, b, FC2, hidden, graft_emit_flatten(b, chosen, 2));
    y = GRAFT_RESHAPE_TO(b, y, GRAFT_APPLY(b, "Shape", chosen), graft_emit_dim(b, x, 1));
    y = GRAFT_APPLY(b, "Mul", y, graft_emit_unsqueeze(b, weigh(node, b, top), 2));
    y = graft_emit_sum(b, y, 1, false);
    return graft_yield(b, 0, GRAFT_RESHAPE_TO(b, y, GRAFT_APPLY(b, "Shape", graft_data(b, X))));
}

const graft_plugin graft_onnx_ms_experts[] = {
    {"com.microsoft::1::MoE", .parse = parse, .expand = expand},
    {"com.microsoft::1::QMoE", .parse = parse_quantized, .expand = expand},
    {0}};
