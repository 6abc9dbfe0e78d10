#include "support/watch.h"
#include "cpu/kernels/move/copy.h"
#include "ir/call.h"
#include "ir/edit.h"
#include "support/text.h"

typedef struct watcher {
    cli *app;
    void (*see)(void *user, const cli_sighting *sighting);
    void *user;
    graft_table seen; /* by key */
} watcher;

static bool is_channels_last(graft_format format) {
    return format == GRAFT_NHWC || format == GRAFT_NDHWC;
}

/* A copy in scratch memory, with the last axis moved to the second place. */
static graft_tensor channels_first(graft_ctx *cx, const graft_tensor *tensor) {
    const graft_shape *from = &tensor->shape;
    graft_tensor moved = {tensor->dtype, *from, graft_scratch(cx, graft_tensor_bytes(tensor), 1)};
    int last = from->rank - 1;
    for (int axis = 1; axis <= last; axis++)
        moved.shape.dims[axis] = from->dims[axis == 1 ? last : axis - 1];
    int64_t channels = from->dims[last], area = graft_shape_product(from, 1, last);
    graft_copy_axis axes[] = {{from->dims[0], channels * area, channels * area},
                              {channels, area, 1},
                              {area, 1, channels}};
    if (moved.data)
        graft_copy_strided(cx, moved.data, tensor->data, graft_dtype_size(tensor->dtype), axes, 3);
    return moved;
}

static void show(watcher *w, graft_value value, cli_sighting sighting) {
    cli *app = w->app;
    if (app->cx->status != GRAFT_OK || !graft_present(&sighting.tensor)) return;
    graft_mark before = graft_arena_mark(&app->arena),
               scratch = graft_arena_mark(&app->cx->scratch);
    const graft_node *owner = value->graph->owner;
    if (sighting.name) {
        sighting.key =
            cli_format(app, "%s%s%s", owner ? owner->name : "", owner ? ">" : "", sighting.name);
        if (graft_table_get(&w->seen, sighting.key)) {
            graft_arena_rewind(&app->arena, before);
            return;
        }
        graft_table_put(app->cx, &app->arena, &w->seen, sighting.key, sighting.key);
    }
    if (is_channels_last(value->format) && !is_channels_last(value->origin_format) &&
        sighting.tensor.shape.rank > 2)
        sighting.tensor = channels_first(app->cx, &sighting.tensor);
    sighting.node = value->node;
    if (app->cx->status == GRAFT_OK) w->see(w->user, &sighting);
    graft_arena_rewind(&app->cx->scratch, scratch);
}

static bool is_overwritten(const graft_call *c, const graft_tensor *in) {
    uintptr_t start = (uintptr_t)in->data, end = start + graft_tensor_bytes(in);
    for (int i = 0; i < c->n_out; i++) {
        uintptr_t out = (uintptr_t)c->out[i].data;
        if (out < end && start < out + graft_tensor_bytes(&c->out[i])) return true;
    }
    return false;
}

/* A node with no step, such as a Reshape, is seen through the steps that read its output. */
static void watch_step(void *user, const graft_step_view *step, double start, double end) {
    (void)start, (void)end;
    const graft_call *c = step->call;
    for (int i = 0; i < step->node->n_in; i++) {
        graft_value in = graft_input(step->node, i);
        if (!in || !in->named || !in->node || is_overwritten(c, &c->in[i])) continue;
        if (!(graft_port_at(step->node->op->inputs, i)->mask & GRAFT_SHAPE_ONLY))
            show(user, in, (cli_sighting){.name = in->name, .tensor = c->in[i]});
    }
    for (int i = 0; i < step->node->n_out; i++) {
        graft_value out = step->node->out[i];
        show(user, out,
             (cli_sighting){.name = out->named ? out->name : NULL,
                            .kernel = step->kernel,
                            .tensor = c->out[i]});
    }
}

graft_status cli_watch(cli_session *s, void (*see)(void *user, const cli_sighting *sighting),
                       void *user) {
    watcher w = {s->app, see, .user = user};
    GRAFT_TRY(cli_run(s, &(graft_observer){.step = watch_step, .user = &w}));
    const graft_graph *graph = graft_model_graph(s->model);
    for (size_t i = 0; i < graph->outputs.len; i++)
        show(&w, graph->outputs.at[i]->value,
             (cli_sighting){.name = graft_model_output(s->model, i)->name,
                            .tensor = *graft_runner_output(s->runner, i)});
    return s->app->cx->status;
}
