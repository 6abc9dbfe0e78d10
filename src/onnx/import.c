/* Lowering bodies: the main graph, subgraphs, and the functions that they call. */
#include "onnx/importer.h"

#define BYTES_PER_NODE 256 /* at which a few large nodes count as many small ones */

graft_status graft_import_charge(graft_importer *im, size_t nodes, size_t bytes) {
    size_t limit = (size_t)im->cx->options->max_nodes;
    im->work += nodes;
    im->reread += bytes;
    if (im->work <= limit && im->reread <= limit * BYTES_PER_NODE + 8 * im->model->size)
        return GRAFT_OK;
    return graft_fail(im->cx, GRAFT_LIMIT, "the model expands past the limit max_nodes (%zu)",
                      limit);
}

/* The caller takes the scope off the importer's depth when it is done. */
static graft_status open_scope(graft_scope *scope) {
    graft_importer *im = scope->importer;
    graft_ctx *cx = im->cx;
    size_t symbols = scope->body->symbols.len;
    if (im->depth++ > cx->options->max_depth)
        return graft_fail(cx, GRAFT_LIMIT,
                          "subgraphs and functions nest past the limit max_depth (%lld)",
                          (long long)cx->options->max_depth);
    /* Calls multiply, and a body costs time by its size even where it leaves no node behind. */
    GRAFT_TRY(graft_import_charge(im, scope->body->nodes.len + symbols / 16, 0));
    scope->values = GRAFT_NEW(cx, &cx->scratch, graft_value, symbols);
    scope->needed = GRAFT_NEW(cx, &cx->scratch, bool, symbols);
    return cx->status;
}

graft_value graft_scope_unknown(graft_scope *scope, graft_dtype dtype, graft_shape shape) {
    graft_graph *top = scope->importer->module->main;
    graft_value input = graft_graph_add_input(top, "unknown", dtype, shape);
    return scope->graph == top ? input : graft_graph_capture(scope->graph, input);
}

