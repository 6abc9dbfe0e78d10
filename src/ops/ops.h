/* What the definition of an IR operator includes. A file in ops/ defines one table,
 * `const graft_op graft_ops_NAME[]`, and has the line OPS(NAME) in ops.def. */
#ifndef GRAFT_OPS_OPS_H
#define GRAFT_OPS_OPS_H

#include "base/os/pool.h"
#include "base/tensor.h"
#include "base/walk.h"
#include "ir/call.h"
#include "ir/registry.h"
#include <math.h>
#include <string.h>

/* The infer step of an operator whose output is like its first input. */
graft_status graft_infer_same(graft_call *c);

graft_status graft_register_builtin_ops(graft_ctx *cx, graft_registry *registry);

#endif
