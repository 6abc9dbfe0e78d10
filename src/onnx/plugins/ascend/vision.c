/* The operators on images and boxes. */
#include "dialect.h"
#include <string.h>

static graft_status parse_adaptive(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "output_size");
    graft_onnx_copy_ints(src, dst, "output_size");
    return GRAFT_OK;
}

/* CANN allows argmax either index type, and only the model's declaration tells which. */
static graft_status parse_adaptive_max(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_declared_output(src, NULL, 1).dtype == GRAFT_I64)
        graft_set_dtype(dst, "argmax_type", GRAFT_I64);
    return parse_adaptive(src, dst);
}

/* A list of four, where [v] stands for [1,1,v,v]. `four` keeps its values if the list is absent. */
static graft_status read_four(const graft_onnx_node *src, const char *name, int64_t four[4]) {
    if (!graft_onnx_has(src, name)) return GRAFT_OK;
    graft_ints list = graft_onnx_ints(src, name);
    if (list.len == 1) {
        four[2] = four[3] = list.data[0];
        return GRAFT_OK;
    }
    GRAFT_REQUIRE(graft_onnx_ctx(src), list.len == 4, "'%s' has %zu values, not 1 or 4", name,
                  list.len);
    memcpy(four, list.data, 4 * sizeof *four);
    return GRAFT_OK;
}

static graft_status parse_steps(const graft_onnx_node *src, graft_node *dst, const char *name) {
    int64_t steps[] = {1, 1, 1, 1};
    GRAFT_TRY(read_four(src, name, steps));
    GRAFT_REQUIRE(graft_onnx_ctx(src), steps[0] == 1 && steps[1] == 1,
                  "'%s' must be 1 for the batch and the channels", name);
    graft_set_ints(dst, name, GRAFT_INTS(steps[2], steps[3]));
    return GRAFT_OK;
}

static graft_status parse_deformable(const graft_onnx_node *src, graft_node *dst) {
    enum { TOP, BOTTOM, LEFT, RIGHT };
    graft_ctx *cx = graft_onnx_ctx(src);
    graft_onnx_require(src, "ksize");
    graft_onnx_require(src, "strides");
    graft_onnx_require(src, "pads");
    graft_ints kernel = graft_onnx_ints(src, "ksize");
    GRAFT_REQUIRE(cx, kernel.len == 2, "'ksize' has %zu values, not 2", kernel.len);
    graft_set_ints(dst, "kernel_shape", kernel);
    GRAFT_TRY(parse_steps(src, dst, "strides"));
    GRAFT_TRY(parse_steps(src, dst, "dilations"));
    int64_t pads[] = {1, 1, 1, 1};
    GRAFT_TRY(read_four(src, "pads", pads));
    graft_set_ints(dst, "pads", GRAFT_INTS(pads[TOP], pads[LEFT], pads[BOTTOM], pads[RIGHT]));
    graft_onnx_copy_int(src, dst, "deformable_groups");
    if (!graft_onnx_int(src, "modulated", 1))
        return graft_fail(cx, GRAFT_UNSUPPORTED, "modulated=0 is refused, as CANN refuses it");
    graft_onnx_string(src, "data_format", NULL); /* CANN takes NCHW, whatever this says */
    for (int i = 0; i < 2; i++)
        if (graft_onnx_has_input(src, i)) graft_set_input_format(dst, i, GRAFT_NCHW);
    graft_set_output_format(dst, 0, GRAFT_NCHW);
    return GRAFT_OK;
}

/* A pair of sizes, given as one, as two, or as the last two of four. */
static graft_status parse_pair(const graft_onnx_node *src, const char *name, int64_t fallback,
                               int64_t pair[2]) {
    graft_ints list = graft_onnx_ints(src, name);
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  list.len <= 2 || (list.len == 4 && list.data[0] == 1 && list.data[1] == 1),
                  "'%s' must have one or two values, or four that start with 1,1", name);
    pair[0] = list.len ? list.data[list.len > 1 ? list.len - 2 : 0] : fallback;
    pair[1] = list.len ? list.data[list.len - 1] : fallback;
    return GRAFT_OK;
}

