/* Takes out the control flow that exporters leave in a straight model: an If whose condition is
 * constant, and a sequence whose length is known. Each hides the shapes after it, and those often
 * decide the next one, so the pass infers and folds as it goes. */
#include "ir/edit.h"
#include "ir/inline.h"
#include "passes/passes.h"

#define MOST_PARTS 1024 /* a longer sequence is not worth a value for each element */

static bool inline_branch(graft_node *node) {
    double condition;
    graft_value input = graft_input(node, 0);
    if (!graft_const_scalar(input, &condition) || input->tensor.dtype != GRAFT_BOOL) return false;
    const graft_attr *attr = graft_find_attr(node, condition != 0 ? "then_branch" : "else_branch");
    graft_graph *branch = attr ? attr->as.graph : NULL;
    if (!branch || graft_graph_input_count(branch) ||
        graft_graph_output_count(branch) < node->n_out)
        return false;
    graft_graph_inline(branch);
    return true;
}

/* The parts that a SplitToSequence gives, and their length unless they are listed. 0 if unknown. */
static int64_t count_parts(const graft_node *node, int64_t *chunk, int64_t *whole) {
    const graft_shape *shape = &graft_input(node, 0)->tensor.shape;
    graft_value split = graft_input(node, 1);
    int64_t axis = graft_get_int(node, "axis");
    double length = 1;
    if (split && !graft_dtype_in(split->tensor.dtype, GRAFT_INDEX)) return 0;
    if (split && split->tensor.shape.rank == 1) return split->tensor.shape.dims[0];
    if (split && (split->tensor.shape.rank != 0 || !graft_const_scalar(split, &length))) return 0;
    if (length < 1 || length > GRAFT_MAX_SIZE || axis < -shape->rank || axis >= shape->rank)
        return 0;
    *chunk = (int64_t)length;
    *whole = shape->dims[axis < 0 ? axis + shape->rank : axis];
    return *whole > 0 ? (*whole + *chunk - 1) / *chunk : 0;
}

static graft_value on_axis(graft_builder *b, const char *op, graft_value x, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_ints(node, "axes", GRAFT_INTS(axis));
    return graft_output(node, 0);
}

static bool spell_out_split(graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    int64_t chunk = 0, whole = 0, count = count_parts(node, &chunk, &whole);
    if (count <= 0 || count > MOST_PARTS) return false;
    int64_t axis = graft_get_int(node, "axis");
    bool squeeze = !graft_input(node, 1) && !graft_get_bool(node, "keepdims");
    int64_t *lengths = graft_scratch(cx, (size_t)count, sizeof *lengths);
    graft_value *parts = graft_scratch(cx, (size_t)count, sizeof(graft_value));
    if (!lengths || !parts) return false;
    for (int i = 0; i < count; i++) lengths[i] = GRAFT_MIN(chunk, whole - i * chunk);

    graft_builder b = graft_builder_after(node);
    graft_node *split = GRAFT_EMIT(&b, "Split", graft_input(node, 0));
    graft_set_output_count(split, (int)count);
    graft_set_int(split, "axis", axis);
    if (chunk)
        graft_set_ints(split, "split", (graft_ints){lengths, (size_t)count});
    else
        graft_set_from_value(split, "split", graft_input(node, 1));
    for (int i = 0; i < count; i++)
        parts[i] =
            squeeze ? on_axis(&b, "Squeeze", graft_output(split, i), axis) : graft_output(split, i);
    graft_replace_node(node,
                       graft_output(graft_emit(&b, "SequenceConstruct", parts, (size_t)count), 0));
    return true;
}

static graft_value element(const graft_node *node, const graft_node *list) {
    graft_value position = graft_input(node, 1);
    double at;
    if (!graft_const_scalar(position, &at) ||
        !graft_dtype_in(position->tensor.dtype, GRAFT_INDEX) || at < -list->n_in ||
        at >= list->n_in)
        return NULL;
    return graft_input(list, (int)at + (at < 0 ? list->n_in : 0));
}

static graft_value joined(graft_builder *b, const graft_node *node, const graft_node *list) {
    int64_t axis = graft_get_int(node, "axis");
    graft_value *parts =
        graft_scratch(graft_node_ctx(node), (size_t)list->n_in, sizeof(graft_value));
    for (int i = 0; parts && i < list->n_in; i++)
        parts[i] = graft_get_bool(node, "new_axis")
                       ? on_axis(b, "Unsqueeze", graft_input(list, i), axis)
                       : graft_input(list, i);
    graft_node *concat = parts ? graft_emit(b, "Concat", parts, (size_t)list->n_in) : NULL;
    graft_set_int(concat, "axis", axis);
    return graft_output(concat, 0);
}

/* What a node makes of the SequenceConstruct `list`, or NULL if that cannot be told. */
static graft_value see_through(graft_node *node, graft_node *list) {
    graft_builder b = graft_builder_after(node);
    if (graft_node_is(node, "SequenceAt")) return element(node, list);
    if (graft_node_is(node, "SequenceLength")) return graft_const_int(&b, GRAFT_I64, list->n_in);
    if (graft_node_is(node, "ConcatFromSequence") && list->n_in) return joined(&b, node, list);
    if (!graft_node_is(node, "SequenceInsert") || graft_input(node, 2) ||
        graft_sole_consumer(list->out[0]) != node)
        return NULL;
    graft_node_move_before(list, node);
    graft_set_input(list, list->n_in, graft_input(node, 1));
    return list->out[0];
}

static bool resolve(graft_node *node) {
    if (graft_node_is(node, "If")) return inline_branch(node);
    if (graft_node_is(node, "SplitToSequence")) return spell_out_split(node);
    graft_node *list = graft_produced_by(graft_input(node, 0), "SequenceConstruct");
    graft_value value = list ? see_through(node, list) : NULL;
    if (!value) return false;
    graft_value_replace(node->out[0], value);
    graft_node_remove(node);
    return true;
}

graft_status graft_pass_resolve_control(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    bool changed = false;
    GRAFT_EACH_NODE (node, graph) {
        if (resolve(node))
            changed = true;
        else if (changed && graft_infer_node(node) == GRAFT_OK)
            graft_fold_node(node);
        GRAFT_TRY(graft_ctx_status(cx));
    }
    return GRAFT_OK;
}
