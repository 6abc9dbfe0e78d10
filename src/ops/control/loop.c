/* The body takes the iteration, the condition and the carried values. It gives the next condition,
 * the next carried values and a row of each scan output. */
#include "ops/control/iterate.h"
#include "ops/control/recycle.h"

typedef struct {
    const graft_graph *body;
    bool vector_iteration, vector_condition; /* the body takes it as [1], not as a scalar */
    graft_ints declared_rows;                /* see graft_stacks_infer_empty */
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, body),
                                     GRAFT_FIELD(attrs, vector_iteration),
                                     GRAFT_FIELD(attrs, vector_condition),
                                     GRAFT_FIELD(attrs, declared_rows),
                                     {0}};

enum { TRIPS, CONDITION, CARRIED };

static int carried_count(const graft_call *c) { return GRAFT_MAX(c->n_in - CARRIED, 0); }

static graft_tensor *first_inputs(graft_call *c) {
    const attrs *a = c->attrs;
    graft_tensor *inputs = graft_scratch(c->cx, CARRIED + (size_t)carried_count(c), sizeof *inputs);
    if (!inputs) return NULL;
    inputs[TRIPS] = (graft_tensor){GRAFT_I64, {a->vector_iteration, {1}}, NULL};
    inputs[CONDITION] = (graft_tensor){GRAFT_BOOL, {a->vector_condition, {1}}, NULL};
    for (int i = CARRIED; i < c->n_in; i++) inputs[i] = c->in[i];
    return inputs;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    int carried = carried_count(c);
    GRAFT_TRY(graft_check_body(c, a->body, "body", CARRIED + carried,
                               1 + GRAFT_MAX(carried, c->n_out), CARRIED));
    graft_tensor *inputs = first_inputs(c);
    const graft_tensor *outputs =
        inputs ? graft_infer_carried(c, a->body, inputs, CARRIED, 1, carried) : NULL;
    for (int i = 0; outputs && i < c->n_out; i++) {
        if (i < carried)
            graft_declare_output(c, i, inputs[CARRIED + i].dtype, inputs[CARRIED + i].shape);
        else
            graft_declare_stack(c, i, &outputs[1 + i], 0, GRAFT_UNKNOWN);
    }
    return graft_ctx_status(c->cx);
}

static bool holds(graft_ctx *cx, const graft_tensor *condition) {
    return graft_sole_int(cx, condition, GRAFT_TYPE(GRAFT_BOOL), "the condition");
}

static bool stacks_hold_text(const graft_stack *stacks, int count) {
    for (int k = 0; k < count; k++)
        if (stacks[k].row.dtype == GRAFT_STRING) return true;
    return false;
}

static graft_status iterate(graft_call *c, graft_tensor *inputs, graft_stack *stacks, int scans,
                            graft_recycler *recycler) {
    const attrs *a = c->attrs;
    graft_ctx *cx = c->cx;
    int carried = carried_count(c);
    bool counted = graft_present(&c->in[TRIPS]), guarded = graft_present(&c->in[CONDITION]);
    int64_t trips =
        counted ? graft_sole_int(cx, &c->in[TRIPS], GRAFT_INDEX, "the trip count") : INT64_MAX;
    int64_t done = 0;
    bool going = !guarded || holds(cx, &c->in[CONDITION]);
    inputs[TRIPS].data = &done;
    inputs[CONDITION].data = &going;
    /* The body's condition counts even without the input. The specification's table would ignore
     * it then, but exporters write a for loop with a break that way. */
    for (; done < trips && going; done++) {
        const graft_tensor *outputs;
        GRAFT_TRY(graft_first_error(cx, graft_check_cancel(cx)));
        if (graft_run_graph(c, a->body, inputs, &outputs) != GRAFT_OK)
            return graft_annotate(cx, "iteration %lld", (long long)done);
        for (int k = 0; k < scans; k++)
            GRAFT_TRY(graft_stack_put(cx, &stacks[k], done, &outputs[1 + carried + k]));
        for (int k = 0; k < carried; k++) inputs[CARRIED + k] = outputs[1 + k];
        going = holds(cx, &outputs[0]);
        if (!stacks_hold_text(stacks, scans))
            graft_recycle(cx, recycler, inputs + CARRIED, carried);
    }
    GRAFT_TRY(graft_recycler_finish(cx, recycler, inputs + CARRIED, carried));
    graft_stacks_infer_empty(stacks, scans, a->body, inputs, a->declared_rows);
    for (int k = 0; k < carried; k++) GRAFT_TRY(graft_give_output(c, k, &inputs[CARRIED + k]));
    for (int k = 0; k < scans; k++)
        GRAFT_TRY(graft_stack_give(c, carried + k, &stacks[k], -1, done, 0, false));
    return graft_ctx_status(cx);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    int scans = graft_graph_output_count(a->body) - 1 - carried_count(c);
    graft_tensor *inputs = first_inputs(c);
    graft_stack *stacks = GRAFT_NEW(c->cx, &c->cx->scratch, graft_stack, (size_t)scans);
    if (!inputs || !stacks) return graft_ctx_status(c->cx);
    graft_recycler recycler = graft_recycler_start(c->cx);
    graft_status status = iterate(c, inputs, stacks, scans, &recycler);
    graft_arena_free(&recycler.kept);
    graft_stacks_free(stacks, scans);
    return status;
}

const graft_op graft_ops_loop[] = {
    {"Loop",
     GRAFT_PORTS({"M", GRAFT_INDEX | GRAFT_MAY_OMIT},
                 {"cond", GRAFT_TYPE(GRAFT_BOOL) | GRAFT_MAY_OMIT},
                 {"v_initial", GRAFT_ANY | GRAFT_VARIADIC | GRAFT_MAY_OMIT}),
     GRAFT_ANY_VALUES, fields, infer, reference, .flags = GRAFT_CONTROL_FLAGS},
    {0}};