graft_value graft_import_data(graft_scope *scope, const graft_onnx_data *data) {
    if (data->missing) return graft_scope_unknown(scope, data->tensor.dtype, data->tensor.shape);
    return graft_const_borrow(scope->graph, &data->tensor, data->storage);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_value capture(graft_scope *scope, const char *name) {
    graft_scope *outer = scope->outer;
    const graft_onnx_symbol *symbol = outer ? graft_table_get(&outer->body->by_name, name) : NULL;
    if (!symbol) {
        graft_fail(scope->importer->cx, GRAFT_INVALID, "tensor '%s' is not defined", name);
        return NULL;
    }
    graft_value value = graft_scope_value(outer, symbol);
    return value ? graft_graph_capture(scope->graph, value) : NULL;
}

graft_value graft_scope_value(graft_scope *scope, const graft_onnx_symbol *symbol) {
    if (!symbol) return NULL;
    graft_value *value = &scope->values[symbol->id];
    if (*value) return *value;
    if (graft_onnx_is_outer(symbol)) {
        *value = capture(scope, symbol->name);
    } else if (symbol->initializer) {
        *value = graft_import_data(scope, symbol->initializer);
        graft_value_set_name(*value, symbol->name);
    }
    return *value;
}

static void need(graft_scope *scope, const graft_onnx_symbol *symbol) {
    if (symbol && !scope->values[symbol->id]) scope->needed[symbol->id] = true;
}

static bool is_needed(const graft_scope *scope, const graft_onnx_op *op) {
    for (size_t i = 0; i < op->outputs.len; i++)
        if (op->outputs.at[i] && scope->needed[op->outputs.at[i]->id]) return true;
    return false;
}

/* Lowers the nodes that the needed symbols depend on. */
static graft_status import_nodes(graft_scope *scope) {
    const graft_onnx_body *body = scope->body;
    for (size_t i = body->nodes.len; i-- > 0;) {
        const graft_onnx_op *op = body->nodes.at[i];
        if (!is_needed(scope, op)) continue;
        for (size_t k = 0; k < op->reads.len; k++) need(scope, op->reads.at[k]);
    }
    for (size_t i = 0; i < body->nodes.len; i++)
        if (is_needed(scope, body->nodes.at[i]))
            GRAFT_TRY(graft_import_node(scope, body->nodes.at[i]));
    return scope->importer->cx->status;
}

/* Lowers a graph whose inputs are in place. */
static graft_status import_graph(graft_scope *scope, const graft_info *outputs, size_t count) {
    graft_ctx *cx = scope->importer->cx;
    const graft_table *symbols = &scope->body->by_name;
    for (size_t i = 0; i < count; i++) need(scope, graft_table_get(symbols, outputs[i].name));
    GRAFT_TRY(import_nodes(scope));
    for (size_t i = 0; i < count; i++) {
        graft_value value = graft_scope_value(scope, graft_table_get(symbols, outputs[i].name));
        if (!value) {
            graft_fail(cx, GRAFT_INVALID, "the model has no tensor of this name");
            return graft_annotate(cx, "output '%s'", outputs[i].name);
        }
        graft_graph_add_output(scope->graph, value);
    }
    return cx->status;
}

graft_graph *graft_import_subgraph(const graft_onnx_node *src, graft_bound_attr binding) {
    graft_importer *im = src->scope->importer;
    const graft_onnx_body *body = binding.attr->as.body;
    graft_scope scope = {.importer = im,
                         .body = body,
                         .graph = graft_graph_create(im->module, src->scope->graph),
                         .outer = binding.scope,
                         .call = binding.scope ? binding.scope->call : NULL};
    if (open_scope(&scope) == GRAFT_OK) {
        for (size_t i = 0; i < body->inputs.len; i++) {
            const graft_onnx_symbol *input = body->inputs.at[i];
            if (input->initializer && im->model->ir_version < 4) continue; /* it had to be listed */
            scope.values[input->id] = graft_graph_add_input(scope.graph, input->name,
                                                            GRAFT_UNDEFINED, GRAFT_UNKNOWN_SHAPE);
        }
        if (im->cx->status == GRAFT_OK)
            import_graph(&scope, body->output_types.at, body->output_types.len);
    }
    im->depth--;
    return im->cx->status == GRAFT_OK ? scope.graph : NULL;
}

static graft_status check_call(graft_ctx *cx, const graft_onnx_node *src) {
    const graft_onnx_function *f = src->function;
    for (const graft_onnx_node *call = src->scope->call; call; call = call->scope->call)
        GRAFT_REQUIRE(cx, call->function != f, "function '%s' is recursive", f->name);
    GRAFT_REQUIRE(cx, (size_t)src->n_in <= f->body->inputs.len,
                  "has %d inputs, but the function takes %zu", src->n_in, f->body->inputs.len);
    GRAFT_REQUIRE(cx, src->op->outputs.len <= f->body->outputs.len,
                  "has %zu outputs, but the function gives %zu", src->op->outputs.len,
                  f->body->outputs.len);
    return GRAFT_OK;
}

graft_status graft_import_call(const graft_onnx_node *src, const bool *wanted,
                               graft_value *results) {
    graft_importer *im = src->scope->importer;
    const graft_onnx_body *body = src->function->body;
    size_t n_out = src->op->outputs.len;
    graft_scope scope = {.importer = im, .body = body, .graph = src->scope->graph, .call = src};
    GRAFT_TRY(check_call(im->cx, src));
    GRAFT_TRY(graft_import_charge(im, 0, src->function->size));
    if (open_scope(&scope) == GRAFT_OK) {
        for (int i = 0; i < src->n_in; i++)
            if (body->inputs.at[i]) scope.values[body->inputs.at[i]->id] = src->inputs[i];
        for (size_t i = 0; i < n_out; i++)
            if (wanted[i]) need(&scope, body->outputs.at[i]);
        import_nodes(&scope);
        for (size_t i = 0; i < n_out && im->cx->status == GRAFT_OK; i++)
            if (wanted[i]) results[i] = graft_scope_value(&scope, body->outputs.at[i]);
    }
    im->depth--;
    return im->cx->status;
}
/* NOLINTEND(misc-no-recursion) */

static graft_status add_inputs(graft_scope *scope, const graft_info *inputs, size_t count) {
    graft_ctx *cx = scope->importer->cx;
    for (size_t i = 0; i < count; i++) {
        const graft_info *info = &inputs[i];
        const graft_onnx_symbol *symbol = graft_table_get(&scope->body->by_name, info->name);
        GRAFT_REQUIRE(cx, symbol, "the model has no input '%s'", info->name);
        scope->values[symbol->id] =
            graft_graph_add_input(scope->graph, info->name, info->dtype, info->shape);
    }
    return cx->status;
}

static graft_status import_main(graft_importer im, graft_interface ports) {
    graft_ctx *cx = im.cx;
    graft_mark mark = graft_arena_mark(&cx->scratch);
    if (!im.module->main) im.module->main = graft_graph_create(im.module, NULL);
    graft_scope scope = {.importer = &im, .body = im.model->main, .graph = im.module->main};
    if (open_scope(&scope) == GRAFT_OK &&
        add_inputs(&scope, ports.inputs, ports.n_inputs) == GRAFT_OK)
        import_graph(&scope, ports.outputs, ports.n_outputs);
    /* Weights earn space for folding, but not again each time that the same bytes are named. A byte
     * holds four elements at most. */
    im.module->borrowed_bytes = GRAFT_MIN(im.module->borrowed_bytes, 4 * im.model->size);
    graft_arena_rewind(&cx->scratch, mark);
    return cx->status;
}

graft_status graft_onnx_import(graft_module *module, const graft_onnx_model *model,
                               const graft_info *inputs, size_t n_inputs, const graft_info *outputs,
                               size_t n_outputs) {
    graft_interface ports = {
        .inputs = inputs, .n_inputs = n_inputs, .outputs = outputs, .n_outputs = n_outputs};
    return import_main((graft_importer){.cx = module->cx, .module = module, .model = model}, ports);
}

graft_status graft_onnx_survey(graft_module *module, const graft_onnx_model *model,
                               graft_onnx_reporter reporter) {
    graft_importer im = {.cx = module->cx, .module = module, .model = model, .reporter = reporter};
    return import_main(im, model->interface);
}
