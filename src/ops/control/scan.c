/* The body takes the states and a slice of each scan input. It gives the next states and a row of
 * each scan output. BatchScan is Scan as opset 8 has it: once for each index of a leading axis. */
#include "ops/control/iterate.h"

typedef struct {
    const graft_graph *body;
    int64_t num_scan_inputs;
    graft_ints scan_input_axes, scan_input_directions, scan_output_axes, scan_output_directions;
    graft_ints declared_rows; /* see graft_stacks_infer_empty */
} attrs;
#define SHARED_FIELDS                                              \
    GRAFT_FIELD(attrs, body), GRAFT_FIELD(attrs, num_scan_inputs), \
        GRAFT_FIELD(attrs, declared_rows), GRAFT_FIELD(attrs, scan_input_directions)
static const graft_field batch_fields[] = {SHARED_FIELDS, {0}};
static const graft_field fields[] = {SHARED_FIELDS,
                                     GRAFT_FIELD(attrs, scan_input_axes),
                                     GRAFT_FIELD(attrs, scan_output_axes),
                                     GRAFT_FIELD(attrs, scan_output_directions),
                                     {0}};

typedef struct scan {
    graft_call *c;
    const attrs *a;
    bool batched;
    const graft_tensor *in; /* the states, then the scan inputs */
    int count, states, scans;
    int64_t batches, length;
    graft_tensor *inputs; /* of the body */
    char **slices;        /* by input: its data, with the scanned axis outermost in a batch */
    graft_stack *stacks;  /* by output of the body */
} scan;

static int64_t entry(graft_ints list, int index) { return list.len ? list.data[index] : 0; }

static graft_status check_list(graft_ctx *cx, graft_ints list, int count, const char *name) {
    GRAFT_REQUIRE(cx, list.len == 0 || list.len == (size_t)count, "'%s' has %zu values, not %d",
                  name, list.len, count);
    return GRAFT_OK;
}

/* Takes an axis out of a shape; all inputs must agree on its size. */
static void peel(graft_ctx *cx, graft_shape *shape, int64_t axis, int64_t *size) {
    if (shape->rank < 0) return;
    int at = graft_resolve_axis(cx, shape->rank, axis);
    if (graft_ctx_status(cx) != GRAFT_OK) return;
    if (graft_dims_differ(*size, shape->dims[at]))
        graft_fail(cx, GRAFT_INVALID, "the inputs have the different lengths %lld and %lld",
                   (long long)*size, (long long)shape->dims[at]);
    if (*size < 0) *size = shape->dims[at];
    *shape = graft_shape_without(shape, at);
}

static graft_status describe(graft_call *c, scan *s) {
    const attrs *a = c->attrs;
    graft_ctx *cx = c->cx;
    bool batched = c->variant;
    *s = (scan){c,
                a,
                batched,
                c->in + batched,
                c->n_in - batched,
                .batches = GRAFT_UNKNOWN,
                .length = GRAFT_UNKNOWN};
    GRAFT_REQUIRE(cx, a->num_scan_inputs > 0 && a->num_scan_inputs <= s->count,
                  "'num_scan_inputs' is %lld, with %d inputs", (long long)a->num_scan_inputs,
                  s->count);
    s->states = s->count - (int)a->num_scan_inputs;
    GRAFT_TRY(
        graft_check_body(c, a->body, "body", s->count, GRAFT_MAX(s->states, c->n_out), batched));
    s->scans = graft_graph_output_count(a->body) - s->states;
    GRAFT_TRY(check_list(cx, a->scan_input_axes, s->count - s->states, "scan_input_axes"));
    GRAFT_TRY(check_list(cx, a->scan_input_directions, s->count - s->states,
                         batched ? "directions" : "scan_input_directions"));
    GRAFT_TRY(check_list(cx, a->scan_output_axes, s->scans, "scan_output_axes"));
    GRAFT_TRY(check_list(cx, a->scan_output_directions, s->scans, "scan_output_directions"));
    s->inputs = graft_scratch(cx, (size_t)s->count, sizeof *s->inputs);
    for (int i = 0; s->inputs && i < s->count; i++) {
        graft_shape *shape = &s->inputs[i].shape;
        s->inputs[i] = s->in[i];
        if (batched) peel(cx, shape, 0, &s->batches);
        if (i >= s->states) peel(cx, shape, entry(a->scan_input_axes, i - s->states), &s->length);
    }
    return graft_ctx_status(cx);
}

static graft_status infer(graft_call *c) {
    scan s;
    GRAFT_TRY(describe(c, &s));
    const graft_tensor *outputs = graft_infer_carried(c, s.a->body, s.inputs, 0, 0, s.states);
    for (int i = 0; outputs && i < c->n_out; i++) {
        const graft_tensor *row = i < s.states ? &s.inputs[i] : &outputs[i];
        if (s.batched)
            graft_declare_output(c, i, row->dtype, GRAFT_UNKNOWN_SHAPE);
        else if (i < s.states)
            graft_declare_output(c, i, row->dtype, row->shape);
        else
            graft_declare_stack(c, i, row, entry(s.a->scan_output_axes, i - s.states), s.length);
    }
    return graft_ctx_status(c->cx);
}

