/* Pooling regions of interest, which are rows of an image's index and two corners, and choosing
 * among boxes. */
#include "dialect.h"

static graft_value regions(const graft_node *node, graft_builder *b, int input) {
    graft_node *check = expect(b, node, input, "rois", F16_F32, NULL);
    graft_set_int(check, "last_dim", 5);
    return wide(b, of_rank(check, 2, 2));
}

static graft_value align(const graft_node *node, graft_builder *b, graft_value x, graft_value rois,
                         double scale) {
    graft_value images = graft_emit_reshape(
        b, cast(b, graft_emit_slice(b, rois, 1, 0, 1), GRAFT_I64), GRAFT_INTS(-1));
    graft_node *pool =
        GRAFT_EMIT(b, "RoiAlign", wide(b, x), graft_emit_slice(b, rois, 1, 1, 5), images);
    graft_inherit_attrs(pool, node);
    graft_set_float(pool, "spatial_scale", scale);
    return graft_output(pool, 0);
}

static void parse_bins(const graft_onnx_node *src, graft_node *dst, int64_t samples, bool centred) {
    graft_set_int(dst, "output_height", graft_onnx_int(src, "pooled_height", 7));
    graft_set_int(dst, "output_width", graft_onnx_int(src, "pooled_width", 7));
    graft_set_int(dst, "sampling_ratio", graft_onnx_int(src, "sample_num", samples));
    graft_set_string(dst, "coordinate_transformation_mode",
                     centred ? "half_pixel" : "output_half_pixel");
}

static graft_status parse_align(const graft_onnx_node *src, graft_node *dst) {
    static const char *const required[] = {"spatial_scale", "pooled_height", "pooled_width"};
    for (size_t i = 0; i < GRAFT_LEN(required); i++) graft_onnx_require(src, required[i]);
    int64_t mode = graft_onnx_int(src, "roi_end_mode", 1);
    graft_set_float(dst, "scale", graft_onnx_float(src, "spatial_scale", 1));
    parse_bins(src, dst, 2, mode == 2);
    if (mode == 0 || mode == 2) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "roi_end_mode %lld is refused: CANN gives the meaning of 0 and 2 only",
                      (long long)mode);
}

static graft_status expand_align(const graft_node *node, graft_builder *b) {
    return yield_rounded(
        b, 0,
        align(node, b, graft_data(b, 0), regions(node, b, 1), graft_get_float(node, "scale")));
}

static graft_status parse_extractor(const graft_onnx_node *src, graft_node *dst) {
    static const float pyramid[] = {1 / 4.0F, 1 / 8.0F, 1 / 16.0F, 1 / 32.0F};
    graft_floats scales = graft_onnx_floats(src, "spatial_scale");
    if (!scales.len) scales = (graft_floats){pyramid, GRAFT_LEN(pyramid)};
    int levels = graft_onnx_input_count(src) - 1;
    GRAFT_REQUIRE(graft_onnx_ctx(src), levels > 0 && (size_t)levels <= scales.len,
                  "it has %d feature maps, but %zu scales", levels, scales.len);
    graft_set_floats(dst, "scales", scales);
    graft_set_float(dst, "finest", (double)graft_onnx_int(src, "finest_scale", 56));
    graft_onnx_copy_float(src, dst, "roi_scale_factor");
    graft_onnx_choice(src, "pool_mode", (const char *const[]){"avg", NULL});
    parse_bins(src, dst, 0, graft_onnx_int(src, "aligned", 1));
    return GRAFT_OK;
}

