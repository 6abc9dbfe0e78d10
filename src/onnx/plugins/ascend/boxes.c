/* Arithmetic on boxes: their codes against anchors, their overlaps as losses, and YOLO's head. */
#include "dialect.h"
#include <math.h>
#include <stdio.h>

typedef struct box {
    graft_value low, high; /* each holds x and y */
} box;

static graft_value sides(graft_builder *b, box x) { return GRAFT_APPLY(b, "Sub", x.high, x.low); }
static graft_value halved(graft_builder *b, graft_value x) {
    return GRAFT_APPLY(b, "Mul", x, real(b, 0.5));
}
static graft_value centre(graft_builder *b, box x) {
    return halved(b, GRAFT_APPLY(b, "Add", x.low, x.high));
}

static box around(graft_builder *b, graft_value middle, graft_value size) {
    return (box){GRAFT_APPLY(b, "Sub", middle, halved(b, size)),
                 GRAFT_APPLY(b, "Add", middle, halved(b, size))};
}

static box halves(graft_builder *b, graft_value x, int64_t axis) {
    return (box){graft_emit_slice(b, x, axis, 0, 2), graft_emit_slice(b, x, axis, 2, 4)};
}

static graft_value rows_of_four(const graft_node *node, graft_builder *b, int input,
                                const char *name) {
    graft_node *check = expect(b, node, input, name, F16_F32, NULL);
    graft_set_int(check, "last_dim", 4);
    return wide(b, of_rank(check, 2, 2));
}

/* ---- Codes. A box includes both its corners, so its sides are one longer ---- */

/* A list of four, or four attributes that end in a digit. */
static graft_status parse_four(const graft_onnx_node *src, graft_node *dst, const char *name,
                               float fallback) {
    graft_floats list = graft_onnx_floats(src, name);
    GRAFT_REQUIRE(graft_onnx_ctx(src), list.len == 0 || list.len == 4, "'%s' has %zu values, not 4",
                  name, list.len);
    float values[4];
    for (size_t i = 0; i < 4; i++) {
        char single[16];
        snprintf(single, sizeof single, "%s%zu", name, i);
        values[i] = list.len ? list.data[i] : graft_onnx_float(src, single, fallback);
    }
    graft_set_floats(dst, name, (graft_floats){values, 4});
    return GRAFT_OK;
}

static graft_status parse_encode(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_four(src, dst, "means", 0));
    return parse_four(src, dst, "stds", 1);
}

static graft_status parse_decode(const graft_onnx_node *src, graft_node *dst) {
    graft_ints size = graft_onnx_ints(src, graft_onnx_variant(src));
    GRAFT_REQUIRE(graft_onnx_ctx(src), size.len >= 2, "'%s' must give a height and a width",
                  (const char *)graft_onnx_variant(src));
    float width = (float)size.data[1], height = (float)size.data[0];
    graft_set_floats(dst, "limits",
                     (graft_floats){(const float[]){width, height, width, height}, 4});
    return parse_encode(src, dst);
}

static graft_value four(const graft_node *node, graft_builder *b, const char *name) {
    graft_floats list = graft_get_floats(node, name);
    return graft_const(b, GRAFT_F32, GRAFT_INTS((int64_t)list.len), list.data);
}

static graft_value pixels(graft_builder *b, box x) {
    return GRAFT_APPLY(b, "Add", sides(b, x), real(b, 1));
}

static graft_status expand_encode(const graft_node *node, graft_builder *b) {
    box anchor = halves(b, rows_of_four(node, b, 0, "anchors"), 1),
        truth = halves(b, rows_of_four(node, b, 1, "truths"), 1);
    graft_value size = pixels(b, anchor);
    graft_value parts[] = {
        GRAFT_APPLY(b, "Div", GRAFT_APPLY(b, "Sub", centre(b, truth), centre(b, anchor)), size),
        GRAFT_APPLY(b, "Log", GRAFT_APPLY(b, "Div", pixels(b, truth), size))};
    graft_value y = GRAFT_APPLY(b, "Sub", concat(b, parts, 2, 1), four(node, b, "means"));
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Div", y, four(node, b, "stds")));
}

