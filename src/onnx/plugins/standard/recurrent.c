/* RNN, GRU and LSTM. The IR operators put time first, so layout 1 becomes transposes. */
#include "../copy.h"

enum { X, INITIAL_H = 5, INITIAL_C, MAX_INPUTS = 8 };

typedef struct cell {
    const char *op;
    const char *flag; /* its own attribute, if it has one */
    int inputs, outputs;
} cell;

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    const cell *kind = graft_onnx_variant(src);
    graft_onnx_copy_recurrent(src, dst);
    if (kind->flag) graft_onnx_copy_bool(src, dst, kind->flag);
    if (graft_onnx_opset(src) >= 14) graft_onnx_copy_bool(src, dst, "layout");
    /* Before opset 7 this said whether Y is wanted, which the node's outputs say too. */
    if (graft_onnx_opset(src) < 7) graft_onnx_has(src, "output_sequence");
    return GRAFT_OK;
}

static graft_value transposed(graft_builder *b, graft_value x, graft_ints perm) {
    if (!x) return NULL;
    graft_node *node = GRAFT_EMIT(b, "Transpose", x);
    graft_set_ints(node, "perm", perm);
    return graft_output(node, 0);
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    const cell *kind = graft_builder_variant(b);
    bool batch_first = graft_get_bool(node, "layout");
    graft_ints swap = GRAFT_INTS(1, 0, 2);
    graft_value inputs[MAX_INPUTS];
    for (int i = 0; i < kind->inputs; i++) {
        inputs[i] = graft_data(b, i);
        if (batch_first && (i == X || i == INITIAL_H || i == INITIAL_C))
            inputs[i] = transposed(b, inputs[i], swap);
    }
    graft_node *recurrence = graft_emit(b, kind->op, inputs, (size_t)kind->inputs);
    graft_inherit_attrs(recurrence, node);
    for (int i = 0; i < kind->outputs && i < graft_output_count(node); i++) {
        graft_value y = graft_output(recurrence, i);
        graft_yield(b, i, batch_first ? transposed(b, y, i ? swap : GRAFT_INTS(2, 0, 1, 3)) : y);
    }
    return GRAFT_OK;
}

#define CELL(op, ...)                                                                   \
    {                                                                                   \
        "ai.onnx::1::" op, .parse = parse, .expand = expand, .variant = &(const cell) { \
            op, __VA_ARGS__                                                             \
        }                                                                               \
    }

const graft_plugin graft_onnx_recurrent[] = {CELL("RNN", NULL, 6, 2),
                                             CELL("GRU", "linear_before_reset", 6, 2),
                                             CELL("LSTM", "input_forget", 8, 3),
                                             {0}};
