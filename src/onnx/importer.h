/* What the importer shares with the readers that parse steps call. */
#ifndef GRAFT_ONNX_IMPORTER_H
#define GRAFT_ONNX_IMPORTER_H

#include "ir/registry.h"
#include "onnx/model.h"

typedef struct graft_importer {
    graft_ctx *cx;
    graft_module *module;
    const graft_onnx_model *model;
    graft_onnx_reporter reporter;
    graft_table assumed; /* the domains that the model uses and does not import */
    int depth;
    size_t work;   /* nodes seen, in every call of a function */
    size_t reread; /* bytes of functions, and of the attributes that calls pass to them */
} graft_importer;

/* Counts work that a call repeats, and fails past the limit max_nodes. */
graft_status graft_import_charge(graft_importer *im, size_t nodes, size_t bytes);

/* One lowering of a body. */
typedef struct graft_scope {
    graft_importer *importer;
    const graft_onnx_body *body;
    graft_graph *graph;          /* that its nodes go to */
    struct graft_scope *outer;   /* whose names it sees; NULL for the main graph or a function */
    const graft_onnx_node *call; /* of the function that it lies in, or NULL */
    graft_value *values;         /* by symbol */
    bool *needed;
} graft_scope;

struct graft_onnx_node {
    graft_scope *scope;
    const graft_onnx_op *op;
    const graft_origin *origin;
    int opset;
    const graft_row *row; /* one of these two serves it */
    const graft_onnx_function *function;
    graft_value *inputs;
    int n_in;    /* up to the last that is present */
    bool *asked; /* by attribute */
};

/* An attribute, with the scope in which it was written: a function may pass on its caller's. */
typedef struct graft_bound_attr {
    const graft_onnx_attr *attr; /* NULL if it is absent */
    graft_scope *scope;          /* NULL for a function's default */
} graft_bound_attr;

/* Marks the attribute as asked for. */
graft_bound_attr graft_onnx_bind(const graft_onnx_node *src, const char *name);
/* The same, if it has this type. Another type is an error. */
graft_bound_attr graft_onnx_bind_as(const graft_onnx_node *src, const char *name,
                                    graft_onnx_attr_type type);

/* These are NULL on failure. */
graft_graph *graft_import_subgraph(const graft_onnx_node *src, graft_bound_attr binding);
graft_value graft_import_data(graft_scope *scope, const graft_onnx_data *data);
/* The value of a symbol whose producer, if it has one, is lowered. NULL too if it is absent. */
graft_value graft_scope_value(graft_scope *scope, const graft_onnx_symbol *symbol);
/* Stands for what a survey could not lower. */
graft_value graft_scope_unknown(graft_scope *scope, graft_dtype dtype, graft_shape shape);

/* Lowers a node and gives its outputs their values in the scope. */
graft_status graft_import_node(graft_scope *scope, const graft_onnx_op *op);
/* Lowers a function's body in place of a call. `wanted` and `results` go by the call's outputs. */
graft_status graft_import_call(const graft_onnx_node *src, const bool *wanted,
                               graft_value *results);

extern const graft_plugin graft_onnx_constant[];

#endif
