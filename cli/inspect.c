/* graft inspect: the graph at a stage of compilation. */
#include "inputs.h"
#include "ir/print.h"
#include "nodes.h"
#include "plan.h"
#include "text.h"

enum { OPTIMIZED, LOWERED, PLAN };
static const char *const stages[] = {"optimized", "lowered", "plan", NULL};

static void print_plan(cli *app, const cli_plan *plan) {
    for (size_t i = 0; i < plan->segments.len; i++) {
        const cli_segment *segment = &plan->segments.at[i];
        const graft_node *owner = segment->graph->owner;
        printf("segment %zu%s: %s, arena %s (%s alive at most)\n", i,
               owner ? cli_format(app, " inside '%s'", cli_printable(app, owner->name)) : "",
               cli_plural(app, segment->n_steps, "step"),
               cli_bytes_text(app, (double)segment->arena_bytes),
               cli_bytes_text(app, (double)segment->live_bytes));
        for (size_t k = 0; k < segment->n_steps; k++) {
            const cli_step *step = &segment->steps[k];
            printf("%5zu  %-20s %-24s %-26s %s\n", k, step->node->op->name, step->kernel,
                   step->output, cli_printable(app, step->node->name));
        }
    }
    if (plan->n_steps == 0) puts("no steps: every output is an input, a constant or a view of one");
}

static json_t *plan_json(cli *app, const cli_plan *plan) {
    json_t *steps = json_array();
    for (size_t i = 0; i < plan->segments.len; i++)
        for (size_t k = 0; k < plan->segments.at[i].n_steps; k++) {
            json_t *step = cli_step_json(app, &plan->segments.at[i].steps[k]);
            json_object_set_new(step, "segment", json_integer((json_int_t)i));
            json_array_append_new(steps, step);
        }
    return json_pack("{sI sI sf so}", "arena_bytes", (json_int_t)plan->arena_bytes, "output_bytes",
                     (json_int_t)plan->output_bytes, "flops", plan->flops, "steps", steps);
}

static graft_status show(cli_session *s) {
    cli *app = s->app;
    const graft_graph *graph = graft_model_graph(s->model);
    bool planned = cli_choice(app, "stage", stages) == PLAN;
    cli_plan plan = {0};
    if (planned) {
        GRAFT_TRY(cli_feed(s, CLI_MAKE_UP_MISSING));
        GRAFT_TRY(cli_make_plan(s, &plan));
    }
    if (cli_flag(app, "json"))
        return cli_write_json(app, planned ? plan_json(app, &plan) : cli_graph_json(app, graph),
                              "-");
    if (planned)
        print_plan(app, &plan);
    else
        graft_print_graph(stdout, graph);
    return GRAFT_OK;
}

static graft_status inspect(cli *app) {
    bool lowered = cli_choice(app, "stage", stages) == LOWERED;
    return cli_with_model(app, lowered ? CLI_SETTINGS({"optimize", "0"}) : NULL, show);
}

static const cli_option options[] = {
    {"stage", "STAGE", .help = "lowered, optimized (the default) or plan"},
    {"json", .help = "print JSON"},
    {0}};

const cli_command cli_command_inspect = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "Show what is in a model, and what graft makes of it",
    .example = "graft inspect model.onnx --stage plan --input-shape images:1,3,224,224",
    .options = CLI_OPTIONS(options, cli_input_options, cli_model_options, cli_env_options),
    .run = inspect};
