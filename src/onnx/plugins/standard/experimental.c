/* The experimental operators that ONNX dropped in release 1.5. Models of that time still use them.
 */
#include "../copy.h"
#include "../inputs.h"

static graft_status parse_line(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    graft_set_float(dst, "beta", graft_onnx_float(src, "beta", 0));
    return GRAFT_OK;
}

static graft_status parse_scale(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "scale", graft_onnx_float(src, "scale", 1));
    graft_onnx_copy_floats(src, dst, "bias");
    return GRAFT_OK;
}

static graft_value scaled(const graft_node *node, graft_builder *b, graft_value x, const char *by) {
    return GRAFT_APPLY(b, "Mul", x, graft_const_like(b, x, graft_get_float(node, by)));
}

static graft_status expand_affine(const graft_node *node, graft_builder *b) {
    graft_value y = scaled(node, b, graft_data(b, 0), "alpha");
    graft_value beta = graft_const_like(b, y, graft_get_float(node, "beta"));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Add", y, beta));
}

/* alpha * f(beta * x), where the variant names f. */
static graft_status expand_activation(const graft_node *node, graft_builder *b) {
    graft_value y =
        GRAFT_APPLY(b, graft_builder_variant(b), scaled(node, b, graft_data(b, 0), "beta"));
    return graft_yield(b, 0, scaled(node, b, y, "alpha"));
}

static graft_status expand_scale(const graft_node *node, graft_builder *b) {
    graft_value y = scaled(node, b, graft_data(b, 0), "scale");
    graft_floats bias = graft_get_floats(node, "bias");
    if (bias.len == 0) return graft_yield(b, 0, y);
    graft_value by_channel =
        graft_const(b, GRAFT_F32, GRAFT_INTS((int64_t)bias.len, 1, 1), bias.data);
    return graft_yield(b, 0, GRAFT_APPLY(b, "Add", y, GRAFT_APPLY(b, "CastLike", by_channel, y)));
}

/* The border is left, top, right and bottom; `scale` is a height and a width. */
static graft_status parse_crop(const graft_onnx_node *src, graft_node *dst) {
    graft_ints border = graft_onnx_ints(src, "border"), size = graft_onnx_ints(src, "scale");
    bool fits = border.len == 4 && (size.len == 0 || size.len == 2);
    for (size_t i = 0; fits && i < 4; i++)
        fits = (uint64_t)border.data[i] <= INT32_MAX &&
               (i >= size.len || (uint64_t)size.data[i] <= INT32_MAX);
    GRAFT_REQUIRE(graft_onnx_ctx(src), fits, "'border' needs four sizes, and 'scale' two");
    int64_t starts[2], ends[2];
    for (int i = 0; i < 2; i++) {
        int64_t after = border.data[3 - i];
        starts[i] = border.data[1 - i];
        ends[i] = size.len ? starts[i] + size.data[i] : after ? -after : INT64_MAX;
    }
    graft_set_ints(dst, "starts", (graft_ints){starts, 2});
    graft_set_ints(dst, "ends", (graft_ints){ends, 2});
    graft_set_ints(dst, "axes", GRAFT_INTS(2, 3));
    return GRAFT_OK;
}

static graft_status parse_slice(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_take_input(src, dst, "starts", 1));
    graft_set_from_input(dst, "axes", 3);
    return graft_onnx_take_input(src, dst, "ends", 2);
}

static graft_status parse_fill(const graft_onnx_node *src, graft_node *dst) {
    graft_set_dtype(dst, "dtype", graft_onnx_dtype(src, "dtype", GRAFT_F32));
    graft_onnx_copy_float(src, dst, "value");
    graft_onnx_copy_bool(src, dst, "input_as_shape");
    graft_set_ints(dst, "shape",
                   graft_onnx_ints(src, graft_onnx_has_input(src, 0) ? "extra_shape" : "shape"));
    return GRAFT_OK;
}

static graft_status expand_fill(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), shape = graft_const_ints(b, graft_get_ints(node, "shape"));
    if (x) {
        graft_node *front = GRAFT_EMIT(
            b, "Cast", graft_get_bool(node, "input_as_shape") ? x : GRAFT_APPLY(b, "Shape", x));
        graft_set_dtype(front, "to", GRAFT_I64);
        shape = GRAFT_APPLY(b, "Concat", graft_output(front, 0), shape);
    }
    graft_node *fill = GRAFT_EMIT(
        b, "Expand",
        graft_const_float(b, graft_get_dtype(node, "dtype"), graft_get_float(node, "value")));
    graft_set_from_value(fill, "shape", shape);
    return graft_yield(b, 0, graft_output(fill, 0));
}

const graft_plugin graft_onnx_experimental[] = {
    {"ai.onnx::1::Affine", .parse = parse_line, .expand = expand_affine},
    {"ai.onnx::1::ScaledTanh", .parse = parse_line, .expand = expand_activation, .variant = "Tanh"},
    {"ai.onnx::1::ParametricSoftplus", .parse = parse_line, .expand = expand_activation,
     .variant = "Softplus"},
    {"ai.onnx::1::Scale", .parse = parse_scale, .expand = expand_scale},
    {"ai.onnx::1::ImageScaler", .parse = parse_scale, .expand = expand_scale},
    {"ai.onnx::1::Crop", .op = "Slice", .parse = parse_crop},
    {"ai.onnx::1::DynamicSlice", .op = "Slice", .parse = parse_slice},
    {"ai.onnx::1::ConstantFill", .parse = parse_fill, .expand = expand_fill},
    {0}};
