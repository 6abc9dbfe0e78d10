/* torch_npu's LSTM and GRU. Every output has a row for each step. The hidden states come from the
 * standard operators; the gates are worked out again from those, and only if something reads them.
 */
#include "dialect.h"

static graft_value gate(graft_builder *b, graft_value gates, int count, int index) {
    graft_node *split = GRAFT_EMIT(b, "Split", gates);
    graft_set_int(split, "axis", -1);
    graft_set_output_count(split, count);
    return graft_output(split, index);
}

/* From [rows, gates * hidden] or [gates * hidden] to ONNX's layout and order of gates. */
static graft_value standard(graft_builder *b, graft_value x, graft_ints order) {
    graft_value gates[4];
    for (size_t i = 0; i < order.len; i++)
        gates[i] = gate(b, x, (int)order.len, (int)order.data[i]);
    return graft_emit_unsqueeze(b, GRAFT_APPLY(b, "Transpose", concat(b, gates, order.len, -1)), 0);
}

/* One side of a cell's sums: the input's, or the hidden state's. */
typedef struct side {
    graft_value weights, bias;
} side;

static side side_of(graft_builder *b, graft_value weights, graft_value bias) {
    weights = wide(b, weights);
    return (side){weights, bias ? wide(b, bias) : expand_to(b, real(b, 0), last_dim(b, weights))};
}

static graft_value sums(graft_builder *b, graft_value x, side s) {
    return GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "MatMul", x, s.weights), s.bias);
}

/* As [1, batch, hidden]. */
static graft_value state(graft_builder *b, int input) {
    return GRAFT_RESHAPE_TO(b, wide(b, graft_data(b, input)),
                            graft_const_ints(b, GRAFT_INTS(1, -1)),
                            last_dim(b, graft_data(b, input)));
}

/* Gives the hidden state after each step, and in `earlier` the one before it. */
static graft_value run(graft_builder *b, graft_value x, const side s[2], graft_value h,
                       graft_value c, graft_value *earlier) {
    graft_ints order = c ? GRAFT_INTS(0, 3, 1, 2) : GRAFT_INTS(1, 0, 2);
    graft_value biases[] = {standard(b, s[0].bias, order), standard(b, s[1].bias, order)};
    graft_value in[] = {x,
                        standard(b, s[0].weights, order),
                        standard(b, s[1].weights, order),
                        concat(b, biases, 2, 1),
                        NULL,
                        h,
                        c};
    graft_node *node = graft_emit(b, c ? "LSTM" : "GRU", in, c ? 7 : 6);
    if (!c) graft_set_bool(node, "linear_before_reset", true);
    graft_node *y = GRAFT_EMIT(b, "Squeeze", graft_output(node, 0));
    graft_set_ints(y, "axes", GRAFT_INTS(1));
    *earlier =
        graft_emit_slice(b, concat(b, (graft_value[]){h, graft_output(y, 0)}, 2, 0), 0, 0, -1);
    return graft_output(y, 0);
}

static graft_value in_time_order(const graft_node *node, graft_builder *b, graft_value x) {
    if (!graft_get_bool(node, "reversed")) return x;
    graft_node *slice = GRAFT_EMIT(b, "Slice", x);
    graft_set_ints(slice, "starts", GRAFT_INTS(-1));
    graft_set_ints(slice, "ends", GRAFT_INTS(INT64_MIN));
    graft_set_ints(slice, "axes", GRAFT_INTS(0));
    graft_set_ints(slice, "steps", GRAFT_INTS(-1));
    return graft_output(slice, 0);
}