static graft_status expand_decode(const graft_node *node, graft_builder *b) {
    box anchor = halves(b, rows_of_four(node, b, 0, "anchors"), 1);
    graft_value deltas =
        GRAFT_APPLY(b, "Mul", rows_of_four(node, b, 1, "deltas"), four(node, b, "stds"));
    box delta = halves(b, GRAFT_APPLY(b, "Add", deltas, four(node, b, "means")), 1);
    graft_value size = pixels(b, anchor),
                grown = GRAFT_APPLY(b, "Mul", size, GRAFT_APPLY(b, "Exp", delta.high));
    box found =
        around(b, GRAFT_APPLY(b, "Add", centre(b, anchor), GRAFT_APPLY(b, "Mul", size, delta.low)),
               GRAFT_APPLY(b, "Sub", grown, real(b, 1)));
    graft_value y = concat(b, (graft_value[]){found.low, found.high}, 2, 1);
    y = GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Greater", y, real(b, 0)), y,
                    real(b, 0)); /* NaN too */
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Min", y, four(node, b, "limits")));
}

/* ---- Overlaps. The boxes are columns ---- */

typedef enum loss { GENERALISED, DISTANCE, COMPLETE } loss;

static graft_status parse_loss(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "trans");
    graft_onnx_copy_bool(src, dst, "is_cross");
    if (*(const loss *)graft_onnx_variant(src) != GENERALISED)
        GRAFT_TRY(graft_onnx_refuse_int(src, "is_cross", 0));
    return graft_onnx_refuse_int(src, "mode", 0);
}

/* As [2, boxes, 1], or for the truths of a crossed result [2, 1, boxes]. */
static box columns(const graft_node *node, graft_builder *b, int input, const char *name) {
    graft_value x = wide(b, of_rank(expect(b, node, input, name, F16_F32, NULL), 2, 2));
    box given =
        halves(b, graft_emit_unsqueeze(b, x, input && graft_get_bool(node, "is_cross") ? 1 : 2), 0);
    return graft_get_bool(node, "trans") ? around(b, given.low, given.high) : given;
}

static graft_value slope(graft_builder *b, box x) {
    graft_value size = sides(b, x), zero = graft_const_int(b, GRAFT_I64, 0),
                one = graft_const_int(b, GRAFT_I64, 1);
    return GRAFT_APPLY(b, "Atan",
                       GRAFT_APPLY(b, "Div", graft_emit_gather(b, size, zero, 0),
                                   graft_emit_gather(b, size, one, 0)));
}

static graft_value ratio(graft_builder *b, graft_value part, graft_value whole) {
    return GRAFT_APPLY(b, "Div", part, GRAFT_APPLY(b, "Add", whole, real(b, 1e-16)));
}

static graft_status expand_loss(const graft_node *node, graft_builder *b) {
    loss kind = *(const loss *)graft_builder_variant(b);
    box p = columns(node, b, 0, "bboxes"), q = columns(node, b, 1, "gtboxes");
    box inner = {GRAFT_APPLY(b, "Max", p.low, q.low), GRAFT_APPLY(b, "Min", p.high, q.high)};
    graft_value hull =
        sides(b, (box){GRAFT_APPLY(b, "Min", p.low, q.low), GRAFT_APPLY(b, "Max", p.high, q.high)});
    graft_value shared = reduce(b, "ReduceProd", GRAFT_APPLY(b, "Relu", sides(b, inner)), 0);
    graft_value areas = GRAFT_APPLY(b, "Add", reduce(b, "ReduceProd", sides(b, p), 0),
                                    reduce(b, "ReduceProd", sides(b, q), 0));
    graft_value covered = GRAFT_APPLY(b, "Sub", areas, shared), iou = ratio(b, shared, covered);
    if (kind == GENERALISED) {
        graft_value area = reduce(b, "ReduceProd", hull, 0);
        return yield_rounded(
            b, 0, GRAFT_APPLY(b, "Sub", iou, ratio(b, GRAFT_APPLY(b, "Sub", area, covered), area)));
    }
    graft_value apart =
        reduce(b, "SquareSumV1", GRAFT_APPLY(b, "Sub", centre(b, q), centre(b, p)), 0);
    graft_value y = GRAFT_APPLY(b, "Sub", iou, ratio(b, apart, reduce(b, "SquareSumV1", hull, 0)));
    if (kind == COMPLETE) {
        graft_value turn =
            GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, "Sub", slope(b, q), slope(b, p)), real(b, M_2_PI));
        graft_value v = GRAFT_APPLY(b, "Mul", turn, turn),
                    rest = GRAFT_APPLY(b, "Sub", real(b, 1), iou);
        y = GRAFT_APPLY(b, "Sub", y,
                        ratio(b, GRAFT_APPLY(b, "Mul", v, v), GRAFT_APPLY(b, "Add", rest, v)));
    }
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Transpose", y));
}

/* ---- YOLO ---- */

