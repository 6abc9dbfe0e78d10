/* ONNX Runtime's decoding loops: BeamSearch, WhisperBeamSearch, GreedySearch and Sampling. Each
 * runs a decoder, which is a graph attribute, once for every token. A row is one beam of one
 * sample. */
#ifndef GRAFT_SEARCH_H
#define GRAFT_SEARCH_H

#include <float.h>
#include <graft/plugin.h>
#include <math.h>
#include <string.h>

enum { GPT, T5, WHISPER };

typedef struct search_attrs {
    const graft_graph *encoder, *init_decoder, *decoder;
    graft_ints encoder_inputs, init_inputs, decoder_inputs; /* as they declare them */
    int64_t model_type, eos_token_id, pad_token_id, decoder_start_token_id, vocab_size;
    int64_t no_repeat_ngram_size;
    bool early_stopping;

    /* The decoder's inputs are so many integer tensors, perhaps the encoder's hidden states, so
     * many caches, and what only caches of fixed size need: their length, and the beams' number and
     * history. */
    int64_t id_inputs, cache_inputs;
    bool takes_hidden_states, takes_whole_sequence;
    graft_ints broadcast_inputs; /* from a pass: whether each may have one row for all */

    int64_t translate_token_id, transcribe_token_id, start_of_lm_token_id, no_timestamps_token_id;
    int64_t beginning_timestamp_token_id, no_speech_token_id;

    bool samples, custom;
    double temperature, top_p, filter_value, presence_penalty;
    int64_t min_tokens_to_keep;
} search_attrs;

/* The inputs of all four. The variant of an operator gives the port of each, plus one. */
enum {
    INPUT_IDS,
    MAX_LENGTH,
    MIN_LENGTH,
    NUM_BEAMS,
    NUM_RETURNED,
    LENGTH_PENALTY,
    REPETITION_PENALTY,
    VOCAB_MASK,
    PREFIX_MASK,
    ATTENTION_MASK,
    DECODER_IDS,
    LOGITS_PROCESSOR,
    TEMPERATURE,
    PRESENCE_MASK,
    SEED,
    SEARCH_INPUTS
};

enum { CROSS_QK = 3, NON_SPEECH }; /* outputs */

/* A tensor that passes from one step to the next. */
typedef struct cache {
    graft_tensor latest; /* as a graph gave it */
    void *memory;        /* for its rows in another order, with space for so many tokens */
    size_t capacity, token_bytes;
} cache;

typedef struct search {
    graft_call *c;
    const search_attrs *a;
    graft_tensor in[SEARCH_INPUTS];
    size_t batch, beams, rows, vocabulary;
    size_t prompt_length, length, max_length;
    int32_t *tokens; /* [rows, max_length] */
    float *scores;   /* [rows, vocabulary]: of the next token */

    /* The model's own. */
    graft_tensor declared_cache, *feed;
    cache *caches;
    size_t changing_caches, cached_length, history_length;
    int32_t *spare_tokens, *ids, *mask, *positions, *history;
    int32_t past_length, beam_width;
} search;

/* Sets the graph attribute `name`, if the node has it, and the list of its inputs' declarations. */
graft_graph *search_parse_graph(const graft_onnx_node *src, graft_node *dst, const char *name,
                                const char *declarations);
graft_tensor search_declared(graft_ints declarations, size_t input);
graft_status search_infer_graph(graft_call *c, const graft_graph *graph, graft_ints declarations);
graft_status search_run_graph(graft_call *c, const graft_graph *graph, const graft_tensor *inputs,
                              const graft_tensor **outputs);

/* The one number of an input. Anything else is an error in the context. */
double search_number(const search *s, int input, double fallback);

/* Reads the inputs, runs the model on the prompts, and leaves their logits in `scores`. */
graft_status search_start(search *s, graft_call *c);

/* Each row continues the row `parents` names, or itself if that is NULL, with a token. */
void search_append(search *s, const size_t *parents, const int32_t *next);

/* Runs the model on the tokens appended last, with those same parents. */
graft_status search_step(search *s, const size_t *parents);

/* Turns `scores` from logits into logarithms of probabilities. */
void search_log_softmax(search *s);

/* Applies the penalties and the masks to `scores`. */
graft_status search_adjust_scores(const search *s);

graft_kernel_fn beam_search, greedy_search;

#endif
