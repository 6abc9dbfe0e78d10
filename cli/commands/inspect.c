/* graft inspect: the graph at a stage of compilation. */
#include "ir/print.h"
#include "report/draw.h"
#include "report/nodes.h"
#include "report/summary.h"
#include "support/inputs.h"
#include "support/text.h"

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
    return json_pack("{sI sI sI sf so}", "arena_bytes", (json_int_t)plan->arena_bytes, "live_bytes",
                     (json_int_t)plan->live_bytes, "output_bytes", (json_int_t)plan->output_bytes,
                     "flops", plan->flops, "steps", steps);
}

/* The plan stage needs a plan. The others show one's totals if they can have it without a run. */
static graft_status find_plan(cli_session *s, bool needed, cli_plan *buffer,
                              const cli_plan **plan) {
    cli *app = s->app;
    if (cli_feed(s, needed ? CLI_MAKE_UP_MISSING : CLI_SKETCH_MISSING) == GRAFT_OK &&
        cli_make_plan(s, needed ? CLI_RUN_IF_NEEDED : CLI_NEVER_RUN, buffer) == GRAFT_OK)
        *plan = buffer;
    else if (!needed && !cli_flag(app, "input") && !app->misused)
        cli_note("there is no plan for made-up inputs: %s", cli_take_error(app));
    if (*plan && buffer->stopped) cli_note("the plan ends where the run did: %s", buffer->stopped);
    return app->cx->status;
}

static graft_status draw(cli *app, const graft_graph *graph, const cli_plan *plan) {
    return (cli_flag(app, "svg") ? cli_write_svg : cli_write_dot)(app, stdout, graph, plan);
}

static graft_status show(cli_session *s) {
    cli *app = s->app;
    const graft_graph *graph = graft_model_graph(s->model);
    bool planned = cli_choice(app, "stage", stages) == PLAN;
    bool drawn = cli_flag(app, "dot") || cli_flag(app, "svg");
    cli_plan buffer;
    const cli_plan *plan = NULL;
    if (planned || !drawn) GRAFT_TRY(find_plan(s, planned, &buffer, &plan));
    if (drawn) return draw(app, graph, plan);
    if (cli_flag(app, "json")) {
        json_t *json = planned ? plan_json(app, plan) : cli_graph_json(app, graph);
        json_object_set_new(json, "summary", cli_summary_json(s, plan));
        return cli_write_json(app, json, "-");
    }
    cli_print_summary(s, plan);
    if (cli_flag(app, "summary")) return GRAFT_OK;
    putchar('\n');
    if (planned)
        print_plan(app, plan);
    else
        graft_print_graph(stdout, graph);
    return GRAFT_OK;
}

static graft_status inspect(cli *app) {
    if (cli_flag(app, "summary") + cli_flag(app, "json") + cli_flag(app, "dot") +
            cli_flag(app, "svg") >
        1)
        return cli_misuse(app, "choose one of --summary, --json, --dot and --svg");
    bool lowered = cli_choice(app, "stage", stages) == LOWERED;
    return cli_with_model(app, lowered ? CLI_SETTINGS({"optimize", "0"}) : NULL, show);
}

static const cli_option options[] = {
    {"stage", "STAGE", .help = "lowered, optimized (the default) or plan"},
    {"summary", .help = "print the summary alone"},
    {"json", .help = "print JSON"},
    {"dot", .help = "print a drawing in Graphviz's language"},
    {"svg", .help = "print that drawing as SVG, through Graphviz"},
    {0}};

const cli_command cli_command_inspect = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "Show what is in a model, and what graft makes of it",
    .example = "graft inspect model.onnx --stage plan --input-shape images:1,3,224,224",
    .options = CLI_OPTIONS(options, CLI_INPUT_OPTIONS, cli_model_options, cli_env_options),
    .run = inspect};
