/* What graft_env_set sets. The strings belong to the env, and are NULL when unset. */
#ifndef GRAFT_BASE_OPTIONS_H
#define GRAFT_BASE_OPTIONS_H

#include <graft/graft.h>

typedef struct graft_options {
    int64_t threads;       /* 0: graft_cpu_default_threads */
    int64_t share_threads; /* models with the same number of threads have one pool */
    int64_t optimize;      /* 0: the lowered graph on reference kernels */
    int64_t seed;          /* for random operators without their own; -1: from the system */
    int64_t winograd;
    int64_t own_cache;    /* a runner keeps a decoder's keys and values itself */
    int64_t skip_padding; /* outputs may be 0 at padded positions */
    int64_t plan_cache;   /* plans that a runner keeps for each segment of a graph */
    int64_t keep_mapped;  /* an ONNX model goes on reading its weights from its files */
    int64_t nchwc_block;  /* of a file in ONNX Runtime's blocked layout; 0: this processor's */
    const char *isa;
    const char *precision;      /* "f32", "bf16", "int8" or "int4" */
    const char *keep_float;     /* "a;b": nodes that the precision leaves alone */
    const char *ranges;         /* "a:-1,1;b:0,6": what calibration saw in tensors */
    const char *disable_passes; /* "a,b" */
    const char *input_shape;    /* "a:1,3,224,224;b:1,-1" */
    const char *outputs;        /* "a;b": tensors that replace the graph's outputs */
    const char *input_types;  /* "a:float16": what the caller gives, in place of the model's type */
    const char *output_types; /* likewise; a type alone is for all outputs */
    const char *output_slices;   /* "a[:,-1:]": the parts of outputs that are wanted */
    const char *prepare_shapes;  /* input shapes to plan for ahead: "a:1,128|a:8,128" */
    const char *data_folder;     /* where a model in memory finds its external data */
    const char *bundled_plugins; /* their folder; without it they are never loaded */

    int64_t max_rank;
    int64_t max_depth;      /* of subgraphs, types and function calls */
    int64_t max_nodes;      /* after expansion */
    int64_t max_fold_bytes; /* that folding, or a sparse initializer, may create */
    int64_t max_memory;     /* of a model and its runners; 0: no cap */

    graft_warning_fn *warn;
    void *warn_user;
    void (*progress)(void *user, const char *stage, size_t done, size_t total);
    void *progress_user;
} graft_options;

extern const graft_options graft_default_options;

#endif
