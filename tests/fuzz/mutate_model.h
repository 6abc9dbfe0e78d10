/* Changes to an ONNX model that mostly leave it well formed, so that they reach shape inference,
 * the passes and the kernels. */
#ifndef GRAFT_FUZZ_MUTATE_MODEL_H
#define GRAFT_FUZZ_MUTATE_MODEL_H

#include "tree.h"

/* A few changes of any kind. */
graft_string fuzz_mutate_model(fuzz *f, graft_string model);
/* The first model, with the nodes of the second added and wired to it. */
graft_string fuzz_join_models(fuzz *f, graft_string first, graft_string second);

typedef void fuzz_mutation(fuzz *f, fuzz_field *model);

/* mutate_data.c */
fuzz_mutation fuzz_change_size, fuzz_change_type, fuzz_change_tensor, fuzz_change_input,
    fuzz_change_settings;
/* mutate_node.c */
fuzz_mutation fuzz_change_operator, fuzz_change_opset, fuzz_change_attribute, fuzz_borrow_attribute;

/* Learns which attributes the operators take. */
void fuzz_study_attributes(fuzz *f, fuzz_field *model);

#endif
