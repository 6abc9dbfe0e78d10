#include "search.h"

#define FIELD(name) GRAFT_FIELD(search_attrs, name)
#define TOKEN(name) GRAFT_FIELD_OR(search_attrs, name, -1)

static const graft_field fields[] = {FIELD(encoder),
                                     FIELD(init_decoder),
                                     FIELD(decoder),
                                     FIELD(model_type),
                                     TOKEN(eos_token_id),
                                     TOKEN(pad_token_id),
                                     TOKEN(decoder_start_token_id),
                                     TOKEN(vocab_size),
                                     FIELD(no_repeat_ngram_size),
                                     FIELD(early_stopping),
                                     FIELD(id_inputs),
                                     FIELD(cache_inputs),
                                     FIELD(takes_hidden_states),
                                     FIELD(takes_whole_sequence),
                                     FIELD(broadcast_inputs),
                                     FIELD(encoder_inputs),
                                     FIELD(init_inputs),
                                     FIELD(decoder_inputs),
                                     TOKEN(no_speech_token_id),
                                     TOKEN(translate_token_id),
                                     TOKEN(transcribe_token_id),
                                     TOKEN(start_of_lm_token_id),
                                     TOKEN(no_timestamps_token_id),
                                     TOKEN(beginning_timestamp_token_id),
                                     FIELD(samples),
                                     FIELD(custom),
                                     GRAFT_FIELD_OR(search_attrs, temperature, 1),
                                     FIELD(top_p),
                                     FIELD(filter_value),
                                     FIELD(presence_penalty),
                                     FIELD(min_tokens_to_keep),
                                     {0}};

static void copy_ints(const graft_onnx_node *src, graft_node *dst, const char *const *names) {
    for (; *names; names++)
        if (graft_onnx_has(src, *names)) graft_set_int(dst, *names, graft_onnx_int(src, *names, 0));
}

/* Tells the decoder's inputs apart by their types and their number. */
static graft_status describe_decoder(const graft_onnx_node *src, graft_node *dst, int inputs) {
    int ids = 0, floats = 0;
    while (ids < inputs && graft_onnx_declared_input(src, "decoder", ids).dtype == GRAFT_I32) ids++;
    while (ids + floats < inputs &&
           graft_onnx_declared_input(src, "decoder", ids + floats).dtype != GRAFT_I32)
        floats++;
    bool encoded = graft_get_int(dst, "model_type") != GPT, hidden = encoded && floats % 4 == 1;
    GRAFT_REQUIRE(graft_onnx_ctx(src), ids > 0 && floats > hidden,
                  "the decoder's inputs must be int32 tokens, and then caches");
    graft_shape tokens = graft_onnx_declared_input(src, "decoder", 0).shape;
    graft_set_int(dst, "id_inputs", ids);
    graft_set_int(dst, "cache_inputs", floats - hidden);
    graft_set_bool(dst, "takes_hidden_states", hidden);
    graft_set_bool(dst, "takes_whole_sequence", encoded && tokens.rank == 2 && tokens.dims[1] != 1);
    return GRAFT_OK;
}

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const numbers[] = {"model_type",
                                          "eos_token_id",
                                          "pad_token_id",
                                          "decoder_start_token_id",
                                          "vocab_size",
                                          "no_repeat_ngram_size",
                                          NULL};
    graft_onnx_require(src, "eos_token_id");
    graft_onnx_require(src, "pad_token_id");
    graft_onnx_require(src, "decoder");
    copy_ints(src, dst, numbers);
    graft_set_bool(dst, "early_stopping", graft_onnx_int(src, "early_stopping", 0) == 1);
    search_parse_graph(src, dst, "encoder", "encoder_inputs");
    search_parse_graph(src, dst, "init_decoder", "init_inputs");
    const graft_graph *decoder = search_parse_graph(src, dst, "decoder", "decoder_inputs");
    GRAFT_TRY(graft_ctx_status(graft_onnx_ctx(src)));
    return describe_decoder(src, dst, graft_graph_input_count(decoder));
}

