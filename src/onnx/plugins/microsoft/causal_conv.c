/* CausalConvWithState, and its form for requests of several lengths that lie end to end. */
#include "../copy.h"
#include "onnx/plugins/emit.h"

static graft_status parse_conv(const graft_onnx_node *src, graft_node *dst) {
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    static const char *const for_gpus[] = {"state_window", "state_update_capacity", "state_length",
                                           "input_channel_offset", "input_channels"};
    for (size_t i = 0; i < GRAFT_LEN(for_gpus); i++)
        GRAFT_TRY(graft_onnx_refuse_int(src, for_gpus[i], 0));
    GRAFT_TRY(graft_onnx_refuse_int(src, "state_channels_last", -1));
    graft_set_bool(dst, "swish", graft_onnx_choice(src, "activation", activations));
    graft_onnx_copy_bool(src, dst, "channels_last");
    graft_onnx_copy_int(src, dst, "dilation");
    return graft_onnx_refuse_int(src, "ndim", 1);
}

static graft_value channels_first(graft_builder *b, graft_value x) {
    if (!x) return NULL;
    return graft_emit_transpose(b, graft_emit_reshape(b, x, GRAFT_INTS(0, 0, -1)),
                                GRAFT_INTS(0, 2, 1));
}

static graft_status expand_conv(const graft_node *node, graft_builder *b) {
    bool last = graft_get_bool(node, "channels_last");
    graft_value x = graft_data(b, 0), past = graft_data(b, 3);
    graft_node *conv =
        GRAFT_EMIT(b, "CausalConvWithState", last ? channels_first(b, x) : x, graft_data(b, 1),
                   graft_data(b, 2), last ? channels_first(b, past) : past);
    graft_inherit_attrs(conv, node);
    for (int i = 0; i < 2; i++) {
        graft_value y = graft_output(conv, i);
        if (last) {
            y = graft_emit_transpose(b, y, GRAFT_INTS(0, 2, 1));
            y = GRAFT_RESHAPE_TO(b, y, graft_emit_dims(b, y, 0, 2),
                                 graft_emit_dims(b, x, 2, GRAFT_MAX_RANK));
        }
        graft_yield(b, i, y);
    }
    return graft_ctx_status(graft_node_ctx(node));
}

/* ---- VarlenCausalConvWithState ---- */

enum { X, WEIGHTS, BOUNDS, BIAS, STATE };

static graft_status parse_ragged(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_refuse_input(src, 6, "kernel_delta"));
    GRAFT_TRY(graft_onnx_refuse_int(src, "delta_offset", 0));
    GRAFT_TRY(graft_onnx_refuse_int(src, "group_size", 1));
    graft_set_int(dst, "dilation", 1);
    GRAFT_TRY(parse_conv(src, dst));
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_get_int(dst, "dilation") > 0,
                  "'dilation' must be positive");
    return GRAFT_OK;
}

/* The samples of the requests at some `places` among the tokens. Before a request's start they are
 * its state's. Gives [the shape of `places`, channels]. */
static graft_value samples_at(graft_builder *b, graft_value requests, graft_value starts,
                              graft_value places) {
    graft_value state = graft_emit_transpose(b, graft_data(b, STATE), GRAFT_INTS(0, 2, 1));
    graft_value all = GRAFT_APPLY(b, "Concat", graft_data(b, X), graft_emit_flatten(b, state, 2));
    graft_value local = GRAFT_APPLY(b, "Sub", places, GRAFT_APPLY(b, "Gather", starts, requests));
    graft_value next = GRAFT_APPLY(b, "Add", requests, graft_emit_size(b, 1));
    graft_value state_end = GRAFT_APPLY(b, "Add", graft_emit_dim(b, graft_data(b, X), 0),
                                        GRAFT_APPLY(b, "Mul", next, graft_emit_dim(b, state, 1)));
    graft_value is_old = GRAFT_APPLY(b, "Less", local, graft_emit_size(b, 0));
    return GRAFT_APPLY(
        b, "Gather", all,
        GRAFT_APPLY(b, "Where", is_old, GRAFT_APPLY(b, "Add", state_end, local), places));
}

/* 1 - count, and so on up to 0. */
static graft_value count_up_to_zero(graft_builder *b, graft_value count) {
    return GRAFT_APPLY(b, "Sub", graft_emit_count_to(b, count),
                       GRAFT_APPLY(b, "Sub", count, graft_emit_size(b, 1)));
}

static graft_status expand_ragged(const graft_node *node, graft_builder *b) {
    graft_value starts = graft_emit_cast(b, graft_data(b, BOUNDS), GRAFT_I64);
    graft_value ends = graft_emit_slice(b, starts, 0, 1, INT32_MAX);
    graft_value tokens =
        graft_emit_unsqueeze(b, graft_emit_count_to(b, graft_emit_dim(b, graft_data(b, X), 0)), 1);
    graft_value owners = graft_emit_sum(
        b, graft_emit_cast(b, GRAFT_APPLY(b, "GreaterOrEqual", tokens, ends), GRAFT_I64), 1, true);
    graft_value weights = graft_emit_transpose(b, graft_data(b, WEIGHTS), GRAFT_INTS(1, 2, 0));
    graft_value taps = GRAFT_APPLY(b, "Mul", count_up_to_zero(b, graft_emit_dim(b, weights, 1)),
                                   graft_emit_size(b, graft_get_int(node, "dilation")));
    graft_value windows = samples_at(b, owners, starts, GRAFT_APPLY(b, "Add", tokens, taps));
    graft_value y = graft_emit_sum(b, GRAFT_APPLY(b, "Mul", windows, weights), 1, false);
    if (graft_data(b, BIAS)) y = GRAFT_APPLY(b, "Add", y, graft_data(b, BIAS));
    graft_yield(b, 0, graft_get_bool(node, "swish") ? GRAFT_APPLY(b, "Swish", y) : y);

    graft_value requests =
        graft_emit_unsqueeze(b, graft_emit_count_to(b, graft_emit_dim(b, ends, 0)), 1);
    graft_value lasts =
        graft_emit_unsqueeze(b, GRAFT_APPLY(b, "Sub", ends, graft_emit_size(b, 1)), 1);
    graft_value kept = GRAFT_APPLY(b, "Add", lasts,
                                   count_up_to_zero(b, graft_emit_dim(b, graft_data(b, STATE), 2)));
    return graft_yield(
        b, 1, graft_emit_transpose(b, samples_at(b, requests, starts, kept), GRAFT_INTS(0, 2, 1)));
}

const graft_plugin graft_onnx_ms_causal_conv[] = {
    {"com.microsoft::1::CausalConvWithState", .parse = parse_conv, .expand = expand_conv},
    {"com.microsoft::1::VarlenCausalConvWithState", .parse = parse_ragged, .expand = expand_ragged},
    {0}};
