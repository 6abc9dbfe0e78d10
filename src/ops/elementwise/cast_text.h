/* Numbers as text and back. The locale has no effect. */
#ifndef GRAFT_OPS_ELEMENTWISE_CAST_TEXT_H
#define GRAFT_OPS_ELEMENTWISE_CAST_TEXT_H

#include <graft/plugin.h>

/* One of the two tensors holds strings. They have as many elements. */
graft_status graft_cast_text(graft_ctx *cx, const graft_tensor *to, const graft_tensor *from);

#endif
