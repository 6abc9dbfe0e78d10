/* Pack, Unpack and DequantizePacked. */
#include "../copy.h"
#include "../inputs.h"

static graft_status parse_codes(const graft_onnx_node *src, graft_node *dst) {
    bool plain = graft_onnx_has(src, "bits");
    int64_t bits = graft_onnx_int(src, "bits", 1);
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  plain != graft_onnx_has(src, "radix") &&
                      plain != graft_onnx_has(src, "group_size"),
                  "needs either 'bits', or 'radix' and 'group_size'");
    GRAFT_REQUIRE(graft_onnx_ctx(src), bits >= 1 && bits <= 8, "'bits' must be from 1 to 8");
    graft_set_int(dst, "radix", graft_onnx_int(src, "radix", 1 << bits));
    graft_set_int(dst, "group_size", graft_onnx_int(src, "group_size", 1));
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return GRAFT_OK;
}

static graft_status parse_pack(const graft_onnx_node *src, graft_node *dst) {
    graft_set_dtype(dst, "output_type", graft_onnx_dtype(src, "output_type", GRAFT_U8));
    return parse_codes(src, dst);
}

static graft_status parse_unpack(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_take_input(src, dst, "count", 1));
    return parse_codes(src, dst);
}

static graft_status parse_blocks(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "format");
    graft_onnx_require(src, "shape");
    graft_onnx_copy_string(src, dst, "format");
    graft_onnx_copy_ints(src, dst, "shape");
    graft_set_dtype(dst, "output_dtype", graft_onnx_dtype(src, "output_dtype", GRAFT_F32));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_pack[] = {
    {"ai.onnx::29::Pack", .op = "PackCodes", .parse = parse_pack},
    {"ai.onnx::29::Unpack", .op = "UnpackCodes", .parse = parse_unpack},
    {"ai.onnx::29::DequantizePacked", .op = "DequantizePacked", .parse = parse_blocks},
    {0}};
