#include "report/summary.h"
#include "onnx/model.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

typedef struct tally {
    const char *op;
    size_t count;
} tally;

/* Of the ONNX model, with its subgraphs and functions. */
typedef struct census {
    GRAFT_LIST(tally *) ops; /* the commonest first */
    size_t nodes;
    double parameters, bytes;
} census;

static void count_data(census *c, const graft_onnx_data *data) {
    if (!data) return;
    double count = (double)graft_tensor_count(&data->tensor);
    c->parameters += count;
    c->bytes += count * graft_dtype_bits(data->tensor.dtype) / 8;
}

static void count_node(cli *app, census *c, graft_table *by_op, const graft_onnx_op *op) {
    for (size_t i = 0; i < op->attrs.len; i++)
        if (op->attrs.at[i].type == GRAFT_ONNX_TENSOR && !op->attrs.at[i].ref)
            count_data(c, op->attrs.at[i].as.data);
    tally *t = graft_table_get(by_op, op->op_type);
    if (!t && (t = CLI_NEW(app, tally, 1)) && CLI_PUSH(app, c->ops, t) == GRAFT_OK)
        graft_table_put(app->cx, &app->arena, by_op, op->op_type, t);
    if (t) *t = (tally){op->op_type, t->count + 1};
    c->nodes++;
}

static int commonest_first(const void *left, const void *right) {
    const tally *a = *(tally *const *)left, *b = *(tally *const *)right;
    return a->count == b->count ? strcmp(a->op, b->op) : a->count < b->count ? 1 : -1;
}

static census take_census(cli *app, const graft_onnx_model *model) {
    census c = {0};
    graft_table by_op = {0};
    for (size_t b = 0; b < model->bodies.len; b++) {
        const graft_onnx_body *body = model->bodies.at[b];
        for (size_t i = 0; i < body->symbols.len; i++)
            count_data(&c, body->symbols.at[i]->initializer);
        for (size_t i = 0; i < body->nodes.len; i++) count_node(app, &c, &by_op, body->nodes.at[i]);
    }
    if (c.ops.len) qsort((void *)c.ops.at, c.ops.len, sizeof(tally *), commonest_first);
    return c;
}

typedef const graft_info *port_fn(const graft_model *model, size_t index);

static void print_ports(const cli_session *s, const char *title, port_fn *port) {
    const graft_info *info;
    for (size_t i = 0; (info = port(s->model, i)); i++)
        printf("%-11s %s: %s\n", title, cli_printable(s->app, info->name),
               cli_declared_text(s->app, info));
}

static void print_source(cli *app, const graft_onnx_model *model) {
    enum { MOST_OPERATORS = 8 };
    const char *opsets = "", *ops = "";
    for (size_t i = 0; i < model->opsets.list.len; i++) {
        const graft_onnx_opset_import *opset = model->opsets.list.at[i];
        opsets =
            cli_join(app, opsets, ", ", cli_format(app, "%s %d", opset->domain, opset->version));
    }
    census c = take_census(app, model);
    for (size_t i = 0; i < GRAFT_MIN(c.ops.len, MOST_OPERATORS); i++)
        ops = cli_join(app, ops, ", ",
                       cli_format(app, "%zu %s", c.ops.at[i]->count, c.ops.at[i]->op));
    printf("opsets      %s\n", cli_printable(app, opsets));
    if (*model->producer)
        printf("producer    %s %s\n", cli_printable(app, model->producer),
               cli_printable(app, model->producer_version));
    printf("nodes       %zu%s%s%s\n", c.nodes, c.nodes ? ": " : "", cli_printable(app, ops),
           c.ops.len > MOST_OPERATORS ? ", ..." : "");
    printf("parameters  %s, in %s\n", cli_amount_text(app, c.parameters),
           cli_bytes_text(app, c.bytes));
}

void cli_print_summary(const cli_session *s, const cli_plan *plan) {
    cli *app = s->app;
    print_ports(s, "input", graft_model_input);
    print_ports(s, "output", graft_model_output);
    print_source(app, graft_model_source(s->model));
    if (!plan) return;
    const char *bound = plan->partial ? "at least " : "";
    printf("operations  %s%s, in %s\n", bound, cli_amount_text(app, plan->flops),
           cli_plural(app, plan->n_steps, "step"));
    printf("memory      %s%s of arena and %s of results, beside the parameters\n", bound,
           cli_bytes_text(app, (double)plan->arena_bytes),
           cli_bytes_text(app, (double)plan->output_bytes));
}

static json_t *ports_json(const cli_session *s, port_fn *port) {
    json_t *ports = json_array();
    const graft_info *info;
    for (size_t i = 0; (info = port(s->model, i)); i++) {
        json_t *shape = info->shape.rank < 0 ? json_null() : json_array();
        for (int d = 0; d < info->shape.rank; d++)
            json_array_append_new(shape, info->shape.dims[d] < 0
                                             ? cli_json_text(s->app, info->dim_names[d])
                                             : json_integer(info->shape.dims[d]));
        json_array_append_new(ports,
                              json_pack("{so so so}", "name", cli_json_text(s->app, info->name),
                                        "type", cli_json_text(s->app, info->type), "shape", shape));
    }
    return ports;
}

json_t *cli_summary_json(const cli_session *s, const cli_plan *plan) {
    cli *app = s->app;
    const graft_onnx_model *model = graft_model_source(s->model);
    census c = take_census(app, model);
    json_t *opsets = json_object(), *ops = json_object();
    for (size_t i = 0; i < model->opsets.list.len; i++)
        json_object_set_new(opsets, cli_utf8(app, model->opsets.list.at[i]->domain),
                            json_integer(model->opsets.list.at[i]->version));
    for (size_t i = 0; i < c.ops.len; i++)
        json_object_set_new(ops, cli_utf8(app, c.ops.at[i]->op),
                            json_integer((json_int_t)c.ops.at[i]->count));
    json_t *json =
        json_pack("{so so so so sI sI}", "inputs", ports_json(s, graft_model_input), "outputs",
                  ports_json(s, graft_model_output), "opsets", opsets, "operators", ops,
                  "parameters", (json_int_t)c.parameters, "parameter_bytes", (json_int_t)c.bytes);
    if (plan)
        json_object_update_new(json,
                               json_pack("{sf sI sb}", "flops", plan->flops, "arena_bytes",
                                         (json_int_t)plan->arena_bytes, "partial", plan->partial));
    return json;
}
