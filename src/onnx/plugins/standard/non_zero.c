#include <graft/plugin.h>

static graft_status expand(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_node *find = GRAFT_EMIT(b, "NonZero", graft_data(b, 0));
    graft_set_bool(find, "transpose", true);
    return graft_yield(b, 0, graft_output(find, 0));
}

const graft_plugin graft_onnx_non_zero[] = {{"ai.onnx::9::NonZero", "NonZero", .expand = expand},
                                            {0}};
