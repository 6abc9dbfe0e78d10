/* ONNX Runtime's general operators. Most are drafts of what became standard. */
#include "../inputs.h"
#include "../standard/window.h"
#include "onnx/plugins/emit.h"
#include <stdio.h>

static graft_status parse_distance(const graft_onnx_node *src, graft_node *dst) {
    static const char *const metrics[] = {"sqeuclidean", "euclidean", NULL};
    graft_set_bool(dst, "root", graft_onnx_choice(src, "metric", metrics));
    return GRAFT_OK;
}

static graft_value squared_lengths(graft_builder *b, graft_value rows, bool as_column) {
    graft_node *sum = GRAFT_EMIT(b, "SquareSumV1", rows);
    graft_set_ints(sum, "axis", GRAFT_INTS(1));
    graft_set_bool(sum, "keep_dims", as_column);
    return graft_output(sum, 0);
}

/* |x|^2 + |y|^2 - 2 x y, which rounding may take below zero. */
static graft_status expand_distance(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), y = graft_data(b, 1);
    graft_node *product = GRAFT_EMIT(b, "Gemm", x, y, squared_lengths(b, y, false));
    graft_set_bool(product, "transB", true);
    graft_set_float(product, "alpha", -2);
    graft_value sum = GRAFT_APPLY(b, "Add", graft_output(product, 0), squared_lengths(b, x, true));
    sum = GRAFT_APPLY(b, "Relu", sum);
    return graft_yield(b, 0, graft_get_bool(node, "root") ? GRAFT_APPLY(b, "Sqrt", sum) : sum);
}

static graft_status parse_trilu(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "upper");
    return GRAFT_OK;
}

static graft_status parse_unique(const graft_onnx_node *src, graft_node *dst) {
    (void)src;
    graft_set_bool(dst, "flatten", true);
    graft_set_bool(dst, "sorted", false);
    return GRAFT_OK;
}

static graft_status expand_unique(const graft_node *node, graft_builder *b) {
    graft_node *unique = GRAFT_EMIT(b, "Unique", graft_data(b, 0));
    graft_inherit_attrs(unique, node);
    graft_yield(b, 1, graft_output(unique, 2));
    graft_yield(b, 2, graft_output(unique, 3));
    return graft_yield(b, 0, graft_output(unique, 0));
}

static graft_status parse_expand_dims(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_take_input(src, dst, "axes", 1);
}

static graft_status parse_pad(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_string(src, dst, "mode");
    return GRAFT_OK;
}

static graft_status expand_pad(const graft_node *node, graft_builder *b) {
    graft_value pads = graft_emit_reshape(b, graft_data(b, 1), GRAFT_INTS(-1));
    graft_node *pad = GRAFT_EMIT(b, "Pad", graft_data(b, 0), graft_data(b, 2));
    graft_inherit_attrs(pad, node);
    graft_set_from_value(pad, "pads", pads);
    return graft_yield(b, 0, graft_output(pad, 0));
}

static graft_status expand_range(const graft_node *node, graft_builder *b) {
    static const char *const names[] = {"start", "limit", "delta"};
    graft_value in[] = {graft_data(b, 0), graft_data(b, 1), graft_data(b, 2)};
    GRAFT_REQUIRE(graft_node_ctx(node), in[0] && in[1], "'start' and 'limit' must be given");
    if (!in[2]) in[2] = graft_const_like(b, in[0], 1);
    for (int i = 0; i < 3; i++) in[i] = graft_emit_reshape(b, in[i], (graft_ints){0});
    graft_node *range = GRAFT_EMIT(b, "Range", in[0]);
    for (int i = 0; i < 3; i++) graft_set_from_value(range, names[i], in[i]);
    return graft_yield(b, 0, graft_output(range, 0));
}

static graft_status parse_dynamic_pads(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_ints(src, dst, "output_padding");
    return graft_onnx_parse_conv(src, dst);
}

