/* ModelProto. */
#include "onnx/reader/near_miss.h"
#include "onnx/reader/reader.h"
#include <limits.h>
#include <string.h>

static graft_status add_opset(graft_reader *r, graft_onnx_opsets *opsets, const char *domain,
                              int version) {
    graft_onnx_opset_import *opset = graft_table_get(&opsets->by_domain, domain);
    if (opset) { /* the specification binds nodes to the highest */
        opset->version = GRAFT_MAX(opset->version, version);
        return GRAFT_OK;
    }
    opset = GRAFT_NEW(r->cx, r->arena, graft_onnx_opset_import, 1);
    if (!opset) return r->cx->status;
    *opset = (graft_onnx_opset_import){domain, version};
    GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, opsets->list, opset));
    return graft_table_put(r->cx, r->arena, &opsets->by_domain, domain, opset);
}

graft_status graft_read_opset(graft_reader *r, graft_string message, graft_onnx_opsets *opsets) {
    const char *domain = GRAFT_ONNX_DOMAIN;
    int64_t version = 0;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == OPSET_DOMAIN) domain = graft_read_domain(r, &w);
        if (w.field == OPSET_VERSION) version = graft_wire_int(&w);
    }
    GRAFT_REQUIRE(r->cx, version >= 0 && version <= INT_MAX, "domain '%s' cannot have opset %lld",
                  domain, (long long)version);
    return add_opset(r, opsets, domain, (int)version);
}

static void warn_of_newer_opsets(graft_ctx *cx, const graft_onnx_opsets *opsets) {
    for (size_t i = 0; i < opsets->list.len; i++) {
        const graft_onnx_opset_import *opset = opsets->list.at[i];
        int newest = graft_onnx_newest_opset(opset->domain);
        if (newest && opset->version > newest)
            graft_warn(cx,
                       "opset %d of %s is newer than %d, the newest that graft knows; operators "
                       "keep the meaning they have there",
                       opset->version, opset->domain, newest);
    }
}

/* An unnamed node is called after its type and its place in the model. */
static graft_status name_nodes(graft_ctx *cx, graft_onnx_model *model) {
    graft_table taken = {0};
    GRAFT_LIST(graft_onnx_op *) all = {0};
    bool unnamed = false;
    for (size_t b = 0; b < model->bodies.len; b++) {
        for (size_t i = 0; i < model->bodies.at[b]->nodes.len; i++) {
            graft_onnx_op *op = model->bodies.at[b]->nodes.at[i];
            GRAFT_TRY(GRAFT_PUSH(cx, &cx->scratch, all, op));
            unnamed |= !*op->name;
        }
    }
    for (size_t i = 0; unnamed && i < all.len; i++)
        if (*all.at[i]->name)
            GRAFT_TRY(graft_table_put(cx, &cx->scratch, &taken, all.at[i]->name, all.at[i]));
    for (size_t i = 0, spare = all.len; unnamed && i < all.len; i++) {
        graft_onnx_op *op = all.at[i];
        for (size_t number = i; !*op->name;) {
            const char *name =
                graft_arena_printf(cx, &model->arena, "%.100s_%zu", op->op_type, number);
            if (!name) return cx->status;
            if (graft_table_get(&taken, name))
                number = spare++;
            else
                op->name = name;
        }
    }
    return GRAFT_OK;
}

static graft_status describe(graft_ctx *cx, graft_onnx_model *model) {
    const graft_onnx_body *graph = model->main;
    GRAFT_LIST(graft_info) inputs = {0}, defaults = {0};
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_info info = graph->input_types.at[i];
        if (graph->inputs.at[i]->initializer)
            GRAFT_TRY(GRAFT_PUSH(cx, &model->arena, defaults, info));
        else
            GRAFT_TRY(GRAFT_PUSH(cx, &model->arena, inputs, info));
    }
    graft_interface *ports = &model->interface;
    ports->inputs = inputs.at;
    ports->n_inputs = inputs.len;
    ports->defaults = defaults.at;
    ports->n_defaults = defaults.len;
    ports->outputs = graph->output_types.at;
    ports->n_outputs = graph->output_types.len;
    return GRAFT_OK;
}

/* Prose, which no run depends on: a zero byte in it only ends it. */
static void read_property(graft_reader *r, const char *name, graft_string message, uint32_t field) {
    graft_string text = {"", 0};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == field) text = graft_wire_bytes(&w);
    }
    const char *copy = graft_arena_copy(r->cx, r->arena, text.data, text.len);
    GRAFT_PUSH(r->cx, r->arena, r->model->properties, (graft_pair){name, copy});
}

static void read_properties(graft_reader *r, graft_string file, graft_string graph,
                            const char *version) {
    read_property(r, "producer_name", file, MODEL_PRODUCER);
    read_property(r, "producer_version", file, MODEL_PRODUCER_VERSION);
    read_property(r, "domain", file, MODEL_DOMAIN);
    read_property(r, "doc_string", file, MODEL_DOC);
    read_property(r, "graph_name", graph, GRAPH_NAME);
    read_property(r, "graph_doc_string", graph, GRAPH_DOC);
    GRAFT_PUSH(r->cx, r->arena, r->model->properties, (graft_pair){"model_version", version});
}