static graft_status parse_whisper(const graft_onnx_node *src, graft_node *dst) {
    static const char *const tokens[] = {"no_speech_token_id",
                                         "translate_token_id",
                                         "transcribe_token_id",
                                         "start_of_lm_token_id",
                                         "no_timestamps_token_id",
                                         "beginning_timestamp_token_id",
                                         NULL};
    if (graft_onnx_has_input(src, 13) || graft_onnx_has_output(src, 3))
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "'extra_decoding_ids' and 'cross_qk' are not supported");
    graft_onnx_has(src, "decoder_output_cross_qk"); /* goes with that output */
    copy_ints(src, dst, tokens);
    graft_set_int(dst, "model_type", WHISPER);
    return parse(src, dst);
}

static graft_status parse_sampling(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "samples", true);
    graft_set_bool(dst, "custom", graft_onnx_int(src, "custom", 0));
    graft_set_int(dst, "min_tokens_to_keep", graft_onnx_int(src, "min_tokens_to_keep", 0));
    graft_set_float(dst, "temperature", graft_onnx_float(src, "temperature", 1));
    graft_set_float(dst, "top_p", graft_onnx_float(src, "top_p", 0));
    graft_set_float(dst, "filter_value", graft_onnx_float(src, "filter_value", -1e20F));
    graft_set_float(dst, "presence_penalty", graft_onnx_float(src, "presence_penalty", 0));
    return parse(src, dst);
}

static bool has_ports(const graft_graph *graph, int64_t fewest, int64_t most, int64_t outputs) {
    return graph && graft_graph_input_count(graph) >= fewest &&
           graft_graph_input_count(graph) <= most && graft_graph_output_count(graph) >= outputs;
}

static graft_status check_graphs(graft_ctx *cx, const search_attrs *a) {
    GRAFT_REQUIRE(cx, a->model_type >= GPT && a->model_type <= WHISPER,
                  "attribute 'model_type' must be 0, 1 or 2");
    bool gpt = a->model_type == GPT;
    int64_t ids = a->id_inputs, caches = a->cache_inputs;
    graft_tensor first = search_declared(a->decoder_inputs, (size_t)ids + a->takes_hidden_states);
    bool fits = caches > 0 && caches < INT32_MAX && first.shape.rank == (gpt ? 5 : 4) &&
                (first.dtype == GRAFT_F32 || first.dtype == GRAFT_F16) &&
                (gpt ? ids == 3 && !a->takes_hidden_states
                     : caches % 4 == 0 && (a->model_type == T5 ? ids == 2 || ids == 3 : ids == 1));
    int64_t inputs = fits ? ids + a->takes_hidden_states + caches : 0;
    GRAFT_REQUIRE(
        cx, fits && has_ports(a->decoder, inputs, inputs + 3, 1 + (gpt ? caches : caches / 2)),
        "the decoder's inputs and outputs do not fit model type %d", (int)a->model_type);
    inputs = graft_graph_input_count(a->decoder);
    GRAFT_REQUIRE(cx,
                  !gpt || !a->init_decoder ||
                      has_ports(a->init_decoder, ids + caches, inputs, 1 + caches),
                  "'init_decoder' must have the inputs and outputs of 'decoder'");
    bool only_encodes =
        a->model_type == T5 && !a->takes_hidden_states && has_ports(a->encoder, 2, 2, caches / 2);
    int64_t given = a->model_type == T5 ? 3 : 2;
    GRAFT_REQUIRE(cx, gpt || only_encodes || has_ports(a->encoder, given, given, 2 + caches),
                  "the encoder is missing, or its inputs and outputs do not fit the decoder");
    return GRAFT_OK;
}

static graft_status check(graft_call *c) {
    const search_attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0];
    GRAFT_TRY(check_graphs(c->cx, c->attrs));
    bool speech = a->model_type == WHISPER;
    GRAFT_REQUIRE(c->cx, speech ? x->shape.rank == 3 : x->shape.rank == 2 && x->dtype == GRAFT_I32,
                  "the first input must be %s",
                  speech ? "[batch,features,frames]" : "int32[batch,tokens]");
    GRAFT_TRY(search_infer_graph(c, a->encoder, a->encoder_inputs));
    GRAFT_TRY(search_infer_graph(c, a->init_decoder, a->init_inputs));
    return search_infer_graph(c, a->decoder, a->decoder_inputs);
}

