/* Lowering one node: through its plugin, or as a call of one of the model's functions. */
#include "ir/builder.h"
#include "ir/registry.h"
#include "onnx/importer.h"
#include "onnx/plugins/ascend/refused.h"
#include <limits.h>
#include <string.h>

/* A function's own imports come before the model's. -1 if neither has the domain. */
static int opset_of(const graft_scope *scope, const char *domain) {
    const graft_onnx_opset_import *opset =
        scope->call ? graft_table_get(&scope->call->function->opsets.by_domain, domain) : NULL;
    if (!opset) opset = graft_table_get(&scope->importer->model->opsets.by_domain, domain);
    return opset ? opset->version : -1;
}

/* As in ONNX Runtime, a known domain that is not imported has its newest opset. */
static int assume_opset(graft_importer *im, const graft_onnx_op *op) {
    const graft_row *row = graft_find_row(im->module->registry, op->domain, op->op_type, INT_MAX);
    if (!row) return -1;
    int opset = GRAFT_MAX(graft_onnx_newest_opset(op->domain), row->version);
    if (graft_table_get(&im->assumed, op->domain)) return opset;
    graft_warn(im->cx, "the model imports no opset of the domain '%s'; the newest is assumed",
               op->domain);
    graft_table_put(im->cx, &im->module->arena, &im->assumed, op->domain, row);
    return opset;
}

static const graft_origin *make_origin(const graft_onnx_node *src) {
    graft_module *module = src->scope->importer->module;
    graft_ctx *cx = module->cx;
    const graft_onnx_node *call = src->scope->call;
    const graft_onnx_op *op = src->op;
    graft_origin *origin = GRAFT_NEW(cx, &module->arena, graft_origin, 1);
    if (!origin) return NULL;
    origin->name =
        call ? graft_arena_printf(cx, &module->arena, "%.400s/%.200s", call->origin->name, op->name)
             : op->name;
    origin->type = graft_arena_printf(cx, &module->arena, "%.200s::%d::%.200s", op->domain,
                                      GRAFT_MAX(src->opset, 0), op->op_type);
    return origin->name && origin->type ? origin : NULL;
}

/* In its own domains graft knows better than a function that a model brings along. */
static graft_status find_server(graft_onnx_node *src) {
    const graft_importer *im = src->scope->importer;
    graft_ctx *cx = im->cx;
    const graft_onnx_op *op = src->op;
    const graft_registry *registry = im->module->registry;
    const graft_row *row = graft_find_row(registry, op->domain, op->op_type, src->opset);
    if (im->model->functions.len && !(row && graft_onnx_newest_opset(op->domain))) {
        graft_string key =
            graft_onnx_function_key(cx, &cx->scratch, op->domain, op->op_type, op->overload);
        if (!key.data) return cx->status;
        src->function = graft_table_find(&im->model->functions, key.data, key.len);
        if (src->function) return GRAFT_OK;
    }
    if (row) {
        src->row = row;
        return GRAFT_OK;
    }
    const char *reason = graft_ascend_refusal(op->domain, op->op_type);
    if (reason)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "%s is refused, as it is not specified well enough: %s", op->op_type,
                          reason);
    GRAFT_REQUIRE(cx, src->opset >= 0, "the model imports no opset of the domain '%s'", op->domain);
    row = graft_find_row(registry, op->domain, op->op_type, INT_MAX);
    while (row && row->older) row = row->older;
    if (row)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "no plugin for %s: the operator starts at opset %d", src->origin->type,
                          row->version);
    return graft_fail(cx, GRAFT_UNSUPPORTED, "no plugin for %s", src->origin->type);
}

static graft_status gather_inputs(graft_ctx *cx, graft_onnx_node *src) {
    const graft_onnx_op *op = src->op;
    src->inputs = GRAFT_NEW(cx, &cx->scratch, graft_value, op->n_in);
    src->asked = GRAFT_NEW(cx, &cx->scratch, bool, op->attrs.len);
    for (size_t i = 0; i < op->n_in && cx->status == GRAFT_OK; i++) {
        src->inputs[i] = graft_scope_value(src->scope, op->reads.at[i]);
        if (src->inputs[i]) src->n_in = (int)i + 1;
    }
    return cx->status;
}

/* In an opset newer than ours, an attribute that the plugin ignores may change the meaning. ONNX
 * Runtime's operators gain attributes without a new opset. */
static graft_status check_attrs_known(graft_ctx *cx, const graft_onnx_node *src) {
    int newest = graft_onnx_newest_opset(src->op->domain);
    bool newer = newest && src->opset > newest;
    bool unversioned = strcmp(src->op->domain, "com.microsoft") == 0;
    for (size_t i = 0; (newer || unversioned) && i < src->op->attrs.len; i++) {
        const char *name = src->op->attrs.at[i].name;
        if (src->asked[i] || !graft_onnx_has(src, name)) continue;
        if (!newer) return graft_fail(cx, GRAFT_UNSUPPORTED, "attribute '%s' is unknown", name);
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "attribute '%s' is unknown, and opset %d is newer than %d, the "
                          "newest that graft knows",
                          name, src->opset, newest);
    }
    return GRAFT_OK;
}

