/* The options "input_types", "output_types" and "output_slices": nodes at the edges of the graph.
 */
#include "api/model.h"
#include "ir/builder.h"
#include "ir/edit.h"

static graft_value cast(graft_graph *graph, graft_node *before, graft_value value, graft_dtype to) {
    static const graft_origin origin = {"convert", "graft::1::Cast", NULL};
    graft_builder b = {
        .graph = graph, .before = before, .source = &(graft_node){.origin = &origin}};
    graft_node *node = GRAFT_EMIT(&b, "Cast", value);
    graft_set_dtype(node, "to", to);
    return graft_output(node, 0);
}

/* One Slice for each axis, since the pass pick_rows takes up one of the tokens alone. */
static void slice_output(graft_graph *graph, graft_use *out, const graft_output_slice *slice) {
    static const graft_origin origin = {"slice", "graft::1::Slice", NULL};
    graft_builder b = {.graph = graph, .source = &(graft_node){.origin = &origin}};
    for (int axis = 1; axis <= slice->rank; axis++) {
        int own = axis % slice->rank; /* the tokens first, and the batch last */
        if (!graft_slice_narrows(slice, own)) continue;
        graft_node *node = GRAFT_EMIT(&b, "Slice", out->value);
        graft_set_ints(node, "starts", GRAFT_INTS(slice->starts[own]));
        graft_set_ints(node, "ends", GRAFT_INTS(slice->ends[own]));
        graft_set_ints(node, "axes", GRAFT_INTS(own));
        if (node) graft_use_set(out, node->out[0]);
    }
}

graft_status graft_import_converted(graft_module *module, const graft_model *model,
                                    const graft_info *inputs, size_t n_inputs) {
    graft_ctx *cx = module->cx;
    const graft_interface *io = &model->io, *declared = graft_onnx_interface(model->source);
    graft_info *inner = graft_arena_copy(cx, &module->arena, inputs, n_inputs * sizeof *inputs);
    if (!inner) return cx->status;
    for (size_t i = 0; model->options.input_types && i < n_inputs; i++) {
        int index = graft_find_info(declared->inputs, declared->n_inputs, inputs[i].name);
        if (index >= 0) inner[i].dtype = declared->inputs[index].dtype;
    }
    GRAFT_TRY(
        graft_onnx_import(module, model->source, inner, n_inputs, io->outputs, io->n_outputs));

    graft_graph *graph = module->main;
    for (size_t i = 0; i < n_inputs; i++) {
        if (inner[i].dtype == inputs[i].dtype) continue;
        graft_value in = graph->inputs.at[i],
                    converted = cast(graph, graph->first, NULL, inner[i].dtype);
        if (!converted) return cx->status;
        graft_value_replace(in, converted);
        graft_set_input(converted->node, 0, in);
        in->tensor.dtype = inputs[i].dtype;
    }
    for (size_t i = 0; model->output_slices && i < io->n_outputs; i++)
        slice_output(graph, graph->outputs.at[i], &model->output_slices[i]);
    for (size_t i = 0; model->output_casts && i < io->n_outputs; i++) {
        graft_use *out = graph->outputs.at[i];
        graft_value converted =
            model->output_casts[i] ? cast(graph, NULL, out->value, model->output_casts[i]) : NULL;
        if (converted) graft_use_set(out, converted);
    }
    return cx->status;
}
