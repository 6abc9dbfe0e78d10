/* How a parse step reads its ONNX node. */
#include "base/tensor.h"
#include "onnx/importer.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *phrase;
    graft_attr_kind kind;
} types[] = {[GRAFT_ONNX_UNTYPED] = {"an empty list", GRAFT_ATTR_INTS},
             [GRAFT_ONNX_FLOAT] = {"a float", GRAFT_ATTR_FLOAT},
             [GRAFT_ONNX_INT] = {"an int", GRAFT_ATTR_INT},
             [GRAFT_ONNX_STRING] = {"a string", GRAFT_ATTR_STRING},
             [GRAFT_ONNX_TENSOR] = {"a tensor", GRAFT_ATTR_TENSOR},
             [GRAFT_ONNX_GRAPH] = {"a graph", GRAFT_ATTR_GRAPH},
             [GRAFT_ONNX_FLOATS] = {"a list of floats", GRAFT_ATTR_FLOATS},
             [GRAFT_ONNX_INTS] = {"a list of ints", GRAFT_ATTR_INTS},
             [GRAFT_ONNX_STRINGS] = {"a list of strings", GRAFT_ATTR_STRINGS},
             [GRAFT_ONNX_TENSORS] = {"a list of tensors", GRAFT_ATTR_TENSOR},
             [GRAFT_ONNX_GRAPHS] = {"a list of graphs", GRAFT_ATTR_GRAPH},
             [GRAFT_ONNX_SPARSES] = {"a list of sparse tensors", GRAFT_ATTR_TENSOR},
             [GRAFT_ONNX_TYPES] = {"a list of types", GRAFT_ATTR_STRINGS}};

graft_ctx *graft_onnx_ctx(const graft_onnx_node *src) { return src->scope->importer->cx; }
const char *graft_onnx_name(const graft_onnx_node *src) { return src->origin->name; }
int graft_onnx_opset(const graft_onnx_node *src) { return src->opset; }
int graft_onnx_input_count(const graft_onnx_node *src) { return src->n_in; }
int graft_onnx_output_count(const graft_onnx_node *src) { return (int)src->op->outputs.len; }
const void *graft_onnx_variant(const graft_onnx_node *src) { return src->row->plugin.variant; }

bool graft_onnx_has_input(const graft_onnx_node *src, int index) {
    return index >= 0 && index < src->n_in && src->inputs[index];
}

bool graft_onnx_has_output(const graft_onnx_node *src, int index) {
    return index >= 0 && index < graft_onnx_output_count(src) && src->op->outputs.at[index];
}

static int compare_name(const void *name, const void *attr) {
    return strcmp(name, ((const graft_onnx_attr *)attr)->name);
}

static const graft_onnx_attr *own_attr(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attrs = src->op->attrs.at;
    const graft_onnx_attr *attr =
        attrs ? bsearch(name, attrs, src->op->attrs.len, sizeof *attrs, compare_name) : NULL;
    if (attr) src->asked[attr - attrs] = true;
    return attr;
}

/* A reference leads out through the calls. Where it finds nothing, the outermost default counts. */
graft_bound_attr graft_onnx_bind(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attr = own_attr(src, name), *fallback = NULL;
    while (attr && attr->ref) {
        const graft_onnx_node *call = src->scope->call;
        if (!call) {
            graft_fail(graft_onnx_ctx(src), GRAFT_INVALID,
                       "attribute '%s' refers to '%s' outside any function", name, attr->ref);
            return (graft_bound_attr){0};
        }
        const graft_onnx_attr *declared = graft_table_get(&call->function->defaults, attr->ref);
        if (declared) fallback = declared;
        attr = own_attr(call, attr->ref);
        src = call;
    }
    return attr ? (graft_bound_attr){attr, src->scope} : (graft_bound_attr){fallback, NULL};
}

graft_bound_attr graft_onnx_bind_as(const graft_onnx_node *src, const char *name,
                                    graft_onnx_attr_type type) {
    graft_bound_attr found = graft_onnx_bind(src, name);
    if (found.attr && found.scope != src->scope)
        graft_import_charge(src->scope->importer, 0, found.attr->size);
    if (!found.attr || found.attr->type == type) return found;
    if (found.attr->type != GRAFT_ONNX_UNTYPED || type < GRAFT_ONNX_FLOATS)
        graft_fail(graft_onnx_ctx(src), GRAFT_INVALID, "attribute '%s' is not %s: it is %s", name,
                   types[type].phrase, types[found.attr->type].phrase);
    return (graft_bound_attr){0};
}

graft_attr_kind graft_onnx_kind(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attr = graft_onnx_bind(src, name).attr;
    return attr ? types[attr->type].kind : GRAFT_ATTR_NONE;
}

bool graft_onnx_has(const graft_onnx_node *src, const char *name) {
    return graft_onnx_bind(src, name).attr != NULL;
}

