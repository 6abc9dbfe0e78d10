/* Finishing a node that a plugin has parsed: its ports, or its expansion and the splice. */
#include "ir/builder.h"
#include "ir/edit.h"
#include "ir/verify.h"

graft_value graft_data(graft_builder *b, int index) {
    graft_value value = graft_input(b->source, index);
    if (value && b->source->taken) b->source->taken[index] = true;
    return value;
}

graft_status graft_yield(graft_builder *b, int index, graft_value value) {
    if (b->yields && index >= 0 && index < b->source->n_out) b->yields[index] = value;
    return graft_graph_ctx(b->graph)->status;
}

graft_status graft_lower_begin(graft_node *node) {
    node->taken = graft_graph_alloc(node->graph, (size_t)node->n_in, sizeof(bool));
    return graft_node_ctx(node)->status;
}

static graft_status fit_ports(graft_node *node, const bool *wanted, graft_value *results) {
    int n_out = node->n_out, required = 0;
    for (int i = node->n_in - 1; i >= 0; i--)
        if (node->taken[i] || (i == node->n_in - 1 && !graft_input(node, i)))
            graft_remove_input(node, i);
    node->taken = NULL;
    while (node->n_out > 0 && !wanted[node->n_out - 1] &&
           !graft_port_at(node->op->outputs, node->n_out - 1))
        node->n_out--;
    for (int i = 0; i < graft_port_count(node->op->outputs); i++)
        if (!(node->op->outputs[i].mask & (GRAFT_MAY_OMIT | GRAFT_VARIADIC))) required = i + 1;
    if (node->n_out < required) graft_set_output_count(node, required);
    for (int i = 0; i < n_out; i++) results[i] = graft_output(node, i);
    return graft_first_error(graft_node_ctx(node), graft_verify_ports(node));
}

static graft_status check_expansion(graft_node *node, const graft_node *first, const bool *wanted,
                                    const graft_value *results) {
    graft_ctx *cx = graft_node_ctx(node);
    for (int i = 0; i < node->n_in; i++)
        GRAFT_REQUIRE(cx, node->taken[i] || !graft_input(node, i), "input %d is not expected", i);
    for (; first != node; first = first->next) GRAFT_TRY(graft_verify_ports(first));
    for (int i = 0; i < node->n_out; i++)
        GRAFT_REQUIRE(cx, results[i] || !wanted[i], "there is no output %d to be had", i);
    return GRAFT_OK;
}

static graft_status expand(graft_node *node, const graft_row *row, const bool *wanted,
                           graft_value *results) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_node *older = node->prev;
    graft_builder b = graft_builder_before(node);
    b.row = row;
    b.yields = results;
    for (int i = 0; i < node->n_out; i++) results[i] = NULL;

    if (graft_first_error(cx, row->plugin.expand(node, &b)) != GRAFT_OK ||
        check_expansion(node, older ? older->next : node->graph->first, wanted, results) !=
            GRAFT_OK) {
        while (node->prev != older) graft_node_remove(node->prev);
        return cx->status;
    }
    bool renamed = false; /* the node that gives the first result inherits the name */
    for (int i = 0; i < node->n_out; i++) {
        graft_node *maker = results[i] ? results[i]->node : NULL;
        if (!maker || maker->origin != node->origin) continue;
        if (!renamed) maker->name = node->name;
        renamed = true;
        if (node->out[i]->format != GRAFT_ND)
            results[i]->format = results[i]->origin_format = node->out[i]->format;
    }
    graft_node_remove(node);
    return GRAFT_OK;
}

graft_status graft_lower_finish(graft_node *node, const graft_row *row, const bool *wanted,
                                graft_value *results) {
    GRAFT_TRY(graft_node_ctx(node)->status);
    return row->plugin.expand ? expand(node, row, wanted, results)
                              : fit_ports(node, wanted, results);
}
