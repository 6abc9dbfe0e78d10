/* The plugins and IR operators that an env knows. */
#ifndef GRAFT_IR_REGISTRY_H
#define GRAFT_IR_REGISTRY_H

#include "base/table.h"

typedef struct graft_row {
    graft_plugin plugin;
    const char *domain, *op_type;
    int version;
    bool builtin;
    struct graft_row *older; /* the next lower version of this operator */
} graft_row;

/* Zero is the empty registry. */
typedef struct graft_registry {
    graft_arena arena;
    graft_table ops, rows;
    GRAFT_LIST(const graft_op *) op_list;
    GRAFT_LIST(graft_row *) row_list; /* in the order they came; without those overridden */
} graft_registry;

/* Adds all of a library, or nothing of it. */
graft_status graft_registry_add(graft_ctx *cx, graft_registry *registry,
                                const graft_library *library, bool builtin);
void graft_registry_free(graft_registry *registry);

const graft_op *graft_find_op(const graft_registry *registry, const char *name);

/* The newest row at or below `opset`, or NULL. `domain` is "ai.onnx" for the default one. */
const graft_row *graft_find_row(const graft_registry *registry, const char *domain,
                                const char *op_type, int64_t opset);

#endif
