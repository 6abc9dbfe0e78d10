/* Fuzzes a compiled model from its bytes through to a run. The checksums and the tag are mended
 * first, so that changes reach the graph decoder and the packed operators. An ONNX model is
 * compiled first, so the same seeds serve. */
#include "api/compiled.h"
#include "base/table.h"
#include "exercise.h"
#include "mutate_graph.h"
#include "mutate_model.h"
#include "store/graph_codec.h"
#include <string.h>

/* The layout in docs/compiled-models.md. */
typedef struct row {
    uint64_t kind, offset, size, checksum;
} row;
enum { OPTIONS, SOURCE, TAG, GRAPH, WEIGHTS, PARTS };
typedef struct head {
    char magic[8];
    uint32_t version, count;
    uint64_t file_size, checksum;
    row rows[PARTS];
} head;

static graft_string join(fuzz *f, const graft_string *parts) {
    static const graft_section_kind kinds[] = {GRAFT_SECTION_OPTIONS, GRAFT_SECTION_SOURCE,
                                               GRAFT_SECTION_TAG, GRAFT_SECTION_GRAPH,
                                               GRAFT_SECTION_WEIGHTS};
    head h = {"\x89GRAFT\r\n", GRAFT_FORMAT_VERSION, PARTS, .file_size = sizeof h};
    for (int i = 0; i < PARTS; i++) {
        h.rows[i] = (row){kinds[i], graft_round_up(h.file_size, GRAFT_ALIGN), parts[i].len,
                          graft_hash(parts[i].data, parts[i].len, 0)};
        h.file_size = h.rows[i].offset + parts[i].len;
    }
    h.checksum = graft_hash(h.rows, sizeof h.rows, 0);
    char *file = memset(graft_scratch(f->cx, h.file_size, 1), 0, h.file_size);
    memcpy(file, &h, sizeof h);
    for (int i = 0; i < PARTS; i++)
        if (parts[i].len) memcpy(file + h.rows[i].offset, parts[i].data, parts[i].len);
    return (graft_string){file, h.file_size};
}

/* False unless the file has the frame that `join` gives it. */
static bool split(graft_string file, graft_string *parts) {
    head h;
    if (file.len < sizeof h || !graft_is_compiled(file.data, file.len)) return false;
    memcpy(&h, file.data, sizeof h);
    for (int i = 0; i < PARTS; i++) {
        if (h.rows[i].offset > file.len || h.rows[i].size > file.len - h.rows[i].offset)
            return false;
        parts[i] = (graft_string){file.data + h.rows[i].offset, h.rows[i].size};
    }
    return true;
}

static void encode(fuzz *f, graft_graph *graph, graft_string *parts) {
    graft_string nothing = fuzz_text("");
    graft_draft before[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++) before[i] = (graft_draft){.pieces = &nothing, .count = 1};
    graft_encoded encoded = {0};
    graft_graph_number(graph);
    graft_encode_graph(f->cx, graph, before, WEIGHTS, &encoded);
    parts[GRAPH] = fuzz_splice(f, nothing, 0, 0, (graft_string){encoded.stream.data, encoded.size});
    graft_buffer_free(&encoded.stream);
    size_t size = 0;
    for (size_t i = 0; i < encoded.weights.len; i++)
        size = graft_round_up(size, GRAFT_ALIGN) + encoded.weights.at[i].len;
    char *weights = FUZZ_NEW(f, char, size);
    parts[WEIGHTS] = (graft_string){weights, size};
    for (size_t i = 0, at = 0; i < encoded.weights.len; i++) {
        memcpy(weights + at, encoded.weights.at[i].data, encoded.weights.at[i].len);
        at = graft_round_up(at + encoded.weights.at[i].len, GRAFT_ALIGN);
    }
}

static bool compile(fuzz *f, graft_string source, graft_string *parts) {
    graft_model *model;
    graft_env *env = fuzz_configure(fuzz_parse(f, source, FUZZ_MODEL), true);
    if (graft_model_open_memory(env, source.data, source.len, &model, NULL)) return false;
    static const char narrow[] = "precision\0bf16";
    parts[OPTIONS] = (graft_string){narrow, env->options.precision ? sizeof narrow : 0};
    parts[TAG] = fuzz_text("");
    parts[SOURCE] = source;
    encode(f, model->module->main, parts);
    graft_model_free(model);
    return true;
}

/* Gives the parts the tag that the env's next model will look for. */
static void mend_tag(fuzz *f, const graft_env *env, graft_string *parts) {
    graft_model model = {.env = (graft_env *)env, .options = env->options};
    graft_onnx_source source = {.bytes = parts[SOURCE].data, .size = parts[SOURCE].len};
    graft_ctx cx = {.options = &env->options};
    if (!graft_cpu_detect(&cx, env->options.isa, &model.cpu) &&
        !graft_onnx_read(&cx, &source, &model.source)) {
        const char *tag = graft_compiled_tag(f->cx, &model);
        parts[TAG] = (graft_string){tag, strlen(tag) + 1};
        graft_onnx_free(model.source);
    }
    graft_ctx_release(&cx);
}

