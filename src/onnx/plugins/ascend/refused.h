/* The operators that CANN registers but does not specify. They have no rows, so that they are not
 * listed as served, and a user's plugin can serve them without overriding anything. */
#ifndef GRAFT_ONNX_PLUGINS_ASCEND_REFUSED_H
#define GRAFT_ONNX_PLUGINS_ASCEND_REFUSED_H

/* Why graft does not serve an operator, or NULL if it is not one of them. */
const char *graft_ascend_refusal(const char *domain, const char *op_type);

#endif
