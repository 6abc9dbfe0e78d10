/* graft test: folders in ONNX's test-data layout. */
#include "base/tensor.h"
#include "files.h"
#include "inputs.h"
#include "json.h"
#include "text.h"
#include <math.h>
#include <string.h>

typedef struct tolerance {
    double relative, absolute;
} tolerance;

static const tolerance onnx_tolerance = {1e-3, 1e-7};

static bool is_close(double got, double want, tolerance t) {
    if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
    if (isinf(got) || isinf(want)) return got == want;
    return fabs(got - want) <= t.absolute + t.relative * fabs(want);
}

static bool element_matches(const graft_tensor *got, const graft_tensor *want, size_t i,
                            tolerance t) {
    if (got->dtype == GRAFT_STRING) {
        graft_string a = ((graft_string *)got->data)[i], b = ((graft_string *)want->data)[i];
        return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
    }
    if (graft_dtype_in(got->dtype, GRAFT_COMPLEX)) {
        graft_dtype part = got->dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64;
        graft_tensor a = {part, .data = got->data}, b = {part, .data = want->data};
        return is_close(graft_load(&a, 2 * i), graft_load(&b, 2 * i), t) &&
               is_close(graft_load(&a, 2 * i + 1), graft_load(&b, 2 * i + 1), t);
    }
    if (!graft_dtype_is_float(got->dtype)) return graft_load_int(got, i) == graft_load_int(want, i);
    return is_close(graft_load(got, i), graft_load(want, i), t);
}

/* NOLINTNEXTLINE(misc-no-recursion): containers nest no deeper than max_depth */
static graft_status match(cli *app, const graft_tensor *got, const graft_tensor *want,
                          tolerance t) {
    GRAFT_REQUIRE(app->cx,
                  got->dtype == want->dtype && graft_shape_equal(&got->shape, &want->shape),
                  "expected %s, got %s", cli_type_text(app, want), cli_type_text(app, got));
    size_t count = graft_tensor_count(got), wrong = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        if (!graft_dtype_in(got->dtype, GRAFT_CONTAINER)) {
            if (!element_matches(got, want, i, t) && wrong++ == 0) first = i;
        } else if (match(app, graft_items(got)[i], graft_items(want)[i], t) != GRAFT_OK) {
            return graft_annotate(app->cx, "item %zu", i);
        }
    }
    GRAFT_REQUIRE(app->cx, wrong == 0, "%zu of %zu values differ; at %s expected %s, got %s", wrong,
                  count, cli_position_text(app, &got->shape, first),
                  cli_element_text(app, want, first), cli_element_text(app, got, first));
    return GRAFT_OK;
}

/* The command line decides, then the folder's data.json, then ONNX's default. */
static graft_status read_tolerance(cli *app, const char *folder, tolerance *t) {
    *t = onnx_tolerance;
    const char *path = cli_format(app, "%s/data.json", folder);
    if (cli_exists(path)) {
        json_error_t error;
        json_t *data = json_load_file(path, 0, &error);
        bool read = data && json_unpack_ex(data, &error, 0, "{s?F s?F}", "rtol", &t->relative,
                                           "atol", &t->absolute) == 0;
        json_decref(data);
        GRAFT_REQUIRE(app->cx, read, "data.json: %s", error.text);
    }
    *t = (tolerance){cli_number(app, "rtol", t->relative), cli_number(app, "atol", t->absolute)};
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

static graft_status test_data_set(cli_session *s, const char *folder, tolerance t) {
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
        if (match(app, graft_runner_output(s->runner, i), &want.tensor, t) != GRAFT_OK)
            return graft_annotate(app->cx, "output '%s'", info->name);
    }
    for (size_t i = graft_model_input_count(s->model); i < inputs.len; i++)
        graft_runner_set_input(s->runner, inputs.at[i].name, NULL, NULL);
    return GRAFT_OK;
}

static graft_status test_folder(cli *app, const char *folder) {
    tolerance t;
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