/* The pads of a transposed convolution crop its result. */
static graft_status expand_dynamic_pads(const graft_node *node, graft_builder *b) {
    graft_node *conv =
        GRAFT_EMIT(b, "ConvTranspose", graft_data(b, 0), graft_data(b, 1), graft_data(b, 3));
    graft_inherit_attrs(conv, node);
    if (!graft_data(b, 2)) return graft_yield(b, 0, graft_output(conv, 0));
    graft_value spatial = GRAFT_APPLY(b, "Neg", graft_data(b, 2));
    graft_node *all = GRAFT_EMIT(b, "Pad", graft_emit_reshape(b, spatial, GRAFT_INTS(2, -1)));
    graft_set_ints(all, "pads", GRAFT_INTS(0, 2, 0, 0));
    graft_value pads = graft_emit_reshape(b, graft_output(all, 0), GRAFT_INTS(-1));
    graft_node *crop = GRAFT_EMIT(b, "Pad", graft_output(conv, 0));
    graft_set_from_value(crop, "pads", pads);
    return graft_yield(b, 0, graft_output(crop, 0));
}

static graft_status expand_matmul16(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value left = graft_emit_cast(b, graft_data(b, 0), GRAFT_I32);
    return graft_yield(
        b, 0, GRAFT_APPLY(b, "MatMul", left, graft_emit_cast(b, graft_data(b, 1), GRAFT_I32)));
}

static graft_status parse_unfold(const graft_onnx_node *src, graft_node *dst) {
    int64_t size = graft_onnx_int(src, "size", 0), step = graft_onnx_int(src, "step", 1);
    int64_t dim = graft_onnx_int(src, "dim", -1);
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  size > 0 && step > 0 && dim >= -GRAFT_MAX_RANK && dim < GRAFT_MAX_RANK,
                  "'size' and 'step' must be positive, and 'dim' an axis");
    graft_set_int(dst, "size", size);
    graft_set_int(dst, "step", step);
    graft_set_int(dst, "dim", dim);
    return GRAFT_OK;
}

/* Gathers [windows, size] along the axis, and moves the second of those to the end. */
static graft_status expand_unfold(const graft_node *node, graft_builder *b) {
    int64_t dim = graft_get_int(node, "dim");
    graft_value x = graft_data(b, 0), one = graft_const_int(b, GRAFT_I64, 1);
    graft_value size = graft_const_int(b, GRAFT_I64, graft_get_int(node, "size"));
    graft_value step = graft_const_int(b, GRAFT_I64, graft_get_int(node, "step"));
    graft_value spare = GRAFT_APPLY(b, "Sub", graft_emit_dim(b, x, dim), size);
    graft_value windows = GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Div", spare, step), one);
    graft_value starts = GRAFT_APPLY(b, "Mul", graft_emit_count_to(b, windows), step);
    starts = graft_emit_unsqueeze(b, starts, 1);
    graft_value parts =
        graft_emit_gather(b, x, GRAFT_APPLY(b, "Add", starts, graft_emit_count_to(b, size)), dim);
    const char *axes = "abcdefghijkl";
    char equation[64];
    int named = (int)(dim < 0 ? -dim - 1 : dim + 1);
    if (dim < 0)
        snprintf(equation, sizeof equation, "...z%.*s->...%.*sz", named, axes, named, axes);
    else
        snprintf(equation, sizeof equation, "%.*sz...->%.*s...z", named, axes, named, axes);
    graft_node *move = GRAFT_EMIT(b, "Einsum", parts);
    graft_set_string(move, "equation", equation);
    return graft_yield(b, 0, graft_output(move, 0));
}

const graft_plugin graft_onnx_ms_tensors[] = {
    {"ai.onnx::1::MemcpyFromHost", .op = "Identity"},
    {"ai.onnx::1::MemcpyToHost", .op = "Identity"},
    {"com.microsoft::1::CDist", .parse = parse_distance, .expand = expand_distance},
    {"com.microsoft::1::ConvTransposeWithDynamicPads", .parse = parse_dynamic_pads,
     .expand = expand_dynamic_pads},
    {"com.microsoft::1::ExpandDims", "Unsqueeze", .parse = parse_expand_dims},
    {"com.microsoft::1::GatherND", .op = "GatherND"},
    {"com.microsoft::1::MatMulInteger16", .expand = expand_matmul16},
    {"com.microsoft::1::Pad", .parse = parse_pad, .expand = expand_pad},
    {"com.microsoft::1::Range", .expand = expand_range},
    {"com.microsoft::1::SampleOp", .op = "Identity"},
    {"com.microsoft::1::Trilu", "Trilu", .parse = parse_trilu},
    {"com.microsoft::1::UnfoldTensor", .parse = parse_unfold, .expand = expand_unfold},
    {"com.microsoft::1::Unique", .parse = parse_unique, .expand = expand_unique},
    {0}};
