/* Continues a prompt with a decoder, token by token: cc generate.c -lgraft
 *
 *   generate MODEL fixed|growing COUNT TEMPERATURE TOKEN...
 *
 * The model takes input_ids, attention_mask, perhaps position_ids, and past_key_values.*; it gives
 * logits and then present.*. A "fixed" cache is for GroupQueryAttention; "growing" suits any model.
 * A temperature of 0 takes the likeliest token. */
#include <graft/graft.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An ONNX file of one node, y = Multinomial(x). */
static const char sampler_onnx[] = "\10\10\102\2\20\25\72\53"            /* opset 21; a graph of: */
                                   "\12\23\12\1x\22\1y\42\13Multinomial" /* the node */
                                   "\132\11\12\1x\22\4\12\2\10\1"        /* a float input */
                                   "\142\11\12\1y\22\4\12\2\10\6";       /* an int32 output */

static void require(bool condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "generate: %s\n", message);
    exit(1);
}

static graft_error error;
static void check(graft_status status) { require(status == GRAFT_OK, error.message); }

static void *zeros(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory, "out of memory");
    return memory;
}

typedef struct cache {
    const char *input;
    size_t output;
    graft_tensor tensor; /* [1, heads, tokens, size], in a buffer with room for all the tokens */
} cache;

/* Binds the present keys or values over their past. */
static cache make_cache(const graft_model *model, graft_runner *runner, const graft_info *past,
                        int64_t room, bool fixed) {
    char name[256];
    snprintf(name, sizeof name, "present%s", strchr(past->name, '.'));
    cache c = {past->name, 0, {past->dtype, past->shape, NULL}};
    const graft_info *output;
    while ((output = graft_model_output(model, c.output)) && strcmp(output->name, name) != 0)
        c.output++;
    int64_t *dims = c.tensor.shape.dims;
    require(output && past->shape.rank == 4 && dims[1] > 0 && dims[3] > 0,
            "a cache is of an unknown kind");
    dims[0] = 1;
    dims[2] = room;
    size_t bytes = graft_tensor_bytes(&c.tensor);
    c.tensor.data = zeros(1, bytes);
    check(graft_runner_bind_output(runner, c.output, c.tensor.data, bytes, &error));
    if (!fixed) dims[2] = 0;
    return c;
}

static void set_row(graft_runner *runner, const char *name, void *data, int64_t length) {
    graft_tensor row = {GRAFT_I64, {2, {1, length}}, data};
    check(graft_runner_set_input(runner, name, &row, &error));
}

static int64_t choose(graft_runner *sampler, const graft_tensor *logits, float temperature) {
    require(logits->dtype == GRAFT_F32 && logits->shape.rank == 3,
            "output 0 is not float32 logits");
    int64_t words = logits->shape.dims[2], best = 0;
    const float *last = (const float *)logits->data + graft_tensor_count(logits) - words;
    for (int64_t i = 1; i < words; i++) best = last[i] > last[best] ? i : best;
    if (temperature == 0) return best;
    float *scaled = zeros(words, sizeof *scaled);
    for (int64_t i = 0; i < words; i++) scaled[i] = last[i] / temperature;
    check(graft_runner_set_input(sampler, "x", &(graft_tensor){GRAFT_F32, {2, {1, words}}, scaled},
                                 &error));
    check(graft_runner_run(sampler, &error));
    free(scaled);
    return *(const int32_t *)graft_runner_output(sampler, 0)->data;
}

int main(int argc, char **argv) {
    require(argc > 5, "usage: generate MODEL fixed|growing COUNT TEMPERATURE TOKEN...");
    int64_t prompt = argc - 5, count = strtoll(argv[3], NULL, 10);
    require(count > 0 && count < 1000000, "COUNT is out of range");
    int64_t room = prompt + count, *tokens = zeros(3 * room, sizeof *tokens);
    int64_t *mask = tokens + room, *positions = mask + room;
    for (int64_t i = 0; i < room; i++) {
        tokens[i] = i < prompt ? strtoll(argv[5 + i], NULL, 10) : 0;
        mask[i] = 1;
        positions[i] = i;
    }

    graft_model *model, *sampling;
    graft_runner *runner, *sampler;
    check(graft_model_open(NULL, argv[1], &model, &error));
    check(graft_model_open_memory(NULL, sampler_onnx, sizeof sampler_onnx - 1, &sampling, &error));
    check(graft_runner_create(model, &runner, &error));
    check(graft_runner_create(sampling, &sampler, &error));

    cache *caches = zeros((int64_t)graft_model_input_count(model), sizeof *caches), *end = caches;
    bool wants_positions = false, fixed = strcmp(argv[2], "fixed") == 0;
    const graft_info *input;
    for (size_t i = 0; (input = graft_model_input(model, i)); i++) {
        wants_positions |= strcmp(input->name, "position_ids") == 0;
        if (strstr(input->name, "past_key_values."))
            *end++ = make_cache(model, runner, input, room, fixed);
    }

    for (int64_t seen = 0, total = prompt; total < room; seen = total++) {
        set_row(runner, "input_ids", tokens + seen, total - seen);
        set_row(runner, "attention_mask", mask, total);
        if (wants_positions) set_row(runner, "position_ids", positions + seen, total - seen);
        for (cache *c = caches; c < end; c++)
            check(graft_runner_set_input(runner, c->input, &c->tensor, &error));
        check(graft_runner_run(runner, &error));
        for (cache *c = caches; c < end; c++) c->tensor = *graft_runner_output(runner, c->output);
        tokens[total] = choose(sampler, graft_runner_output(runner, 0), strtof(argv[4], NULL));
        printf("%lld\n", (long long)tokens[total]);
    }

    while (end > caches) free((--end)->tensor.data);
    free(caches);
    free(tokens);
    graft_runner_free(sampler);
    graft_runner_free(runner);
    graft_model_free(sampling);
    graft_model_free(model);
    return 0;
}
