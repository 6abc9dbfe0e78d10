/* Reading an ONNX model and lowering it to IR. */
#ifndef GRAFT_ONNX_ONNX_H
#define GRAFT_ONNX_ONNX_H

#include "ir/graph.h"

/* A model as read. Its tensors of numbers borrow the bytes it was read from. It owns all else, the
 * mappings of its external data too. Any threads may lower it, any number of times. */
typedef struct graft_onnx_model graft_onnx_model;

/* Takes an obstacle and lets the work go on, so that all of them can be listed at once. */
typedef struct graft_onnx_fault {
    graft_status status;
    const char *message;
    const char *node, *key; /* its name and "domain::version::OpType"; NULL for a data file */
    bool unknown_operator;  /* no plugin or function serves `key` */
} graft_onnx_fault;
typedef struct graft_onnx_reporter {
    void (*report)(void *user, const graft_onnx_fault *fault); /* NULL: stop at the first fault */
    void *user;
} graft_onnx_reporter;

typedef struct graft_onnx_source {
    const void *bytes;
    size_t size;
    bool mapped;      /* by graft_map_file */
    const char *path; /* of the file, beside which its external data lies; NULL if in memory */
    graft_onnx_reporter reporter; /* for data files that are missing or refused */
    /* In a compiled model: graft_onnx_file by location. No file is then looked for on the disk. */
    const struct graft_table *embedded;
} graft_onnx_source;

graft_status graft_onnx_read(graft_ctx *cx, const graft_onnx_source *source,
                             graft_onnx_model **model);
void graft_onnx_free(graft_onnx_model *model);

/* Copies the tensors that lie in mapped files into the model's own memory. */
graft_status graft_onnx_copy_mapped(graft_ctx *cx, graft_onnx_model *model);

/* Unmaps the external data. Unless its tensors were copied, the model cannot be lowered again. */
void graft_onnx_unmap(graft_onnx_model *model);

typedef struct graft_pair {
    const char *key, *value;
} graft_pair;

/* What a model declares. The model owns it. */
typedef struct graft_interface {
    const graft_info *inputs;   /* those without an initializer */
    const graft_info *defaults; /* those with one */
    const graft_info *outputs;
    const graft_pair *metadata;
    size_t n_inputs, n_defaults, n_outputs, n_metadata;
} graft_interface;

const graft_interface *graft_onnx_interface(const graft_onnx_model *model);
const char *graft_onnx_property(const graft_onnx_model *model, const char *name); /* or NULL */

/* Fills module->main, whose constants borrow from the model. Its inputs are `inputs`, in order and
 * with those types and shapes; an initializer named there is not used. Its outputs are the tensors
 * named by `outputs`, which may be inner ones. Nodes that those do not need are not lowered. */
graft_status graft_onnx_import(graft_module *module, const graft_onnx_model *model,
                               const graft_info *inputs, size_t n_inputs, const graft_info *outputs,
                               size_t n_outputs);

/* The same for the model's own inputs and outputs, going on past the nodes that cannot be lowered.
 * Their outputs, and tensors whose data file is missing, become further inputs of module->main. */
graft_status graft_onnx_survey(graft_module *module, const graft_onnx_model *model,
                               graft_onnx_reporter reporter);

graft_status graft_register_builtin_plugins(graft_ctx *cx, graft_registry *registry);

#endif
