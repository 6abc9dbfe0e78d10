/* Planning, last stage: writes down what a run of the segment needs. */
#include "runtime/planner.h"
#include "ir/edit.h"
#include <stdlib.h>

#define ADD(p, list, ...) GRAFT_PUSH((p)->cx, &(p)->segment->arena, (p)->segment->list, __VA_ARGS__)

/* Lists the tasks that run. step_of[t] is then the number of steps before task t. */
static graft_status list_steps(graft_planner *p, int *step_of) {
    graft_segment *s = p->segment;
    size_t n = 0;
    for (size_t t = 0; t < p->tasks.len; t++) {
        step_of[t] = (int)n;
        n += p->tasks.at[t]->runs;
    }
    step_of[p->tasks.len] = (int)n;
    graft_step_view *views = GRAFT_NEW(p->cx, &s->arena, graft_step_view, n);
    s->steps = GRAFT_NEW(p->cx, &s->arena, graft_step *, n);
    if (!views || !s->steps) return p->cx->status;
    for (size_t t = 0; t < p->tasks.len; t++) {
        if (!p->tasks.at[t]->runs) continue;
        const graft_site *site = &p->tasks.at[t]->step->site;
        s->steps[step_of[t]] = p->tasks.at[t]->step;
        views[step_of[t]] =
            (graft_step_view){site->node, &site->call, site->kernel_name, site->flops};
    }
    s->view.steps = views;
    s->view.n_steps = n;
    return GRAFT_OK;
}

static bool is_planned_root(const graft_entry *e) {
    return e->source == GRAFT_PLANNED && !e->parent;
}

static bool needs_arena(const graft_entry *e) {
    return is_planned_root(e) && !e->exported && (e->read || e->task->runs || e->has_parts);
}

static int by_first_step(const void *a, const void *b) {
    const graft_placement *x = a, *y = b;
    return x->first_step != y->first_step ? x->first_step - y->first_step
                                          : x->value->id - y->value->id;
}

static graft_status lay_out_arena(graft_planner *p, const int *step_of) {
    graft_segment_view *view = &p->segment->view;
    size_t n = 0;
    for (const graft_entry *e = p->entries; e; e = e->next) n += needs_arena(e);
    graft_placement *blocks = GRAFT_NEW(p->cx, &p->segment->arena, graft_placement, n);
    if (!blocks) return p->cx->status;
    for (const graft_entry *e = p->entries; e; e = e->next) {
        if (!needs_arena(e)) continue;
        int first = step_of[e->first], last = GRAFT_MAX(step_of[e->last + 1] - 1, first);
        blocks[view->n_placements++] = (graft_placement){e->value, 0, e->bytes, first, last};
    }
    qsort(blocks, n, sizeof *blocks, by_first_step);
    view->placements = blocks;
    GRAFT_TRY(graft_pack_blocks(p->cx, blocks, n, &view->arena_bytes, &view->live_bytes));
    for (size_t i = 0; i < n; i++) graft_entry_of(p, blocks[i].value)->offset = blocks[i].offset;
    return GRAFT_OK;
}

/* The graph input that the step which writes `e` may overwrite, being the only one to read it.
 * Parts that other steps write into `e` lie past that input's bytes. */
static int overwritable_input(const graft_entry *e) {
    const graft_site *site = &e->task->step->site;
    for (const graft_hint *h = site->hints; h; h = h->next) {
        graft_value in = graft_input(site->node, h->input);
        if (h->kind != GRAFT_HINT_IN_PLACE || h->output != e->value->index || in->node ||
            graft_is_const(in))
            continue;
        int readers = 0;
        GRAFT_EACH_USE (use, in) {
            readers += !use->node || graft_use_reads_data(use);
            if (readers > 1) break;
        }
        if (readers == 1) return in->index;
    }
    return -1;
}

static graft_status list_exports(graft_planner *p) {
    graft_segment *s = p->segment;
    for (graft_entry *e = p->entries; e; e = e->next) {
        if (e->source == GRAFT_INCOMING)
            GRAFT_TRY(ADD(p, conditions, (graft_condition){e->value->id, e->tensor}));
        if (!is_planned_root(e) || !e->exported) continue;
        e->export_index = (int)s->exports.len;
        s->view.output_bytes += e->bytes;
        GRAFT_TRY(
            ADD(p, exports, (graft_export){e->value->id, e->bytes, -1, overwritable_input(e)}));
    }
    return GRAFT_OK;
}

