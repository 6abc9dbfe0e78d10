#include "ops/control/control.h"

typedef struct {
    const graft_graph *then_branch, *else_branch;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, then_branch), GRAFT_FIELD(attrs, else_branch), {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_TRY(graft_check_body(c, a->then_branch, "then_branch", 0, c->n_out, 0));
    GRAFT_TRY(graft_check_body(c, a->else_branch, "else_branch", 0, c->n_out, 0));
    const graft_tensor *yes = graft_infer_subgraph(c, a->then_branch, NULL);
    const graft_tensor *no = yes ? graft_infer_subgraph(c, a->else_branch, NULL) : NULL;
    for (int i = 0; no && i < c->n_out; i++) {
        graft_tensor either = graft_present(&yes[i]) ? yes[i] : no[i];
        graft_generalize(&either, graft_present(&yes[i]) ? &no[i] : &yes[i]);
        GRAFT_TRY(graft_declare_output(c, i, either.dtype, either.shape));
    }
    return graft_ctx_status(c->cx);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    bool holds = graft_sole_int(c->cx, &c->in[0], GRAFT_TYPE(GRAFT_BOOL), "the condition");
    GRAFT_TRY(graft_ctx_status(c->cx));
    const graft_tensor *results;
    GRAFT_TRY(graft_run_graph(c, holds ? a->then_branch : a->else_branch, NULL, &results));
    for (int i = 0; i < c->n_out; i++) GRAFT_TRY(graft_give_output(c, i, &results[i]));
    return GRAFT_OK;
}

const graft_op graft_ops_if[] = {{"If", GRAFT_PORTS({"cond", GRAFT_TYPE(GRAFT_BOOL)}),
                                  GRAFT_ANY_VALUES, fields, infer, reference,
                                  .flags = GRAFT_CONTROL_FLAGS},
                                 {0}};
