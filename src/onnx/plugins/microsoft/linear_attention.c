/* The layers of hybrid decoders: LinearAttention and GatedDeltaNet. */
#include "../copy.h"
#include "heads.h"

/* Notes whether the rule uses each of the gates. */
static graft_status parse_rule(const graft_onnx_node *src, graft_node *dst) {
    static const char *const rules[] = {"gated_delta", "delta", "gated", "linear", NULL};
    int rule = graft_onnx_choice(src, "update_rule", rules);
    bool decays = rule % 2 == 0, corrects = rule < 2;
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  (!decays || graft_onnx_has_input(src, 4)) &&
                      (!corrects || graft_onnx_has_input(src, 5)),
                  "the rule '%s' needs the input '%s'", rules[rule],
                  decays && !graft_onnx_has_input(src, 4) ? "decay" : "beta");
    graft_set_bool(dst, "decays", decays);
    graft_set_bool(dst, "corrects", corrects);
    graft_onnx_has(src, "chunk_size"); /* a hint */
    graft_onnx_copy_float(src, dst, "scale");
    return GRAFT_OK;
}

static graft_value if_used(const graft_node *node, const char *flag, graft_value gate) {
    return graft_get_bool(node, flag) ? gate : NULL;
}

/* ---- LinearAttention. Its `kv_num_heads` counts the states, and the keys may have fewer ---- */

static graft_status parse_attention(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_refuse_int(src, "state_window", 0));
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "q_num_heads", "q_num_heads"));
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "kv_num_heads", "v_num_heads"));
    return parse_rule(src, dst);
}

static graft_status expand_attention(const graft_node *node, graft_builder *b) {
    graft_node *attention =
        GRAFT_EMIT(b, "LinearAttention", graft_data(b, 0), graft_data(b, 1), graft_data(b, 2),
                   graft_data(b, 3), if_used(node, "decays", graft_data(b, 4)),
                   if_used(node, "corrects", graft_data(b, 5)));
    graft_inherit_attrs(attention, node);
    graft_yield(b, 1, graft_output(attention, 1));
    return graft_yield(b, 0, graft_output(attention, 0));
}

/* ---- GatedDeltaNet: each head of each request is a sample of a LinearAttention ---- */

enum { QUERY, KEY, VALUE, STARTS, DECAY, BETA, STATE, A_LOG, DT_BIAS, INPUTS };
enum { PLAIN, SOFTPLUS, SIGMOID };

static graft_status parse_delta_net(const graft_onnx_node *src, graft_node *dst) {
    static const char *const gates[] = {"none", "softplus", "sigmoid", "qwen", "kda", NULL};
    static const char *const betas[] = {"none", "sigmoid", NULL};
    int gate = graft_onnx_choice(src, "gate_activation", gates);
    graft_set_int(dst, "gate", gate > SIGMOID ? gate - SIGMOID : gate);
    graft_set_bool(dst, "squashes_beta", graft_onnx_choice(src, "beta_activation", betas));
    graft_set_bool(dst, "normalizes", graft_onnx_int(src, "qk_l2_norm", 0));
    graft_set_float(dst, "lower_bound", graft_onnx_float(src, "gate_lower_bound", -5));
    graft_set_int(dst, "q_num_heads", 1);
    graft_set_int(dst, "kv_num_heads", 1);
    GRAFT_TRY(graft_onnx_refuse_int(src, "state_update_capacity", 0));
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  graft_onnx_has_input(src, STATE) ||
                      (graft_onnx_has_input(src, STARTS) && graft_onnx_has_input(src, KEY)),
                  "without 'initial_state' it needs 'cu_seqlens' and 'key'");
    return parse_rule(src, dst);
}