/* The data of a scan input, with its scanned axis moved to the front. */
static char *slices_of(const scan *s, int index) {
    const graft_tensor *x = &s->in[index];
    graft_ctx *cx = s->c->cx;
    int axis =
        graft_resolve_axis(cx, x->shape.rank, entry(s->a->scan_input_axes, index - s->states));
    if (axis == 0 || graft_tensor_count(x) == 0) return x->data;
    int64_t outer = graft_shape_product(&x->shape, 0, axis);
    int64_t inner = graft_shape_product(&x->shape, axis + 1, x->shape.rank);
    graft_copy_axis axes[] = {
        {s->length, outer * inner, inner}, {outer, inner, s->length * inner}, {inner, 1, 1}};
    char *moved = graft_scratch(cx, graft_tensor_bytes(x), 1);
    if (moved) graft_copy_strided(cx, moved, x->data, graft_dtype_size(x->dtype), axes, 3);
    return moved;
}

static void point_at(graft_tensor *slice, char *slices, int64_t index) {
    size_t offset = (size_t)index * graft_tensor_bytes(slice);
    slice->data = offset ? slices + offset : slices;
}

/* Runs the body on the first `steps` slices from `first` on. */
static graft_status sweep(scan *s, int64_t first, int64_t steps) {
    graft_ctx *cx = s->c->cx;
    for (int64_t t = 0; t < steps; t++) {
        for (int i = s->states; i < s->count; i++) {
            bool backward = entry(s->a->scan_input_directions, i - s->states);
            point_at(&s->inputs[i], s->slices[i], first + (backward ? steps - 1 - t : t));
        }
        const graft_tensor *outputs;
        GRAFT_TRY(graft_check_cancel(cx));
        if (graft_run_graph(s->c, s->a->body, s->inputs, &outputs) != GRAFT_OK)
            return graft_annotate(cx, "iteration %lld", (long long)t);
        for (int k = s->states; k < s->states + s->scans; k++)
            GRAFT_TRY(graft_stack_put(cx, &s->stacks[k], first + t, &outputs[k]));
        for (int k = 0; k < s->states; k++) s->inputs[k] = outputs[k];
    }
    return GRAFT_OK;
}

static graft_status sweep_batches(scan *s) {
    graft_ctx *cx = s->c->cx;
    const graft_tensor *lengths = &s->c->in[0];
    GRAFT_REQUIRE(cx, !graft_present(lengths) || graft_tensor_count(lengths) == (size_t)s->batches,
                  "'sequence_lens' needs one length for each of %lld sequences",
                  (long long)s->batches);
    for (int k = 0; k < s->states; k++) s->stacks[k].row = s->inputs[k];
    for (int64_t b = 0; b < s->batches; b++) {
        int64_t steps = graft_present(lengths) ? graft_load_int(lengths, (size_t)b) : s->length;
        GRAFT_REQUIRE(cx, steps >= 0 && steps <= s->length, "sequence length %lld is out of range",
                      (long long)steps);
        for (int k = 0; k < s->states; k++) {
            s->inputs[k] = s->stacks[k].row;
            point_at(&s->inputs[k], s->in[k].data, b);
        }
        GRAFT_TRY(graft_check_cancel(cx));
        GRAFT_TRY(sweep(s, b * s->length, steps));
        for (int k = 0; k < s->states; k++)
            GRAFT_TRY(graft_stack_put(cx, &s->stacks[k], b, &s->inputs[k]));
    }
    return GRAFT_OK;
}

static graft_status run(scan *s) {
    const attrs *a = s->a;
    for (int i = s->states; i < s->count; i++) s->slices[i] = slices_of(s, i);
    GRAFT_TRY(graft_ctx_status(s->c->cx));
    GRAFT_TRY(s->batched ? sweep_batches(s) : sweep(s, 0, s->length));
    graft_stack *rows = s->stacks + s->states;
    graft_stacks_infer_empty(rows, s->scans, a->body, s->inputs, a->declared_rows);
    for (int k = 0; k < s->states; k++)
        GRAFT_TRY(s->batched ? graft_stack_give(s->c, k, &s->stacks[k], -1, s->batches, 0, false)
                             : graft_give_output(s->c, k, &s->inputs[k]));
    for (int k = 0; k < s->scans; k++)
        GRAFT_TRY(graft_stack_give(s->c, s->states + k, &rows[k], s->batches, s->length,
                                   entry(a->scan_output_axes, k),
                                   entry(a->scan_output_directions, k)));
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) {
    scan s;
    GRAFT_TRY(describe(c, &s));
    s.slices = GRAFT_NEW(c->cx, &c->cx->scratch, char *, (size_t)s.count);
    s.stacks = GRAFT_NEW(c->cx, &c->cx->scratch, graft_stack, (size_t)(s.states + s.scans));
    if (!s.slices || !s.stacks) return graft_ctx_status(c->cx);
    graft_status status = run(&s);
    graft_stacks_free(s.stacks, s.states + s.scans);
    return status;
}

#define INPUTS \
    { "initial_state_and_scan_inputs", GRAFT_ANY_TENSOR | GRAFT_VARIADIC }
#define OUTPUTS GRAFT_PORTS({"final_state_and_scan_outputs", GRAFT_ANY_TENSOR | GRAFT_VARIADIC})

const graft_op graft_ops_scan[] = {
    {"Scan", GRAFT_PORTS(INPUTS), OUTPUTS, fields, infer, reference, .flags = GRAFT_CONTROL_FLAGS},
    {"BatchScan", GRAFT_PORTS({"sequence_lens", GRAFT_INDEX | GRAFT_MAY_OMIT}, INPUTS), OUTPUTS,
     batch_fields, infer, reference, .variant = "batched", .flags = GRAFT_CONTROL_FLAGS},
    {0}};
