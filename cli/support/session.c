#include "support/session.h"
#include "base/os/file.h"
#include "base/os/program.h"
#include "passes/passes.h"
#include "support/files.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

const cli_option cli_env_options[] = {
    {"plugin", "LIB", .help = "add the operators of a shared library; may be repeated"}, {0}};

const cli_option cli_model_options[] = {
    {"threads", "N", "threads to run on (default: the cores available)", .setting = "threads"},
    {"optimize", "LEVEL", "-O0 runs the lowered graph on reference kernels", 'O', "optimize"},
    {"input-shape", "SHAPES", "fix open dimensions: \"a:1,3,224,224;b:1,128\"",
     .setting = "input_shape"},
    {"seed", "N", "for random operators and made-up inputs", .setting = "seed"},
    {"precision", "TYPE", "of products: f32 (the default), bf16, int8 or int4",
     .setting = "precision"},
    {"keep-float", "NODES", "layers that --precision leaves in float32: \"a;b\"",
     .setting = "keep_float"},
    {"disable-pass", "NAME", .help = "leave out an optimisation pass; may be repeated"},
    {"set", "OPTION=VALUE", .help = "set any option of the library; may be repeated"},
    {0}};

graft_status cli_adopt(cli *app, graft_status status, const graft_error *error) {
    return status == GRAFT_OK ? GRAFT_OK : graft_fail(app->cx, status, "%s", error->message);
}

static void print_warning(void *user, const char *message) {
    (void)user;
    fprintf(stderr, "graft: warning: %s\n", message);
}

static graft_status set(cli *app, graft_env *env, const char *option, const char *value) {
    graft_error error;
    if (graft_env_set(env, option, value, &error) == GRAFT_OK) return GRAFT_OK;
    return cli_misuse(app, "%s", error.message);
}

static graft_status apply(cli *app, graft_env *env, const cli_given *given) {
    const char *name = given->option->name, *value = given->value;
    graft_error error;
    if (given->option->setting) return set(app, env, given->option->setting, value);
    if (strcmp(name, "plugin") == 0)
        return cli_adopt(app, graft_env_load_plugin(env, value, &error), &error);
    if (strcmp(name, "set") != 0) return GRAFT_OK;
    const char *equals = strchr(value, '=');
    if (!equals) return cli_misuse(app, "--set takes OPTION=VALUE, not '%s'", value);
    return set(app, env, cli_format(app, "%.*s", (int)(equals - value), value), equals + 1);
}

static graft_status disable_passes(cli *app, graft_env *env, const char *list) {
    graft_error error;
    if (graft_env_set(env, "disable_passes", list, &error) == GRAFT_OK) return GRAFT_OK;
    const char *known = "", *pass;
    for (size_t i = 0; (pass = graft_pass_name(i)); i++) known = cli_join(app, known, ", ", pass);
    return cli_misuse(app, "%s; the passes are %s", error.message, known);
}

static graft_status configure(cli *app, graft_env *env, const graft_pair *settings) {
    graft_env_on_warning(env, print_warning, NULL);
    for (size_t i = 0; i < app->given.len; i++) GRAFT_TRY(apply(app, env, &app->given.at[i]));
    const char *disabled = "", *pass;
    for (size_t i = 0; (pass = cli_nth_value(app, "disable-pass", i)); i++)
        disabled = cli_join(app, disabled, ",", pass);
    if (*disabled) GRAFT_TRY(disable_passes(app, env, disabled));
    for (; settings && settings->key; settings++)
        GRAFT_TRY(set(app, env, settings->key, settings->value));
    return GRAFT_OK;
}

const char *cli_own_folder(cli *app) {
    return graft_real_folder(app->cx, graft_program_path(app->cx));
}

const char *cli_plugin_folder(cli *app) {
    const char *home = cli_own_folder(app);
    if (!home) return NULL;
    const char *folder = cli_format(app, "%s/plugins", home);
    return cli_exists(folder) ? folder : cli_format(app, "%s/%s", home, GRAFT_INSTALLED_PLUGINS);
}

/* The default options and the bundled plugins. NULL on failure. */
static graft_env *plain_env(cli *app) {
    graft_env *env;
    graft_error error;
    if (cli_adopt(app, graft_env_create(&env, &error), &error) != GRAFT_OK) return NULL;
    const char *folder = cli_plugin_folder(app);
    if (!folder || set(app, env, "bundled_plugins", folder) == GRAFT_OK) return env;
    graft_env_free(env);
    return NULL;
}

graft_env *cli_create_env(cli *app, const graft_pair *settings) {
    graft_env *env = plain_env(app);
    if (!env || configure(app, env, settings) == GRAFT_OK) return env;
    graft_env_free(env);
    return NULL;
}

/* Opens `path`, or else `bytes`, and frees the env. */
static graft_status open_with(graft_env *env, const char *path, graft_string bytes,
                              cli_session *s) {
    if (!env) return s->app->cx->status;
    graft_error error;
    graft_status status =
        path ? graft_model_open(env, path, &s->model, &error)
             : graft_model_open_memory(env, bytes.data, bytes.len, &s->model, &error);
    graft_env_free(env);
    if (status == GRAFT_OK) status = graft_runner_create(s->model, &s->runner, &error);
    return cli_adopt(s->app, status, &error);
}

graft_status cli_open(cli *app, const char *path, const graft_pair *settings, cli_session *s) {
    *s = (cli_session){.app = app};
    return open_with(cli_create_env(app, settings), path, (graft_string){0}, s);
}

graft_status cli_open_memory(cli *app, const void *bytes, size_t size, cli_session *s) {
    *s = (cli_session){.app = app};
    return open_with(plain_env(app), NULL, (graft_string){bytes, size}, s);
}

void cli_close(cli_session *s) {
    if (s->runner) graft_runner_free(s->runner);
    if (s->model) graft_model_free(s->model);
    s->runner = NULL;
    s->model = NULL;
}

graft_status cli_with_model(cli *app, const graft_pair *settings,
                            graft_status (*use)(cli_session *s)) {
    GRAFT_TRY(app->cx->status);
    cli_session s;
    graft_status status = cli_open(app, app->operands[0], settings, &s);
    if (status == GRAFT_OK) status = use(&s);
    cli_close(&s);
    return status;
}

static graft_status observed(cli_session *s, const graft_observer *observer,
                             graft_status (*call)(graft_runner *, graft_error *)) {
    graft_error error;
    if (observer) graft_runner_observe(s->runner, observer);
    cli_adopt(s->app, call(s->runner, &error), &error);
    if (observer) graft_runner_observe(s->runner, NULL);
    return s->app->cx->status;
}

graft_status cli_run(cli_session *s, const graft_observer *observer) {
    return observed(s, observer, graft_runner_run);
}

graft_status cli_prepare(cli_session *s, const graft_observer *observer) {
    return observed(s, observer, graft_runner_prepare);
}
