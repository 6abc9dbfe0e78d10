#include "ir/infer/site.h"
#include "ir/edit.h"

static graft_site *site_of(const graft_call *c) { return (graft_site *)c; }

graft_status graft_site_init(graft_site *site, graft_ctx *cx, graft_arena *arena,
                             const graft_node *node) {
    const graft_op *op = node->op;
    int in_ports = graft_port_count(op->inputs), out_ports = graft_port_count(op->outputs);
    int given = node->n_in;
    while (given && !graft_port_at(op->inputs, given - 1))
        given--; /* omitted, and past the ports */
    size_t n_in = (size_t)GRAFT_MAX(node->n_in, in_ports),
           n_out = (size_t)GRAFT_MAX(node->n_out, out_ports);
    graft_tensor *tensors = GRAFT_NEW(cx, arena, graft_tensor, n_in + n_out);
    if (!tensors) return GRAFT_NO_MEMORY;
    *site = (graft_site){
        .call = {cx, node->attrs, op->variant, tensors, tensors + n_in, given, node->n_out, NULL},
        .node = node,
        .arena = arena,
        .in = tensors,
        .kernel = op->reference,
        .kernel_name = "reference"};
    return GRAFT_OK;
}

graft_status graft_site_bind(graft_site *site, const graft_attr *attr, const graft_tensor *tensor) {
    graft_call *c = &site->call;
    const graft_node *node = site->node;
    if (c->attrs == node->attrs)
        c->attrs = graft_attrs_create(c->cx, site->arena, node->op, node->attrs);
    if (!c->attrs) return c->cx->status;
    graft_attr_value value;
    GRAFT_TRY(graft_attr_from_tensor(c->cx, site->arena, attr->name, attr->kind, tensor, &value));
    graft_attrs_store((void *)c->attrs, graft_find_field(node->op, attr->name), value);
    return GRAFT_OK;
}

/* What is known of a shape must not overflow either. */
static graft_status check_known_sizes(graft_ctx *cx, graft_shape shape) {
    size_t bytes;
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = GRAFT_MAX(shape.dims[i], 0);
    return shape.rank < 0 ? cx->status : graft_shape_bytes(cx, GRAFT_U8, &shape, &bytes);
}

static graft_status check_inputs(const graft_site *site) {
    const graft_call *c = &site->call;
    for (int i = 0; i < c->n_in; i++) {
        graft_dtype dtype = c->in[i].dtype;
        if (dtype == GRAFT_UNDEFINED) continue;
        if (site->symbolic) GRAFT_TRY(check_known_sizes(c->cx, c->in[i].shape));
        const graft_port *ports = site->node->op->inputs, *port = graft_port_at(ports, i);
        GRAFT_REQUIRE(c->cx, graft_dtype_in(dtype, port->mask), "input '%s' cannot be %s",
                      port->name, graft_dtype_name(dtype));
        GRAFT_REQUIRE(c->cx, !(port->mask & GRAFT_SAME_TYPE) || dtype == c->in[0].dtype,
                      "input %d ('%s') is %s, but input 0 ('%s') is %s", i, port->name,
                      graft_dtype_name(dtype), ports->name, graft_dtype_name(c->in[0].dtype));
    }
    return GRAFT_OK;
}

static bool is_dynamic(const graft_site *site, int output) {
    return site->dynamic && site->dynamic[output];
}

graft_status graft_site_infer(graft_site *site) {
    graft_call *c = &site->call;
    GRAFT_TRY(check_inputs(site));
    GRAFT_TRY(graft_first_error(c->cx, site->node->op->infer(c)));
    for (int i = 0; !site->symbolic && i < c->n_out; i++)
        GRAFT_REQUIRE(c->cx,
                      graft_present(&c->out[i]) || is_dynamic(site, i) ||
                          !graft_output_wanted(site->node, i),
                      "output %d cannot be had from these inputs and attributes", i);
    return GRAFT_OK;
}

static graft_status check_output_type(const graft_site *site, int index, graft_dtype dtype) {
    const graft_port *port = graft_port_at(site->node->op->outputs, index);
    GRAFT_REQUIRE(site->call.cx, graft_dtype_size(dtype) && graft_dtype_in(dtype, port->mask),
                  "output '%s' cannot be %s", port->name, graft_dtype_name(dtype));
    return GRAFT_OK;
}

static bool is_open(const graft_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] == GRAFT_UNKNOWN || graft_is_symbol(shape->dims[i])) return true;
    return shape->rank == GRAFT_UNKNOWN;
}

graft_status graft_declare_output(graft_call *c, int index, graft_dtype dtype, graft_shape shape) {
    graft_site *site = site_of(c);
    GRAFT_TRY(c->cx->status);
    if (!graft_output_wanted(site->node, index)) return GRAFT_OK;
    bool may_be_open = site->symbolic || (site->node->op->flags & GRAFT_OP_DYNAMIC);
    if (dtype != GRAFT_UNDEFINED || !may_be_open) GRAFT_TRY(check_output_type(site, index, dtype));
    GRAFT_REQUIRE(c->cx, shape.rank <= GRAFT_MAX_RANK, "rank %d is too high", shape.rank);
    c->out[index] = (graft_tensor){dtype, shape, NULL};

    size_t bytes;
    if (!may_be_open || (dtype != GRAFT_UNDEFINED && !is_open(&shape)))
        return graft_shape_bytes(c->cx, dtype, &shape, &bytes);
    if (!site->dynamic) site->dynamic = GRAFT_NEW(c->cx, site->arena, bool, (size_t)c->n_out);
    if (site->dynamic) site->dynamic[index] = true;
    return check_known_sizes(c->cx, shape);
}

