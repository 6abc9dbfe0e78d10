#include "ops/control/control.h"

typedef struct {
    const graft_graph *body;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, body), {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_TRY(graft_check_body(c, a->body, "body", c->n_in, c->n_out, 0));
    graft_tensor *inputs = graft_scratch(c->cx, (size_t)c->n_in, sizeof *inputs);
    for (int i = 0; inputs && i < c->n_in; i++)
        inputs[i] = c->in[i].dtype == GRAFT_SEQUENCE ? (graft_tensor){.shape = GRAFT_UNKNOWN_SHAPE}
                                                     : c->in[i];
    if (inputs) graft_infer_subgraph(c, a->body, inputs);
    for (int i = 0; i < c->n_out; i++)
        graft_declare_output(c, i, GRAFT_SEQUENCE, graft_shape_of_rank(1));
    return graft_ctx_status(c->cx);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    size_t count = graft_tensor_count(&c->in[0]);
    graft_tensor *inputs = graft_scratch(c->cx, (size_t)c->n_in, sizeof *inputs);
    for (int i = 1; i < c->n_in; i++)
        GRAFT_REQUIRE(c->cx,
                      c->in[i].dtype != GRAFT_SEQUENCE || graft_tensor_count(&c->in[i]) == count,
                      "the sequences have the different lengths %zu and %zu", count,
                      graft_tensor_count(&c->in[i]));
    for (int i = 0; i < c->n_out; i++)
        GRAFT_TRY(graft_allocate_output(c, i, GRAFT_SEQUENCE, c->in[0].shape));
    for (size_t item = 0; item < count && graft_check_cancel(c->cx) == GRAFT_OK; item++) {
        const graft_tensor *outputs;
        GRAFT_TRY(graft_ctx_status(c->cx));
        for (int i = 0; i < c->n_in; i++)
            inputs[i] = c->in[i].dtype == GRAFT_SEQUENCE ? *graft_items(&c->in[i])[item] : c->in[i];
        if (graft_run_graph(c, a->body, inputs, &outputs) != GRAFT_OK)
            return graft_annotate(c->cx, "element %zu", item);
        for (int i = 0; i < c->n_out; i++)
            if (c->out[i].data)
                graft_items(&c->out[i])[item] = graft_tensor_box(c->cx, &outputs[i]);
    }
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_sequence_map[] = {
    {"SequenceMap",
     GRAFT_PORTS({"input_sequence", GRAFT_TYPE(GRAFT_SEQUENCE)},
                 {"additional_inputs", GRAFT_ANY | GRAFT_VARIADIC | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"out_sequence", GRAFT_TYPE(GRAFT_SEQUENCE) | GRAFT_VARIADIC}), fields, infer,
     reference, .flags = GRAFT_CONTROL_FLAGS},
    {0}};
