/* Draws a cross and asks demo/shapes.onnx what it is: cc demo.c -lgraft */
#include <graft/graft.h>
#include <stdio.h>

int main(int argc, char **argv) {
    float pixels[24][24] = {{0}};
    for (int i = 4; i < 20; i++) pixels[12][i] = pixels[i][12] = 1;
    graft_tensor image = {GRAFT_F32, {4, {1, 1, 24, 24}}, pixels};

    graft_model *model = NULL;
    graft_runner *runner = NULL;
    graft_error error;
    bool failed = graft_model_open(NULL, argc > 1 ? argv[1] : "shapes.onnx", &model, &error) ||
                  graft_runner_create(model, &runner, &error) ||
                  graft_runner_set_input(runner, "image", &image, &error) ||
                  graft_runner_run(runner, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        const float *p = graft_runner_output(runner, 0)->data;
        printf("circle %.3f, square %.3f, triangle %.3f, cross %.3f\n", p[0], p[1], p[2], p[3]);
    }
    graft_runner_free(runner);
    graft_model_free(model);
    return failed;
}
