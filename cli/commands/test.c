/* graft test: folders in ONNX's test-data layout. */
#include "formats/json.h"
#include "report/difference.h"
#include "support/files.h"
#include "support/inputs.h"
#include "support/text.h"

static const cli_tolerance onnx_tolerance = {1e-3, 1e-7};

/* The command line decides, then the folder's data.json, then ONNX's default. */
static graft_status read_tolerance(cli *app, const char *folder, cli_tolerance *t) {
    *t = onnx_tolerance;
    const char *path = cli_format(app, "%s/data.json", folder);
    if (cli_exists(path)) {
        json_t *data = cli_read_json(app, path);
        if (!data) return app->cx->status;
        json_error_t error;
        bool read = json_unpack_ex(data, &error, 0, "{s?F s?F}", "rtol", &t->relative, "atol",
                                   &t->absolute) == 0;
        json_decref(data);
        GRAFT_REQUIRE(app->cx, read, "data.json: %s", error.text);
    }
    *t =
        (cli_tolerance){cli_number(app, "rtol", t->relative), cli_number(app, "atol", t->absolute)};
    return GRAFT_OK;
}

/* Files feed the inputs in order. Those past the last override the initializers that they name. */
static graft_status read_inputs(const cli_session *s, const char *folder, cli_tensors *inputs) {
    cli *app = s->app;
    for (size_t i = 0;; i++) {
        const char *path = cli_format(app, "%s/input_%zu.pb", folder, i);
        const graft_info *info = graft_model_input(s->model, i);
        if (!info && !cli_exists(path)) return GRAFT_OK;
        cli_named value;
        GRAFT_TRY(cli_read_value(app, path, info, &value));
        if (info) value.name = info->name;
        GRAFT_TRY(CLI_PUSH(app, *inputs, value));
    }
}

static graft_status test_data_set(cli_session *s, const char *folder, cli_tolerance t) {
    cli *app = s->app;
    cli_tensors inputs = {0};
    GRAFT_TRY(read_inputs(s, folder, &inputs));
    GRAFT_TRY(cli_set_inputs(s, &inputs));
    GRAFT_TRY(cli_run(s, NULL));
    size_t count = graft_model_output_count(s->model);
    GRAFT_REQUIRE(app->cx, !cli_exists(cli_format(app, "%s/output_%zu.pb", folder, count)),
                  "expects more outputs than the model's %zu", count);
    for (size_t i = 0; i < count; i++) {
        const graft_info *info = graft_model_output(s->model, i);
        cli_named want;
        GRAFT_TRY(cli_read_value(app, cli_format(app, "%s/output_%zu.pb", folder, i), info, &want));
        cli_tolerance own = t;
        if (want.tensor.dtype == GRAFT_BF16 && t.relative == onnx_tolerance.relative)
            own.relative = 0x1p-6; /* two steps of the type, as in the runner of onnx 1.24 */
        if (cli_match(app, graft_runner_output(s->runner, i), &want.tensor, own) != GRAFT_OK)
            return graft_annotate(app->cx, "output '%s'", info->name);
    }
    for (size_t i = graft_model_input_count(s->model); i < inputs.len; i++)
        graft_runner_set_input(s->runner, inputs.at[i].name, NULL, NULL);
    return GRAFT_OK;
}

static graft_status test_folder(cli *app, const char *folder) {
    cli_tolerance t;
    cli_names sets = {0};
    GRAFT_TRY(cli_list_folder(app, folder, "test_data_set_*", &sets));
    GRAFT_REQUIRE(app->cx, sets.len > 0, "holds no test_data_set_0");
    GRAFT_TRY(read_tolerance(app, folder, &t));

    const char *model = cli_format(app, "%s/model.onnx", folder);
    const char *compiled = cli_format(app, "%s/model.graft", folder);
    cli_session s;
    cli_open(app, !cli_exists(model) && cli_exists(compiled) ? compiled : model, NULL, &s);
    for (size_t i = 0; i < sets.len && app->cx->status == GRAFT_OK; i++)
        if (test_data_set(&s, cli_format(app, "%s/%s", folder, sets.at[i]), t) != GRAFT_OK)
            graft_annotate(app->cx, "%s", sets.at[i]);
    cli_close(&s);
    return app->cx->status;
}

static graft_status test(cli *app) {
    graft_env *env = cli_create_env(app, NULL); /* a bad option or plugin is no folder's failure */
    if (!env) return app->cx->status;
    graft_env_free(env);
    int failed = 0;
    for (int i = 0; i < app->n_operands; i++) {
        graft_mark mark = graft_arena_mark(&app->arena);
        test_folder(app, app->operands[i]);
        if (app->misused) return app->cx->status;
        graft_error error;
        if (graft_take_error(app->cx, &error) != GRAFT_OK) {
            printf("FAIL %s: %s\n", app->operands[i], error.message);
            failed++;
        } else if (cli_flag(app, "verbose")) {
            printf("ok   %s\n", app->operands[i]);
        }
        fflush(stdout);
        graft_arena_rewind(&app->arena, mark);
    }
    printf("%d passed, %d failed\n", app->n_operands - failed, failed);
    app->check_failed = failed > 0;
    return GRAFT_OK;
}

static const cli_option options[] = {
    {"rtol", "R", .help = "relative tolerance (default: data.json's, or 1e-3)"},
    {"atol", "A", .help = "absolute tolerance (default: data.json's, or 1e-7)"},
    {"verbose", NULL, "list the folders that pass too", .letter = 'v'},
    {0}};

const cli_command cli_command_test = {
    .name = "test",
    .operands = "DIR...",
    .summary = "Run folders in ONNX's test-data layout and check their outputs",
    .example = "graft test onnx/backend/test/data/node/test_conv*",
    .options = CLI_OPTIONS(options, cli_model_options, cli_env_options),
    .run = test};
