/* The plugins and IR operators that an env knows. */
#ifndef GRAFT_IR_REGISTRY_H
#define GRAFT_IR_REGISTRY_H

#include "base/table.h"

typedef enum graft_provider {
    GRAFT_BUILT_IN,
    GRAFT_BUNDLED, /* graft's own, but loaded when a model needs it */
    GRAFT_OUTSIDE  /* the caller's, which shadows the others */
} graft_provider;

typedef struct graft_row {
    graft_plugin plugin;
    const char *domain, *op_type;
    int version;
    graft_provider provider;
    const graft_table *own_ops; /* its library's, by the names it gave them; NULL if built in */
    struct graft_row *older;    /* the next lower version of this operator */
} graft_row;

/* Zero is the empty registry. */
typedef struct graft_registry {
    graft_arena arena;
    /* No two operators have one name here, so a pass may tell them by it: one whose name is taken
     * is renamed "plugin::Name" or "bundled::Name". */
    graft_table ops, rows;
    graft_table outside_ops; /* by the names that their libraries gave them */
    GRAFT_LIST(const graft_op *) op_list;
    GRAFT_LIST(graft_row *) row_list; /* in the order they came; without those shadowed */
} graft_registry;

/* Adds all of a library, or nothing of it. */
graft_status graft_registry_add(graft_ctx *cx, graft_registry *registry,
                                const graft_library *library, graft_provider provider);
void graft_registry_free(graft_registry *registry);

/* By the name that it has in the registry, or had in an earlier release. */
const graft_op *graft_find_op(const graft_registry *registry, const char *name);

/* The operator that a row means by a name. Passes, which have no row, mean graft_find_op's. */
const graft_op *graft_resolve_op(const graft_registry *registry, const graft_row *row,
                                 const char *name);

/* The newest row at or below `opset`, or NULL. `domain` is "ai.onnx" for the default one. */
const graft_row *graft_find_row(const graft_registry *registry, const char *domain,
                                const char *op_type, int64_t opset);

#endif