static graft_status parse_flags(const graft_onnx_node *src, graft_node *dst) {
    graft_ints size = graft_onnx_ints(src, "featmap_sizes"),
               strides = graft_onnx_ints(src, "strides");
    GRAFT_REQUIRE(graft_onnx_ctx(src), size.len == 2 && strides.len == 2,
                  "'featmap_sizes' and 'strides' must have two values each");
    graft_set_ints(dst, "size", size);
    graft_set_floats(
        dst, "strides",
        (graft_floats){(const float[]){(float)strides.data[0], (float)strides.data[1]}, 2});
    return graft_onnx_parse_heads(src, dst, "num_base_anchors", "anchors");
}

static graft_status expand_flags(const graft_node *node, graft_builder *b) {
    graft_value size = graft_const_ints(b, graft_get_ints(node, "size"));
    graft_value middle = centre(b, halves(b, rows_of_four(node, b, 0, "gt_bboxes"), 1));
    graft_value cell =
        cast(b, GRAFT_APPLY(b, "Floor", GRAFT_APPLY(b, "Div", middle, four(node, b, "strides"))),
             GRAFT_I64);
    graft_value steps = graft_const_ints(b, GRAFT_INTS(1, graft_get_ints(node, "size").data[1]));
    graft_value flags =
        flag_places(b, reduce(b, "ReduceSum", GRAFT_APPLY(b, "Mul", cell, steps), 1),
                    graft_emit_unsqueeze(b, reduce(b, "ReduceProd", size, 0), 0));
    flags = expand_to(b, graft_emit_unsqueeze(b, flags, 1),
                      graft_emit_size(b, graft_get_int(node, "anchors")));
    return graft_yield(b, 0, graft_emit_reshape(b, flags, GRAFT_INTS(-1)));
}

static graft_status parse_yolo(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_refuse_int(src, "coords", 4));
    int64_t classes = graft_onnx_int(src, "classes", 80);
    GRAFT_REQUIRE(graft_onnx_ctx(src), classes > 0 && classes < INT32_MAX,
                  "attribute 'classes' is out of range");
    graft_set_int(dst, "classes", classes);
    graft_set_int(dst, "boxes", graft_onnx_int(src, "boxes", 3));
    graft_onnx_choice(src, "yolo_version",
                      (const char *const[]){"V3", "V2", NULL}); /* both give sigmoids */
    return GRAFT_OK;
}

/* The channels are each element of a box, for all the boxes in turn. */
static graft_status expand_yolo(const graft_node *node, graft_builder *b) {
    enum { OBJECT = 4, CLASSES };
    int64_t elements = CLASSES + graft_get_int(node, "classes");
    graft_value x = wide(b, of_rank(expect(b, node, 0, "x", F16_F32, NULL), 4, 4));
    x = graft_emit_reshape(b, x, GRAFT_INTS(0, elements, graft_get_int(node, "boxes"), -1));
    graft_value odds = GRAFT_APPLY(b, "Sigmoid", x);
    graft_value parts[] = {graft_emit_slice(b, odds, 1, 0, 2),
                           graft_emit_gather(b, x, graft_const_ints(b, GRAFT_INTS(3, 2)), 1)};
    yield_rounded(b, 0,
                  GRAFT_RESHAPE_TO(b, concat(b, parts, 2, 1), graft_emit_dim(b, x, 0),
                                   graft_const_ints(b, GRAFT_INTS(-1)), last_dim(b, x)));
    yield_rounded(
        b, 1,
        graft_emit_reshape(b, graft_emit_slice(b, odds, 1, OBJECT, CLASSES), GRAFT_INTS(0, -1)));
    return yield_rounded(b, 2,
                         graft_emit_reshape(b, graft_emit_slice(b, odds, 1, CLASSES, elements),
                                            GRAFT_INTS(0, 0, -1)));
}

#define LOSS(kind) \
    .parse = parse_loss, .expand = expand_loss, .variant = &(const loss) { kind }

const graft_plugin graft_onnx_ascend_boxes[] = {
    NPU_ROWS("NPUBoundingBoxEncode", .parse = parse_encode, .expand = expand_encode),
    NPU_ROWS("NPUBoundingBoxDecode", .parse = parse_decode, .expand = expand_decode,
             .variant = "max_shapes"),
    {"ai.onnx::8::BoundingBoxDecode", .parse = parse_decode, .expand = expand_decode,
     .variant = "max_shape"},
    NPU_ROWS("NPUGiou", LOSS(GENERALISED)),
    NPU_ROWS("NPUDiou", LOSS(DISTANCE)),
    NPU_ROWS("NPUCiou", LOSS(COMPLETE)),
    NPU_ROWS("NPUAnchorResponseFlags", .parse = parse_flags, .expand = expand_flags),
    {"ai.onnx::8::Yolo", .parse = parse_yolo, .expand = expand_yolo},
    {0}};