/* Cuts a packed query into [..., heads, size] three times, by the shape of the state. */
static void unpack(graft_builder *b, graft_value *in) {
    graft_value packed = in[QUERY], tokens = graft_emit_dims(b, packed, 0, -1),
                end = graft_emit_dim(b, packed, -1);
    graft_value size = graft_emit_dim(b, in[STATE], 3),
                value_size = graft_emit_dim(b, in[STATE], 2);
    graft_value values = GRAFT_APPLY(b, "Mul", graft_emit_dim(b, in[STATE], 1), value_size);
    graft_value both = GRAFT_APPLY(b, "Sub", end, values);
    graft_value bounds[] = {graft_emit_size(b, 0),
                            GRAFT_APPLY(b, "Div", both, graft_emit_size(b, 2)), both, end};
    for (int i = QUERY; i <= VALUE; i++)
        in[i] = GRAFT_RESHAPE_TO(b, graft_emit_slice_at(b, packed, -1, bounds[i], bounds[i + 1]),
                                 tokens, graft_emit_size(b, -1), i == VALUE ? value_size : size);
}

static graft_value unit_length(graft_builder *b, graft_value x) {
    graft_node *sum = GRAFT_EMIT(b, "SquareSumV1", x);
    graft_set_ints(sum, "axis", GRAFT_INTS(-1));
    graft_set_bool(sum, "keep_dims", true);
    graft_value square =
        GRAFT_APPLY(b, "Add", graft_output(sum, 0), graft_const_float(b, GRAFT_F32, 1e-12));
    return GRAFT_APPLY(b, "Div", x, GRAFT_APPLY(b, "Sqrt", square));
}

/* Of [tokens, heads, 1 or size]. */
static graft_value log_decay(const graft_node *node, graft_builder *b, const graft_value *in) {
    graft_value x = in[DECAY];
    if (!x || graft_get_int(node, "gate") == PLAIN) return x;
    if (in[DT_BIAS])
        x = GRAFT_APPLY(
            b, "Add", x,
            GRAFT_RESHAPE_TO(b, in[DT_BIAS], graft_emit_dim(b, x, 1), graft_emit_size(b, -1)));
    graft_value rate = in[A_LOG] ? graft_emit_unsqueeze(b, GRAFT_APPLY(b, "Exp", in[A_LOG]), 1)
                                 : graft_const_float(b, GRAFT_F32, 1);
    if (graft_get_int(node, "gate") == SOFTPLUS)
        return GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, "Softplus", x), GRAFT_APPLY(b, "Neg", rate));
    return GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, "Sigmoid", GRAFT_APPLY(b, "Mul", x, rate)),
                       graft_const_float(b, GRAFT_F32, graft_get_float(node, "lower_bound")));
}

/* Pads the requests to the longest with tokens of zeros, which leave a state as it is. */
typedef struct requests {
    graft_value count;
    graft_value rows, real; /* [count, longest]: of the tokens, and whether it is no padding */
} requests;

static requests find_requests(graft_builder *b, const graft_value *in, graft_value tokens) {
    if (!in[STARTS]) return (requests){.count = graft_emit_dim(b, in[STATE], 0)};
    graft_value bounds = graft_emit_cast(b, in[STARTS], GRAFT_I64);
    graft_value starts = graft_emit_unsqueeze(b, graft_emit_slice(b, bounds, 0, 0, -1), 1);
    graft_value ends = graft_emit_unsqueeze(b, graft_emit_slice(b, bounds, 0, 1, INT32_MAX), 1);
    graft_value longest = GRAFT_APPLY(b, "ReduceMax", GRAFT_APPLY(b, "Sub", ends, starts));
    graft_value rows = GRAFT_APPLY(b, "Add", starts,
                                   graft_emit_count_to(b, GRAFT_APPLY(b, "Min", longest, tokens)));
    graft_value real = GRAFT_APPLY(b, "Less", rows, ends);
    return (requests){graft_emit_dim(b, starts, 0), GRAFT_APPLY(b, "Where", real, rows, tokens),
                      real};
}

/* From [tokens, heads, size] to [requests * heads, tokens of one, size]. */
static graft_value by_head(graft_builder *b, graft_value x, const requests *r) {
    if (r->rows) {
        graft_node *padded = GRAFT_EMIT(b, "Pad", x);
        graft_set_ints(padded, "pads", GRAFT_INTS(0, 0, 0, 1, 0, 0));
        x = GRAFT_APPLY(b, "Gather", graft_output(padded, 0), r->rows);
    } else {
        x = GRAFT_RESHAPE_TO(b, x, r->count, graft_emit_size(b, -1), graft_emit_dims(b, x, 1, 3));
    }
    x = graft_emit_transpose(b, x, GRAFT_INTS(0, 2, 1, 3));
    return GRAFT_RESHAPE_TO(b, x, graft_emit_size(b, -1), graft_emit_dims(b, x, 2, 4));
}

