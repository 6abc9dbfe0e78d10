/* The inside of a model, and how one is made. */
#ifndef GRAFT_API_MODEL_H
#define GRAFT_API_MODEL_H

#include "api/env.h"
#include "base/os/file.h"
#include "base/os/pool.h"
#include "onnx/onnx.h"
#include "store/container.h"

/* The part of an output that is wanted: a range for each of its first axes. */
typedef struct graft_output_slice {
    int rank;
    int64_t starts[GRAFT_MAX_RANK], ends[GRAFT_MAX_RANK];
} graft_output_slice;

static inline bool graft_slice_narrows(const graft_output_slice *slice, int axis) {
    return slice->starts[axis] != 0 || slice->ends[axis] != INT64_MAX;
}

struct graft_model {
    graft_env *env;
    graft_options options;
    graft_heap heap;
    graft_cpu cpu;
    graft_pool *pool;
    int threads;

    graft_arena arena;
    graft_mapping file;
    graft_container container; /* with no sections unless the model is a compiled one */
    bool overrides_stored;     /* the caller's options call for another graph than that file's */
    graft_onnx_source bytes;   /* of the ONNX model */
    graft_onnx_model *source;
    graft_interface io;                      /* as the options have shaped it */
    graft_output_slice *output_slices;       /* NULL, or by output */
    graft_dtype *output_casts;               /* NULL, or by output: the type asked for, if any */
    GRAFT_LIST(const graft_info *) prepared; /* sets of inputs that each runner plans for ahead */
    graft_module *module;
};

/* A context for one thread's work on the model. */
void graft_model_context(const graft_model *model, graft_ctx *cx);

/* Sets model->io from the source, with the options about inputs and outputs applied. */
graft_status graft_choose_interface(graft_ctx *cx, graft_model *model);
graft_status graft_choose_output_slices(graft_ctx *cx, graft_model *model); /* a part of that */

/* Once the module is built: adds what was inferred to the outputs' descriptions, and drops the
 * inputs that a cut graph no longer reads. */
graft_status graft_finish_interface(graft_ctx *cx, graft_model *model);

/* graft_onnx_import, with casts where the options ask for other types than the model's. */
graft_status graft_import_converted(graft_module *module, const graft_model *model,
                                    const graft_info *inputs, size_t n_inputs);

/* Lowers and optimises the source for these inputs and the model's outputs. NULL on failure. */
graft_module *graft_build_module(graft_ctx *cx, const graft_model *model, const graft_info *inputs,
                                 size_t n_inputs);

/* The index of the one with this name, or -1. */
int graft_find_info(const graft_info *infos, size_t count, const char *name);

/* "'a', 'b'", in scratch memory. */
const char *graft_list_names(graft_ctx *cx, const graft_info *infos, size_t count);

#endif
