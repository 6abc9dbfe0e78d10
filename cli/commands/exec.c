/* graft exec: runs a program with graft in ONNX Runtime's place. Only its environment is changed.
 */
#include "base/os/file.h"
#include "base/os/program.h"
#include "support/files.h"
#include "support/session.h"
#include "support/text.h"
#include <errno.h>
#include <string.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as in a shell */

/* The package is in the build tree, or around the command in a wheel. */
static bool offer_package(cli *app) {
    static const char *const places[] = {"python/graft/standin", "../standin"};
    for (size_t i = 0; i < GRAFT_LEN(places); i++) {
        const char *folder = cli_format(app, "%s/%s", cli_own_folder(app), places[i]);
        if (!cli_exists(cli_format(app, "%s/onnxruntime/__init__.py", folder))) continue;
        graft_prepend_path(app->cx, "PYTHONPATH", folder);
        return true;
    }
    return false;
}

/* An env is made only to check the options. They come last, so that they win. */
static graft_status offer_options(cli *app) {
    graft_env *env = cli_create_env(app, NULL);
    if (!env) return app->cx->status;
    graft_env_free(env);
    const char *list = graft_get_variable(app->cx, "GRAFT_OPTIONS"), *item;
    for (size_t i = 0; (item = cli_nth_value(app, "set", i)); i++)
        list = cli_join(app, list ? list : "", ",", item);
    if (list) graft_set_variable("GRAFT_OPTIONS", list);
    return app->cx->status;
}

static graft_status run_program(cli *app) {
    int fault = graft_run_program(app->operands, &app->exit_status);
    if (!fault) return GRAFT_OK;
    app->exit_status = fault == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return graft_fail(app->cx, GRAFT_IO, "%s: %s", app->operands[0], strerror(fault));
}

static graft_status exec(cli *app) {
    GRAFT_TRY(offer_options(app));
    GRAFT_REQUIRE(app->cx, cli_own_folder(app), "the command cannot tell where it is installed");
    const char *library = cli_format(app, "%s/onnxruntime", cli_plugin_folder(app));
    bool has_library = graft_offer_stand_in(app->cx, library), has_package = offer_package(app);
    if (!has_library && !has_package)
        return graft_fail(app->cx, GRAFT_UNSUPPORTED,
                          "this build has no stand-in for ONNX Runtime; 'make stand-in' adds it");

    /* Each stand-in creates this file when it opens a model. */
    const char *folder = graft_make_temporary_folder(app->cx);
    if (!folder) return app->cx->status;
    const char *mark = cli_format(app, "%s/called", folder);
    graft_set_variable("GRAFT_EXEC_MARK", mark);

    graft_status status = run_program(app);
    bool was_called = graft_remove(mark);
    graft_remove(folder);
    if (status == GRAFT_OK && !was_called)
        cli_note("%s never called graft: it opened no model, or has ONNX Runtime linked in%s",
                 app->operands[0],
                 !has_library   ? ", or needs the C library, which 'make stand-in' adds"
                 : !has_package ? ", or is in Python and needs the graft command of the wheel"
                                : "");
    return status;
}

static const cli_option options[] = {
    {"set", "OPTION=VALUE", .help = "set an option for every model; may be repeated"}, {0}};

const cli_command cli_command_exec = {
    .name = "exec",
    .operands = "PROGRAM...",
    .summary = "Run a program, unchanged, with graft in the place of ONNX Runtime",
    .example = "graft exec --set skip_padding=1 -- python embed.py",
    .options = CLI_OPTIONS(options),
    .passes_options_on = true,
    .run = exec};