/* Makes the operands float32 [tokens, heads of the values, size], and applies their activations. */
static void prepare_operands(const graft_node *node, graft_builder *b, graft_value *in) {
    graft_value any = graft_emit_size(b, -1), heads = graft_emit_dim(b, in[VALUE], -2);
    for (int i = QUERY; i <= VALUE; i++)
        in[i] = GRAFT_RESHAPE_TO(b, graft_emit_cast(b, in[i], GRAFT_F32), any,
                                 graft_emit_dims(b, in[i], -2, GRAFT_MAX_RANK));
    for (int i = DECAY; i <= BETA; i++)
        if (in[i])
            in[i] = GRAFT_RESHAPE_TO(b, graft_emit_cast(b, in[i], GRAFT_F32),
                                     graft_emit_dims(b, in[VALUE], 0, 2), any);
    for (int i = QUERY; i <= KEY; i++) {
        graft_value owner =
            GRAFT_APPLY(b, "Mul", graft_emit_count_to(b, heads), graft_emit_dim(b, in[i], 1));
        if (graft_get_bool(node, "normalizes")) in[i] = unit_length(b, in[i]);
        in[i] = graft_emit_gather(b, in[i], GRAFT_APPLY(b, "Div", owner, heads), 1);
    }
    in[DECAY] = log_decay(node, b, in);
    if (in[BETA] && graft_get_bool(node, "squashes_beta"))
        in[BETA] = GRAFT_APPLY(b, "Sigmoid", in[BETA]);
}

static graft_status expand_delta_net(const graft_node *node, graft_builder *b) {
    graft_value in[INPUTS], any = graft_emit_size(b, -1);
    for (int i = 0; i < INPUTS; i++) in[i] = graft_data(b, i);
    in[DECAY] = if_used(node, "decays", in[DECAY]);
    in[BETA] = if_used(node, "corrects", in[BETA]);
    if (!in[KEY]) unpack(b, in);
    graft_value like = in[VALUE], heads = graft_emit_dim(b, like, -2), state = in[STATE];
    prepare_operands(node, b, in);
    requests r = find_requests(b, in, graft_emit_dim(b, in[VALUE], 0));
    for (int i = QUERY; i <= BETA; i++)
        if (in[i] && i != STARTS) in[i] = by_head(b, in[i], &r);
    if (state) { /* it has the values' features first */
        state =
            GRAFT_RESHAPE_TO(b, state, any, graft_emit_size(b, 1), graft_emit_dims(b, state, 2, 4));
        state = graft_emit_transpose(b, state, GRAFT_INTS(0, 1, 3, 2));
    }
    graft_node *net =
        GRAFT_EMIT(b, "LinearAttention", in[QUERY], in[KEY], in[VALUE], state, in[DECAY], in[BETA]);
    graft_inherit_attrs(net, node);

    state = graft_emit_transpose(b, graft_output(net, 1), GRAFT_INTS(0, 1, 3, 2));
    graft_yield(b, 1, GRAFT_RESHAPE_TO(b, state, r.count, heads, graft_emit_dims(b, state, 2, 4)));
    graft_value y = graft_output(net, 0);
    y = graft_emit_transpose(b, GRAFT_RESHAPE_TO(b, y, r.count, heads, graft_emit_dims(b, y, 1, 3)),
                             GRAFT_INTS(0, 2, 1, 3));
    if (r.real)
        y = GRAFT_APPLY(b, "Compress", graft_emit_flatten(b, y, 2),
                        graft_emit_reshape(b, r.real, GRAFT_INTS(-1)));
    return graft_yield(
        b, 0,
        GRAFT_APPLY(b, "CastLike", GRAFT_RESHAPE_TO(b, y, GRAFT_APPLY(b, "Shape", like)), like));
}

const graft_plugin graft_onnx_ms_linear_attention[] = {
    {"com.microsoft::1::LinearAttention", .parse = parse_attention, .expand = expand_attention},
    {"com.microsoft::1::GatedDeltaNet", .parse = parse_delta_net, .expand = expand_delta_net},
    {0}};
