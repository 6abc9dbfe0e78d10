/* Short forms for the built-in plugins: to refuse a form, and to add a node. */
#ifndef GRAFT_ONNX_PLUGINS_EMIT_H
#define GRAFT_ONNX_PLUGINS_EMIT_H

#include <graft/plugin.h>

/* Fails, with its name, if the node has this input. */
graft_status graft_onnx_refuse_input(const graft_onnx_node *src, int index, const char *name);
/* Fails if this attribute is there and is not `only`. */
graft_status graft_onnx_refuse_int(const graft_onnx_node *src, const char *name, int64_t only);
/* A positive attribute that counts heads, as the attribute `as` of `dst`. */
graft_status graft_onnx_parse_heads(const graft_onnx_node *src, graft_node *dst, const char *name,
                                    const char *as);

graft_value graft_emit_reshape(graft_builder *b, graft_value x, graft_ints shape);
graft_value graft_emit_slice(graft_builder *b, graft_value x, int64_t axis, int64_t start,
                             int64_t end);
graft_value graft_emit_unsqueeze(graft_builder *b, graft_value x, int64_t axis);
graft_value graft_emit_transpose(graft_builder *b, graft_value x, graft_ints perm);
graft_value graft_emit_gather(graft_builder *b, graft_value x, graft_value indices, int64_t axis);
/* To a shape whose dimensions are int64 values of shape [1], or runs of them. */
graft_value graft_emit_reshape_to(graft_builder *b, graft_value x, const graft_value *dims,
                                  size_t count);
#define GRAFT_RESHAPE_TO(b, x, ...)                                 \
    graft_emit_reshape_to(b, x, (const graft_value[]){__VA_ARGS__}, \
                          sizeof((const graft_value[]){__VA_ARGS__}) / sizeof(graft_value))
/* The part [start, end) of an axis, where both are int64 values of shape [1]. NULL is 0 for
 * `start`. */
graft_value graft_emit_slice_at(graft_builder *b, graft_value x, int64_t axis, graft_value start,
                                graft_value end);
/* One number as an int64 of shape [1]. */
graft_value graft_emit_size(graft_builder *b, int64_t size);
graft_value graft_emit_cast(graft_builder *b, graft_value x, graft_dtype to);
/* The length of an axis, as an int64 of shape [1]. */
graft_value graft_emit_dim(graft_builder *b, graft_value x, int64_t axis);
/* The lengths of the axes from `start` up to `end`. */
graft_value graft_emit_dims(graft_builder *b, graft_value x, int64_t start, int64_t end);
/* 0, 1, 2 and so on below `count`, an int64 with one element. */
graft_value graft_emit_count_to(graft_builder *b, graft_value count);
graft_value graft_emit_flatten(graft_builder *b, graft_value x, int64_t axis);
graft_value graft_emit_expand(graft_builder *b, graft_value x, graft_value shape);
graft_value graft_emit_sum(graft_builder *b, graft_value x, int64_t axis, bool keep_dims);
/* Over the last axis. `scale` may be NULL. */
graft_value graft_emit_rms_norm(graft_builder *b, graft_value x, graft_value scale, double epsilon);

#endif
