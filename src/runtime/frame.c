/* Making and freeing frames. */
#include "base/table.h"
#include "runtime/state.h"
#include <string.h>

static size_t store_count(const graft_graph *graph) {
    return (size_t)graph->n_values + graph->outputs.len;
}

static bool needs_seed(const graft_node *node) {
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH) return true;
    return node->op->flags & GRAFT_OP_RANDOM;
}

/* A seed comes from the ONNX name, so that it is the same however the graph was optimised. */
static void give_seeds(graft_frame *frame, uint64_t seed) {
    graft_ctx *cx = frame->engine->cx;
    graft_table latest = {0};
    GRAFT_EACH_NODE (node, frame->schedule.graph) {
        if (!needs_seed(node)) continue;
        const char *name = node->origin ? node->origin->name : node->name;
        const uint64_t *namesake = graft_table_get(&latest, name);
        frame->nodes[node->id].seed = graft_hash(name, strlen(name), namesake ? *namesake : seed);
        graft_table_put(cx, &frame->memory, &latest, name, &frame->nodes[node->id].seed);
    }
}

/* A node that nothing reads is there for its checks, and one that holds a cache for later runs. */
static bool is_needed(const graft_frame *frame, const graft_node *node) {
    bool is_read = false;
    for (int i = 0; i < node->n_out; i++) {
        if (!node->out[i]) continue;
        if (frame->schedule.last_use[node->out[i]->id]) return true;
        GRAFT_EACH_USE (use, node->out[i]) is_read = true;
    }
    return !is_read || frame->engine->cx->options->own_cache;
}

void graft_frame_select(graft_frame *frame, const bool *selected) {
    graft_schedule *s = &frame->schedule;
    const graft_graph *graph = s->graph;
    frame->selected = selected;
    s->selection = selected ? graft_hash(selected, graph->outputs.len, 0) : 0;
    memset(s->last_use, 0, (size_t)graph->n_values * sizeof(int));
    for (size_t i = 0; i < graph->outputs.len; i++)
        if (!selected || selected[i]) s->last_use[graph->outputs.at[i]->value->id] = graph->n_nodes;
    GRAFT_EACH_NODE (node, graph) s->nodes[node->id] = node;
    for (int id = graph->n_nodes - 1; id >= 0; id--) {
        const graft_node *node = s->nodes[id];
        if (selected && !is_needed(frame, node)) s->nodes[id] = NULL;
        for (int i = 0; s->nodes[id] && i < node->n_uses; i++) {
            graft_value value = node->uses[i]->value;
            if (value) s->last_use[value->id] = GRAFT_MAX(s->last_use[value->id], id);
        }
    }
}

graft_frame *graft_frame_create(graft_engine *engine, const graft_graph *graph, uint64_t seed) {
    graft_ctx *cx = engine->cx;
    graft_frame *frame = graft_alloc_zeroed(cx, 1, sizeof *frame);
    if (!frame) return NULL;
    graft_arena *memory = &frame->memory;
    size_t n_nodes = (size_t)graph->n_nodes, n_values = (size_t)graph->n_values;
    frame->engine = engine;
    frame->schedule.graph = graph;
    frame->schedule.nodes = GRAFT_NEW(cx, memory, const graft_node *, n_nodes);
    frame->schedule.last_use = GRAFT_NEW(cx, memory, int, n_values);
    frame->schedule.entries = GRAFT_NEW(cx, memory, struct graft_entry *, n_values);
    frame->nodes = GRAFT_NEW(cx, memory, graft_node_state, n_nodes);
    frame->slots =
        graft_arena_block(cx, memory, n_values, sizeof(graft_tensor)); /* few are touched */
    frame->holders = GRAFT_NEW(cx, memory, int, n_values);
    frame->stores = GRAFT_NEW(cx, memory, graft_holder, store_count(graph));
    frame->outputs = GRAFT_NEW(cx, memory, graft_tensor, graph->outputs.len);
    frame->output_stores = GRAFT_NEW(cx, memory, int, graph->outputs.len);
    if (cx->status == GRAFT_OK) {
        memset(frame->holders, 0xff, n_values * sizeof(int));
        graft_frame_select(frame, NULL);
        give_seeds(frame, seed);
    }
    if (cx->status == GRAFT_OK) return frame;
    graft_arena_free(memory);
    graft_free(frame);
    return NULL;
}

graft_frame *graft_frame_child(graft_frame *frame, const graft_graph *graph) {
    graft_node_state *owner = &frame->nodes[graph->owner->id];
    for (graft_frame *child = owner->children; child; child = child->sibling)
        if (child->schedule.graph == graph) return child;
    uint64_t seed = owner->seed;
    for (const graft_attr *attr = graph->owner->attr_list;
         attr->kind != GRAFT_ATTR_GRAPH || attr->as.graph != graph; attr = attr->next)
        seed += attr->kind == GRAFT_ATTR_GRAPH;
    graft_frame *child = graft_frame_create(frame->engine, graph, seed);
    if (!child) return NULL;
    child->sibling = owner->children;
    return owner->children = child;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
static void release(graft_frame *frame, bool for_good) {
    const graft_graph *graph = frame->schedule.graph;
    for (graft_node_state *node = frame->nodes; node < frame->nodes + graph->n_nodes; node++) {
        graft_drop_plans(node->plans);
        node->plans = NULL;
        for (int i = 0; i < GRAFT_NODE_BUFFERS; i++) graft_buffer_free(&node->memory[i]);
        for (graft_frame *child = node->children, *next; child; child = next) {
            next = child->sibling;
            release(child, for_good);
        }
    }
    for (size_t i = 0; i < store_count(graph); i++) {
        graft_buffer_free(&frame->stores[i].buffer);
        graft_buffer_free(&frame->stores[i].spare);
    }
    graft_buffer_free(&frame->arena);
    if (!for_good) return;
    graft_arena_free(&frame->memory);
    graft_free(frame);
}

void graft_frame_trim(graft_frame *frame) {
    if (frame) release(frame, false);
}

void graft_frame_free(graft_frame *frame) {
    if (frame) release(frame, true);
}

const graft_tensor *graft_frame_outputs(const graft_frame *frame) { return frame->outputs; }
