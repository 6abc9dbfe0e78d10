/* Turns Einsum into transposes and matrix multiplies, two operands at a time, so that it reaches
 * their kernels and packed weights. Requires the operands' ranks; their sizes may be open. */
#include "ops/matrix/einsum.h"
#include "passes/passes.h"

typedef graft_einsum_term term;

typedef struct operand {
    graft_value value;
    term axes;
} operand;

static graft_value finish(graft_node *node) {
    if (node) graft_infer_node(node);
    return graft_output(node, 0);
}

static graft_value with_ints(graft_builder *b, const char *op, graft_value x, const char *name,
                             const int64_t *values, int count) {
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_ints(node, name, (graft_ints){values, (size_t)count});
    return finish(node);
}

static bool has(graft_labels set, int label) { return set & graft_label_bit(label); }

/* -1 if it is absent. */
static int axis_of(const term *t, int label) {
    const uint8_t *at = memchr(t->labels, label, (size_t)t->rank);
    return at ? (int)(at - t->labels) : -1;
}

/* `head`, then those of t's labels that are in `set` and not there yet. */
static term extend(term head, const term *t, graft_labels set) {
    for (int i = 0; i < t->rank; i++)
        if (has(set & ~graft_term_labels(&head), t->labels[i]))
            head.labels[head.rank++] = t->labels[i];
    return head;
}

/* ---- Sizes, as tensors of one element ---- */

static int64_t known_size(const operand *x, int label) {
    int axis = axis_of(&x->axes, label);
    return x->value && axis < x->value->tensor.shape.rank ? x->value->tensor.shape.dims[axis]
                                                          : GRAFT_UNKNOWN;
}

static graft_value size_of(graft_builder *b, const operand *x, int label) {
    if (known_size(x, label) >= 0) return graft_const_ints(b, GRAFT_INTS(known_size(x, label)));
    graft_node *shape = GRAFT_EMIT(b, "Shape", x->value);
    graft_set_int(shape, "start", axis_of(&x->axes, label));
    graft_set_int(shape, "end", axis_of(&x->axes, label) + 1);
    return finish(shape);
}

static graft_value product_of(graft_builder *b, const operand *x, const term *group) {
    graft_value product =
        group->rank ? size_of(b, x, group->labels[0]) : graft_const_ints(b, GRAFT_INTS(1));
    for (int i = 1; i < group->rank; i++)
        product = finish(GRAFT_EMIT(b, "Mul", product, size_of(b, x, group->labels[i])));
    return product;
}

/* Reshape or Expand. */
static graft_value to_sizes(graft_builder *b, const char *op, graft_value x,
                            const graft_value *sizes, int count) {
    graft_node *join = graft_emit(b, "Concat", sizes, (size_t)count);
    graft_set_int(join, "axis", 0);
    graft_value shape = finish(join);
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_from_value(node, "shape", shape);
    if (graft_node_is(node, "Reshape")) graft_set_bool(node, "allowzero", true);
    return finish(node);
}

/* ---- One operand ---- */

static operand take_diagonals(graft_builder *b, operand x) {
    term distinct = extend((term){0}, &x.axes, ~(graft_labels)0);
    if (distinct.rank == x.axes.rank) return x;
    char text[2 * GRAFT_MAX_RANK + 3] = {0}, *at = text;
    for (int i = 0; i < x.axes.rank; i++)
        *at++ = (char)('a' + axis_of(&distinct, x.axes.labels[i]));
    *at++ = '-', *at++ = '>';
    for (int i = 0; i < distinct.rank; i++) *at++ = (char)('a' + i);
    graft_node *diagonal = GRAFT_EMIT(b, "Einsum", x.value);
    graft_set_string(diagonal, "equation", text);
    return (operand){finish(diagonal), distinct};
}

