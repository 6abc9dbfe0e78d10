/* Fuzzes an ONNX model from its bytes through to a run, optimised and at -O0. */
#include "exercise.h"
#include "mutate_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz f = FUZZ_START(0);
    fuzz_field *seed = fuzz_parse(&f, (graft_string){(const char *)data, size}, FUZZ_MODEL);
    fuzz_study_attributes(&f, seed);
    for (int optimize = 0; optimize <= 1; optimize++) {
        graft_model *model;
        graft_error error = {""};
        graft_env *env = fuzz_configure(seed, optimize);
        if (fuzz_succeeded(graft_model_open_memory(env, data, size, &model, &error), &error))
            fuzz_exercise(&f, model, seed);
        graft_model_free(model);
    }
    graft_ctx_release(f.cx);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    fuzz f = FUZZ_START(seed);
    graft_string mutant = fuzz_mutate_model(&f, (graft_string){(const char *)data, size});
    return fuzz_finish(&f, mutant, data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t max_size, unsigned seed) {
    fuzz f = FUZZ_START(seed);
    graft_string model = {(const char *)first, first_size},
                 guest = {(const char *)second, second_size};
    /* libFuzzer crosses half of the time, and most joined models fail at the joint. */
    graft_string mutant =
        fuzz_one_in(&f, 6) ? fuzz_join_models(&f, model, guest) : fuzz_mutate_model(&f, model);
    return fuzz_finish(&f, mutant, out, max_size);
}
