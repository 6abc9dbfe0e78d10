/* Seeds for the fuzzers. While GRAFT_SEEDS names a folder, the tests leave their models in it.
 *
 * A seed is an ONNX file that carries its inputs in fields which ONNX does not define, so graft and
 * other tools pass over them. */
#ifndef GRAFT_TESTS_SEEDS_H
#define GRAFT_TESTS_SEEDS_H

#include "onnx/reader/wire.h"

enum {
    SEED_TENSOR = 100,    /* a TensorProto named after an input; its elements repeat as needed */
    SEED_CONTAINER = 101, /* the same for a sequence, optional or map */
    SEED_SETTINGS = 102,  /* bits that choose the instruction set and other options */
    SEED_LAST_FIELD = SEED_SETTINGS
};

void graft_seed_add_input(graft_message *model, const char *name, const graft_tensor *value);
void graft_seed_save(const graft_message *model);

#endif
