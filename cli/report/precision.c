#include "report/precision.h"
#include "base/tensor.h"
#include "formats/json.h"
#include "ir/edit.h"
#include "report/difference.h"
#include "support/inputs.h"
#include "support/progress.h"
#include "support/text.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LAYERS_SHOWN = 10, LAYERS_SUGGESTED = 3 };

typedef struct layer {
    const char *name, *item; /* the second for a list in an option */
    double error;            /* of the worst output, with this layer alone quantised */
} layer;

typedef struct study {
    cli *app;
    const graft_options *options; /* of the quantised model */
    cli_settings settings;
    cli_tensors inputs, exact; /* `exact` are the outputs in float32 */
    GRAFT_LIST(layer) layers;
} study;

static bool is_quantized(const graft_node *node) {
    return graft_node_is(node, "PackedConvInteger") || graft_find_attr(node, "by_row") ||
           graft_find_attr(node, "rounds_x");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
static void find_layers(study *t, const graft_graph *graph) {
    cli *app = t->app;
    for (const graft_node *node = graph->first; node; node = node->next) {
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
            if (attr->kind == GRAFT_ATTR_GRAPH) find_layers(t, attr->as.graph);
        bool is_new = is_quantized(node) && node->origin && *node->origin->name;
        for (size_t i = 0; is_new && i < t->layers.len; i++)
            is_new = strcmp(t->layers.at[i].name, node->origin->name) != 0;
        if (!is_new) continue;
        const char *name = node->origin->name;
        (void)CLI_PUSH(app, t->layers, (layer){name, cli_item(app, name), 0});
    }
}

/* The length of the difference over that of the tensor. */
static double relative_error(const graft_tensor *got, const graft_tensor *want) {
    if (!graft_shape_equal(&got->shape, &want->shape)) return INFINITY;
    double difference = 0, size = 0;
    for (size_t i = 0, count = graft_tensor_count(want); i < count; i++) {
        double x = graft_load(got, i), y = graft_load(want, i);
        if (x != y && !(isnan(x) && isnan(y))) difference += (x - y) * (x - y);
        if (isfinite(y)) size += y * y;
    }
    return isnan(difference) ? INFINITY : difference ? sqrt(difference / size) : 0;
}

static bool is_number(const graft_tensor *tensor) {
    return graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES);
}

static double worst_error(const study *t, const cli_session *s) {
    double worst = 0;
    for (size_t i = 0; i < t->exact.len; i++)
        if (is_number(&t->exact.at[i].tensor))
            worst = fmax(worst,
                         relative_error(graft_runner_output(s->runner, i), &t->exact.at[i].tensor));
    return worst;
}

/* Opens the model with one more option, and runs it. Close the session in any case. */
static graft_status run_with(const study *t, graft_pair option, cli_session *s) {
    *s = (cli_session){.app = t->app};
    graft_pair *settings = CLI_NEW(t->app, graft_pair, t->settings.len + 2);
    if (!settings) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i < t->settings.len; i++) settings[i] = t->settings.at[i];
    settings[t->settings.len] = option;
    GRAFT_TRY(cli_open(t->app, t->app->operands[0], settings, s));
    GRAFT_TRY(cli_set_inputs(s, &t->inputs));
    return cli_run(s, NULL);
}

static graft_status run_in_float(study *t) {
    cli *app = t->app;
    cli_session s;
    run_with(t, (graft_pair){"precision", "f32"}, &s);
    for (size_t i = 0; app->cx->status == GRAFT_OK && i < graft_model_output_count(s.model); i++) {
        const char *name = cli_format(app, "%s", graft_model_output(s.model, i)->name);
        const graft_tensor *copy =
            graft_tensor_clone(app->cx, &app->arena, graft_runner_output(s.runner, i));
        if (copy) (void)CLI_PUSH(app, t->exact, (cli_named){name, *copy});
    }
    cli_close(&s);
    return graft_annotate(app->cx, "in float32");
}

/* The value of "keep_float" that adds the first `count` layers, but for `except`, to the user's. */
static const char *keeping(const study *t, size_t count, const layer *except) {
    const char *list = t->options->keep_float ? t->options->keep_float : "";
    for (const layer *l = t->layers.at; l < t->layers.at + count; l++)
        if (l != except) list = cli_join(t->app, list, ";", l->item);
    return list;
}

