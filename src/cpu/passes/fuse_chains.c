/* Fuses float32 element-wise nodes into Chain nodes. From the last node back, a group takes in each
 * producer that feeds nothing else. It runs last, since no other pass can see into a chain. */
#include "cpu/kernels/elementwise/chain.h"
#include "passes/match/match.h"
#include "passes/match/match_activation.h"
#include <string.h>

typedef struct {
    graft_node *nodes[GRAFT_CHAIN_LENGTH]; /* in the graph's order */
    graft_value inputs[2 * GRAFT_CHAIN_LENGTH];
    int length, n_inputs;
} group;

static bool is_fusable(const graft_node *node) {
    graft_activation a;
    if (!node || (!graft_opcode_named(node->op->name) && !graft_match_activation(node, &a)))
        return false;
    for (int i = 0; i < node->n_in; i++)
        if (graft_input(node, i) && graft_input(node, i)->tensor.dtype != GRAFT_F32) return false;
    return true;
}

/* Where a node's operand is one value that the instruction can hold itself: NULL, and that value.
 */
static graft_value operand(const graft_node *node, int position, float *constant) {
    graft_opcode code = graft_opcode_named(node->op->name);
    if (!code || !graft_opcode_is_binary(code)) return graft_input(node, 0);
    graft_value value = graft_input(node, position), other = graft_input(node, !position);
    double number;
    if (graft_is_const(other) || !graft_const_scalar(value, &number) ||
        graft_rank_of(value) > GRAFT_MAX(graft_rank_of(other), 0))
        return value;
    *constant = (float)number;
    return NULL;
}

static int find_node(const group *g, const graft_node *node) {
    for (int i = 0; i < g->length; i++)
        if (g->nodes[i] == node) return i;
    return -1;
}

/* As an instruction numbers it; negative if it is neither an input nor a result. */
static int find_value(const group *g, graft_value value) {
    for (int i = 0; i < g->n_inputs; i++)
        if (g->inputs[i] == value) return i;
    int step = find_node(g, value->node);
    return step < 0 ? -1 : g->n_inputs + step;
}

static void add_node(group *g, graft_node *node) {
    int at = g->length++;
    for (; at > 0 && g->nodes[at - 1]->id > node->id; at--) g->nodes[at] = g->nodes[at - 1];
    g->nodes[at] = node;
    g->n_inputs = 0;
    for (int i = 0; i < g->length; i++)
        for (int position = 0; position < 2; position++) {
            float constant;
            graft_value value = operand(g->nodes[i], position, &constant);
            if (value && find_value(g, value) < 0) g->inputs[g->n_inputs++] = value;
        }
}

static bool can_join(const group *g, graft_value value) {
    if (!is_fusable(value->node)) return false;
    GRAFT_EACH_USE (use, value)
        if (find_node(g, use->node) < 0) return false;
    /* A value that is broadcast would be computed again for every copy. */
    return !graft_broadcast_fit(value, g->nodes[g->length - 1]->out[0]).repeats;
}

static bool grow(group *g) {
    for (int i = 0; i < g->n_inputs && g->length < GRAFT_CHAIN_LENGTH; i++) {
        if (!can_join(g, g->inputs[i])) continue;
        group larger = *g;
        add_node(&larger, g->inputs[i]->node);
        if (larger.n_inputs > GRAFT_CHAIN_INPUTS) continue;
        *g = larger;
        return true;
    }
    return false;
}

static graft_node *emit_chain(const group *g) {
    graft_string steps[GRAFT_CHAIN_LENGTH];
    int64_t operands[2 * GRAFT_CHAIN_LENGTH];
    float parameters[2 * GRAFT_CHAIN_LENGTH];
    size_t length = (size_t)g->length;
    for (size_t i = 0; i < length; i++) {
        graft_activation a = {0};
        const char *name = graft_match_activation(g->nodes[i], &a) ? graft_activation_name(a.kind)
                                                                   : g->nodes[i]->op->name;
        steps[i] = (graft_string){name, strlen(name)};
        parameters[2 * i] = a.alpha;
        parameters[2 * i + 1] = a.beta;
        for (size_t k = 2 * i; k < 2 * i + 2; k++) {
            graft_value value = operand(g->nodes[i], k % 2, &parameters[k]);
            operands[k] = value ? find_value(g, value) : GRAFT_CHAIN_CONSTANT;
        }
    }
    graft_builder b = graft_builder_before(g->nodes[length - 1]);
    graft_node *chain = graft_emit(&b, "Chain", g->inputs, (size_t)g->n_inputs);
    graft_set_strings(chain, "steps", (graft_strings){steps, length});
    graft_set_ints(chain, "operands", (graft_ints){operands, 2 * length});
    graft_set_floats(chain, "parameters", (graft_floats){parameters, 2 * length});
    return chain;
}

graft_status graft_pass_fuse_chains(graft_graph *graph) {
    int position = 0;
    GRAFT_EACH_NODE (node, graph) node->id = position++;
    for (graft_node *node = graph->last; node; node = node->prev) {
        if (!is_fusable(node)) continue;
        group g = {0};
        add_node(&g, node);
        while (grow(&g)) continue;
        if (g.length == 1) continue;
        graft_node *chain = emit_chain(&g);
        GRAFT_TRY(graft_ctx_status(graph->module->cx));
        graft_replace_node(node, chain->out[0]);
        node = chain;
    }
    return graft_ctx_status(graph->module->cx);
}
