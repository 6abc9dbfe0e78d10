/* Inputs that plugins turn into attributes. */
#ifndef GRAFT_ONNX_PLUGINS_INPUTS_H
#define GRAFT_ONNX_PLUGINS_INPUTS_H

#include <graft/plugin.h>

/* graft_set_from_input for an input that must be there. */
static inline graft_status graft_onnx_take_input(const graft_onnx_node *src, graft_node *dst,
                                                 const char *name, int input) {
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_onnx_has_input(src, input), "input '%s' is missing",
                  name);
    graft_set_from_input(dst, name, input);
    return GRAFT_OK;
}

#endif
