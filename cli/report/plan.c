#include "report/plan.h"
#include "ir/call.h"
#include "ir/edit.h"
#include "report/nodes.h"
#include "support/text.h"
#include <string.h>

typedef struct recorder {
    cli *app;
    cli_plan *plan;
    graft_table seen; /* the segments, by their first node */
} recorder;

cli_step cli_copy_step(cli *app, const graft_step_view *view) {
    const graft_call *c = view->call;
    cli_step step = {view->node, view->kernel, c->n_out ? cli_type_text(app, &c->out[0]) : "",
                     .flops = view->flops};
    size_t written = 0;
    for (int i = 0; i < c->n_out; i++) written += graft_tensor_bytes(&c->out[i]);
    step.bytes = (double)written;
    for (int i = 0; i < c->n_in; i++) {
        size_t size = graft_tensor_bytes(&c->in[i]);
        bool moved = graft_port_at(view->node->op->inputs, i)->mask & GRAFT_CARRIES;
        step.bytes += (double)(moved ? GRAFT_MIN(size, written) : size); /* Gather reads a part */
        step.moves |= moved;
    }
    return step;
}

bool cli_is_reference(const cli_step *step) { return strcmp(step->kernel, "reference") == 0; }

bool cli_is_plain(const cli_step *step) { return cli_is_reference(step) && !step->moves; }

json_t *cli_step_json(cli *app, const cli_step *step) {
    json_t *json = cli_node_json(app, step->node);
    json_object_update_new(json, json_pack("{so ss sf sf}", "kernel",
                                           cli_json_text(app, step->kernel), "output", step->output,
                                           "flops", step->flops, "bytes", step->bytes));
    return json;
}

static bool runs_graphs(const graft_node *node) {
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH) return true;
    return false;
}

static void record_segment(void *user, const graft_segment_view *view) {
    recorder *r = user;
    cli *app = r->app;
    r->plan->partial |= !view->last;
    if (view->n_steps == 0) return;
    const void *key = (const void *)&view->steps[0].node;
    if (graft_table_find(&r->seen, key, sizeof(void *))) return;
    cli_step *steps = CLI_NEW(app, cli_step, view->n_steps);
    if (!steps) return;
    for (size_t i = 0; i < view->n_steps; i++) {
        steps[i] = cli_copy_step(app, &view->steps[i]);
        r->plan->flops += steps[i].flops;
        r->plan->partial |= runs_graphs(steps[i].node);
    }
    graft_table_insert(app->cx, &app->arena, &r->seen, (const void *)&steps[0].node, sizeof(void *),
                       steps);
    const graft_placement *placements = graft_arena_copy(
        app->cx, &app->arena, view->placements, view->n_placements * sizeof *view->placements);
    (void)CLI_PUSH(app, r->plan->segments,
                   (cli_segment){view->graph, steps, placements, view->n_steps, view->n_placements,
                                 view->arena_bytes, view->output_bytes, view->live_bytes});
    r->plan->n_steps += view->n_steps;
    r->plan->arena_bytes = GRAFT_MAX(r->plan->arena_bytes, view->arena_bytes);
    r->plan->live_bytes = GRAFT_MAX(r->plan->live_bytes, view->live_bytes);
    r->plan->output_bytes += view->output_bytes;
}

graft_status cli_make_plan(cli_session *s, cli_planning planning, cli_plan *plan) {
    const double patience = 20; /* seconds; made-up inputs may make a loop endless */
    *plan = (cli_plan){0};
    recorder r = {s->app, .plan = plan};
    graft_observer observer = {.segment = record_segment, .user = &r};
    GRAFT_TRY(cli_prepare(s, &observer));
    if (!plan->partial || planning == CLI_NEVER_RUN) return GRAFT_OK;
    graft_runner_set_deadline(s->runner, patience);
    plan->partial = cli_run(s, &observer) != GRAFT_OK;
    graft_runner_set_deadline(s->runner, 0);
    if (plan->partial) plan->stopped = cli_take_error(s->app);
    return GRAFT_OK;
}