/* The variant names the strides, the dilations and the pads. */
static graft_status parse_window(const graft_onnx_node *src, graft_node *dst) {
    const char *const *names = graft_onnx_variant(src);
    int64_t pair[2];
    for (int i = 0; i < 2; i++) {
        GRAFT_TRY(parse_pair(src, names[i], 1, pair));
        graft_set_ints(dst, i ? "dilations" : "strides", (graft_ints){pair, 2});
    }
    graft_ints pads = graft_onnx_ints(src, names[2]); /* four are top, bottom, left and right */
    if (pads.len != 4) GRAFT_TRY(parse_pair(src, names[2], 0, pair));
    graft_set_ints(dst, "pads",
                   pads.len == 4
                       ? GRAFT_INTS(pads.data[0], pads.data[2], pads.data[1], pads.data[3])
                       : GRAFT_INTS(pair[0], pair[1], pair[0], pair[1]));
    return GRAFT_OK;
}

static graft_status parse_deformable_conv(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_int(src, dst, "deformable_groups");
    graft_set_int(dst, "group", graft_onnx_int(src, "groups", 1));
    GRAFT_TRY(graft_onnx_refuse_int(src, "modulated", 1));
    return parse_window(src, dst);
}

static graft_status expand_deformable_conv(const graft_node *node, graft_builder *b) {
    graft_value weights = graft_data(b, 1),
                kernel = graft_emit_slice(b, GRAFT_APPLY(b, "Shape", weights), 0, 2, 4);
    graft_node *samples = GRAFT_EMIT(b, "DeformableOffsets", graft_data(b, 0), graft_data(b, 2));
    graft_inherit_attrs(samples, node);
    graft_set_from_value(samples, "kernel_shape", kernel);
    graft_node *conv = GRAFT_EMIT(b, "Conv", graft_output(samples, 0), weights, optional(b, 3));
    graft_set_int(conv, "group", graft_get_int(node, "group"));
    graft_set_from_value(conv, "strides", kernel);
    graft_yield(b, 1, graft_output(samples, 0));
    return graft_yield(b, 0, graft_output(conv, 0));
}

static graft_status parse_fold(const graft_onnx_node *src, graft_node *dst) {
    int64_t kernel[2];
    graft_onnx_require(src, "kernel_size");
    GRAFT_TRY(parse_pair(src, "kernel_size", 1, kernel));
    graft_set_ints(dst, "kernel_shape", (graft_ints){kernel, 2});
    return parse_window(src, dst);
}

/* CANN's columns have an axis for the channels and one for the taps. */
static graft_status expand_fold(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), image = cast(b, graft_data(b, 1), GRAFT_I64);
    graft_node *fold =
        GRAFT_EMIT(b, "Col2Im",
                   GRAFT_RESHAPE_TO(b, x, graft_emit_dim(b, x, 0),
                                    graft_const_ints(b, GRAFT_INTS(-1)), last_dim(b, x)));
    graft_inherit_attrs(fold, node);
    graft_set_from_value(fold, "image_shape", image);
    return graft_yield(b, 0, graft_output(fold, 0));
}

static graft_status parse_suppression(const graft_onnx_node *src, graft_node *dst) {
    static const char *const names[][2] = {{"score_threshold", "max_size_per_class"},
                                           {"iou_threshold", "max_total_size"}};
    for (size_t i = 0; i < GRAFT_LEN(names); i++) {
        graft_onnx_require(src, names[i][0]);
        graft_onnx_require(src, names[i][1]);
        graft_onnx_copy_float(src, dst, names[i][0]);
        graft_onnx_copy_int(src, dst, names[i][1]);
    }
    graft_onnx_ints(src, "image_size"); /* it has no effect */
    GRAFT_TRY(graft_onnx_refuse_int(src, "change_coordinate_frame", 0));
    return graft_onnx_refuse_int(src, "transpose_box", 0);
}

static graft_status expand_blend(const graft_node *node, graft_builder *b) {
    enum { FACE, WEIGHT, MASK, BACKGROUND };
    static const char *const names[] = {"acc_face", "acc_mask", "max_mask", "bg_img"};
    graft_value in[GRAFT_LEN(names)];
    for (int i = FACE; i <= BACKGROUND; i++) {
        uint64_t types = GRAFT_TYPE(GRAFT_F32) | (i == BACKGROUND ? GRAFT_TYPE(GRAFT_U8) : 0);
        graft_node *check = expect(b, node, i, names[i], types, i ? graft_data(b, FACE) : NULL);
        graft_set_string(check, "like_name", names[FACE]);
        graft_set_bool(check, "same_shape", i != FACE);
        in[i] = of_rank(check, 3, 3);
    }
    graft_value weight = GRAFT_APPLY(b, "Add", in[WEIGHT], graft_const_float(b, GRAFT_F32, 1e-12));
    graft_value face = GRAFT_APPLY(b, "Div", GRAFT_APPLY(b, "Mul", in[MASK], in[FACE]), weight);
    graft_value rest = GRAFT_APPLY(b, "Sub", graft_const_float(b, GRAFT_F32, 1), in[MASK]);
    graft_value behind = GRAFT_APPLY(b, "Mul", rest, wide(b, in[BACKGROUND]));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Add", face, behind));
}

