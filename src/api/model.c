#include "api/model.h"
#include "api/compiled.h"
#include "api/tools.h"
#include "base/os/float_mode.h"
#include "ir/edit.h"
#include "passes/passes.h"

void graft_model_context(const graft_model *model, graft_ctx *cx) {
    cx->options = &model->options;
    cx->heap = (graft_heap *)&model->heap;
    cx->pool = model->pool;
    cx->cpu = model->cpu;
}

graft_module *graft_build_module(graft_ctx *cx, const graft_model *model, const graft_info *inputs,
                                 size_t n_inputs) {
    graft_module *module = graft_module_create(cx, &model->env->registry);
    if (!module) return NULL;
    graft_arena *results = cx->results;
    cx->results = &module->arena; /* for the strings that folding makes */
    graft_status status = graft_import_converted(module, model, inputs, n_inputs);
    cx->node_name = NULL;
    if (graft_first_error(cx, status) == GRAFT_OK) graft_first_error(cx, graft_optimize(module));
    cx->results = results;
    module->cx = NULL;
    if (cx->status == GRAFT_OK) return module;
    graft_module_free(module);
    return NULL;
}

static graft_status choose_machine(graft_ctx *cx, graft_model *model) {
    GRAFT_TRY(graft_cpu_detect(cx, model->options.isa, &model->cpu));
    model->threads =
        model->options.threads ? (int)model->options.threads : graft_cpu_default_threads();
    model->heap.cap = (size_t)model->options.max_memory;
    if (model->threads > 1)
        model->pool = model->options.share_threads ? graft_pool_share(cx, model->threads)
                                                   : graft_pool_create(cx, model->threads);
    graft_model_context(model, cx);
    return cx->status;
}

/* Builds the module, and lets go of the files. Most weights are packed by then, and only the rest
 * are copied. But a runner that overrides an initializer lowers the model again, and needs all. */
static graft_status build_detached(graft_ctx *cx, graft_model *model) {
    if (model->io.n_defaults) GRAFT_TRY(graft_onnx_copy_mapped(cx, model->source));
    model->module = graft_build_module(cx, model, model->io.inputs, model->io.n_inputs);
    if (!model->module) return cx->status;
    model->module->cx = cx;
    graft_module_copy_mapped(model->module);
    model->module->cx = NULL;
    graft_onnx_unmap(model->source);
    graft_unmap(&model->file);
    model->bytes = (graft_onnx_source){.path = model->bytes.path};
    return cx->status;
}

static graft_status build(graft_ctx *cx, graft_model *model, bool keep_mapped) {
    graft_onnx_source *source = &model->bytes;
    if (source->path) {
        GRAFT_TRY(graft_map_file(cx, source->path, &model->file));
        source->bytes = model->file.data;
        source->size = model->file.size;
        source->mapped = true;
    }
    bool compiled = graft_is_compiled(source->bytes, source->size);
    if (compiled) GRAFT_TRY(graft_open_portable_part(cx, model));
    GRAFT_TRY(graft_onnx_read(cx, source, &model->source));
    GRAFT_TRY(graft_load_bundled_for(cx, &model->env, model->source));
    GRAFT_TRY(graft_choose_interface(cx, model));
    if (compiled) return graft_open_prepared_part(cx, model);
    if (!keep_mapped) return build_detached(cx, model);
    model->module = graft_build_module(cx, model, model->io.inputs, model->io.n_inputs);
    return cx->status;
}

/* Makes the model ready to run or, given `output`, writes it there. */
static graft_status load(graft_ctx *cx, graft_model *model, const char *output) {
    GRAFT_TRY(choose_machine(cx, model));
    if (build(cx, model, output || model->options.keep_mapped) == GRAFT_OK && !output)
        graft_finish_interface(cx, model);
    /* Reading touched pages all over the source. Those that a run needs will come back. */
    if (model->bytes.mapped) graft_release_pages(model->bytes.bytes, model->bytes.size);
    if (cx->status != GRAFT_OK || !output)
        return model->bytes.path ? graft_annotate(cx, "%s", model->bytes.path) : cx->status;
    graft_write_compiled(cx, model, output);
    return graft_annotate(cx, "%s", output);
}

static graft_status open_model(graft_env *env, graft_onnx_source source, const char *output,
                               graft_model **result, graft_error *error) {
    *result = NULL;
    if (env)
        atomic_fetch_add(&env->owners, 1);
    else
        GRAFT_TRY(graft_env_create(&env, error));
    graft_ctx cx = {.options = &env->options};
    graft_model *model = graft_alloc_zeroed(&cx, 1, sizeof *model);
    if (!model) {
        graft_env_free(env);
        return graft_take_error(&cx, error);
    }
    model->env = env;
    model->options = env->options;
    model->bytes = source;

    graft_float_mode mode = graft_float_mode_enter();
    load(&cx, model, output);
    graft_float_mode_leave(mode);
    graft_ctx_release(&cx);
    if (cx.status == GRAFT_OK)
        *result = model;
    else
        graft_model_free(model);
    return graft_take_error(&cx, error);
}

graft_status graft_model_open(graft_env *env, const char *path, graft_model **model,
                              graft_error *error) {
    return open_model(env, (graft_onnx_source){.path = path ? path : ""}, NULL, model, error);
}

graft_status graft_compile(graft_env *env, const char *model_path, const char *output_path,
                           graft_error *error) {
    graft_model *model;
    graft_onnx_source source = {.path = model_path ? model_path : ""};
    graft_status status = open_model(env, source, output_path ? output_path : "", &model, error);
    graft_model_free(model);
    return status;
}

graft_status graft_model_open_memory(graft_env *env, const void *bytes, size_t size,
                                     graft_model **model, graft_error *error) {
    return open_model(env, (graft_onnx_source){.bytes = bytes, .size = bytes ? size : 0}, NULL,
                      model, error);
}

void graft_model_free(graft_model *model) {
    if (!model) return;
    graft_module_free(model->module);
    if (model->source) graft_onnx_free(model->source);
    graft_unmap(&model->file);
    graft_pool_free(model->pool);
    graft_arena_free(&model->arena);
    graft_env_free(model->env);
    graft_free(model);
}

size_t graft_model_input_count(const graft_model *model) { return model->io.n_inputs; }
size_t graft_model_output_count(const graft_model *model) { return model->io.n_outputs; }

const graft_info *graft_model_input(const graft_model *model, size_t index) {
    return index < model->io.n_inputs ? &model->io.inputs[index] : NULL;
}

const graft_info *graft_model_output(const graft_model *model, size_t index) {
    return index < model->io.n_outputs ? &model->io.outputs[index] : NULL;
}

const graft_info *graft_model_initializer(const graft_model *model, size_t index) {
    return index < model->io.n_defaults ? &model->io.defaults[index] : NULL;
}

const char *graft_model_property(const graft_model *model, const char *name) {
    return graft_onnx_property(model->source, name);
}

bool graft_model_metadata(const graft_model *model, size_t index, const char **key,
                          const char **value) {
    if (index >= model->io.n_metadata) return false;
    *key = model->io.metadata[index].key;
    *value = model->io.metadata[index].value;
    return true;
}

const graft_onnx_model *graft_model_source(const graft_model *model) { return model->source; }
const graft_options *graft_model_options(const graft_model *model) { return &model->options; }
const graft_cpu *graft_model_cpu(const graft_model *model) { return &model->cpu; }
int graft_model_threads(const graft_model *model) { return model->threads; }
const graft_graph *graft_model_graph(const graft_model *model) { return model->module->main; }
