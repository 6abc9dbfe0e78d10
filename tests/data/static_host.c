/* Hands a table to graft_register, then runs the model at argv[1] on [3, 4] and prints the result.
 * An env without the table must refuse that model, and no env takes the table twice. */
#include <graft/plugin.h>
#include <stdio.h>

static graft_status expand(const graft_node *node, graft_builder *b) {
    (void)node;
    return graft_yield(b, 0, GRAFT_APPLY(b, "Mul", graft_data(b, 0), graft_data(b, 0)));
}

static const graft_plugin plugins[] = {{"test::1::Square", .expand = expand}, {0}};
static const graft_library library = GRAFT_LIBRARY(plugins, NULL);

static graft_status run(graft_env *env, const char *path, graft_error *error) {
    graft_tensor x = {GRAFT_F32, {1, {2}}, (float[]){3, 4}};
    graft_model *model;
    graft_runner *runner;
    GRAFT_TRY(graft_model_open(env, path, &model, error));
    GRAFT_TRY(graft_runner_create(model, &runner, error));
    GRAFT_TRY(graft_runner_set_input(runner, "x0", &x, error));
    GRAFT_TRY(graft_runner_run(runner, error));
    const float *y = graft_runner_output(runner, 0)->data;
    printf("%g %g\n", y[0], y[1]);
    graft_runner_free(runner);
    graft_model_free(model);
    return GRAFT_OK;
}

int main(int argc, char **argv) {
    graft_env *taught, *plain;
    graft_error error;
    if (argc != 2 || graft_env_create(&taught, &error) || graft_env_create(&plain, &error))
        return 1;
    for (int i = 0; i < 2; i++)
        if (graft_register(taught, &library, &error)) puts(error.message);
    if (run(taught, argv[1], &error)) puts(error.message);
    if (run(plain, argv[1], &error)) puts(error.message);
    graft_env_free(taught);
    graft_env_free(plain);
    return 0;
}
