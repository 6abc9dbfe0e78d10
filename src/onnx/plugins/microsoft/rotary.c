/* RotaryEmbedding, and MRotaryEmbedding, whose tokens have a position in time, height and width. */
#include "../copy.h"
#include "onnx/plugins/emit.h"

enum { X, POSITIONS, COS, SIN };
enum { STREAMS = 3, MOST_PAIRS = 1 << 16 };

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "is_packed_batching"); /* only lifts a check of the number of tokens */
    graft_set_float(dst, "factor", graft_onnx_float(src, "scale", 1));
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_onnx_has_input(src, POSITIONS),
                  "input 'position_ids' is missing");
    graft_onnx_copy_bool(src, dst, "interleaved");
    graft_onnx_copy_int(src, dst, "num_heads");
    graft_onnx_copy_int(src, dst, "rotary_embedding_dim");
    graft_set_bool(dst, "sized_by_cache", true);
    return GRAFT_OK;
}

/* However wide a cache is, ONNX Runtime reads it as rows of one angle for each pair. */
static graft_value as_rows_of_pairs(const graft_node *node, graft_builder *b, graft_value cache) {
    int64_t pairs = graft_get_int(node, "rotary_embedding_dim") / 2;
    if (pairs <= 0) return cache;
    graft_value used =
        GRAFT_APPLY(b, "Mul", graft_emit_dim(b, cache, 0), graft_emit_size(b, pairs));
    graft_value flat =
        graft_emit_slice_at(b, graft_emit_reshape(b, cache, GRAFT_INTS(-1)), 0, NULL, used);
    return graft_emit_reshape(b, flat, GRAFT_INTS(-1, pairs));
}

/* `scale` has no effect here, in any of ONNX Runtime's providers. */
static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value cos = as_rows_of_pairs(node, b, graft_data(b, COS));
    graft_value sin = as_rows_of_pairs(node, b, graft_data(b, SIN));
    graft_node *rotary =
        GRAFT_EMIT(b, "RotaryEmbedding", graft_data(b, X), cos, sin, graft_data(b, POSITIONS));
    graft_inherit_attrs(rotary, node);
    graft_set_string(rotary, "run", "starts");
    return graft_yield(b, 0, graft_output(rotary, 0));
}

/* Notes which of a token's positions turns each pair. */
static graft_status parse_multimodal(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    graft_ints sections = graft_onnx_ints(src, "mrope_section");
    int64_t layout = graft_onnx_int(src, "mrope_layout", 0), pairs = 0;
    GRAFT_REQUIRE(cx, layout == 0 || layout == 1, "attribute 'mrope_layout' must be 0 or 1");
    GRAFT_REQUIRE(cx, sections.len == STREAMS, "attribute 'mrope_section' must have three sizes");
    const int64_t *size = sections.data;
    for (int i = 0; i < STREAMS; i++) {
        GRAFT_REQUIRE(cx, size[i] >= 0 && size[i] <= MOST_PAIRS, "a section is out of range");
        pairs += size[i];
    }
    int64_t *streams = graft_scratch(cx, (size_t)pairs, sizeof *streams);
    GRAFT_TRY(graft_ctx_status(cx));
    for (int64_t i = 0; i < pairs; i++)
        streams[i] = layout == 0                       ? (i >= size[0]) + (i >= size[0] + size[1])
                     : i / STREAMS < size[i % STREAMS] ? i % STREAMS
                                                       : 0;
    graft_set_ints(dst, "streams", (graft_ints){streams, (size_t)pairs});
    return parse(src, dst);
}

static graft_status expand_multimodal(const graft_node *node, graft_builder *b) {
    graft_ints streams = graft_get_ints(node, "streams");
    graft_value ids = graft_emit_transpose(b, graft_data(b, POSITIONS), GRAFT_INTS(1, 2, 0));
    ids = graft_emit_gather(b, ids, graft_const_ints(b, streams), 2);
    graft_value rows = graft_emit_reshape(b, ids, GRAFT_INTS(-1, (int64_t)streams.len)), angles[2];
    for (int i = 0; i < 2; i++) {
        graft_node *cache = GRAFT_EMIT(b, "Expect", graft_data(b, COS + i));
        graft_set_string(cache, "name", i ? "sin_cache" : "cos_cache");
        graft_set_int(cache, "last_dim", (int64_t)streams.len);
        graft_value x = GRAFT_APPLY(b, "GatherElements", graft_output(cache, 0), rows);
        x = GRAFT_APPLY(b, "Mul", x, graft_const_like(b, x, graft_get_float(node, "factor")));
        angles[i] = GRAFT_RESHAPE_TO(b, x, GRAFT_APPLY(b, "Shape", ids));
    }
    graft_node *rotary = GRAFT_EMIT(b, "RotaryEmbedding", graft_data(b, X), angles[0], angles[1]);
    graft_inherit_attrs(rotary, node);
    return graft_yield(b, 0, graft_output(rotary, 0));
}

const graft_plugin graft_onnx_ms_rotary[] = {
    {"com.microsoft::1::RotaryEmbedding", .parse = parse, .expand = expand},
    {"com.microsoft::1::MRotaryEmbedding", .parse = parse_multimodal, .expand = expand_multimodal},
    {0}};