static graft_status apply_plugin(graft_ctx *cx, const graft_onnx_node *src, const bool *wanted,
                                 graft_value *results) {
    const graft_plugin *plugin = &src->row->plugin;
    const graft_op *op = NULL;
    if (!plugin->expand &&
        !(op = graft_resolve_op(src->scope->importer->module->registry, src->row, plugin->op)))
        return graft_fail(cx, GRAFT_UNSUPPORTED, "its plugin names the unknown IR operator '%s'",
                          plugin->op);
    graft_node *node = graft_node_create(src->scope->graph, NULL, op, src->origin->name,
                                         src->origin, (int)src->op->outputs.len);
    for (int i = 0; i < src->n_in; i++) graft_set_input(node, i, src->inputs[i]);
    GRAFT_TRY(cx->status);
    GRAFT_TRY(graft_lower_begin(node));
    if (plugin->parse) GRAFT_TRY(graft_first_error(cx, plugin->parse(src, node)));
    GRAFT_TRY(check_attrs_known(cx, src));
    return graft_lower_finish(node, src->row, wanted, results);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status lower(graft_ctx *cx, graft_onnx_node *src) {
    graft_scope *scope = src->scope;
    graft_onnx_symbols outputs = src->op->outputs;
    graft_value *results = GRAFT_NEW(cx, &cx->scratch, graft_value, outputs.len);
    bool *wanted = GRAFT_NEW(cx, &cx->scratch, bool, outputs.len);
    GRAFT_TRY(cx->status);
    GRAFT_TRY(find_server(src));
    GRAFT_TRY(gather_inputs(cx, src));
    for (size_t i = 0; i < outputs.len; i++)
        wanted[i] = outputs.at[i] && scope->needed[outputs.at[i]->id];
    GRAFT_TRY(src->function ? graft_import_call(src, wanted, results)
                            : apply_plugin(cx, src, wanted, results));
    for (size_t i = 0; i < outputs.len; i++) {
        if (!wanted[i]) continue;
        GRAFT_REQUIRE(cx, results[i], "nothing gives its output '%s'", outputs.at[i]->name);
        scope->values[outputs.at[i]->id] = results[i];
        /* The names inside a function repeat with every call. */
        if (!scope->call && !results[i]->named)
            graft_value_set_name(results[i], outputs.at[i]->name);
    }
    return cx->status;
}

/* In a survey: tells of the recorded fault, and takes back the nodes after `last`. */
static void go_past(graft_ctx *cx, const graft_onnx_node *src, const graft_node *last) {
    graft_scope *scope = src->scope;
    graft_onnx_reporter reporter = scope->importer->reporter;
    bool unknown =
        !src->row && !src->function && !graft_ascend_refusal(src->op->domain, src->op->op_type);
    graft_onnx_fault fault = {cx->status, cx->error.message, src->origin->name, src->origin->type,
                              unknown};
    reporter.report(reporter.user, &fault);
    graft_take_error(cx, NULL);
    while (scope->graph->last != last) graft_node_remove(scope->graph->last);
    for (size_t i = 0; i < src->op->outputs.len; i++) {
        const graft_onnx_symbol *output = src->op->outputs.at[i];
        if (output && scope->needed[output->id])
            scope->values[output->id] =
                graft_scope_unknown(scope, GRAFT_UNDEFINED, GRAFT_UNKNOWN_SHAPE);
    }
}

graft_status graft_import_node(graft_scope *scope, const graft_onnx_op *op) {
    graft_ctx *cx = scope->importer->cx;
    graft_onnx_node src = {.scope = scope, .op = op, .opset = opset_of(scope, op->domain)};
    if (src.opset < 0) src.opset = assume_opset(scope->importer, op);
    src.origin = make_origin(&src);
    if (!src.origin) return cx->status;
    const graft_node *last = scope->graph->last;
    const char *outer_name = cx->node_name;
    graft_mark mark = graft_arena_mark(&cx->scratch);
    cx->node_name = src.origin->name;
    if (graft_first_error(cx, lower(cx, &src)) != GRAFT_OK) {
        graft_annotate(cx, "node '%s' (%s)", src.origin->name, op->op_type);
        if (scope->importer->reporter.report &&
            (cx->status == GRAFT_INVALID || cx->status == GRAFT_UNSUPPORTED))
            go_past(cx, &src, last);
    }
    cx->node_name = outer_name;
    graft_arena_rewind(&cx->scratch, mark);
    return cx->status;
}
/* NOLINTEND(misc-no-recursion) */
