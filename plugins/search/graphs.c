/* The graphs are optimised for the inputs that they declare, and so are held to those. */
#include "search.h"

/* An input's record in a list of declarations: its type, its rank, and then its dimensions. */
enum { TYPE, RANK, DIMS, RECORD = DIMS + GRAFT_MAX_RANK };

graft_graph *search_parse_graph(const graft_onnx_node *src, graft_node *dst, const char *name,
                                const char *declarations) {
    graft_graph *graph = graft_onnx_graph(src, name);
    if (!graph) return NULL;
    size_t count = (size_t)graft_graph_input_count(graph);
    int64_t *list = graft_scratch(graft_onnx_ctx(src), count, RECORD * sizeof *list);
    if (!list) return NULL;
    for (size_t i = 0; i < count; i++) {
        graft_tensor x = graft_onnx_declared_input(src, name, (int)i);
        list[i * RECORD + TYPE] = x.dtype;
        list[i * RECORD + RANK] = x.shape.rank;
        for (int d = 0; d < GRAFT_MAX_RANK; d++) /* exporters leave the batch as it was traced */
            list[i * RECORD + DIMS + (size_t)d] =
                d > 0 && d < x.shape.rank && x.shape.dims[d] > 0 ? x.shape.dims[d] : GRAFT_UNKNOWN;
    }
    graft_set_graph(dst, name, graph);
    graft_set_ints(dst, declarations, (graft_ints){list, count * RECORD});
    return graph;
}

graft_tensor search_declared(graft_ints declarations, size_t input) {
    graft_tensor x = {GRAFT_UNDEFINED, {.rank = GRAFT_UNKNOWN}, NULL};
    if (input >= declarations.len / RECORD) return x;
    const int64_t *record = declarations.data + input * RECORD;
    if (record[TYPE] == GRAFT_I32 || record[TYPE] == GRAFT_F32 || record[TYPE] == GRAFT_F16)
        x.dtype = (graft_dtype)record[TYPE];
    if (record[RANK] >= 0 && record[RANK] <= GRAFT_MAX_RANK) x.shape.rank = (int)record[RANK];
    for (int d = 0; d < x.shape.rank; d++)
        x.shape.dims[d] = record[DIMS + d] > 0 && record[DIMS + d] <= INT32_MAX ? record[DIMS + d]
                                                                                : GRAFT_UNKNOWN;
    return x;
}

graft_status search_infer_graph(graft_call *c, const graft_graph *graph, graft_ints declarations) {
    if (!graph) return GRAFT_OK;
    size_t count = (size_t)graft_graph_input_count(graph);
    graft_tensor *inputs = graft_scratch(c->cx, count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++) inputs[i] = search_declared(declarations, i);
    if (inputs) graft_infer_subgraph(c, graph, inputs);
    return graft_ctx_status(c->cx);
}

static bool fits(const graft_tensor *x, const graft_tensor *declared) {
    if (declared->dtype != GRAFT_UNDEFINED && declared->dtype != x->dtype) return false;
    if (declared->shape.rank != GRAFT_UNKNOWN && declared->shape.rank != x->shape.rank)
        return false;
    for (int d = 0; d < declared->shape.rank; d++)
        if (declared->shape.dims[d] != GRAFT_UNKNOWN && declared->shape.dims[d] != x->shape.dims[d])
            return false;
    return true;
}

graft_status search_run_graph(graft_call *c, const graft_graph *graph, const graft_tensor *inputs,
                              const graft_tensor **outputs) {
    const search_attrs *a = c->attrs;
    graft_ints declarations = graph == a->decoder   ? a->decoder_inputs
                              : graph == a->encoder ? a->encoder_inputs
                                                    : a->init_inputs;
    for (int i = 0; i < graft_graph_input_count(graph); i++) {
        graft_tensor declared = search_declared(declarations, (size_t)i);
        GRAFT_REQUIRE(c->cx, fits(&inputs[i], &declared),
                      "input %d of the %s does not get the type or shape that it declares", i,
                      graph == a->encoder ? "encoder" : "decoder");
    }
    return graft_run_graph(c, graph, inputs, outputs);
}