const char *graft_onnx_property(const graft_onnx_model *model, const char *name) {
    for (size_t i = 0; name && i < model->properties.len; i++)
        if (strcmp(model->properties.at[i].key, name) == 0) return model->properties.at[i].value;
    return NULL;
}

static graft_status read_fields(graft_reader *r, graft_string file) {
    graft_onnx_model *model = r->model;
    GRAFT_LIST(graft_pair) metadata = {0};
    graft_string graph = {0};
    const char *version = "";
    GRAFT_EACH_FIELD (w, r->cx, file) {
        if (w.field == MODEL_IR_VERSION) model->ir_version = graft_wire_int(&w);
        if (w.field == MODEL_PRODUCER) model->producer = graft_wire_text(&w, r->arena);
        if (w.field == MODEL_PRODUCER_VERSION)
            model->producer_version = graft_wire_text(&w, r->arena);
        if (w.field == MODEL_VERSION)
            version = graft_arena_printf(r->cx, r->arena, "%lld", (long long)graft_wire_int(&w));
        if (w.field == MODEL_GRAPH) graph = graft_wire_bytes(&w);
        if (w.field == MODEL_OPSET) graft_read_opset(r, graft_wire_bytes(&w), &model->opsets);
        if (w.field != MODEL_METADATA) continue;
        graft_pair pair = graft_read_pair(r, graft_wire_bytes(&w));
        GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, metadata, pair));
    }
    model->interface.metadata = metadata.at;
    model->interface.n_metadata = metadata.len;
    GRAFT_TRY(r->cx->status);
    GRAFT_REQUIRE(r->cx, graph.len, "truncated, damaged or not an ONNX model: it has no graph");
    if (model->opsets.list.len == 0) { /* imports came with IR version 3 */
        GRAFT_REQUIRE(r->cx, model->ir_version < 3,
                      "truncated or damaged: the model imports no opset");
        add_opset(r, &model->opsets, GRAFT_ONNX_DOMAIN, 1);
    }
    read_properties(r, file, graph, version);
    model->main = graft_read_graph(r, graph);
    GRAFT_EACH_FIELD (w, r->cx, file) {
        if (w.field == MODEL_FUNCTION) graft_read_function(r, graft_wire_bytes(&w));
    }
    return r->cx->status;
}

static graft_status read_model(graft_reader *r) {
    graft_onnx_model *model = r->model;
    graft_string file = {r->source.bytes, r->source.bytes ? r->source.size : 0};
    model->producer = model->producer_version = "";
    if (read_fields(r, file) != GRAFT_OK) return graft_explain_near_miss(r->cx, file);
    model->size = file.len;
    for (size_t i = 0; i < model->files.len; i++) model->size += model->files.at[i]->mapping.size;
    GRAFT_TRY(name_nodes(r->cx, model));
    for (size_t i = 0; i < model->bodies.len; i++)
        GRAFT_TRY(graft_onnx_sort(r->cx, model->bodies.at[i]));
    warn_of_newer_opsets(r->cx, &model->opsets);
    return describe(r->cx, model);
}

graft_status graft_onnx_read(graft_ctx *cx, const graft_onnx_source *source,
                             graft_onnx_model **model) {
    *model = graft_alloc_zeroed(cx, 1, sizeof **model);
    if (!*model) return cx->status;
    graft_mark mark = graft_arena_mark(&cx->scratch);
    graft_reader r = {.cx = cx, .arena = &(*model)->arena, .model = *model, .source = *source};
    if (graft_first_error(cx, read_model(&r)) != GRAFT_OK) {
        graft_onnx_free(*model);
        *model = NULL;
    }
    graft_arena_rewind(&cx->scratch, mark);
    return cx->status;
}

graft_status graft_onnx_copy_mapped(graft_ctx *cx, graft_onnx_model *model) {
    size_t total = 0;
    for (size_t i = 0; i < model->mapped.len; i++)
        total += graft_round_up(graft_tensor_bytes(&model->mapped.at[i]->tensor), GRAFT_ALIGN);
    char *next = graft_arena_block(cx, &model->arena, total, 1); /* one block, for huge pages */
    for (size_t i = 0; next && i < model->mapped.len; i++) {
        graft_onnx_data *data = model->mapped.at[i];
        size_t bytes = graft_tensor_bytes(&data->tensor);
        graft_copy_mapped(cx, next, data->tensor.data, bytes);
        data->tensor.data = next;
        data->storage = GRAFT_BORROWED;
        next += graft_round_up(bytes, GRAFT_ALIGN);
    }
    model->mapped.len = 0;
    return cx->status;
}

void graft_onnx_unmap(graft_onnx_model *model) {
    for (size_t i = 0; i < model->files.len; i++)
        if (!model->files.at[i]->embedded) graft_unmap(&model->files.at[i]->mapping);
}

void graft_onnx_free(graft_onnx_model *model) {
    if (!model) return;
    graft_onnx_unmap(model);
    graft_arena_free(&model->arena);
    graft_free(model);
}

const graft_interface *graft_onnx_interface(const graft_onnx_model *model) {
    return &model->interface;
}
