#include <graft/plugin.h>

const graft_plugin graft_onnx_det[] = {{"ai.onnx::11::Det", .op = "Det"}, {0}};