/* A box goes to the level floor(log2(side / finest)), within those that there are. */
static graft_status expand_extractor(const graft_node *node, graft_builder *b) {
    int levels = graft_input_count(node) - 1;
    graft_value rois = regions(node, b, levels), low = graft_emit_slice(b, rois, 1, 1, 3),
                high = graft_emit_slice(b, rois, 1, 3, 5);
    graft_value sides = GRAFT_APPLY(b, "Sub", high, low);
    graft_value size = GRAFT_APPLY(b, "Sqrt", reduce(b, "ReduceProd", sides, 1));
    size =
        GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Div", size, real(b, graft_get_float(node, "finest"))),
                    real(b, 1e-6));
    float *powers = graft_scratch(graft_node_ctx(node), (size_t)levels, sizeof *powers);
    if (!powers) return GRAFT_NO_MEMORY;
    for (int i = 0; i < levels; i++) powers[i] = i ? 2 * powers[i - 1] : 2;
    graft_value level =
        count_at_most(b, graft_const(b, GRAFT_F32, GRAFT_INTS(levels - 1), powers), size);
    double factor = graft_get_float(node, "roi_scale_factor");
    if (factor > 0 && factor != 1) {
        graft_value margin = GRAFT_APPLY(b, "Mul", sides, real(b, (factor - 1) / 2));
        graft_value parts[] = {graft_emit_slice(b, rois, 1, 0, 1),
                               GRAFT_APPLY(b, "Sub", low, margin),
                               GRAFT_APPLY(b, "Add", high, margin)};
        rois = concat(b, parts, GRAFT_LEN(parts), 1);
    }
    graft_value dims[] = {graft_emit_dim(b, rois, 0), graft_emit_dim(b, graft_data(b, 0), 1),
                          graft_const_ints(b, GRAFT_INTS(graft_get_int(node, "output_height"),
                                                         graft_get_int(node, "output_width")))};
    graft_value y = expand_to(b, real(b, 0), concat(b, dims, GRAFT_LEN(dims), 0));
    for (int i = 0; i < levels; i++) {
        graft_value found = GRAFT_APPLY(
            b, "NonZero", GRAFT_APPLY(b, "Equal", level, graft_const_int(b, GRAFT_I32, i)));
        graft_value places = graft_emit_reshape(b, found, GRAFT_INTS(-1));
        graft_value pooled = align(node, b, graft_data(b, i), graft_emit_gather(b, rois, places, 0),
                                   graft_get_floats(node, "scales").data[i]);
        y = GRAFT_APPLY(b, "ScatterND", y, graft_emit_unsqueeze(b, places, 1), pooled);
    }
    return yield_rounded(b, 0, y);
}

/* ---- Suppression ---- */

/* The indices of the boxes that are kept, best first. */
static graft_value suppress(graft_builder *b, graft_value boxes, graft_value scores,
                            graft_value most, graft_value overlap, graft_value least) {
    graft_value kept =
        GRAFT_APPLY(b, "NonMaxSuppression", graft_emit_unsqueeze(b, wide(b, boxes), 0),
                    graft_emit_unsqueeze(b, graft_emit_unsqueeze(b, wide(b, scores), 0), 0), most,
                    overlap, least);
    return graft_emit_gather(b, kept, graft_const_int(b, GRAFT_I64, 2), 1);
}

static graft_status parse_best(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "max_output_size");
    graft_onnx_copy_int(src, dst, "max_output_size");
    graft_onnx_copy_bool(src, dst, "pad_to_max_output_size");
    return GRAFT_OK;
}

static graft_status expand_best(const graft_node *node, graft_builder *b) {
    graft_value most = graft_emit_size(b, graft_get_int(node, "max_output_size"));
    graft_value kept = suppress(b, graft_data(b, 0), graft_data(b, 1), most,
                                wide(b, graft_data(b, 2)), wide(b, graft_data(b, 3)));
    graft_yield(b, 1, cast(b, GRAFT_APPLY(b, "Size", kept), GRAFT_I32));
    if (graft_get_bool(node, "pad_to_max_output_size")) {
        graft_value parts[] = {kept, expand_to(b, graft_emit_size(b, 0), most)};
        kept = graft_emit_slice_at(b, concat(b, parts, 2, 0), 0, NULL, most);
    }
    return graft_yield(b, 0, cast(b, kept, GRAFT_I32));
}

static graft_status parse_mask(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "overlap", graft_onnx_float(src, "iou_threshold", 0.5F));
    return GRAFT_OK;
}

/* The boxes are taken in the order that they come in. */
static graft_status expand_mask(const graft_node *node, graft_builder *b) {
    graft_value boxes = regions(node, b, 0), count = graft_emit_dim(b, boxes, 0),
                places = graft_emit_count_to(b, count);
    graft_value kept =
        suppress(b, graft_emit_slice(b, boxes, 1, 0, 4), GRAFT_APPLY(b, "Neg", places), count,
                 real(b, graft_get_float(node, "overlap")), NULL);
    graft_yield(b, 1, cast(b, places, GRAFT_I32));
    graft_yield(b, 2, flag_places(b, kept, count));
    return graft_yield(b, 0, graft_data(b, 0));
}

const graft_plugin graft_onnx_ascend_regions[] = {
    NPU_ROWS("NPURoiAlign", .parse = parse_align, .expand = expand_align),
    {"ai.onnx::8::RoiExtractor", .parse = parse_extractor, .expand = expand_extractor},
    {"mmdeploy::1::RoiExtractor", .parse = parse_extractor, .expand = expand_extractor},
    NPU_ROWS("NPUNmsV4", .parse = parse_best, .expand = expand_best),
    NPU_ROWS("NPUNmsWithMask", .parse = parse_mask, .expand = expand_mask),
    {0}};