graft_status graft_allocate_output(graft_call *c, int index, graft_dtype dtype, graft_shape shape) {
    graft_site *site = site_of(c);
    GRAFT_TRY(c->cx->status);
    if (!graft_output_wanted(site->node, index)) return GRAFT_OK;
    graft_tensor *out = &c->out[index];
    if (!is_dynamic(site, index)) {
        GRAFT_REQUIRE(c->cx, out->dtype == dtype && graft_shape_equal(&out->shape, &shape),
                      "output %d is not of the type and shape that were declared", index);
        return GRAFT_OK;
    }
    size_t bytes;
    GRAFT_TRY(check_output_type(site, index, dtype));
    GRAFT_TRY(graft_shape_bytes(c->cx, dtype, &shape, &bytes));
    *out = (graft_tensor){dtype, shape, site->host->allocate(site, index, bytes)};
    return c->cx->status;
}

graft_status graft_site_prepare(graft_site *site) {
    graft_kernel_fn *prepare = site->node->op->prepare;
    return prepare ? graft_first_error(site->call.cx, prepare(&site->call)) : GRAFT_OK;
}

bool graft_site_is_idle(const graft_site *site) {
    if (site->dynamic || (site->node->op->flags & GRAFT_OP_ALWAYS_RUNS)) return false;
    for (int i = 0; i < site->call.n_out; i++)
        if (graft_present(&site->call.out[i]) && graft_tensor_count(&site->call.out[i]))
            return false;
    return true;
}

graft_status graft_site_run(graft_site *site) {
    graft_call *c = &site->call;
    graft_mark mark = graft_arena_mark(&c->cx->scratch);
    for (int i = 0; site->dynamic && i < c->n_out; i++)
        if (site->dynamic[i]) c->out[i].data = NULL;
    graft_status status = site->kernel(c);
    if (c->cx->stop.heeded && atomic_exchange(&c->cx->stop.heeded, false))
        graft_check_cancel(c->cx);
    graft_arena_rewind(&c->cx->scratch, mark);
    if (status != GRAFT_OK || c->cx->status != GRAFT_OK) return graft_first_error(c->cx, status);
    for (int i = 0; site->dynamic && i < c->n_out; i++)
        GRAFT_REQUIRE(c->cx, !site->dynamic[i] || c->out[i].data,
                      "the kernel did not allocate output %d", i);
    return GRAFT_OK;
}

void *graft_plan_memory(graft_call *c, size_t count, size_t size) {
    return graft_arena_alloc(c->cx, site_of(c)->arena, count, size);
}

void *graft_use_kernel(graft_call *c, const char *name, graft_kernel_fn *kernel,
                       size_t state_size) {
    site_of(c)->kernel = kernel;
    site_of(c)->kernel_name = name;
    return c->state = graft_plan_memory(c, 1, state_size);
}

void graft_set_flops(graft_call *c, double flops) { site_of(c)->flops = flops; }

static void hint(graft_call *c, graft_hint_kind kind, int output, int input, size_t offset) {
    graft_site *site = site_of(c);
    if (input >= c->n_in || output >= c->n_out || is_dynamic(site, output) ||
        !graft_present(&c->in[input]) || !graft_present(&c->out[output]))
        return;
    graft_hint *h = graft_plan_memory(c, 1, sizeof *h);
    if (!h) return;
    *h = (graft_hint){kind, output, input, offset, site->hints};
    site->hints = h;
}

void graft_alias_output(graft_call *c, int output, int input, size_t offset) {
    hint(c, GRAFT_HINT_ALIAS, output, input, offset);
}

void graft_place_input(graft_call *c, int input, size_t offset) {
    hint(c, GRAFT_HINT_PLACE, 0, input, offset);
}

void graft_allow_in_place(graft_call *c, int output, int input) {
    hint(c, GRAFT_HINT_IN_PLACE, output, input, 0);
}

graft_status graft_run_graph(graft_call *c, const graft_graph *graph, const graft_tensor *inputs,
                             const graft_tensor **outputs) {
    graft_site *site = site_of(c);
    GRAFT_REQUIRE(c->cx, graph && graph->owner == site->node && site->host && site->host->run_graph,
                  "only a node's kernel can run its graph");
    return site->host->run_graph(site, graph, inputs, outputs);
}

uint64_t graft_next_draw(graft_call *c) {
    const graft_host *host = site_of(c)->host;
    return host->next_draw ? host->next_draw(site_of(c)) : 0;
}

graft_buffer *graft_node_memory(graft_call *c) {
    const graft_host *host = site_of(c)->host;
    return host->node_memory ? host->node_memory(site_of(c)) : NULL;
}

uint64_t graft_default_seed(const graft_call *c) {
    const graft_host *host = site_of(c)->host;
    return host->default_seed ? host->default_seed(site_of(c)) : 0;
}

const char *graft_input_name(const graft_call *c, int input) {
    return graft_port_at(((const graft_site *)c)->node->op->inputs, input)->name;
}
