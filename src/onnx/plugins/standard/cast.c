#include <graft/plugin.h>

/* Opset 1 gives the type by name. These are in the order of ONNX's codes. */
static graft_status parse_named(const graft_onnx_node *src, graft_node *dst) {
    static const char *const names[] = {"FLOAT",  "UINT8",  "INT8",   "UINT16", "INT16",
                                        "INT32",  "INT64",  "STRING", "BOOL",   "FLOAT16",
                                        "DOUBLE", "UINT32", "UINT64", NULL};
    int code = graft_onnx_choice(src, "to", names) + 1;
    graft_set_dtype(dst, "to", graft_dtype_from_onnx(graft_onnx_ctx(src), code));
    return GRAFT_OK;
}

static graft_status parse_target(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "to");
    if (graft_onnx_opset(src) < 6 && graft_onnx_kind(src, "to") == GRAFT_ATTR_STRING)
        return parse_named(src, dst);
    graft_set_dtype(dst, "to", graft_onnx_dtype(src, "to", GRAFT_F32));
    return GRAFT_OK;
}

static graft_status parse_rounding(const graft_onnx_node *src, graft_node *dst) {
    if (!graft_onnx_int(src, "saturate", 1)) graft_set_bool(dst, "saturate", false);
    if (graft_onnx_has(src, "round_mode"))
        graft_set_string(dst, "round_mode", graft_onnx_string(src, "round_mode", "up"));
    return GRAFT_OK;
}

static graft_status parse_cast(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_target(src, dst));
    return parse_rounding(src, dst);
}

const graft_plugin graft_onnx_cast[] = {
    {"ai.onnx::1::Cast", "Cast", .parse = parse_cast},
    {"ai.onnx::15::CastLike", "CastLike", .parse = parse_rounding},
    {"ai.onnx::26::BitCast", "BitCast", .parse = parse_target},
    {0}};