static operand sum_all_but(graft_builder *b, operand x, graft_labels kept) {
    int64_t axes[GRAFT_MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < x.axes.rank; i++)
        if (!has(kept, x.axes.labels[i])) axes[count++] = i;
    if (count == 0) return x;
    graft_node *sum = GRAFT_EMIT(b, "ReduceSum", x.value);
    graft_set_ints(sum, "axis", (graft_ints){axes, count});
    graft_set_bool(sum, "keep_dims", false);
    return (operand){finish(sum), extend((term){0}, &x.axes, kept)};
}

/* Puts the axes in the order of `order`, with an axis of length 1 for each label that x lacks. */
static operand arrange(graft_builder *b, operand x, term order) {
    int64_t perm[GRAFT_MAX_RANK], added[GRAFT_MAX_RANK];
    int kept = 0, missing = 0;
    bool moves = false;
    for (int i = 0; i < order.rank; i++) {
        int axis = axis_of(&x.axes, order.labels[i]);
        moves |= axis >= 0 && axis != kept;
        if (axis < 0)
            added[missing++] = i;
        else
            perm[kept++] = axis;
    }
    if (moves) x.value = with_ints(b, "Transpose", x.value, "perm", perm, kept);
    if (missing) x.value = with_ints(b, "Unsqueeze", x.value, "axes", added, missing);
    return (operand){x.value, order};
}

/* A matrix multiply does not broadcast what it sums over, so x is made as long there as `other`. */
static operand stretch(graft_builder *b, operand x, const operand *other, graft_labels summed) {
    graft_labels short_axes = 0;
    for (int i = 0; i < x.axes.rank; i++) {
        int label = x.axes.labels[i];
        if (!has(summed, label)) continue;
        int64_t own = known_size(&x, label), theirs = known_size(other, label);
        if ((own == 1 || own < 0) && theirs != 1 && (own != theirs || own == GRAFT_UNKNOWN))
            short_axes |= graft_label_bit(label);
    }
    if (!short_axes) return x;
    graft_value sizes[GRAFT_MAX_RANK];
    for (int i = 0; i < x.axes.rank; i++)
        sizes[i] = has(short_axes, x.axes.labels[i]) ? size_of(b, other, x.axes.labels[i])
                                                     : graft_const_ints(b, GRAFT_INTS(1));
    return (operand){to_sizes(b, "Expand", x.value, sizes, x.axes.rank), x.axes};
}

static graft_value as_matrices(graft_builder *b, operand x, const term *batch, const term *rows,
                               const term *columns) {
    const graft_labels all = ~(graft_labels)0;
    x = arrange(b, x, extend(extend(*batch, rows, all), columns, all));
    if (rows->rank == 1 && columns->rank == 1) return x.value;
    graft_value sizes[GRAFT_MAX_RANK + 2];
    for (int i = 0; i < batch->rank; i++) sizes[i] = size_of(b, &x, batch->labels[i]);
    sizes[batch->rank] = product_of(b, &x, rows);
    sizes[batch->rank + 1] = product_of(b, &x, columns);
    return to_sizes(b, "Reshape", x.value, sizes, batch->rank + 2);
}

/* ---- Two operands ---- */

static operand multiply_matrices(graft_builder *b, operand x, operand y, graft_labels summed) {
    graft_labels in_x = graft_term_labels(&x.axes), in_y = graft_term_labels(&y.axes);
    term batch = extend((term){0}, &x.axes, in_y & ~summed),
         depth = extend((term){0}, &x.axes, summed);
    term rows = extend((term){0}, &x.axes, ~in_y), columns = extend((term){0}, &y.axes, ~in_x);
    x = stretch(b, x, &y, summed);
    y = stretch(b, y, &x, summed);
    graft_value left = as_matrices(b, x, &batch, &rows, &depth);
    graft_value right = as_matrices(b, y, &batch, &depth, &columns);
    operand z = {finish(GRAFT_EMIT(b, "MatMul", left, right)),
                 extend(extend(batch, &rows, in_x), &columns, in_y)};
    if (rows.rank == 1 && columns.rank == 1) return z;
    graft_value sizes[GRAFT_MAX_RANK];
    for (int i = 0; i < z.axes.rank; i++)
        sizes[i] = size_of(b,
                           i < batch.rank               ? &z
                           : i < batch.rank + rows.rank ? &x
                                                        : &y,
                           z.axes.labels[i]);
    z.value = to_sizes(b, "Reshape", z.value, sizes, z.axes.rank);
    return z;
}