/* Sets a tensor's data now if it is known, else before each run. */
static graft_status point(graft_planner *p, graft_tensor *tensor, graft_entry *e) {
    size_t offset;
    const graft_entry *root = graft_entry_root(e, &offset);
    if (root->source == GRAFT_KNOWN) tensor->data = (char *)root->tensor.data + offset;
    if (root->source == GRAFT_KNOWN || root->source == GRAFT_LATE) return GRAFT_OK;
    if (root->source == GRAFT_INCOMING || root->exported)
        return ADD(p, fixups, (graft_fixup){&tensor->data, root->value->id, offset});
    return ADD(p, fixups, (graft_fixup){&tensor->data, GRAFT_IN_ARENA, root->offset + offset});
}

static graft_status point_step(graft_planner *p, graft_step *step) {
    graft_site *site = &step->site;
    const graft_node *node = site->node;
    for (int i = 0; i < node->n_uses; i++) {
        if (!graft_use_reads_data(node->uses[i])) continue;
        if (i >= node->n_in && !step->captures)
            step->captures = graft_plan_memory(&site->call, (size_t)(node->n_uses - node->n_in),
                                               sizeof(graft_tensor));
        GRAFT_TRY(p->cx->status);
        graft_entry *e = graft_entry_of(p, node->uses[i]->value);
        graft_tensor *tensor = i < node->n_in ? &site->in[i] : &step->captures[i - node->n_in];
        *tensor = e->tensor;
        GRAFT_TRY(point(p, tensor, e));
    }
    for (int i = 0; i < node->n_out; i++) {
        graft_entry *e = graft_entry_of(p, node->out[i]);
        if (e) GRAFT_TRY(point(p, &site->call.out[i], e));
    }
    return GRAFT_OK;
}

static graft_status add_result(graft_planner *p, graft_entry *e) {
    int id = e->value->id;
    if (e->source == GRAFT_LATE)
        return ADD(p, results,
                   (graft_result){id, &e->task->step->site.call.out[e->value->index], id});
    graft_tensor *tensor =
        graft_arena_copy(p->cx, &p->segment->arena, &e->tensor, sizeof e->tensor);
    if (!tensor) return p->cx->status;
    GRAFT_TRY(point(p, tensor, e));
    size_t offset;
    const graft_entry *root = graft_entry_root(e, &offset);
    if (root->source == GRAFT_PLANNED && root->bytes == e->bytes) {
        GRAFT_EACH_USE (use, e->value) {
            if (!use->node) p->segment->exports.at[root->export_index].output = use->index;
        }
    }
    return ADD(p, results,
               (graft_result){id, tensor, root->source == GRAFT_PLANNED ? root->value->id : -1});
}

static graft_status plan(graft_planner *p, int start) {
    graft_segment *s = p->segment;
    GRAFT_TRY(graft_plan_shapes(p, start));
    GRAFT_TRY(graft_plan_sharing(p));
    int *step_of = graft_scratch(p->cx, p->tasks.len + 1, sizeof *step_of);
    if (!step_of) return p->cx->status;
    GRAFT_TRY(list_steps(p, step_of));
    GRAFT_TRY(lay_out_arena(p, step_of));
    GRAFT_TRY(list_exports(p));
    for (size_t i = 0; i < s->view.n_steps; i++) GRAFT_TRY(point_step(p, s->steps[i]));
    for (graft_entry *e = p->entries; e; e = e->next) {
        const graft_node *producer = e->value->node;
        if (producer && producer->id >= start && p->schedule->last_use[e->value->id] >= s->end)
            GRAFT_TRY(add_result(p, e));
    }
    s->selection = p->schedule->selection;
    s->view.graph = p->schedule->graph;
    s->view.last = s->end == p->schedule->graph->n_nodes;
    return GRAFT_OK;
}

graft_segment *graft_plan_segment(graft_ctx *cx, const graft_schedule *schedule, int start,
                                  const graft_tensor *slots, graft_arena arena) {
    graft_segment *segment = GRAFT_NEW(cx, &arena, graft_segment, 1);
    if (segment) {
        segment->arena = arena;
        graft_mark mark = graft_arena_mark(&cx->scratch);
        graft_planner p = {.cx = cx, .schedule = schedule, .slots = slots, .segment = segment};
        graft_status status = plan(&p, start);
        for (const graft_entry *e = p.entries; e; e = e->next)
            schedule->entries[e->value->id] = NULL;
        graft_arena_rewind(&cx->scratch, mark);
        cx->node_name = NULL;
        if (status == GRAFT_OK) return segment;
        arena = segment->arena;
    }
    graft_arena_free(&arena);
    return NULL;
}
