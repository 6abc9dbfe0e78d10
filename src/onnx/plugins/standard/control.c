/* The operators with subgraphs. */
#include <graft/plugin.h>

static graft_graph *take_graph(const graft_onnx_node *src, graft_node *dst, const char *name) {
    graft_onnx_require(src, name);
    graft_graph *graph = graft_onnx_graph(src, name);
    graft_set_graph(dst, name, graph);
    return graph;
}

static graft_status parse_if(const graft_onnx_node *src, graft_node *dst) {
    take_graph(src, dst, "then_branch");
    take_graph(src, dst, "else_branch");
    return GRAFT_OK;
}

/* If the body never runs, its declaration may be all that tells what its scan outputs are. */
static graft_status take_body(const graft_onnx_node *src, graft_node *dst, int first_scan_output) {
    graft_ctx *cx = graft_onnx_ctx(src);
    int count = graft_graph_output_count(take_graph(src, dst, "body"));
    int64_t *list = graft_scratch(cx, (size_t)count, (2 + GRAFT_MAX_RANK) * sizeof *list);
    size_t len = 0;
    for (int k = first_scan_output; list && k < count; k++) {
        graft_tensor row = graft_onnx_declared_output(src, "body", k);
        list[len++] = row.dtype;
        list[len++] = row.shape.rank;
        for (int i = 0; i < row.shape.rank; i++) list[len++] = row.shape.dims[i];
    }
    if (len) graft_set_ints(dst, "declared_rows", (graft_ints){list, len});
    return graft_ctx_status(cx);
}

static graft_status parse_loop(const graft_onnx_node *src, graft_node *dst) {
    int inputs = graft_onnx_input_count(src);
    /* Older exporters write bodies that need these two as vectors of one. */
    if (graft_onnx_declared_input(src, "body", 0).shape.rank == 1)
        graft_set_bool(dst, "vector_iteration", true);
    if (graft_onnx_declared_input(src, "body", 1).shape.rank == 1)
        graft_set_bool(dst, "vector_condition", true);
    return take_body(src, dst, inputs > 2 ? inputs - 1 : 1);
}

static graft_status take_scan_body(const graft_onnx_node *src, graft_node *dst, int inputs) {
    graft_onnx_require(src, "num_scan_inputs");
    int64_t scanned = graft_onnx_int(src, "num_scan_inputs", 0);
    graft_set_int(dst, "num_scan_inputs", scanned);
    return take_body(src, dst, scanned > 0 && scanned <= inputs ? inputs - (int)scanned : 0);
}

static graft_status parse_scan_v8(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "scan_input_directions", graft_onnx_ints(src, "directions"));
    return take_scan_body(src, dst, graft_onnx_input_count(src) - 1);
}

static graft_status parse_scan_v9(const graft_onnx_node *src, graft_node *dst) {
    static const char *const lists[] = {"scan_input_axes", "scan_input_directions",
                                        "scan_output_axes", "scan_output_directions"};
    for (size_t i = 0; i < GRAFT_LEN(lists); i++)
        graft_set_ints(dst, lists[i], graft_onnx_ints(src, lists[i]));
    return take_scan_body(src, dst, graft_onnx_input_count(src));
}

static graft_status parse_map(const graft_onnx_node *src, graft_node *dst) {
    take_graph(src, dst, "body");
    return GRAFT_OK;
}

const graft_plugin graft_onnx_control[] = {
    {"ai.onnx::1::If", .op = "If", .parse = parse_if},
    {"ai.onnx::1::Loop", .op = "Loop", .parse = parse_loop},
    {"ai.onnx::8::Scan", .op = "BatchScan", .parse = parse_scan_v8},
    {"ai.onnx::9::Scan", .op = "Scan", .parse = parse_scan_v9},
    {"ai.onnx::17::SequenceMap", .op = "SequenceMap", .parse = parse_map},
    {0}};
