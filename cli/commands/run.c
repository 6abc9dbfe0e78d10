/* graft run: one run, with its outputs summarised and saved. */
#include "base/tensor.h"
#include "formats/json.h"
#include "formats/labels.h"
#include "support/cut.h"
#include "support/expected.h"
#include "support/inputs.h"
#include "support/text.h"
#include <math.h>

static const char *const formats[] = {"npy", "pb", NULL};

static void print_range(const graft_tensor *tensor) {
    size_t count = graft_tensor_count(tensor), nans = 0;
    double least = INFINITY, most = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) {
        double x = graft_load(tensor, i);
        nans += isnan(x) != 0;
        sum += isnan(x) ? 0 : x;
        least = fmin(least, x);
        most = fmax(most, x);
    }
    if (nans < count)
        printf("  min %g  max %g  mean %g", least, most, sum / (double)(count - nans));
    if (nans) printf("  NaN %zu", nans);
}

/* NOLINTNEXTLINE(misc-no-recursion): containers nest no deeper than max_depth */
static void print_summary(cli *app, const char *name, const graft_tensor *tensor, size_t shown) {
    size_t count = graft_tensor_count(tensor);
    printf("%s: %s", name, cli_type_text(app, tensor));
    if (count > 1 && graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES)) print_range(tensor);
    putchar('\n');
    for (size_t i = 0; i < GRAFT_MIN(count, shown); i++) {
        if (graft_dtype_in(tensor->dtype, GRAFT_CONTAINER))
            print_summary(app, cli_format(app, "%s[%zu]", name, i), graft_items(tensor)[i], shown);
        else
            printf("%s%s%s", i ? " " : "  ", cli_element_text(app, tensor, i),
                   i + 1 == count   ? "\n"
                   : i + 1 == shown ? " ...\n"
                                    : "");
    }
}

/* Files go by number, since a name from a model must not become a path. */
static graft_status save_outputs(const cli_session *s, const char *folder) {
    cli *app = s->app;
    const char *format = formats[cli_choice(app, "format", formats)];
    const char *list = cli_format(app, "%s/" CLI_NAMES_FILE, folder);
    GRAFT_TRY(cli_make_folder(app, folder));
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_output(s->model, i)); i++)
        GRAFT_TRY(cli_write_value(app, cli_format(app, "%s/output_%zu.%s", folder, i, format),
                                  info->name, graft_runner_output(s->runner, i)));
    if (!cli_flag(app, "tensors") && !cli_exists(list)) return GRAFT_OK;
    json_t *names = json_array();
    for (size_t i = 0; (info = graft_model_output(s->model, i)); i++)
        json_array_append_new(names, cli_json_text(app, info->name));
    return cli_write_json(app, names, list);
}

static graft_status run_and_show(cli_session *s) {
    cli *app = s->app;
    const char *labels_path = cli_value(app, "labels"), *folder = cli_value(app, "output");
    size_t shown = (size_t)cli_count(app, "show", 8);
    size_t top = (size_t)cli_count(app, "top", labels_path ? 5 : 0);
    cli_names labels = {0};
    graft_runner_set_deadline(s->runner, cli_number(app, "timeout", 0));
    if (labels_path) cli_read_labels(app, labels_path, &labels);
    GRAFT_TRY(app->cx->status);
    GRAFT_TRY(cli_run(s, NULL));
    if (graft_model_output_count(s->model) == 0) puts("the model has no outputs");
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_output(s->model, i)); i++) {
        const graft_tensor *output = graft_runner_output(s->runner, i);
        bool ranked = top && i == 0;
        print_summary(app, cli_printable(app, info->name), output, ranked ? 0 : shown);
        if (ranked) GRAFT_TRY(cli_print_top(app, output, top, &labels));
    }
    return folder ? save_outputs(s, folder) : GRAFT_OK;
}

static graft_status run(cli *app) {
    cli_choice(app, "format", formats);
    GRAFT_TRY(app->cx->status);
    cli_session s;
    if (cli_flag(app, "tensors"))
        cli_open_cut(app, &s);
    else if (cli_open(app, app->operands[0], NULL, &s) == GRAFT_OK)
        cli_feed(&s, CLI_REFUSE_MISSING);
    if (app->cx->status == GRAFT_OK) run_and_show(&s);
    cli_close(&s);
    return app->cx->status;
}

static const cli_option options[] = {
    {"output", "DIR", "write output_0.npy, output_1.npy, ... there", .letter = 'o'},
    {"format", "npy|pb", .help = "of the files that -o writes (default: npy)"},
    {"tensors", "NAMES", .help = "give these inner tensors instead: \"a,b\", or a pattern with *"},
    {"top", "N", .help = "print the N best classes of the first output"},
    {"labels", "FILE", .help = "their names: one a line, or a Hugging Face config.json"},
    {"show", "N", .help = "print this many values of each output (default: 8)"},
    {"timeout", "SECONDS", .help = "fail if the run takes longer"},
    {0}};

const cli_command cli_command_run = {
    .name = "run",
    .operands = "MODEL",
    .summary = "Run a model once, and print or save its outputs",
    .example = "graft run model.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o out",
    .options = CLI_OPTIONS(CLI_INPUT_OPTIONS, options, cli_model_options, cli_env_options),
    .run = run};
