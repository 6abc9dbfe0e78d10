/* Short forms for the plugins of ONNX Runtime's domains: to refuse a form, and to add a node. */
#ifndef GRAFT_ONNX_PLUGINS_MICROSOFT_BUILD_H
#define GRAFT_ONNX_PLUGINS_MICROSOFT_BUILD_H

#include <graft/plugin.h>

/* Fails, with its name, if the node has this input. */
graft_status graft_ms_refuse_input(const graft_onnx_node *src, int index, const char *name);
/* Fails if this attribute is there and is not `only`. */
graft_status graft_ms_refuse_int(const graft_onnx_node *src, const char *name, int64_t only);

graft_value graft_ms_reshape(graft_builder *b, graft_value x, graft_ints shape);
graft_value graft_ms_slice(graft_builder *b, graft_value x, int64_t axis, int64_t start,
                           int64_t end);
graft_value graft_ms_unsqueeze(graft_builder *b, graft_value x, int64_t axis);
graft_value graft_ms_transpose(graft_builder *b, graft_value x, graft_ints perm);
graft_value graft_ms_gather(graft_builder *b, graft_value x, graft_value indices, int64_t axis);
/* To a shape whose dimensions are int64 values of shape [1], or runs of them. */
graft_value graft_ms_reshape_to(graft_builder *b, graft_value x, const graft_value *dims,
                                size_t count);
#define GRAFT_RESHAPE_TO(b, x, ...)                               \
    graft_ms_reshape_to(b, x, (const graft_value[]){__VA_ARGS__}, \
                        sizeof((const graft_value[]){__VA_ARGS__}) / sizeof(graft_value))
/* The part [start, end) of an axis, where both are int64 values of shape [1]. NULL is 0 for
 * `start`. */
graft_value graft_ms_slice_at(graft_builder *b, graft_value x, int64_t axis, graft_value start,
                              graft_value end);
/* One number as an int64 of shape [1]. */
graft_value graft_ms_size(graft_builder *b, int64_t size);
graft_value graft_ms_cast(graft_builder *b, graft_value x, graft_dtype to);
/* The length of an axis, as an int64 of shape [1]. */
graft_value graft_ms_dim(graft_builder *b, graft_value x, int64_t axis);
/* The lengths of the axes from `start` up to `end`. */
graft_value graft_ms_dims(graft_builder *b, graft_value x, int64_t start, int64_t end);
/* 0, 1, 2 and so on below `count`, an int64 with one element. */
graft_value graft_ms_count_to(graft_builder *b, graft_value count);
graft_value graft_ms_flatten(graft_builder *b, graft_value x, int64_t axis);
graft_value graft_ms_expand(graft_builder *b, graft_value x, graft_value shape);
graft_value graft_ms_sum(graft_builder *b, graft_value x, int64_t axis, bool keep_dims);
/* Over the last axis. `scale` may be NULL. */
graft_value graft_ms_rms_norm(graft_builder *b, graft_value x, graft_value scale, double epsilon);

#endif
