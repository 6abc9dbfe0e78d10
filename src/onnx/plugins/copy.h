/* Attributes that an IR operator takes as ONNX spells them. One that the node lacks stays unset. */
#ifndef GRAFT_ONNX_PLUGINS_COPY_H
#define GRAFT_ONNX_PLUGINS_COPY_H

#include <graft/plugin.h>

#define GRAFT_DEFINE_COPY(kind, ...)                                                       \
    static inline void graft_onnx_copy_##kind(const graft_onnx_node *src, graft_node *dst, \
                                              const char *name) {                          \
        if (graft_onnx_has(src, name)) graft_set_##kind(dst, name, __VA_ARGS__);           \
    }
GRAFT_DEFINE_COPY(int, graft_onnx_int(src, name, 0))
GRAFT_DEFINE_COPY(bool, graft_onnx_int(src, name, 0))
GRAFT_DEFINE_COPY(float, graft_onnx_float(src, name, 0))
GRAFT_DEFINE_COPY(string, graft_onnx_string(src, name, ""))
GRAFT_DEFINE_COPY(ints, graft_onnx_ints(src, name))
GRAFT_DEFINE_COPY(floats, graft_onnx_floats(src, name))
GRAFT_DEFINE_COPY(strings, graft_onnx_strings(src, name))
#undef GRAFT_DEFINE_COPY

/* What every recurrent operator has. */
static inline void graft_onnx_copy_recurrent(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_strings(src, dst, "activations");
    graft_onnx_copy_floats(src, dst, "activation_alpha");
    graft_onnx_copy_floats(src, dst, "activation_beta");
    graft_onnx_copy_float(src, dst, "clip");
    graft_onnx_copy_string(src, dst, "direction");
    graft_onnx_copy_int(src, dst, "hidden_size");
}

#endif
