/* Planning, first stage: every shape of the segment, and the values that shapes come from.
 *
 * A small node whose inputs are known is computed on sight. One that depends on small incoming
 * values is computed only when a shape needs it, and those values become conditions of the plan.
 * A shape that needs anything else ends the segment. */
#include "ir/edit.h"
#include "runtime/planner.h"
#include <stdlib.h>

#define MAX_COMPUTED_BYTES 4096
#define MAX_CONDITION_ELEMENTS 32 /* a larger value would seldom repeat */

static graft_entry *add_entry(graft_planner *p, graft_value value, const graft_tensor *tensor,
                              graft_source source) {
    graft_entry *e = GRAFT_NEW(p->cx, &p->cx->scratch, graft_entry, 1);
    if (!e) return NULL;
    e->value = value;
    e->tensor = *tensor;
    e->source = source;
    e->bytes = source == GRAFT_LATE ? 0 : graft_tensor_bytes(tensor);
    e->next = p->entries;
    return p->entries = p->schedule->entries[value->id] = e;
}

static graft_entry *operand(graft_planner *p, graft_value value) {
    graft_entry *e = graft_entry_of(p, value);
    if (e) return e;
    if (graft_is_const(value)) return add_entry(p, value, &value->tensor, GRAFT_KNOWN);
    e = add_entry(p, value, &p->slots[value->id], GRAFT_INCOMING);
    if (!e) return NULL;
    e->tensor.data = NULL;
    e->cheap = graft_dtype_in(e->tensor.dtype, GRAFT_SCALAR_TYPES) &&
               graft_tensor_count(&e->tensor) <= MAX_CONDITION_ELEMENTS;
    return e;
}

static bool is_capture(const graft_use *use) {
    for (const graft_attr *attr = use->node->attr_list; attr; attr = attr->next)
        if (attr->source == use) return false;
    return true;
}

bool graft_use_reads_data(const graft_use *use) {
    if (!use->value) return false;
    if (use->index >= use->node->n_in) return is_capture(use);
    return !(graft_port_at(use->node->op->inputs, use->index)->mask & GRAFT_SHAPE_ONLY);
}

static graft_status compute(graft_planner *p, graft_site *site) {
    const graft_node *node = site->node;
    graft_call *c = &site->call;
    for (int i = 0; i < c->n_in; i++)
        if (graft_input(node, i))
            site->in[i].data = graft_entry_of(p, graft_input(node, i))->tensor.data;
    for (int i = 0; i < c->n_out; i++) {
        graft_entry *e = graft_entry_of(p, node->out[i]);
        if (!e) continue;
        e->source = GRAFT_KNOWN;
        e->tensor.data = c->out[i].data = graft_arena_alloc(p->cx, &p->segment->arena, e->bytes, 1);
    }
    GRAFT_TRY(p->cx->status);
    return graft_site_is_idle(site) ? GRAFT_OK : graft_site_run(site);
}

/* ---- Values on demand ---- */

typedef GRAFT_LIST(graft_task *) task_list;

/* Makes an incoming value a condition of the plan, or queues the task that computes it. */
static graft_status ask_for(graft_planner *p, graft_entry *e, task_list *queue) {
    if (e->tensor.data) return GRAFT_OK;
    if (e->source == GRAFT_INCOMING) {
        GRAFT_REQUIRE(p->cx, graft_dtype_in(e->tensor.dtype, GRAFT_SCALAR_TYPES),
                      "'%s' is %s, not numbers", e->value->name, graft_dtype_name(e->tensor.dtype));
        e->tensor.data =
            graft_arena_copy(p->cx, &p->segment->arena, p->slots[e->value->id].data, e->bytes);
        return p->cx->status;
    }
    if (e->task->queued) return GRAFT_OK;
    e->task->queued = true;
    return GRAFT_PUSH(p->cx, &p->cx->scratch, *queue, e->task);
}

static int by_position(const void *a, const void *b) {
    return (*(graft_task *const *)a)->step->site.node->id -
           (*(graft_task *const *)b)->step->site.node->id;
}

static graft_status demand(graft_planner *p, graft_entry *e) {
    task_list queue = {0};
    GRAFT_TRY(ask_for(p, e, &queue));
    for (size_t t = 0; t < queue.len; t++) {
        const graft_node *node = queue.at[t]->step->site.node;
        for (int i = 0; i < node->n_in; i++)
            if (graft_use_reads_data(node->uses[i]))
                GRAFT_TRY(ask_for(p, graft_entry_of(p, graft_input(node, i)), &queue));
    }
    if (queue.len) qsort(queue.at, queue.len, sizeof(graft_task *), by_position);
    for (size_t t = 0; t < queue.len; t++) {
        queue.at[t]->runs = false;
        if (compute(p, &queue.at[t]->step->site) != GRAFT_OK)
            return graft_blame(p->cx, queue.at[t]->step->site.node);
    }
    return GRAFT_OK;
}

