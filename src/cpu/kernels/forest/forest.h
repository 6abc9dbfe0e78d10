/* Decision trees, walked without branches.
 *
 * Every test has one form: whether a column's key is above a threshold. A key is a float64's bits,
 * changed so that unsigned order is numeric order. A column is a feature together with the end of
 * that order at which a missing value lies, so NaN costs a walk nothing. The two children of a node
 * are neighbours, so a step is `at = node->next + (key > node->threshold)`. A leaf reads column 0,
 * whose keys are all 0, and leads to itself.
 *
 *     nodes: | a root for each tree | pair | pair | ...      a pair lies after its parent
 *     keys:  [column][GRAFT_FOREST_WALKS rows]               one cache line a column
 *
 * A step waits for two loads, so several walks advance in turn: of many rows through one tree, or
 * of one row through many trees (Asadi, Lin and de Vries, "Runtime optimizations for tree-based
 * machine learning models", 2014). Leaves are added in the order of their trees either way. */
#ifndef GRAFT_CPU_KERNELS_FOREST_FOREST_H
#define GRAFT_CPU_KERNELS_FOREST_FOREST_H

#include "base/ctx.h"
#include "base/dtype.h"
#include <math.h>
#include <string.h>

#define GRAFT_FOREST_WALKS 8
#define GRAFT_EACH_WALK(k) _Pragma("GCC unroll 8") for (size_t k = 0; k < GRAFT_FOREST_WALKS; k++)

/* ONNX's numbers. */
typedef enum graft_aggregate {
    GRAFT_AGGREGATE_AVERAGE,
    GRAFT_AGGREGATE_SUM,
    GRAFT_AGGREGATE_MIN,
    GRAFT_AGGREGATE_MAX
} graft_aggregate;

static inline void graft_aggregate_begin(graft_aggregate how, double *scores, size_t count) {
    for (size_t i = 0; i < count; i++) scores[i] = how < GRAFT_AGGREGATE_MIN ? 0 : NAN;
}

static inline void graft_aggregate_add(graft_aggregate how, double *score, double weight) {
    *score = how < GRAFT_AGGREGATE_MIN    ? *score + weight
             : how == GRAFT_AGGREGATE_MIN ? fmin(*score, weight)
                                          : fmax(*score, weight);
}

static inline void graft_aggregate_end(graft_aggregate how, double *scores, size_t count,
                                       size_t trees) {
    for (size_t i = 0; i < count; i++) {
        if (how == GRAFT_AGGREGATE_AVERAGE) scores[i] /= (double)trees;
        if (how >= GRAFT_AGGREGATE_MIN && isnan(scores[i])) scores[i] = 0; /* no leaf had it */
    }
}

/* Of a number that is not NaN. Both zeros have one key, and none is 0 or UINT64_MAX. */
static inline uint64_t graft_forest_key(double x) {
    uint64_t bits;
    x += 0.0;
    memcpy(&bits, &x, sizeof bits);
    return bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

typedef struct graft_forest_node {
    union {
        uint64_t threshold;
        double weight; /* of a leaf, in a forest without votes */
        struct {
            uint32_t first, count;
        } votes; /* of a leaf, in any other */
    };
    uint32_t column, next; /* both are offsets in bytes: into the keys, and into the nodes */
} graft_forest_node;

#define GRAFT_FOREST_COLUMN_BYTES (GRAFT_FOREST_WALKS * sizeof(uint64_t))

typedef struct graft_forest_vote {
    double weight;
    uint64_t target;
} graft_forest_vote;

typedef struct graft_forest {
    const graft_forest_node *nodes;
    const graft_forest_vote *votes; /* NULL if there is one target, and each leaf has one weight */
    /* For columns 1 and up: twice the feature, plus 1 if a missing value is above all others. */
    graft_ints columns;
    size_t node_count, trees, targets;
    graft_aggregate aggregate;
} graft_forest;

/* A matrix of float32 as it is, or of any other numbers as float64. */
typedef struct graft_forest_rows {
    const void *data;
    bool is_double;
    size_t features;
} graft_forest_rows;

static inline graft_forest_rows graft_forest_rows_of(graft_ctx *cx, const graft_tensor *x) {
    bool is_double = x->dtype != GRAFT_F32;
    return (graft_forest_rows){is_double ? graft_widen(cx, x, GRAFT_F64) : x->data, is_double,
                               (size_t)x->shape.dims[1]};
}

/* A row's key in a column, which is given as graft_forest lists it. */
static inline uint64_t graft_forest_read(const graft_forest_rows *x, size_t row, int64_t column) {
    size_t at = row * x->features + (size_t)(column >> 1);
    double value = x->is_double ? ((const double *)x->data)[at] : ((const float *)x->data)[at];
    uint64_t missing = -(uint64_t)(value != value);
    return (graft_forest_key(value) & ~missing) | (-(uint64_t)(column & 1) & missing);
}

/* Scores the rows of `x`, a matrix of numbers, into the rows of `y`. */
graft_status graft_forest_walk(graft_ctx *cx, const graft_forest *forest, const graft_tensor *x,
                               double *y);

#endif
