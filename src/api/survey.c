/* Opening a model only to list all that is wrong with it. */
#include "api/model.h"
#include "api/tools.h"
#include "ir/infer/infer.h"
#include "onnx/model.h"

/* A node that fails leaves its outputs unknown, so the nodes after it are not blamed for it. */
static graft_status infer_past_faults(graft_ctx *cx, graft_graph *graph,
                                      graft_onnx_reporter reporter) {
    graft_infer_inputs(graph);
    GRAFT_EACH_NODE (node, graph) {
        if (graft_infer_node(node) == GRAFT_OK) {
            graft_fold_node(node);
        } else if (cx->status != GRAFT_NO_MEMORY) {
            graft_onnx_fault fault = {cx->status, cx->error.message, node->origin->name,
                                      node->origin->type, false};
            reporter.report(reporter.user, &fault);
            graft_take_error(cx, NULL);
        }
        GRAFT_TRY(cx->status);
    }
    return GRAFT_OK;
}

static graft_status survey(graft_ctx *cx, graft_model *model, graft_onnx_source source) {
    GRAFT_TRY(graft_cpu_detect(cx, model->options.isa, &cx->cpu));
    GRAFT_TRY(graft_map_file(cx, source.path, &model->file));
    source.bytes = model->file.data;
    source.size = model->file.size;
    GRAFT_TRY(graft_onnx_read(cx, &source, &model->source));
    GRAFT_TRY(graft_load_bundled_for(cx, &model->env, model->source));
    GRAFT_TRY(graft_choose_interface(cx, model));
    model->source->interface = model->io;
    if (!(model->module = graft_module_create(cx, &model->env->registry))) return cx->status;
    cx->results = &model->module->arena;
    GRAFT_TRY(graft_onnx_survey(model->module, model->source, source.reporter));
    return infer_past_faults(cx, model->module->main, source.reporter);
}

graft_status graft_model_survey(graft_env *env, const char *path, graft_onnx_reporter reporter,
                                graft_error *error) {
    graft_ctx cx = {.options = &env->options};
    graft_model *model = graft_alloc_zeroed(&cx, 1, sizeof *model);
    if (model) {
        atomic_fetch_add(&env->owners, 1);
        model->env = env;
        model->options = env->options;
        survey(&cx, model, (graft_onnx_source){.mapped = true, .path = path, .reporter = reporter});
    }
    graft_ctx_release(&cx);
    graft_model_free(model);
    return graft_take_error(&cx, error);
}