/* ---- One node ---- */

typedef struct readiness {
    bool waits; /* a shape needs what only running this segment can give */
    bool known; /* all the data that the kernel reads is at hand */
    bool cheap;
} readiness;

static readiness gather(graft_planner *p, const graft_node *node) {
    bool pure = !(node->op->flags & (GRAFT_OP_RANDOM | GRAFT_OP_DYNAMIC));
    readiness r = {false, pure, pure};
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (attr->kind == GRAFT_ATTR_GRAPH) r.known = r.cheap = false;
        const graft_entry *e = attr->source ? operand(p, attr->source->value) : NULL;
        if (e && e->source == GRAFT_PLANNED && !e->cheap) r.waits = true;
    }
    for (int i = 0; !r.waits && i < node->n_uses; i++) {
        const graft_entry *e = node->uses[i]->value ? operand(p, node->uses[i]->value) : NULL;
        if (!e || e->tensor.data || !graft_use_reads_data(node->uses[i])) continue;
        r.known = false;
        r.cheap &= e->cheap;
    }
    return r;
}

static graft_step *infer(graft_planner *p, const graft_node *node, graft_arena *arena) {
    graft_step *step = GRAFT_NEW(p->cx, arena, graft_step, 1);
    if (!step || graft_site_init(&step->site, p->cx, arena, node) != GRAFT_OK) return NULL;
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (!attr->source) continue;
        graft_entry *e = graft_entry_of(p, attr->source->value);
        if (demand(p, e) != GRAFT_OK || graft_site_bind(&step->site, attr, &e->tensor) != GRAFT_OK)
            return NULL;
    }
    for (int i = 0; i < node->n_in; i++)
        if (graft_input(node, i))
            step->site.in[i] = graft_entry_of(p, graft_input(node, i))->tensor;
    return graft_site_infer(&step->site) == GRAFT_OK ? step : NULL;
}

static bool is_small(const graft_site *site) {
    for (int i = 0; i < site->call.n_out; i++) {
        const graft_tensor *out = &site->call.out[i];
        if (graft_present(out) && (!graft_dtype_in(out->dtype, GRAFT_SCALAR_TYPES) ||
                                   graft_tensor_bytes(out) > MAX_COMPUTED_BYTES))
            return false;
    }
    return true;
}

static graft_status add_outputs(graft_planner *p, const graft_site *site, graft_task *task,
                                bool cheap) {
    for (int i = 0; i < site->call.n_out; i++) {
        bool late = site->dynamic && site->dynamic[i];
        if (!late && !graft_present(&site->call.out[i])) continue;
        graft_entry *e =
            add_entry(p, site->node->out[i], &site->call.out[i], late ? GRAFT_LATE : GRAFT_PLANNED);
        if (!e) return p->cx->status;
        e->task = task;
        e->cheap = cheap;
    }
    return GRAFT_OK;
}

static graft_status plan_node(graft_planner *p, const graft_node *node, readiness r) {
    graft_ctx *cx = p->cx;
    if (r.known) { /* most likely shape arithmetic, which leaves nothing in the plan but its result
                    */
        graft_step *trial = infer(p, node, &cx->scratch);
        if (!trial) return cx->status;
        if (is_small(&trial->site)) {
            GRAFT_TRY(add_outputs(p, &trial->site, NULL, true));
            return compute(p, &trial->site);
        }
    }
    graft_task *task = GRAFT_NEW(cx, &cx->scratch, graft_task, 1);
    if (!task || !(task->step = infer(p, node, &p->segment->arena))) return cx->status;
    task->runs = true;
    GRAFT_TRY(add_outputs(p, &task->step->site, task, r.cheap && is_small(&task->step->site)));
    return GRAFT_PUSH(cx, &cx->scratch, p->tasks, task);
}

graft_status graft_plan_shapes(graft_planner *p, int start) {
    graft_ctx *cx = p->cx;
    int *end = &p->segment->end;
    for (*end = start; *end < p->schedule->graph->n_nodes;) {
        const graft_node *node = p->schedule->nodes[*end];
        if (!node) {
            ++*end;
            continue;
        }
        readiness r = gather(p, node);
        GRAFT_TRY(cx->status);
        if (r.waits) break;
        cx->node_name = node->name;
        if (plan_node(p, node, r) != GRAFT_OK) return graft_blame(cx, node);
        ++*end;
        if (p->tasks.len && p->tasks.at[p->tasks.len - 1]->step->site.dynamic) break;
    }
    return GRAFT_OK;
}
