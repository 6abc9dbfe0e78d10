/* The TreeEnsemble operator's attributes, and its trees as linked nodes. */
#ifndef GRAFT_OPS_ML_TREE_ENSEMBLE_H
#define GRAFT_OPS_ML_TREE_ENSEMBLE_H

#include "cpu/kernels/forest/forest.h"
#include "ops/ops.h"

typedef struct graft_ensemble_attrs {
    graft_ints tree_roots, nodes_featureids, nodes_missing_value_tracks_true;
    graft_ints nodes_truenodeids, nodes_trueleafs, nodes_falsenodeids, nodes_falseleafs;
    const graft_tensor *nodes_modes, *nodes_splits, *membership_values, *leaf_weights;
    graft_ints leaf_targetids;
    /* Leaf i has the weights from entry i up to entry i + 1. If this is empty it has weight i. */
    graft_ints leaf_starts;
    int64_t n_targets, aggregate_function; /* a graft_aggregate */
} graft_ensemble_attrs;

/* ONNX's numbers. */
typedef enum graft_branch_mode {
    GRAFT_BRANCH_LEQ,
    GRAFT_BRANCH_LT,
    GRAFT_BRANCH_GTE,
    GRAFT_BRANCH_GT,
    GRAFT_BRANCH_EQ,
    GRAFT_BRANCH_NEQ,
    GRAFT_BRANCH_MEMBER
} graft_branch_mode;

typedef struct graft_branch {
    union {
        double split;
        const double *members; /* a NaN ends them */
    };
    int32_t next[2]; /* if false, if true; ~i is leaf i */
    int32_t feature;
    uint8_t mode;
    bool if_missing;
} graft_branch;

typedef struct graft_ensemble {
    graft_branch *branches;
    int32_t *order; /* all branches, depth first, each before those that it leads to */
    double *weights;
} graft_ensemble;

/* Checks the attributes for an input of `features` columns, a number that may be unknown. */
graft_status graft_ensemble_check(graft_ctx *cx, const graft_ensemble_attrs *a, int64_t features);

/* Links checked attributes, in scratch memory. Fails on a cycle, or on a branch to nowhere. */
graft_status graft_ensemble_link(graft_ctx *cx, const graft_ensemble_attrs *a, graft_ensemble *e);

bool graft_branch_holds(const graft_branch *branch, double x);

/* Where a leaf's weights begin. They end where the next leaf's do. */
static inline size_t graft_leaf_start(const graft_ensemble_attrs *a, size_t leaf) {
    return a->leaf_starts.len ? (size_t)a->leaf_starts.data[leaf] : leaf;
}

#endif