static graft_status parse_iou(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "over_truth", graft_onnx_int(src, "mode", 0) == 1);
    return GRAFT_OK;
}

typedef struct boxes {
    graft_value low[2], high[2], area; /* each a row, or a column, with an element for a box */
} boxes;

/* CANN adds 0.01 to every side. */
static graft_value side(graft_builder *b, graft_value low, graft_value high) {
    graft_value length = GRAFT_APPLY(b, "Sub", high, low);
    return GRAFT_APPLY(b, "Add", length, graft_const_float(b, GRAFT_F32, 0.01));
}

static boxes take_apart(graft_builder *b, graft_node *check, bool as_rows) {
    graft_set_int(check, "last_dim", 4);
    graft_value x = wide(b, of_rank(check, 2, 2));
    graft_node *corners = GRAFT_EMIT(b, "Split", as_rows ? GRAFT_APPLY(b, "Transpose", x) : x);
    graft_set_int(corners, "axis", !as_rows);
    graft_set_output_count(corners, 4);
    boxes s;
    graft_value sides[2];
    for (int i = 0; i < 2; i++) {
        s.low[i] = graft_output(corners, i);
        s.high[i] = graft_output(corners, 2 + i);
        sides[i] = side(b, s.low[i], s.high[i]);
    }
    s.area = GRAFT_APPLY(b, "Mul", sides[0], sides[1]);
    return s;
}

static graft_status expand_iou(const graft_node *node, graft_builder *b) {
    boxes found = take_apart(b, expect(b, node, 0, "bboxes", F16_F32, NULL), true);
    boxes truth = take_apart(b, expect_like(b, node, 1, "gtboxes", "bboxes"), false);
    graft_value sides[2];
    for (int i = 0; i < 2; i++) {
        graft_value low = GRAFT_APPLY(b, "Max", found.low[i], truth.low[i]);
        graft_value high = GRAFT_APPLY(b, "Min", found.high[i], truth.high[i]);
        sides[i] = GRAFT_APPLY(b, "Relu", side(b, low, high));
    }
    graft_value shared = GRAFT_APPLY(b, "Mul", sides[0], sides[1]), whole = truth.area;
    if (!graft_get_bool(node, "over_truth"))
        whole = GRAFT_APPLY(b, "Sub", GRAFT_APPLY(b, "Add", found.area, truth.area), shared);
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Div", shared, whole));
}

#define WINDOW(...) .variant = ((const char *const[]){__VA_ARGS__})
#define DEFORMABLE_CONV(pads)                                         \
    .parse = parse_deformable_conv, .expand = expand_deformable_conv, \
    WINDOW("strides", "dilations", pads)
#define SUPPRESSION .op = "BatchMultiClassNonMaxSuppression", .parse = parse_suppression

const graft_plugin graft_onnx_ascend_vision[] = {
    {"ai.onnx::8::AdaptiveAvgPool2d", .op = "AdaptiveAvgPool2d", .parse = parse_adaptive},
    {"ai.onnx::8::AdaptiveMaxPool2d", .op = "AdaptiveMaxPool2d", .parse = parse_adaptive_max},
    {"ai.onnx::9::DeformableOffsets", .op = "DeformableOffsets", .parse = parse_deformable},
    {"ai.onnx::9::DeformableConv2D", DEFORMABLE_CONV("pads")},
    {"npu::1::NPUDeformableConv2d", DEFORMABLE_CONV("paddings")},
    {"ai.onnx::9::NPUDeformableConv2d", DEFORMABLE_CONV("paddings")},
    {"ai.onnx::8::Col2im", .parse = parse_fold, .expand = expand_fold,
     WINDOW("stride", "dilation", "padding")},
    {"ai.onnx::8::BatchMultiClassNMS", SUPPRESSION},
    {"mmdeploy::1::BatchMultiClassNMS", SUPPRESSION},
    NPU_ROWS("NPUBatchNms", SUPPRESSION),
    {"ai.onnx::11::BlendFaceBgPartTwo", .expand = expand_blend},
    NPU_ROWS("NPUIou", .parse = parse_iou, .expand = expand_iou),
    {0}};
