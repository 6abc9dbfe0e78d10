/* A run: for each segment, find its plan, set its pointers, and call its kernels. */
#include "base/os/process.h"
#include "base/table.h"
#include "runtime/state.h"
#include <string.h>

static bool overlap(const void *a, size_t a_size, const void *b, size_t b_size) {
    return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

static graft_tensor *input_slot(const graft_frame *frame, size_t index) {
    return &frame->slots[frame->schedule.graph->inputs.at[index]->id];
}

/* Sets aside the buffers of the latest results that have come back as inputs. */
static void protect_inputs(graft_frame *frame) {
    const graft_graph *graph = frame->schedule.graph;
    for (size_t o = 0; o < graph->outputs.len; o++) {
        graft_holder *store = &frame->stores[frame->output_stores[o]];
        for (size_t i = 0; i < graph->inputs.len; i++) {
            if (!overlap(input_slot(frame, i)->data, 1, store->buffer.data, store->buffer.capacity))
                continue;
            *store = (graft_holder){store->spare, store->buffer};
            break;
        }
    }
}

/* The caller's buffer for an export, if steps can write straight into it. */
static void *bound_memory(const graft_frame *frame, const graft_export *export) {
    bool is_output = export->output >= 0 && (!frame->selected || frame->selected[export->output]);
    const graft_binding *bound = frame->bound && is_output ? &frame->bound[export->output] : NULL;
    if (!bound || !bound->data || bound->capacity < export->bytes ||
        (uintptr_t)bound->data % sizeof(int64_t))
        return NULL;
    for (size_t i = 0; i < frame->schedule.graph->inputs.len; i++) {
        const graft_tensor *in = input_slot(frame, i);
        if (overlap(in->data, graft_tensor_bytes(in), bound->data, export->bytes) &&
            ((int)i != export->over || in->data != bound->data))
            return NULL;
    }
    return bound->data;
}

static graft_status set_pointers(graft_frame *frame, const graft_segment *plan) {
    graft_ctx *cx = frame->engine->cx;
    GRAFT_TRY(graft_buffer_reserve(cx, &frame->arena, plan->view.arena_bytes));
    for (size_t i = 0; i < plan->exports.len; i++) {
        const graft_export *export = &plan->exports.at[i];
        graft_buffer *own = &frame->stores[export->value].buffer;
        void *data = bound_memory(frame, export);
        if (!data) GRAFT_TRY(graft_buffer_reserve(cx, own, export->bytes));
        frame->slots[export->value].data = data ? data : own->data;
    }
    for (size_t i = 0; i < plan->fixups.len; i++) {
        const graft_fixup *fixup = &plan->fixups.at[i];
        char *base =
            fixup->base == GRAFT_IN_ARENA ? frame->arena.data : frame->slots[fixup->base].data;
        *fixup->pointer = base + fixup->offset;
    }
    return GRAFT_OK;
}

static graft_segment *enter_segment(graft_frame *frame, int start) {
    const graft_observer *observer = frame->engine->observer;
    graft_segment *plan = graft_frame_plan(frame, start);
    if (!plan || set_pointers(frame, plan) != GRAFT_OK) return NULL;
    if (observer && observer->segment) observer->segment(observer->user, &plan->view);
    return plan;
}

static graft_status run_steps(graft_frame *frame, const graft_segment *plan) {
    graft_ctx *cx = frame->engine->cx;
    const graft_observer *observer = frame->engine->observer;
    bool timed = observer && observer->step;
    for (size_t i = 0; i < plan->view.n_steps; i++) {
        graft_site *site = &plan->steps[i]->site;
        cx->node_name = site->node->name;
        double start = timed ? graft_now() : 0;
        if (graft_site_run(site) != GRAFT_OK) return graft_blame(cx, site->node);
        if (timed) observer->step(observer->user, &plan->view.steps[i], start, graft_now());
        GRAFT_TRY(graft_check_cancel(cx));
    }
    for (size_t i = 0; i < plan->results.len; i++) {
        const graft_result *result = &plan->results.at[i];
        frame->slots[result->value] = *result->tensor;
        frame->holders[result->value] = result->holder;
    }
    return GRAFT_OK;
}

/* An output that lies in an input, a constant or a plan is copied, so that the frame owns all. */
static graft_status collect_outputs(graft_frame *frame) {
    const graft_graph *graph = frame->schedule.graph;
    for (size_t i = 0; i < graph->outputs.len; i++) {
        graft_value value = graph->outputs.at[i]->value;
        graft_tensor *out = &frame->outputs[i];
        if (frame->selected && !frame->selected[i]) {
            *out = (graft_tensor){0};
            continue;
        }
        *out = graft_is_const(value) ? value->tensor : frame->slots[value->id];
        int holder = frame->holders[value->id];
        frame->output_stores[i] = holder >= 0 ? holder : graph->n_values + (int)i;
        if (holder >= 0) continue;
        graft_buffer *copy = &frame->stores[frame->output_stores[i]].buffer;
        graft_export whole = {.output = (int)i, .over = -1, .bytes = graft_tensor_bytes(out)};
        void *offered =
            frame->bound && frame->bound[i].offered ? bound_memory(frame, &whole) : NULL;
        if (!offered) GRAFT_TRY(graft_buffer_reserve(frame->engine->cx, copy, whole.bytes));
        out->data = memcpy(offered ? offered : copy->data, out->data, whole.bytes);
    }
    return GRAFT_OK;
}

static graft_status fill_bound_outputs(graft_frame *frame) {
    const graft_graph *graph = frame->schedule.graph;
    for (size_t i = 0; i < graph->outputs.len; i++) {
        const graft_binding *bound = &frame->bound[i];
        size_t bytes = graft_tensor_bytes(&frame->outputs[i]);
        GRAFT_REQUIRE(frame->engine->cx, !bound->data || bound->offered || bytes <= bound->capacity,
                      "output %zu ('%s') needs %zu bytes, but the buffer bound to it holds %zu", i,
                      graph->outputs.at[i]->value->name, bytes, bound->capacity);
    }
    for (size_t i = 0; i < graph->outputs.len; i++) {
        graft_tensor *out = &frame->outputs[i];
        void *data = frame->bound[i].data;
        if (data && graft_present(out) && data != out->data && !frame->bound[i].offered)
            out->data = memmove(data, out->data, graft_tensor_bytes(out));
    }
    return GRAFT_OK;
}

static graft_status run(graft_frame *frame) {
    protect_inputs(frame);
    for (int start = 0; start < frame->schedule.graph->n_nodes;) {
        const graft_segment *plan = enter_segment(frame, start);
        if (!plan) return frame->engine->cx->status;
        GRAFT_TRY(run_steps(frame, plan));
        start = plan->end;
    }
    GRAFT_TRY(collect_outputs(frame));
    return frame->bound ? fill_bound_outputs(frame) : GRAFT_OK;
}

static void load_inputs(graft_frame *frame, const graft_tensor *inputs) {
    for (int i = 0; i < graft_graph_input_count(frame->schedule.graph); i++) {
        graft_tensor *slot = input_slot(frame, (size_t)i);
        *slot = inputs[i];
        if (!slot->data) slot->data = frame->slots; /* an empty tensor has an address too */
    }
}

graft_status graft_frame_run(graft_frame *frame, const graft_tensor *inputs,
                             const graft_binding *bound) {
    load_inputs(frame, inputs);
    frame->bound = bound;
    return run(frame);
}

graft_status graft_frame_prepare(graft_frame *frame, const graft_tensor *inputs) {
    load_inputs(frame, inputs);
    frame->bound = NULL;
    protect_inputs(frame);
    if (frame->schedule.graph->n_nodes > 0) enter_segment(frame, 0);
    return frame->engine->cx->status;
}

/* ---- What kernels ask for ---- */

static graft_status run_graph(graft_site *site, const graft_graph *graph,
                              const graft_tensor *inputs, const graft_tensor **outputs) {
    graft_frame *child = graft_frame_child(site->user, graph);
    if (!child) return site->call.cx->status;
    load_inputs(child, inputs);
    const graft_tensor *captures = ((const graft_step *)site)->captures;
    for (size_t i = (size_t)graft_graph_input_count(graph); i < graph->inputs.len; i++)
        *input_slot(child, i) = captures[graph->inputs.at[i]->capture->index - site->node->n_in];
    *outputs = child->outputs;
    return run(child);
}

static void *allocate(graft_site *site, int output, size_t bytes) {
    graft_buffer *buffer = &((graft_frame *)site->user)->stores[site->node->out[output]->id].buffer;
    return graft_buffer_reserve(site->call.cx, buffer, bytes) == GRAFT_OK ? buffer->data : NULL;
}

static graft_node_state *state_of(const graft_site *site) {
    return &((graft_frame *)site->user)->nodes[site->node->id];
}

static uint64_t next_draw(graft_site *site) { return state_of(site)->draws++; }

static uint64_t default_seed(const graft_site *site) {
    uint64_t process = site->call.cx->options->seed < 0 ? graft_process_id() : 0; /* forks differ */
    return graft_hash(&process, sizeof process, state_of(site)->seed);
}

static graft_buffer *node_memory(graft_site *site) { return state_of(site)->memory; }

const graft_host graft_frame_host = {allocate, run_graph, next_draw, default_seed, node_memory};
