/* The bounded cache of plans. */
#include "runtime/state.h"
#include <string.h>

static bool holds(const graft_condition *condition, const graft_tensor *slots) {
    const graft_tensor *then = &condition->tensor, *now = &slots[condition->value];
    if (then->dtype != now->dtype || then->shape.rank != now->shape.rank) return false;
    for (int i = 0; i < then->shape.rank; i++)
        if (then->shape.dims[i] != now->shape.dims[i]) return false;
    return !then->data || memcmp(then->data, now->data, graft_tensor_bytes(then)) == 0;
}

static bool fits(const graft_segment *plan, const graft_frame *frame) {
    for (size_t i = 0; i < plan->conditions.len; i++)
        if (!holds(&plan->conditions.at[i], frame->slots)) return false;
    return plan->selection == frame->schedule.selection;
}

static graft_segment *make_plan(graft_frame *frame, int start, graft_arena arena) {
    graft_arena_rewind(&arena, (graft_mark){0});
    graft_segment *plan =
        graft_plan_segment(frame->engine->cx, &frame->schedule, start, frame->slots, arena);
    for (size_t i = 0; plan && i < plan->view.n_steps; i++) {
        plan->steps[i]->site.host = &graft_frame_host;
        plan->steps[i]->site.user = frame;
    }
    return plan;
}

graft_segment *graft_frame_plan(graft_frame *frame, int start) {
    graft_segment **latest = &frame->nodes[start].plans, **link = latest;
    int64_t capacity = frame->engine->cx->options->plan_cache;
    while (*link && !fits(*link, frame) && --capacity > 0) link = &(*link)->older;

    graft_segment *plan = *link;
    if (plan) *link = plan->older;
    if (!plan || capacity == 0) /* a full cache gives up its oldest plan's memory */
        plan = make_plan(frame, start, plan ? plan->arena : (graft_arena){0});
    if (!plan) return NULL;
    plan->older = *latest;
    return *latest = plan;
}

void graft_drop_plans(graft_segment *plans) {
    while (plans) {
        graft_arena arena = plans->arena;
        plans = plans->older;
        graft_arena_free(&arena);
    }
}