static graft_status yield_lstm(const graft_node *node, graft_builder *b, graft_value x,
                               const side s[2], int first_state) {
    enum { INPUT, FORGET, CELL, OUTPUT, GATES };
    graft_value c = state(b, first_state + 1), earlier, g[GATES];
    graft_value y = run(b, x, s, state(b, first_state), c, &earlier);
    graft_value all = GRAFT_APPLY(b, "Add", sums(b, x, s[0]), sums(b, earlier, s[1]));
    for (int i = 0; i < GATES; i++)
        g[i] = GRAFT_APPLY(b, i == CELL ? "Tanh" : "Sigmoid", gate(b, all, GATES, i));
    c = GRAFT_APPLY(b, "LinearScan", g[FORGET], GRAFT_APPLY(b, "Mul", g[INPUT], g[CELL]), c);
    graft_value outputs[] = {y,       y,         c,         g[INPUT],
                             g[CELL], g[FORGET], g[OUTPUT], GRAFT_APPLY(b, "Tanh", c)};
    for (int i = 0; i < (int)GRAFT_LEN(outputs); i++)
        yield_rounded(b, i, in_time_order(node, b, outputs[i]));
    return graft_ctx_status(graft_node_ctx(node));
}

static graft_value steps(const graft_node *node, graft_builder *b, int rank) {
    return wide(b, of_rank(expect(b, node, 0, "x", F16_F32, NULL), rank, rank));
}

static graft_status parse_lstm(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "reversed", graft_onnx_int(src, "direction", 0) == 1);
    if (graft_onnx_int(src, "flagSeq", 0) != 1) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED, "flagSeq=1 is not supported");
}

static graft_status expand_lstm(const graft_node *node, graft_builder *b) {
    enum { WEIGHTS = 1, BIAS, UNUSED_LENGTHS, H };
    graft_value x = steps(node, b, 3), w = graft_data(b, WEIGHTS), rows = graft_emit_dim(b, w, 0);
    graft_value inputs = GRAFT_APPLY(
        b, "Sub", rows, GRAFT_APPLY(b, "Div", graft_emit_dim(b, w, 1), graft_emit_size(b, 4)));
    graft_data(b, UNUSED_LENGTHS);
    side s[] = {side_of(b, graft_emit_slice_at(b, w, 0, NULL, inputs), optional(b, BIAS)),
                side_of(b, graft_emit_slice_at(b, w, 0, inputs, rows), NULL)};
    return yield_lstm(node, b, in_time_order(node, b, x), s, H);
}

static graft_status expand_cell(const graft_node *node, graft_builder *b) {
    enum { WEIGHTS = 1, H = 3, BIASES = 5 };
    side s[2];
    for (int i = 0; i < 2; i++)
        s[i] = side_of(b, graft_data(b, WEIGHTS + i), optional(b, BIASES + i));
    return yield_lstm(node, b, graft_emit_unsqueeze(b, steps(node, b, 2), 0), s, H);
}

static graft_status expand_gru(const graft_node *node, graft_builder *b) {
    enum { H = 1, WEIGHTS, BIASES = 4, UNUSED_LENGTHS = 6 };
    enum { RESET, UPDATE, NEW, GATES };
    graft_data(b, UNUSED_LENGTHS);
    side s[2];
    for (int i = 0; i < 2; i++)
        s[i] = side_of(b, graft_data(b, WEIGHTS + i), optional(b, BIASES + i));
    graft_value x = steps(node, b, 3), earlier, y = run(b, x, s, state(b, H), NULL, &earlier);
    graft_value of_x = sums(b, x, s[0]), of_h = sums(b, earlier, s[1]);
    graft_value opened = GRAFT_APPLY(b, "Sigmoid", GRAFT_APPLY(b, "Add", of_x, of_h));
    graft_value reset = gate(b, opened, GATES, RESET), hidden_new = gate(b, of_h, GATES, NEW);
    graft_value sum =
        GRAFT_APPLY(b, "Add", gate(b, of_x, GATES, NEW), GRAFT_APPLY(b, "Mul", reset, hidden_new));
    graft_value outputs[] = {
        y, y, gate(b, opened, GATES, UPDATE), reset, GRAFT_APPLY(b, "Tanh", sum), hidden_new};
    for (int i = 0; i < (int)GRAFT_LEN(outputs); i++) yield_rounded(b, i, outputs[i]);
    return graft_ctx_status(graft_node_ctx(node));
}

const graft_plugin graft_onnx_ascend_recurrent[] = {
    NPU_ROWS("NPULstm", .parse = parse_lstm, .expand = expand_lstm),
    NPU_ROWS("NPULstmCell", .expand = expand_cell),
    NPU_ROWS("NPUGru", .expand = expand_gru),
    {0}};
