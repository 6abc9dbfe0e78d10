/* A small model at opset 21, written a line at a time, with values and attributes as in cases.h:
 *
 *     input x f32[2,2] *        its type and rank; the dimensions are open
 *     const w f32[2] 1 2
 *     default b f32[] 1         an initializer that is listed among the inputs
 *     y,z = Split(x) axis=1 num_outputs=2
 *     output y
 */
#ifndef GRAFT_TESTS_SKETCH_H
#define GRAFT_TESTS_SKETCH_H

#include "onnx/reader/wire.h"

/* The caller frees its buffer. */
graft_message graft_sketch(graft_ctx *cx, const char *text);

/* Adds a TypeProto for values like this one as a field. */
void graft_put_type(graft_message *m, uint32_t field, const graft_tensor *value, bool open);

#endif
