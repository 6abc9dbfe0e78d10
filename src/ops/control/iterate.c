#include "ops/control/iterate.h"

/* Each retry infers the loops inside again, so deep ones do not get any. */
static int retries_for(const graft_graph *body) {
    int depth = 0;
    for (; body->parent; body = body->parent) depth++;
    return depth <= 3 ? 3 : 0;
}

const graft_tensor *graft_infer_carried(graft_call *c, const graft_graph *body,
                                        graft_tensor *inputs, int first_in, int first_out,
                                        int count) {
    for (int retries = retries_for(body); retries > 0; retries--) {
        const graft_tensor *outputs = graft_infer_subgraph(c, body, inputs);
        bool changed = false;
        for (int i = 0; outputs && i < count; i++)
            changed |= graft_generalize(&inputs[first_in + i], &outputs[first_out + i]);
        if (!changed) return outputs;
    }
    for (int i = 0; i < count; i++)
        graft_generalize(&inputs[first_in + i], &(graft_tensor){.shape = GRAFT_UNKNOWN_SHAPE});
    return graft_infer_subgraph(c, body, inputs);
}

graft_status graft_declare_stack(graft_call *c, int index, const graft_tensor *row, int64_t axis,
                                 int64_t rows) {
    graft_shape shape = row->shape;
    if (index >= c->n_out) return GRAFT_OK;
    /* With no iteration a symbol may have no value, so only numbers are promised. */
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = GRAFT_MAX(shape.dims[i], GRAFT_UNKNOWN);
    if (shape.rank >= 0)
        shape =
            graft_shape_with(c->cx, &shape, graft_resolve_axis(c->cx, shape.rank + 1, axis), rows);
    return graft_declare_output(c, index, row->dtype, shape);
}

/* Reserves capacity for `rows` rows, and zeroes what is new of the first `zeroed`. */
static graft_status reach(graft_ctx *cx, graft_stack *stack, int64_t rows, int64_t zeroed) {
    size_t row_bytes = graft_tensor_bytes(&stack->row);
    size_t bytes = (size_t)graft_dim_mul(cx, rows, (int64_t)row_bytes);
    GRAFT_TRY(graft_ctx_status(cx));
    GRAFT_TRY(graft_buffer_extend(cx, &stack->buffer, bytes));
    memset((char *)stack->buffer.data + stack->filled, 0,
           (size_t)zeroed * row_bytes - stack->filled);
    stack->filled = bytes;
    return GRAFT_OK;
}

graft_status graft_stack_put(graft_ctx *cx, graft_stack *stack, int64_t index,
                             const graft_tensor *row) {
    graft_tensor *first = &stack->row;
    if (!graft_present(first)) *first = *row;
    GRAFT_REQUIRE(cx, graft_dtype_in(row->dtype, GRAFT_ANY_TENSOR), "a scan output cannot be a %s",
                  graft_dtype_name(row->dtype));
    GRAFT_REQUIRE(cx, row->dtype == first->dtype && graft_shape_equal(&row->shape, &first->shape),
                  "a scan output changes from %s%s to %s%s", graft_dtype_name(first->dtype),
                  graft_shape_text(&first->shape).text, graft_dtype_name(row->dtype),
                  graft_shape_text(&row->shape).text);
    GRAFT_TRY(reach(cx, stack, index + 1, index));
    size_t bytes = graft_tensor_bytes(row);
    if (bytes) memcpy((char *)stack->buffer.data + stack->filled - bytes, row->data, bytes);
    return GRAFT_OK;
}

static graft_tensor take_declared(graft_ints *list) {
    graft_tensor row = {GRAFT_F32, GRAFT_UNKNOWN_SHAPE, NULL};
    if (list->len < 2) return row;
    int64_t code = list->data[0], rank = list->data[1];
    size_t used = 2 + (size_t)GRAFT_MAX(rank, 0);
    if (rank > GRAFT_MAX_RANK || used > list->len) return row;
    if (code > 0 && code < GRAFT_SEQUENCE && graft_dtype_size((graft_dtype)code))
        row.dtype = (graft_dtype)code;
    if (rank >= 0) row.shape.rank = (int)rank;
    for (int i = 0; i < row.shape.rank; i++) row.shape.dims[i] = list->data[2 + i];
    *list = (graft_ints){list->data + used, list->len - used};
    return row;
}

/* The size that a symbol has in the body's actual inputs. */
static int64_t size_of(int64_t dim, const graft_graph *body, const graft_tensor *inputs) {
    for (int k = 0; graft_is_symbol(dim) && k < graft_graph_input_count(body); k++) {
        const graft_shape *inferred = &body->inputs.at[k]->tensor.shape;
        for (int i = 0; inferred->rank == inputs[k].shape.rank && i < inferred->rank; i++)
            if (inferred->dims[i] == dim) return inputs[k].shape.dims[i];
    }
    return dim;
}

void graft_stacks_infer_empty(graft_stack *stacks, int count, const graft_graph *body,
                              const graft_tensor *inputs, graft_ints declared) {
    for (int k = 0; k < count; k++) {
        graft_tensor said = take_declared(&declared), *row = &stacks[k].row;
        if (graft_present(row)) continue;
        *row = body->outputs.at[graft_graph_output_count(body) - count + k]->value->tensor;
        if (!graft_dtype_in(row->dtype, GRAFT_ANY_TENSOR)) row->dtype = said.dtype;
        if (row->shape.rank < 0) row->shape = said.shape.rank < 0 ? GRAFT_SCALAR_SHAPE : said.shape;
        for (int i = 0; i < row->shape.rank; i++) {
            int64_t dim = size_of(row->shape.dims[i], body, inputs);
            if (dim < 0 && said.shape.rank == row->shape.rank) dim = said.shape.dims[i];
            row->shape.dims[i] = GRAFT_MAX(dim, 0);
        }
    }
}

graft_status graft_stack_give(graft_call *c, int index, graft_stack *stack, int64_t batches,
                              int64_t rows, int64_t axis, bool reversed) {
    graft_ctx *cx = c->cx;
    if (index >= c->n_out) return GRAFT_OK;
    const graft_shape *row = &stack->row.shape;
    int at = graft_resolve_axis(cx, row->rank + 1, axis);
    graft_shape shape = graft_shape_with(cx, row, at, rows);
    if (batches >= 0) shape = graft_shape_with(cx, &shape, 0, batches);
    GRAFT_TRY(graft_allocate_output(c, index, stack->row.dtype, shape));
    const graft_tensor *out = &c->out[index];
    if (!out->data || graft_tensor_count(out) == 0) return GRAFT_OK;
    if (batches >= 0) rows *= batches;
    GRAFT_TRY(reach(cx, stack, rows, rows));
    int64_t outer = graft_shape_product(row, 0, at),
            inner = graft_shape_product(row, at, row->rank);
    int64_t step = outer * inner;
    size_t size = graft_dtype_size(out->dtype);
    graft_copy_axis axes[] = {
        {outer, rows * inner, inner}, {rows, inner, reversed ? -step : step}, {inner, 1, 1}};
    size_t start = reversed ? (size_t)((rows - 1) * step) * size : 0;
    graft_copy_strided(cx, out->data, (char *)stack->buffer.data + start, size, axes, 3);
    return GRAFT_OK;
}

void graft_stacks_free(graft_stack *stacks, int count) {
    for (int i = 0; i < count; i++) graft_buffer_free(&stacks[i].buffer);
}
