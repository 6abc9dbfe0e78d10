/* The operators that move, select or pack elements, and BatchMatMul. */
#include "dialect.h"

/* Its attributes choose a layout in the device's memory. */
static graft_status parse_format_cast(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    graft_onnx_has(src, "acl_format");
    graft_onnx_has(src, "customize_dtype");
    return GRAFT_OK;
}

static graft_status parse_slice(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "offsets", graft_onnx_ints(src, "offsetss")); /* so it is spelled */
    graft_set_ints(dst, "sizes", graft_onnx_ints(src, "sizes"));
    return GRAFT_OK;
}

static graft_status parse_indexing(const graft_onnx_node *src, graft_node *dst) {
    static const char *const lists[] = {"begins", "ends", "strides"};
    static const char *const masks[] = {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
                                        "shrink_axis_mask"};
    for (size_t i = 0; i < GRAFT_LEN(lists); i++) graft_onnx_copy_ints(src, dst, lists[i]);
    for (size_t i = 0; i < GRAFT_LEN(masks); i++) graft_onnx_copy_int(src, dst, masks[i]);
    return GRAFT_OK;
}

/* num_classes is the new axis. Early exporters spelled it with three s. */
static graft_status parse_one_hot(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "depth");
    graft_onnx_copy_int(src, dst, "depth");
    graft_set_int(dst, "axis",
                  graft_onnx_int(src, "num_classes", graft_onnx_int(src, "num_classses", -1)));
    graft_set_int(dst, "on_value", graft_onnx_int(src, "on_value", 1));
    graft_set_int(dst, "off_value", graft_onnx_int(src, "off_value", 0));
    return GRAFT_OK;
}

static graft_status expand_one_hot(const graft_node *node, graft_builder *b) {
    const float values[] = {(float)graft_get_int(node, "off_value"),
                            (float)graft_get_int(node, "on_value")};
    graft_node *hot = GRAFT_EMIT(b, "OneHot", cast(b, graft_data(b, 0), GRAFT_I32),
                                 graft_const(b, GRAFT_F32, GRAFT_INTS(2), values));
    graft_inherit_attrs(hot, node);
    graft_set_bool(hot, "negative_is_off", true);
    return graft_yield(b, 0, graft_output(hot, 0));
}

static graft_status parse_pack(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "size");
    graft_onnx_copy_int(src, dst, "size");
    return GRAFT_OK;
}

static graft_status parse_unpack(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "dtype");
    int64_t code = graft_onnx_int(src, "dtype", 0); /* GE's, not ONNX's */
    GRAFT_REQUIRE(graft_onnx_ctx(src), code == 0 || code == 1,
                  "attribute 'dtype' is %lld, not 0 (float32) or 1 (float16)", (long long)code);
    graft_set_dtype(dst, "dtype", code ? GRAFT_F16 : GRAFT_F32);
    return parse_pack(src, dst);
}

static graft_status expand_triu(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_node *upper = GRAFT_EMIT(b, "Trilu", graft_data(b, 0));
    graft_set_bool(upper, "upper", true);
    return graft_yield(b, 0, graft_output(upper, 0));
}

static graft_status expand_batch_matmul(const graft_node *node, graft_builder *b) {
    graft_value x1 = of_rank(expect(b, node, 0, "x1", FLOATS | GRAFT_TYPE(GRAFT_I32), NULL), 2, 6);
    graft_value x2 = of_rank(expect_like(b, node, 1, "x2", "x1"), 2, 6);
    return graft_yield(b, 0, GRAFT_APPLY(b, "MatMul", x1, x2));
}

const graft_plugin graft_onnx_ascend_elements[] = {
    NPU_ROWS("NPUFormatCast", .op = "Identity", .parse = parse_format_cast),
    NPU_ROWS("NPUSlice", .op = "SizedSlice", .parse = parse_slice),
    NPU_ROWS("NPUIndexing", .op = "StridedSlice", .parse = parse_indexing),
    NPU_ROWS("NPUOneHot", .parse = parse_one_hot, .expand = expand_one_hot),
    NPU_ROWS("NPUSignBitsPack", .op = "SignBitsPack", .parse = parse_pack),
    NPU_ROWS("NPUSignBitsUnpack", .op = "SignBitsUnpack", .parse = parse_unpack),
    {"ai.onnx::13::Triu", .expand = expand_triu},
    {"ai.onnx::8::BatchMatMul", .expand = expand_batch_matmul},
    {0}};
