#include "../inputs.h"
#include "window.h"

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_parse_window(src, dst));
    GRAFT_TRY(graft_onnx_take_input(src, dst, "image_shape", 1));
    return graft_onnx_take_input(src, dst, "kernel_shape", 2);
}

const graft_plugin graft_onnx_col2im[] = {{"ai.onnx::18::Col2Im", .op = "Col2Im", .parse = parse},
                                          {0}};