static double error_keeping(const study *t, size_t count, const layer *except) {
    graft_mark mark = graft_arena_mark(&t->app->arena);
    cli_session s;
    bool ran = run_with(t, (graft_pair){"keep_float", keeping(t, count, except)}, &s) == GRAFT_OK;
    double error = ran ? worst_error(t, &s) : NAN;
    cli_close(&s);
    graft_arena_rewind(&t->app->arena, mark);
    return error;
}

static int by_error(const void *a, const void *b) {
    const layer *x = a, *y = b;
    return x->error != y->error ? (x->error < y->error) - (x->error > y->error)
                                : strcmp(x->name, y->name);
}

static graft_status rank_layers(study *t) {
    cli_progress progress = cli_begin_progress();
    for (size_t i = 0; i < t->layers.len && t->app->cx->status == GRAFT_OK; i++) {
        cli_show_progress(&progress, "trying each layer alone", i, t->layers.len);
        t->layers.at[i].error = error_keeping(t, t->layers.len, &t->layers.at[i]);
    }
    cli_end_progress(&progress);
    if (t->layers.len) qsort(t->layers.at, t->layers.len, sizeof(layer), by_error);
    return t->app->cx->status;
}

static double cosine(const graft_tensor *got, const graft_tensor *want) {
    return graft_shape_equal(&got->shape, &want->shape) ? cli_measure(got, want).cosine : NAN;
}

static void print_report(const study *t, const cli_session *s) {
    cli *app = t->app;
    printf("%s beside float32, with %s quantised\n\n%10s %9s  output\n", t->options->precision,
           cli_plural(app, t->layers.len, "layer"), "error", "cosine");
    for (size_t i = 0; i < t->exact.len; i++) {
        const graft_tensor *got = graft_runner_output(s->runner, i), *want = &t->exact.at[i].tensor;
        if (is_number(want))
            printf("%10.3g %9.6f  %s\n", relative_error(got, want), cosine(got, want),
                   cli_printable(app, t->exact.at[i].name));
    }
    if (!t->layers.len) return;
    printf("\n%10s  with this layer alone quantised\n", "error");
    for (size_t i = 0; i < t->layers.len && (i < LAYERS_SHOWN || cli_flag(app, "all")); i++)
        printf("%10.3g  %s\n", t->layers.at[i].error, cli_printable(app, t->layers.at[i].name));
    size_t count = GRAFT_MIN(LAYERS_SUGGESTED, graft_ceil_div(t->layers.len, 4));
    printf("\nthe error is %.3g with --keep-float '%s'\n", error_keeping(t, count, NULL),
           cli_printable(app, keeping(t, count, NULL)));
}

static json_t *report_json(const study *t, const cli_session *s) {
    cli *app = t->app;
    json_t *outputs = json_array(), *layers = json_array();
    for (size_t i = 0; i < t->exact.len; i++) {
        const graft_tensor *got = graft_runner_output(s->runner, i), *want = &t->exact.at[i].tensor;
        if (!is_number(want)) continue;
        json_array_append_new(outputs, json_pack("{so so so}", "name",
                                                 cli_json_text(app, t->exact.at[i].name), "error",
                                                 cli_json_number(relative_error(got, want)),
                                                 "cosine", cli_json_number(cosine(got, want))));
    }
    for (size_t i = 0; i < t->layers.len; i++)
        json_array_append_new(layers,
                              json_pack("{so so}", "name", cli_json_text(app, t->layers.at[i].name),
                                        "error", cli_json_number(t->layers.at[i].error)));
    return json_pack("{sb ss so so}", "ok", !app->check_failed, "precision", t->options->precision,
                     "outputs", outputs, "layers", layers);
}

graft_status cli_report_precision(cli_session *s, cli_settings settings) {
    cli *app = s->app;
    study t = {app, graft_model_options(s->model), .settings = settings};
    double allowed = cli_number(app, "rtol", INFINITY);
    GRAFT_TRY(cli_gather_inputs(s, CLI_MAKE_UP_MISSING, &t.inputs));
    GRAFT_TRY(cli_set_inputs(s, &t.inputs));
    GRAFT_TRY(cli_run(s, NULL));
    GRAFT_TRY(run_in_float(&t));
    find_layers(&t, graft_model_graph(s->model));
    GRAFT_TRY(rank_layers(&t));
    app->check_failed = worst_error(&t, s) > allowed;
    if (cli_flag(app, "json")) return cli_write_json(app, report_json(&t, s), "-");
    print_report(&t, s);
    return app->cx->status;
}
