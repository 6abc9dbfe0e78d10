/* graft compile: writes the compiled model. */
#include "base/os/file.h"
#include "base/os/program.h"
#include "commands/atc.h"
#include "formats/image.h"
#include "support/calibrate.h"
#include "support/progress.h"
#include "support/text.h"
#include <string.h>

static graft_status write_model(cli *app, graft_env *env, const char *model, const char *path) {
    cli_progress progress = cli_begin_progress();
    graft_env_on_progress(env, cli_show_progress, &progress);
    graft_survive_size_limit();
    graft_error error;
    graft_status status = graft_compile(env, model, path, &error);
    cli_end_progress(&progress);
    if (status == GRAFT_OK)
        printf("%s: %s\n", path, cli_bytes_text(app, (double)graft_file_size(path)));
    return cli_adopt(app, status, &error);
}

static const char *output_path(cli *app) {
    const char *stem = cli_value(app, "output");
    if (!stem || cli_flag(app, "file")) return cli_value(app, "file");
    return cli_has_extension(stem, ".graft") ? stem : cli_format(app, "%s.graft", stem);
}

static graft_status compile_source(cli *app, cli_source *source) {
    const char *path = output_path(app), *mode = cli_value(app, "mode"),
               *log = cli_value(app, "log");
    const char *report = cli_value(app, "check_report"), *shapes = "", *shape;
    bool only_check = mode && strcmp(mode, "3") == 0;
    cli_settings settings = {0};
    GRAFT_TRY(cli_translate_atc(app, source, &settings));
    if (!path && !only_check) return cli_misuse(app, "compile needs -o FILE");
    GRAFT_TRY(cli_calibrate(app, source->path, &settings));
    for (size_t i = 0; (shape = cli_nth_value(app, "prepare", i)); i++)
        shapes = cli_join(app, shapes, "|", shape);
    if (*shapes) GRAFT_TRY(CLI_PUSH(app, settings, (graft_pair){"prepare_shapes", shapes}));
    GRAFT_TRY(CLI_PUSH(app, settings, (graft_pair){0}));

    graft_env *env = cli_create_env(app, settings.at);
    if (!env) return app->cx->status;
    if (log && strcmp(log, "error") == 0) graft_env_on_warning(env, NULL, NULL);
    if (only_check || report)
        cli_write_check_report(app, env, source, report ? report : "check_result.json");
    if (!only_check && app->cx->status == GRAFT_OK) write_model(app, env, source->path, path);
    graft_env_free(env);
    return app->cx->status;
}

static graft_status compile(cli *app) {
    cli_source source = {.path = app->n_operands ? app->operands[0] : cli_value(app, "model")};
    if (!source.path || (app->n_operands && cli_flag(app, "model")))
        return cli_misuse(app, "compile needs one MODEL");
    graft_status status = compile_source(app, &source);
    cli_close_source(&source);
    return status;
}

static const cli_option options[] = {
    {"file", "FILE", "where to write the compiled model", .letter = 'o'},
    {"prepare", "SHAPES", .help = "input shapes to plan for as the file opens; may be repeated"},
    {"outputs", "NAMES", "the outputs, which may be inner tensors: \"a;b\"", .setting = "outputs"},
    {0}};

const cli_command cli_command_compile = {
    .name = "compile",
    .operands = "[MODEL]",
    .summary = "Write a compiled model, which opens at once",
    .example = "graft compile model.onnx -o model.graft --prepare images:1,3,640,640",
    .options = CLI_OPTIONS(options, cli_calibrate_options, cli_image_options, cli_model_options,
                           cli_env_options, cli_atc_options),
    .run = compile};
