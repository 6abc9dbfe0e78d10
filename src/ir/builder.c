#include "ir/builder.h"
#include "ir/edit.h"
#include "ir/registry.h"
#include <string.h>

graft_builder graft_builder_before(graft_node *node) {
    return (graft_builder){.graph = node->graph, .before = node, .source = node};
}

graft_builder graft_builder_after(graft_node *node) {
    return (graft_builder){.graph = node->graph, .before = node->next, .source = node};
}

const void *graft_builder_variant(const graft_builder *b) {
    return b->row ? b->row->plugin.variant : NULL;
}

static const char *fresh_name(const graft_builder *b, const char *kind) {
    graft_module *module = b->graph->module;
    const graft_node *source = b->source;
    const char *stem = !source ? "" : source->origin ? source->origin->name : source->name;
    return graft_arena_printf(module->cx, &module->arena, "%.500s/%s_%zu", stem, kind,
                              module->names++);
}

graft_node *graft_emit(graft_builder *b, const char *op_name, const graft_value *inputs,
                       size_t count) {
    graft_ctx *cx = graft_graph_ctx(b->graph);
    const graft_op *op = graft_resolve_op(b->graph->module->registry, b->row, op_name);
    if (!op) graft_fail(cx, GRAFT_UNSUPPORTED, "there is no IR operator '%s'", op_name);
    if (!op || cx->status != GRAFT_OK) return NULL;
    graft_node *node =
        graft_node_create(b->graph, b->before, op, fresh_name(b, op->name),
                          b->source ? b->source->origin : NULL, graft_port_count(op->outputs));
    while (count > 0 && !inputs[count - 1]) count--;
    for (size_t i = 0; i < count; i++) graft_set_input(node, (int)i, inputs[i]);
    return cx->status == GRAFT_OK ? node : NULL;
}

graft_value graft_const(graft_builder *b, graft_dtype dtype, graft_ints dims, const void *values) {
    graft_module *module = b->graph->module;
    graft_value value = graft_const_create(b->graph, dtype, graft_shape_from(module->cx, dims));
    const char *name = value ? fresh_name(b, "Const") : NULL;
    if (!name) return NULL;
    value->name = name;
    if (b->yields) value->origin = b->source->origin;
    size_t count = graft_tensor_count(&value->tensor);
    if (count) memcpy(value->tensor.data, values, graft_tensor_bytes(&value->tensor));
    for (size_t i = 0; dtype == GRAFT_STRING && i < count; i++) {
        graft_string *text = (graft_string *)value->tensor.data + i;
        text->data = graft_arena_copy(module->cx, &module->arena, text->data, text->len);
    }
    return module->cx->status == GRAFT_OK ? value : NULL;
}

static graft_value scalar(graft_builder *b, graft_dtype dtype, graft_dtype from,
                          const void *number) {
    if (!graft_dtype_in(dtype, GRAFT_SCALAR_TYPES)) {
        graft_fail(graft_graph_ctx(b->graph), GRAFT_INVALID, "a number cannot be of type %s",
                   graft_dtype_name(dtype));
        return NULL;
    }
    int64_t bits = 0;
    graft_convert(dtype, &bits, from, number, 1);
    return graft_const(b, dtype, (graft_ints){0}, &bits);
}

graft_value graft_const_int(graft_builder *b, graft_dtype dtype, int64_t value) {
    return scalar(b, dtype, GRAFT_I64, &value);
}

graft_value graft_const_float(graft_builder *b, graft_dtype dtype, double value) {
    return scalar(b, dtype, GRAFT_F64, &value);
}

graft_value graft_const_ints(graft_builder *b, graft_ints values) {
    return graft_const(b, GRAFT_I64, GRAFT_INTS((int64_t)values.len), values.data);
}

graft_value graft_const_like(graft_builder *b, graft_value like, double value) {
    if (like && like->tensor.dtype != GRAFT_UNDEFINED)
        return graft_const_float(b, like->tensor.dtype, value);
    graft_builder plain = *b;
    plain.row = NULL; /* whose library may have a CastLike of its own */
    return GRAFT_APPLY(&plain, "CastLike", graft_const_float(b, GRAFT_F64, value), like);
}

void graft_replace_node(graft_node *old, graft_value value) {
    if (!old || !value || graft_node_ctx(old)->status != GRAFT_OK) return;
    graft_node *heir = value->node;
    if (heir && heir->origin && old->origin && heir->origin->name == old->origin->name)
        heir->name = old->name;
    /* The patterns further on in the same pass may need its shape. */
    if (value->tensor.dtype == GRAFT_UNDEFINED) {
        value->tensor = old->out[0]->tensor;
        value->format = old->out[0]->format;
        value->origin_format = old->out[0]->origin_format;
    }
    graft_value_replace(graft_output(old, 0), value);
    graft_node_prune_into(old, heir);
}
