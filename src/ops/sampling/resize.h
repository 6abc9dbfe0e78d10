/* Resize is separable: each axis has a table of the inputs that make each of its outputs. */
#ifndef GRAFT_OPS_SAMPLING_RESIZE_H
#define GRAFT_OPS_SAMPLING_RESIZE_H

#include "cpu/kernels/allocate.h"
#include "ops/ops.h"

/* `roi`, `scales` and `sizes` follow `axes`, or all the axes if that is empty. */
typedef struct graft_resize_attrs {
    graft_floats roi, scales;
    graft_ints sizes, axes;
    const char *mode, *coordinate_transformation_mode, *nearest_mode, *keep_aspect_ratio_policy;
    bool antialias, exclude_outside;
    double cubic_coeff_a, extrapolation_value;
} graft_resize_attrs;

/* Output i is the sum, over t < taps, of weight[i * taps + t] * x[index[i * taps + t]]. The indices
 * of one output lie within `taps` neighbours. */
typedef struct graft_resize_axis {
    size_t in, out, taps; /* no taps if the axis stays as it is */
    size_t *index;
    double *weight;
    bool *outside; /* the outputs that take the extrapolation value; NULL if none can */
} graft_resize_axis;

typedef struct graft_resize_tables {
    int rank;
    bool nearest;
    graft_resize_axis axes[GRAFT_MAX_RANK];
} graft_resize_tables;

/* Checks the attributes too. Takes symbolic shapes. */
graft_status graft_resize_shape(graft_call *c, graft_shape *shape);

/* For an output that is not empty. The tables live in memory from `allocate`. */
graft_status graft_resize_tabulate(graft_call *c, graft_allocate_fn *allocate,
                                   graft_resize_tables *tables);

/* Copies each output element from its one tap, whatever the type. */
void graft_resize_nearest(graft_call *c, const graft_resize_tables *tables);

/* The fast interpolation, in float32; 8-bit integers are widened to it. The plan is NULL on
 * failure. */
typedef struct graft_resize_plan graft_resize_plan;
const graft_resize_plan *graft_resize_plan_f32(graft_call *c, const graft_resize_tables *tables);
graft_status graft_resize_run_f32(graft_call *c, const graft_resize_plan *plan);

#endif