void graft_onnx_require(const graft_onnx_node *src, const char *name) {
    if (!graft_onnx_has(src, name))
        graft_fail(graft_onnx_ctx(src), GRAFT_INVALID, "attribute '%s' is required", name);
}

int64_t graft_onnx_int(const graft_onnx_node *src, const char *name, int64_t fallback) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_INT).attr;
    return attr ? attr->as.i : fallback;
}

float graft_onnx_float(const graft_onnx_node *src, const char *name, float fallback) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_FLOAT).attr;
    return attr ? attr->as.f : fallback;
}

const char *graft_onnx_string(const graft_onnx_node *src, const char *name, const char *fallback) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_STRING).attr;
    return attr ? attr->as.s : fallback;
}

graft_dtype graft_onnx_dtype(const graft_onnx_node *src, const char *name, graft_dtype fallback) {
    graft_ctx *cx = graft_onnx_ctx(src);
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_INT).attr;
    if (!attr || cx->status != GRAFT_OK) return fallback;
    graft_dtype dtype = graft_dtype_from_onnx(cx, attr->as.i);
    graft_annotate(cx, "attribute '%s'", name);
    return dtype;
}

int graft_onnx_choice(const graft_onnx_node *src, const char *name, const char *const *choices) {
    const char *text = graft_onnx_string(src, name, NULL);
    if (!text) return 0;
    char list[256] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) return i;
        size_t len = strlen(list);
        snprintf(list + len, sizeof list - len, "%s%s", i ? ", " : "", choices[i]);
    }
    graft_fail(graft_onnx_ctx(src), GRAFT_INVALID, "attribute '%s' is '%.200s', not one of: %s",
               name, text, list);
    return 0;
}

graft_ints graft_onnx_ints(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_INTS).attr;
    return attr ? attr->as.ints : (graft_ints){0};
}

graft_floats graft_onnx_floats(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_FLOATS).attr;
    return attr ? attr->as.floats : (graft_floats){0};
}

graft_strings graft_onnx_strings(const graft_onnx_node *src, const char *name) {
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_STRINGS).attr;
    return attr ? attr->as.strings : (graft_strings){0};
}

const graft_tensor *graft_onnx_tensor(const graft_onnx_node *src, const char *name) {
    graft_ctx *cx = graft_onnx_ctx(src);
    const graft_onnx_attr *attr = graft_onnx_bind_as(src, name, GRAFT_ONNX_TENSOR).attr;
    if (!attr) return NULL;
    if (attr->as.data->missing) {
        graft_fail(cx, GRAFT_INVALID, "attribute '%s' lies in a file that is missing", name);
        return NULL;
    }
    const graft_tensor *tensor = &attr->as.data->tensor;
    if ((uintptr_t)tensor->data % graft_dtype_alignment(tensor->dtype) == 0) return tensor;
    return graft_tensor_clone(cx, &cx->scratch, tensor);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
graft_graph *graft_onnx_graph(const graft_onnx_node *src, const char *name) {
    graft_bound_attr found = graft_onnx_bind_as(src, name, GRAFT_ONNX_GRAPH);
    if (!found.attr || graft_onnx_ctx(src)->status != GRAFT_OK) return NULL;
    return graft_import_subgraph(src, found);
}

static graft_tensor declared(const graft_info *ports, size_t count, int index) {
    if (index < 0 || (size_t)index >= count) return (graft_tensor){.shape = GRAFT_UNKNOWN_SHAPE};
    return (graft_tensor){ports[index].dtype, ports[index].shape, NULL};
}

static const graft_onnx_body *body_of(const graft_onnx_node *src, const char *name) {
    static const graft_onnx_body none;
    const graft_onnx_attr *attr =
        name ? graft_onnx_bind_as(src, name, GRAFT_ONNX_GRAPH).attr : NULL;
    return attr ? attr->as.body : &none;
}

graft_tensor graft_onnx_declared_input(const graft_onnx_node *src, const char *graph, int index) {
    const graft_onnx_body *body = body_of(src, graph);
    return declared(body->input_types.at, body->input_types.len, index);
}

/* Where one of the node's outputs stands among those of its graph, or -1. */
static int place_among_outputs(const graft_onnx_node *src, int index) {
    const graft_onnx_body *body = src->scope->body;
    for (size_t i = 0; graft_onnx_has_output(src, index) && i < body->output_types.len; i++)
        if (strcmp(body->output_types.at[i].name, src->op->outputs.at[index]->name) == 0)
            return (int)i;
    return -1;
}

graft_tensor graft_onnx_declared_output(const graft_onnx_node *src, const char *graph, int index) {
    const graft_onnx_body *body = graph ? body_of(src, graph) : src->scope->body;
    return declared(body->output_types.at, body->output_types.len,
                    graph ? index : place_among_outputs(src, index));
}
