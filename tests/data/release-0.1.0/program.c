/* A program for release 0.1.0 that calls all of its graft.h.
 * Arguments: MODEL COMPILED PLUGIN... The model has an input x of 3 by 2 floats. */
#include <graft/graft.h>
#include <stdio.h>
#include <stdlib.h>

static graft_error error;

static void must(graft_status status) {
    if (status == GRAFT_OK) return;
    printf("status %d: %s\n", (int)status, error.message);
    exit(1);
}

static void warn(void *user, const char *message) { fprintf(user, "warning: %s\n", message); }

static void describe(const graft_model *model) {
    const graft_info *in = graft_model_input(model, 0);
    const char *key, *value;
    printf("%zu %s %s %s %zu %d %s %d -> %zu %s\n", graft_model_input_count(model), in->name,
           in->type, graft_dtype_name(in->dtype), graft_dtype_size(in->dtype), in->shape.rank,
           in->dim_names[0], (int)in->shape.dims[1], graft_model_output_count(model),
           graft_model_output(model, 0)->name);
    for (size_t i = 0; graft_model_metadata(model, i, &key, &value); i++)
        printf("%s=%s\n", key, value);
}

static void run(graft_model *model) {
    float room[6];
    graft_tensor x = {GRAFT_F32, {2, {3, 2}}, (float[]){1, 2, -3, -4, 0.5F, 0}};
    graft_runner *runner;
    must(graft_runner_create(model, &runner, &error));
    must(graft_runner_set_input(runner, "x", &x, &error));
    must(graft_runner_offer_output(runner, 0, room, sizeof room, &error));
    must(graft_runner_run(runner, &error));
    graft_runner_cancel(runner);
    graft_runner_trim(runner);
    graft_runner_set_deadline(runner, 600);
    must(graft_runner_bind_output(runner, 0, room, sizeof room, &error));
    must(graft_runner_run(runner, &error));
    const graft_tensor *y = graft_runner_output(runner, 0);
    printf("%zu", graft_tensor_bytes(y));
    for (size_t i = 0; i < graft_tensor_count(y); i++) printf(" %.9g", room[i]);
    printf("\n");
    graft_runner_free(runner);
    graft_model_free(model);
}

int main(int argc, char **argv) {
    static char bytes[1 << 16];
    graft_env *env;
    graft_model *model;
    FILE *file = argc > 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || !*graft_version()) return 2;
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    must(graft_env_create(&env, &error));
    graft_env_on_warning(env, warn, stdout);
    must(graft_env_set(env, "threads", "2", &error));
    for (int i = 3; i < argc; i++) must(graft_env_load_plugin(env, argv[i], &error));
    must(graft_model_open(env, argv[1], &model, &error));
    describe(model);
    run(model);
    must(graft_model_open_memory(env, bytes, size, &model, &error));
    run(model);
    must(graft_compile(env, argv[1], argv[2], &error));
    must(graft_model_open(env, argv[2], &model, &error));
    graft_env_free(env);
    run(model);
    return 0;
}
