#include "ir/verify.h"
#include "ir/edit.h"

graft_status graft_verify_ports(const graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    const graft_op *op = node->op;
    int n_ports = graft_port_count(op->inputs);
    for (int i = 0; i < GRAFT_MAX(node->n_in, n_ports); i++) {
        const graft_port *port = graft_port_at(op->inputs, i);
        bool present = graft_input(node, i);
        GRAFT_REQUIRE(cx, port || !present, "has %d inputs, but takes at most %d", node->n_in,
                      n_ports);
        GRAFT_REQUIRE(cx, !port || present || (port->mask & GRAFT_MAY_OMIT),
                      "input '%s' is missing", port->name);
    }
    n_ports = graft_port_count(op->outputs);
    GRAFT_REQUIRE(cx, node->n_out == 0 || graft_port_at(op->outputs, node->n_out - 1),
                  "has %d outputs, but gives at most %d", node->n_out, n_ports);
    for (int i = node->n_out; i < n_ports; i++)
        GRAFT_REQUIRE(cx, op->outputs[i].mask & (GRAFT_MAY_OMIT | GRAFT_VARIADIC),
                      "output '%s' is missing", op->outputs[i].name);
    return GRAFT_OK;
}

static bool defined_before(const graft_graph *graph, graft_value value, int node_id) {
    if (!value || value->graph != graph) return false;
    if (graft_is_const(value)) return value->tensor.data;
    return !value->node || (!value->node->removed && value->node->id < node_id &&
                            value->index < value->node->n_out);
}

static graft_status verify_node(const graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    GRAFT_REQUIRE(cx, node->op, "was never expanded");
    for (int i = 0; i < node->n_uses; i++) {
        graft_value value = node->uses[i]->value;
        GRAFT_REQUIRE(cx,
                      (!value && i < node->n_in) || defined_before(node->graph, value, node->id),
                      "operand %d of %s is not defined before it", i, node->op->name);
    }
    return graft_verify_ports(node);
}

static graft_status verify_graph(graft_graph *graph, void *arg) {
    graft_ctx *cx = arg;
    GRAFT_EACH_NODE (node, graph) {
        if (verify_node(node) != GRAFT_OK) return graft_blame(cx, node);
    }
    for (size_t i = 0; i < graph->outputs.len; i++)
        GRAFT_REQUIRE(cx, defined_before(graph, graph->outputs.at[i]->value, graph->n_nodes),
                      "graph output %zu is not defined", i);
    return GRAFT_OK;
}

graft_status graft_verify(graft_graph *graph) {
    graft_graph_number(graph);
    return graft_graph_visit(graph, verify_graph, graft_graph_ctx(graph));
}
