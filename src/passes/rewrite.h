/* Small steps that several rewrites take. */
#ifndef GRAFT_PASSES_REWRITE_H
#define GRAFT_PASSES_REWRITE_H

#include "ir/edit.h"
#include "passes/passes.h"

/* The value that an attribute waits for, or NULL. */
static inline graft_value graft_pending_source(const graft_node *node, const char *name) {
    const graft_attr *attr = graft_find_attr(node, name);
    return attr && attr->source ? attr->source->value : NULL;
}

/* graft_replace_node for a new value that has not been inferred. It takes the old one's format and
 * shape, with the very symbols that later nodes know. */
static inline void graft_take_place(graft_value value, graft_value old) {
    value->tensor = old->tensor;
    value->format = old->format;
    value->origin_format = old->origin_format;
    graft_replace_node(old->node, value);
}

#endif