/* `needed` has the labels of the output and of the operands still to come. */
static operand contract(graft_builder *b, operand x, operand y, graft_labels needed) {
    x = sum_all_but(b, x, needed | graft_term_labels(&y.axes));
    y = sum_all_but(b, y, needed | graft_term_labels(&x.axes));
    graft_labels in_x = graft_term_labels(&x.axes), in_y = graft_term_labels(&y.axes);
    graft_labels summed = in_x & in_y & ~needed;
    if (summed && in_x != in_y) { /* weights go on the right, where they are packed */
        bool swap = graft_is_const(x.value) && !graft_is_const(y.value);
        return multiply_matrices(b, swap ? y : x, swap ? x : y, summed);
    }
    term all = extend(x.axes, &y.axes, in_y);
    graft_value left = arrange(b, x, all).value, right = arrange(b, y, all).value;
    return sum_all_but(b, (operand){finish(GRAFT_EMIT(b, "Mul", left, right)), all}, needed);
}

static bool takes(const graft_node *node, const char *name, graft_dtype dtype) {
    const graft_op *op = graft_find_op(node->graph->module->registry, name);
    return op && graft_dtype_in(dtype, op->inputs[0].mask);
}

/* Whether every intermediate fits a shape, and is more than a diagonal, which is this operator's
 * own work. */
static bool can_lower(const term *terms, int count) {
    graft_labels all = 0;
    for (int i = 0; i < count; i++) all |= graft_term_labels(&terms[i]);
    int labels = __builtin_popcountll(all);
    return labels <= GRAFT_MAX_RANK && (count > 1 || labels == terms[0].rank);
}

static graft_status lower(graft_ctx *cx, graft_node *node) {
    int count = node->n_in;
    graft_dtype dtype = node->out[0]->tensor.dtype;
    if (!takes(node, "MatMul", dtype) || !takes(node, "ReduceSum", dtype)) return GRAFT_OK;
    term *terms = graft_scratch(cx, (size_t)count + 1, sizeof *terms);
    graft_labels *needed = graft_scratch(cx, (size_t)count, sizeof *needed);
    if (!terms || !needed) return graft_ctx_status(cx);
    for (int i = 0; i < count; i++)
        if ((terms[i].rank = graft_input(node, i)->tensor.shape.rank) < 0) return GRAFT_OK;
    GRAFT_TRY(graft_einsum_parse(cx, graft_get_string(node, "equation"), terms, count));
    if (!can_lower(terms, count)) return GRAFT_OK;
    for (int i = count - 1; i >= 0; i--)
        needed[i] = graft_term_labels(&terms[i + 1]) | (i + 1 < count ? needed[i + 1] : 0);

    graft_builder b = graft_builder_before(node);
    operand z = take_diagonals(&b, (operand){graft_input(node, 0), terms[0]});
    for (int i = 1; i < count; i++)
        z = contract(&b, z, take_diagonals(&b, (operand){graft_input(node, i), terms[i]}),
                     needed[i]);
    z = arrange(&b, sum_all_but(&b, z, needed[count - 1]), terms[count]);
    GRAFT_TRY(graft_ctx_status(cx));
    graft_replace_node(node, z.value);
    return GRAFT_OK;
}

graft_status graft_pass_lower_einsum(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Einsum")) GRAFT_TRY(lower(graph->module->cx, node));
    return GRAFT_OK;
}
