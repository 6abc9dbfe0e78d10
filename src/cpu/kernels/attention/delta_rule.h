/* One token of linear attention for one head, in float32. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_DELTA_RULE_H
#define GRAFT_CPU_KERNELS_ATTENTION_DELTA_RULE_H

#include "cpu/vec/dispatch.h"

/* S = diag(decays) S; then S += k (beta (v - k S)), or k v if `beta` is NULL; then y = scale q S.
 */
typedef struct graft_delta_step {
    size_t rows, columns; /* of S: the sizes of k and of v */
    const float *from;    /* S, which may be `to` */
    float *to;
    const float *decays, *k, *v, *beta;
    size_t readers; /* queries, and results, that lie end to end */
    const float *q;
    float *y, scale;
} graft_delta_step;

typedef struct graft_delta_rule_kernels {
    void (*step)(const graft_delta_step *step);
} graft_delta_rule_kernels;
GRAFT_DECLARE_KERNELS(delta_rule);

#endif