static graft_status infer_beams(graft_call *c) {
    GRAFT_TRY(check(c));
    const int64_t batch = c->in[0].shape.dims[0], open = GRAFT_UNKNOWN;
    graft_declare_output(c, 1, GRAFT_F32, (graft_shape){2, {batch, open}});
    graft_declare_output(c, CROSS_QK, GRAFT_F32, (graft_shape){1, {0}});
    graft_declare_output(c, NON_SPEECH, GRAFT_F32, (graft_shape){1, {batch}});
    graft_declare_output(c, 2, GRAFT_F32, (graft_shape){4, {open, batch, open, open}});
    return graft_declare_output(c, 0, GRAFT_I32, (graft_shape){3, {batch, open, open}});
}

static graft_status infer_greedy(graft_call *c) {
    GRAFT_TRY(check(c));
    graft_shape rows = {2, {c->in[0].shape.dims[0], GRAFT_UNKNOWN}};
    graft_declare_output(c, 1, GRAFT_F32, rows);
    return graft_declare_output(c, 0, GRAFT_I32, rows);
}

static const graft_plugin plugins[] = {
    {"com.microsoft::1::BeamSearch", .op = "BeamSearch", .parse = parse},
    {"com.microsoft::1::GreedySearch", .op = "GreedySearch", .parse = parse},
    {"com.microsoft::1::Sampling", .op = "GreedySearch", .parse = parse_sampling},
    {"com.microsoft::1::WhisperBeamSearch", .op = "BeamSearch", .parse = parse_whisper},
    {0}};

static const int beam_ports[SEARCH_INPUTS] = {
    [INPUT_IDS] = 1,    [MAX_LENGTH] = 2,      [MIN_LENGTH] = 3,         [NUM_BEAMS] = 4,
    [NUM_RETURNED] = 5, [LENGTH_PENALTY] = 6,  [REPETITION_PENALTY] = 7, [VOCAB_MASK] = 8,
    [PREFIX_MASK] = 9,  [ATTENTION_MASK] = 10, [DECODER_IDS] = 11,       [LOGITS_PROCESSOR] = 12,
    [TEMPERATURE] = 15};
static const int greedy_ports[SEARCH_INPUTS] = {
    [INPUT_IDS] = 1,          [MAX_LENGTH] = 2,    [MIN_LENGTH] = 3,
    [REPETITION_PENALTY] = 4, [VOCAB_MASK] = 5,    [PREFIX_MASK] = 6,
    [ATTENTION_MASK] = 7,     [PRESENCE_MASK] = 8, [SEED] = 9};

#define I32 GRAFT_TYPE(GRAFT_I32)
#define INTS (I32 | GRAFT_MAY_OMIT)
#define REALS (GRAFT_FLOAT | GRAFT_MAY_OMIT)

static const graft_op ops[] = {
    {"BeamSearch",
     GRAFT_PORTS({"input_ids", I32 | GRAFT_FLOAT}, {"max_length", I32}, {"min_length", INTS},
                 {"num_beams", I32}, {"num_return_sequences", I32}, {"length_penalty", REALS},
                 {"repetition_penalty", REALS}, {"vocab_mask", INTS}, {"prefix_vocab_mask", INTS},
                 {"attention_mask", INTS}, {"decoder_input_ids", INTS}, {"logits_processor", INTS},
                 {"cross_qk_layer_head", INTS}, {"extra_decoding_ids", INTS},
                 {"temperature", REALS}),
     GRAFT_PORTS({"sequences", I32}, {"sequences_scores", REALS}, {"scores", REALS},
                 {"cross_qk", REALS}, {"non_speech_probs", REALS}),
     fields, infer_beams, beam_search, .variant = beam_ports, .flags = GRAFT_OP_DYNAMIC},
    {"GreedySearch",
     GRAFT_PORTS({"input_ids", I32}, {"max_length", I32}, {"min_length", INTS},
                 {"repetition_penalty", REALS}, {"vocab_mask", INTS}, {"prefix_vocab_mask", INTS},
                 {"attention_mask", INTS}, {"presence_mask", INTS}, {"seed", INTS}),
     GRAFT_PORTS({"sequences", I32}, {"filtered_logits", REALS}), fields, infer_greedy,
     greedy_search, .variant = greedy_ports, .flags = GRAFT_OP_DYNAMIC},
    {0}};

GRAFT_EXPORT_LIBRARY(plugins, ops)
