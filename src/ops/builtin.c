#include "ops/ops.h"

#define OPS(name) extern const graft_op graft_ops_##name[];
#include "ops/ops.def"
#undef OPS

graft_status graft_register_builtin_ops(graft_ctx *cx, graft_registry *registry) {
#define OPS(name) graft_ops_##name,
    static const graft_op *const tables[] = {
#include "ops/ops.def"
        NULL};
#undef OPS
    for (const graft_op *const *table = tables; *table; table++)
        GRAFT_TRY(graft_registry_add(cx, registry, &(graft_library)GRAFT_LIBRARY(NULL, *table),
                                     GRAFT_BUILT_IN));
    return GRAFT_OK;
}

graft_status graft_infer_same(graft_call *c) {
    return graft_declare_output(c, 0, c->in[0].dtype, c->in[0].shape);
}
