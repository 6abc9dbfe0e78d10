/* PhonySplit and PhonyConcat. */
#include <graft/plugin.h>

/* An empty list means the default, and a single int is a list of one. */
static void parse_list(const graft_onnx_node *src, graft_node *dst, const char *name,
                       int64_t fallback) {
    if (graft_onnx_kind(src, name) == GRAFT_ATTR_INT) {
        graft_warn(graft_onnx_ctx(src),
                   "attribute '%s' is a single int: read as a list of one, which CANN would ignore",
                   name);
        graft_set_ints(dst, name, GRAFT_INTS(graft_onnx_int(src, name, fallback)));
        return;
    }
    graft_ints list = graft_onnx_ints(src, name);
    graft_set_ints(dst, name, list.len ? list : GRAFT_INTS(fallback));
}

static graft_status parse_split(const graft_onnx_node *src, graft_node *dst) {
    parse_list(src, dst, "split_dim", 0);
    parse_list(src, dst, "num_split", graft_onnx_output_count(src));
    graft_set_bool(dst, "keep_output_offset", graft_onnx_int(src, "keep_output_offset", 1));
    return GRAFT_OK;
}

static graft_status parse_concat(const graft_onnx_node *src, graft_node *dst) {
    parse_list(src, dst, "concat_dim", 0);
    parse_list(src, dst, "N", graft_onnx_input_count(src));
    graft_set_bool(dst, "keep_input_offset", graft_onnx_int(src, "keep_input_offset", 1));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_phony[] = {
    {"ai.onnx::8::PhonySplit", .op = "PhonySplit", .parse = parse_split},
    {"ai.onnx::8::PhonyConcat", .op = "PhonyConcat", .parse = parse_concat},
    {0}};
