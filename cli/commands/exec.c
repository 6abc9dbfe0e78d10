/* graft exec: runs a program with graft in ONNX Runtime's place. Only its environment is changed.
 */
#include "support/session.h"
#include "support/text.h"
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 }; /* as in a shell */

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static void prepend(cli *app, const char *variable, const char *separator, const char *item) {
    const char *old = getenv(variable);
    setenv(variable, old && *old ? cli_format(app, "%s%s%s", item, separator, old) : item, 1);
}

/* The loader cuts its list at spaces and colons, and has no way to quote one. */
static bool offer_library(cli *app) {
    const char *folder = cli_format(app, "%s/onnxruntime", cli_plugin_folder(app));
    const char *redirect = cli_format(app, "%s/libgraft_redirect.so", folder);
    if (!exists(redirect)) return false;
    bool has_space = strchr(folder, ' ');
    if (has_space) prepend(app, "LD_LIBRARY_PATH", ":", folder);
    prepend(app, "LD_PRELOAD", ":", has_space ? "libgraft_redirect.so" : redirect);
    return true;
}

/* The package is in the build tree, or around the command in a wheel. */
static bool offer_package(cli *app) {
    static const char *const places[] = {"python/graft/standin", "../standin"};
    for (size_t i = 0; i < GRAFT_LEN(places); i++) {
        const char *folder = cli_format(app, "%s/%s", cli_own_folder(app), places[i]);
        if (!exists(cli_format(app, "%s/onnxruntime/__init__.py", folder))) continue;
        prepend(app, "PYTHONPATH", ":", folder);
        return true;
    }
    return false;
}

/* An env is made only to check the options. They come last, so that they win. */
static graft_status offer_options(cli *app) {
    graft_env *env = cli_create_env(app, NULL);
    if (!env) return app->cx->status;
    graft_env_free(env);
    const char *list = getenv("GRAFT_OPTIONS"), *item;
    for (size_t i = 0; (item = cli_nth_value(app, "set", i)); i++)
        list = cli_join(app, list ? list : "", ",", item);
    if (list) setenv("GRAFT_OPTIONS", list, 1);
    return app->cx->status;
}

static volatile sig_atomic_t child;

/* What a terminal sends reaches the child by itself. */
static void pass_on(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_code == SI_USER) kill(child, number);
}

static graft_status run_program(cli *app) {
    pid_t started;
    int fault = posix_spawnp(&started, app->operands[0], NULL, NULL, app->operands, environ);
    if (fault) {
        app->exit_status = fault == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        return graft_fail(app->cx, GRAFT_IO, "%s: %s", app->operands[0], strerror(fault));
    }
    child = started;
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < GRAFT_LEN(passed); i++) sigaction(passed[i], &action, NULL);
    int end;
    if (waitpid(started, &end, 0) < 0)
        return graft_fail(app->cx, GRAFT_IO, "%s: %s", app->operands[0], strerror(errno));
    app->exit_status = WIFEXITED(end) ? WEXITSTATUS(end) : EXIT_SIGNALLED + WTERMSIG(end);
    return GRAFT_OK;
}

static graft_status exec(cli *app) {
    GRAFT_TRY(offer_options(app));
    GRAFT_REQUIRE(app->cx, cli_own_folder(app), "the command cannot tell where it is installed");
    bool has_library = offer_library(app), has_package = offer_package(app);
    if (!has_library && !has_package)
        return graft_fail(app->cx, GRAFT_UNSUPPORTED,
                          "this build has no stand-in for ONNX Runtime; 'make stand-in' adds it");

    /* Each stand-in creates this file when it opens a model. */
    const char *base = getenv("TMPDIR");
    char *folder = (char *)cli_format(app, "%s/graft-XXXXXX", base && *base ? base : "/tmp");
    if (!mkdtemp(folder)) return graft_fail(app->cx, GRAFT_IO, "%s: %s", folder, strerror(errno));
    const char *mark = cli_format(app, "%s/called", folder);
    setenv("GRAFT_EXEC_MARK", mark, 1);

    graft_status status = run_program(app);
    bool was_called = unlink(mark) == 0;
    rmdir(folder);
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
