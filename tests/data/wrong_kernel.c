/* A plugin for test.wrong::Double, whose fast kernel is wrong on purpose in its last element. */
#include <graft/plugin.h>

static graft_status infer(graft_call *c) {
    return graft_declare_output(c, 0, c->in[0].dtype, c->in[0].shape);
}

static graft_status reference(graft_call *c) {
    for (size_t i = 0; i < graft_tensor_count(&c->in[0]); i++)
        graft_store(&c->out[0], i, 2 * graft_load(&c->in[0], i));
    return GRAFT_OK;
}

static graft_status wrong(graft_call *c) {
    size_t last = graft_tensor_count(&c->in[0]) - 1;
    GRAFT_TRY(reference(c));
    graft_store(&c->out[0], last, graft_load(&c->out[0], last) + 3);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "double_wrong", wrong, 0);
    return GRAFT_OK;
}

static const graft_plugin plugins[] = {{"test.wrong::1::Double", .op = "WrongDouble"}, {0}};
static const graft_op ops[] = {{"WrongDouble", GRAFT_PORTS({"x", GRAFT_FLOAT}),
                                GRAFT_PORTS({"y", GRAFT_FLOAT}), .infer = infer,
                                .reference = reference, .prepare = prepare},
                               {0}};
GRAFT_EXPORT_LIBRARY(plugins, ops)
