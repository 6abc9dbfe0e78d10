/* What the IR operators that only Ascend's dialect needs share. */
#ifndef GRAFT_OPS_ASCEND_ASCEND_H
#define GRAFT_OPS_ASCEND_ASCEND_H

#include "ops/ports.h"
#include <inttypes.h>

#define GRAFT_F16_F32 (GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_F32))
#define GRAFT_ASCEND_FLOAT (GRAFT_F16_F32 | GRAFT_TYPE(GRAFT_BF16))

#endif