static void try_file(fuzz *f, graft_env *env, graft_string file, const fuzz_field *seed) {
    graft_model *model;
    graft_error error = {""};
    if (fuzz_succeeded(graft_model_open_memory(env, file.data, file.len, &model, &error), &error))
        fuzz_exercise(f, model, seed);
    graft_model_free(model);
}

/* Its head as it is, but for the checksum, so that changes to the table reach their checks. */
static void try_frame(fuzz *f, graft_env *env, graft_string file) {
    head h;
    char *copy = memcpy(graft_scratch(f->cx, file.len, 1), file.data, file.len);
    if (file.len >= sizeof h) {
        memcpy(&h, copy, sizeof h);
        h.checksum = graft_hash(h.rows, GRAFT_MIN(h.count, PARTS) * sizeof(row), 0);
        memcpy(copy, &h, sizeof h);
    }
    try_file(f, env, (graft_string){copy, file.len}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz f = FUZZ_START(0);
    graft_string file = {(const char *)data, size}, parts[PARTS];
    bool compiled = graft_is_compiled(data, size),
         whole = compiled ? split(file, parts) : compile(&f, file, parts);
    if (compiled && !(whole && fuzz_same(file, join(&f, parts))))
        try_frame(&f, fuzz_configure(NULL, true), file);
    if (whole) {
        const fuzz_field *seed = fuzz_parse(&f, parts[SOURCE], FUZZ_MODEL);
        graft_env *env = fuzz_configure(seed, true);
        env->options.winograd = 1; /* else it would be compiled anew */
        mend_tag(&f, env, parts);
        try_file(&f, env, join(&f, parts), seed);
    }
    graft_ctx_release(f.cx);
    return 0;
}

/* Opens the graph's inputs and changes those that the source declares and gives. */
static void change_inputs(fuzz *f, graft_graph *graph, graft_string *parts) {
    static fuzz_mutation *const mutations[] = {fuzz_change_size, fuzz_change_size,
                                               fuzz_change_tensor, fuzz_change_settings};
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_tensor *declared = &graph->inputs.at[i]->tensor;
        if (fuzz_one_in(f, 4)) declared->dtype = GRAFT_UNDEFINED;
        declared->shape = graft_shape_of_rank(fuzz_one_in(f, 4) ? -1 : declared->shape.rank);
    }
    fuzz_field *source = fuzz_parse(f, parts[SOURCE], FUZZ_MODEL);
    FUZZ_PICK(f, mutations)(f, source);
    parts[SOURCE] = fuzz_serialize(f, source);
}

static bool change_graph(fuzz *f, graft_string *parts) {
    graft_string file = join(f, parts);
    graft_container container = {0};
    graft_module *module = graft_module_create(f->cx, &fuzz_env()->registry);
    bool decoded = !graft_container_open(f->cx, &module->arena, file.data, file.len, &container) &&
                   !graft_decode_graph(module, &container, &container.sections[GRAPH]);
    if (decoded && fuzz_one_in(f, 5))
        change_inputs(f, module->main, parts);
    else if (decoded)
        fuzz_mutate_graph(f, module->main);
    if (graft_take_error(f->cx, NULL) == GRAFT_OK) encode(f, module->main, parts);
    graft_module_free(module);
    return decoded;
}

static graft_string some_option(fuzz *f) {
    static const char *const names[] = {"optimize",    "winograd",     "precision",
                                        "outputs",     "input_shape",  "disable_passes",
                                        "input_types", "output_types", "prepare_shapes"};
    static const char *const values[] = {"0",      "bf16",       "y0;x0",         "x:1,-1",
                                         "layout", "x0:float16", "x0:2,3|x0:0,4", "int8"};
    graft_string option = fuzz_text(FUZZ_PICK(f, names)), value = fuzz_text(FUZZ_PICK(f, values));
    option.len++;
    value.len++;
    return fuzz_splice(f, option, option.len, 0, value);
}

static graft_string mutate(fuzz *f, graft_string file) {
    graft_string parts[PARTS];
    if (!split(file, parts) && !compile(f, file, parts)) return fuzz_mutate_model(f, file);
    size_t choice = fuzz_below(f, 32);
    if (choice == 0) {
        file = join(f, parts);
        return fuzz_splice(f, file, 0, sizeof(head),
                           fuzz_bytes(f, (graft_string){file.data, sizeof(head)}));
    }
    if (choice == 1)
        parts[OPTIONS] = fuzz_one_in(f, 2) ? some_option(f) : fuzz_bytes(f, parts[OPTIONS]);
    else if (choice == 2)
        parts[WEIGHTS] = fuzz_bytes(f, parts[WEIGHTS]);
    else if (choice == 3)
        compile(f, fuzz_mutate_model(f, parts[SOURCE]), parts);
    else if (choice < 7 || !change_graph(f, parts))
        parts[GRAPH] = fuzz_bytes(f, parts[GRAPH]);
    return join(f, parts);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    fuzz f = FUZZ_START(seed);
    return fuzz_finish(&f, mutate(&f, (graft_string){(const char *)data, size}), data, max_size);
}
