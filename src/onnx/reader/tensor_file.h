/* ONNX's .pb value files: a TensorProto, SequenceProto, OptionalProto or MapProto. */
#ifndef GRAFT_ONNX_READER_TENSOR_FILE_H
#define GRAFT_ONNX_READER_TENSOR_FILE_H

#include "base/ctx.h"

/* A file does not say which message it holds, so `type` does: as graft_info spells it, or NULL for
 * a tensor. The value lies in `arena`, is aligned, and borrows nothing from `bytes`. */
graft_status graft_onnx_decode_value(graft_ctx *cx, graft_arena *arena, const void *bytes,
                                     size_t size, const char *type, graft_tensor *value);

/* Leaves the `*size` bytes of the message in `out`, which the caller frees. `name` may be NULL. */
graft_status graft_onnx_encode_value(graft_ctx *cx, const char *name, const graft_tensor *value,
                                     graft_buffer *out, size_t *size);

#endif
