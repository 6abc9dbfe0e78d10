/* How each operator runs with its channels last. */
#include "cpu/passes/layout.h"
#include "ops/quant/quantize.h"

static void move_first_input(graft_node *node, int rank) {
    graft_layout_input(node, 0, rank);
    graft_layout_outputs(node);
}

static void move_all_inputs(graft_node *node, int rank) {
    for (int i = 0; i < node->n_in; i++) graft_layout_input(node, i, rank);
    graft_layout_outputs(node);
}

static void by_flag(graft_node *node, int rank) {
    if (graft_get_bool(node, "channels_last")) return;
    graft_set_bool(node, "channels_last", true);
    move_first_input(node, rank);
}

static void renumber_axis(graft_node *node, int rank) {
    graft_set_int(node, "axis", graft_axis_in_last(rank, graft_get_int(node, "axis")));
}

static void by_axis(graft_node *node, int rank) {
    renumber_axis(node, rank);
    move_first_input(node, rank);
}

static void join_by_axis(graft_node *node, int rank) {
    renumber_axis(node, rank);
    move_all_inputs(node, rank);
}

/* The other lists follow "axes", so they may stay as they are, even if computed at run time.
 * Without "axes" they cover the first `implied` axes. */
static void renumber_axes(graft_node *node, int rank, size_t implied) {
    graft_ints axes = graft_get_ints(node, "axes");
    size_t count = axes.len ? axes.len : implied;
    if (graft_pending_source(node, "axes") || count == 0 || count > (size_t)rank) return;
    int64_t moved[GRAFT_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        moved[i] = graft_axis_in_last(rank, axes.len ? axes.data[i] : (int64_t)i);
    graft_set_ints(node, "axes", (graft_ints){moved, count});
    move_first_input(node, rank);
}

static void by_axes(graft_node *node, int rank) { renumber_axes(node, rank, (size_t)rank); }

static void slice(graft_node *node, int rank) {
    renumber_axes(node, rank, graft_get_ints(node, "starts").len);
}

/* A mean over the image becomes a pool, which has fast kernels and fuses. */
static bool reduce_by_pooling(graft_node *node, int rank, graft_axes reduced) {
    if (!graft_node_is(node, "ReduceMean") || reduced != (graft_all_axes(rank) & ~3U) ||
        node->out[0]->tensor.dtype != GRAFT_F32)
        return false;
    graft_builder b = graft_builder_before(node);
    graft_node *pooled = GRAFT_EMIT(&b, "GlobalAveragePool", graft_held_last(graft_input(node, 0)));
    graft_set_bool(pooled, "channels_last", true);
    if (!pooled || graft_infer_node(pooled) != GRAFT_OK) return true;
    graft_replace_node(node, graft_get_bool(node, "keep_dims")
                                 ? graft_to_first(&b, pooled->out[0], rank)
                                 : graft_emit_with_list(&b, "Squeeze", pooled->out[0], "axes",
                                                        (const int64_t[]){1, 2, 3}, rank - 2));
    return true;
}

static void reduce(graft_node *node, int rank) {
    graft_ints axes = graft_get_ints(node, "axis");
    if (graft_node_has_pending(node) || axes.len == 0 || axes.len > (size_t)rank) return;
    graft_axes reduced = graft_axis_set(graft_node_ctx(node), rank, axes);
    if (reduce_by_pooling(node, rank, reduced)) return;
    bool keeps = graft_get_bool(node, "keep_dims");
    bool same_order = (reduced & 2) || (reduced | 3) == graft_all_axes(rank);
    if (!keeps && !same_order) return;
    int64_t moved[GRAFT_MAX_RANK];
    for (size_t i = 0; i < axes.len; i++) moved[i] = graft_axis_in_last(rank, axes.data[i]);
    graft_set_ints(node, "axis", (graft_ints){moved, axes.len});
    graft_layout_input(node, 0, rank);
    if (keeps) graft_layout_outputs(node);
}

/* Whether a LayerNormalization is a plain one of each channel's image. */
static bool by_instance(const graft_node *node) {
    const graft_tensor *x = &graft_input(node, 0)->tensor;
    int64_t axis = graft_get_int(node, "axis");
    for (int i = 1; i < node->n_in; i++)
        if (graft_input(node, i)) return false;
    for (int i = 1; i < node->n_out; i++)
        if (node->out[i]->uses) return false;
    return x->dtype == GRAFT_F32 && x->shape.rank > 2 && x->shape.dims[1] > 0 &&
           (axis == 2 || axis == 2 - x->shape.rank) && !graft_get_bool(node, "rms");
}

static graft_value filled(graft_builder *b, int64_t length, double number) {
    return graft_emit_with_list(b, "Expand", graft_const_float(b, GRAFT_F32, number), "shape",
                                &length, 1);
}

static void normalize_instances(graft_node *node, int rank) {
    graft_builder b = graft_builder_before(node);
    graft_value x = graft_input(node, 0);
    int64_t channels = x->tensor.shape.dims[1];
    graft_node *norm = GRAFT_EMIT(&b, "InstanceNormalization", graft_held_last(x),
                                  filled(&b, channels, 1), filled(&b, channels, 0));
    graft_set_float(norm, "epsilon", graft_get_float(node, "epsilon"));
    graft_set_bool(norm, "channels_last", true);
    if (norm && graft_infer_node(norm) == GRAFT_OK)
        graft_replace_node(node, graft_to_first(&b, norm->out[0], rank));
}

static bool on_floats(const graft_node *node) {
    return graft_input(node, 0)->tensor.dtype == GRAFT_F32;
}

/* Pools work on a vector of channels at a time. */
static bool fills_vectors(const graft_node *node) {
    const graft_shape *x = &graft_input(node, 0)->tensor.shape;
    bool indices = node->n_out > 1 && node->out[1]->uses;
    return on_floats(node) && !indices && x->rank >= 3 && (x->dims[1] < 0 || x->dims[1] >= 4);
}

/* Whether the kernel for channels first fills its vectors too, from the rows. */
static bool has_long_rows(const graft_node *node) {
    const graft_shape *y = &node->out[0]->tensor.shape;
    if (y->rank >= 3 && graft_shape_product(y, 2, y->rank) == 1) return true; /* one long row */
    return y->rank >= 3 && (y->dims[y->rank - 1] < 0 || y->dims[y->rank - 1] >= 24);
}

static bool on_many_quants(const graft_node *node) {
    const graft_tensor *x = &graft_input(node, 0)->tensor;
    return graft_dtype_in(x->dtype, GRAFT_BYTES) && !(node->n_out > 1 && node->out[1]->uses) &&
           x->shape.rank >= 3 && x->shape.dims[1] >= 4;
}

/* Whether its scale and zero point are the same for all elements. */
static bool per_tensor(const graft_node *node) {
    for (int i = 1; i < node->n_in; i++)
        if (graft_input(node, i) && !graft_is_single(&graft_input(node, i)->tensor)) return false;
    return true;
}

static bool to_bytes(const graft_node *node) { return node->out[0]->tensor.dtype == GRAFT_I8; }

static void read_in_any_order(graft_node *node, int rank) { graft_layout_input(node, 0, rank); }

static bool along_channels(const graft_node *node) {
    int rank = graft_input(node, 0)->tensor.shape.rank;
    return rank > 0 && graft_axis_in_last(rank, graft_get_int(node, "axis")) == rank - 1;
}

#define RULE(name, preference_, ...) \
    { .op = name, .preference = GRAFT_LAYOUT_##preference_, .rewrite = __VA_ARGS__ }
static const graft_layout_rule rules[] = {
    RULE("Conv", LEADS, by_flag, .applies = on_floats),
    RULE("ConvTranspose", LEADS, by_flag, .applies = on_floats),
    RULE("MaxPool", LEADS, by_flag, .applies = fills_vectors, .manages = has_long_rows),
    RULE("AveragePool", LEADS, by_flag, .applies = fills_vectors, .manages = has_long_rows),
    RULE("InstanceNormalization", LEADS, by_flag, .applies = fills_vectors,
         .manages = has_long_rows),
    RULE("GroupNormalization", LEADS, by_flag, .applies = fills_vectors, .manages = has_long_rows),
    RULE("LRN", LEADS, by_flag, .applies = fills_vectors),
    RULE("ConvInteger", LEADS, by_flag),
    RULE("MaxPool", LEADS, by_flag, .applies = on_many_quants),
    RULE("QuantizeLinear", FOLLOWS, move_first_input, .applies = per_tensor),
    RULE("DequantizeLinear", FOLLOWS, move_first_input, .applies = per_tensor),
    RULE("AscendQuant", FOLLOWS, move_first_input, .applies = to_bytes),
    RULE("QuantizeRange", FOLLOWS, read_in_any_order),
    RULE("MaxPool", ON_THE_WAY, by_flag),
    RULE("AveragePool", ON_THE_WAY, by_flag),
    RULE("LpPool", FOLLOWS, by_flag),
    RULE("GlobalAveragePool", GAINS, by_flag),
    RULE("GlobalMaxPool", GAINS, by_flag),
    RULE("GlobalLpPool", FOLLOWS, by_flag),
    RULE("InstanceNormalization", FOLLOWS, by_flag),
    RULE("GroupNormalization", FOLLOWS, by_flag),
    RULE("LayerNormalization", FOLLOWS, normalize_instances, .applies = by_instance),
    RULE("Clip", FOLLOWS, move_first_input),
    RULE("Concat", ON_THE_WAY, join_by_axis, .any_input = true),
    RULE("Split", ON_THE_WAY, by_axis),
    RULE("Softmax", FOLLOWS, by_axis, .applies = along_channels),
    RULE("LogSoftmax", FOLLOWS, by_axis, .applies = along_channels),
    RULE("DepthToSpace", ON_THE_WAY, by_flag),
    RULE("SpaceToDepth", ON_THE_WAY, by_flag),
    RULE("Slice", ON_THE_WAY, slice),
    RULE("Pad", ON_THE_WAY, by_axes),
    RULE("Resize", ON_THE_WAY, by_axes),
    RULE("ReduceMean", GAINS, reduce),
    RULE("ReduceSum", FOLLOWS, reduce),
    RULE("ReduceMax", FOLLOWS, reduce),
    RULE("ReduceMin", FOLLOWS, reduce),
    RULE("ReduceL1", FOLLOWS, reduce),
    RULE("ReduceL2", FOLLOWS, reduce),
    RULE("SquareSumV1", FOLLOWS, reduce),
    RULE("Transpose", GAINS, graft_layout_transpose),
    RULE("Shape", FOLLOWS, graft_layout_shape),
    RULE("Reshape", ON_THE_WAY, graft_layout_shuffle, .applies = graft_starts_shuffle),
    RULE("Reshape", ON_THE_WAY, graft_layout_reshape),
    RULE("Squeeze", ON_THE_WAY, graft_layout_reshape),
    RULE("Unsqueeze", ON_THE_WAY, graft_layout_reshape),
};

const graft_layout_rule *graft_layout_rule_for(const graft_node *node) {
    static const graft_layout_rule elementwise =
        RULE(NULL, FOLLOWS, move_all_inputs, .any_input = true);
    for (const graft_layout_rule *rule = rules; rule < rules + GRAFT_LEN(rules); rule++)
        if (graft_node_is(node, rule->op) && (!rule->applies || rule->applies(node))) return rule;
    return graft_node_has_trait(node, GRAFT_OP_ELEMENTWISE) ? &elementwise : NULL;
}
