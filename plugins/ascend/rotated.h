/* The operators on rotated boxes, which CANN takes from mmcv. A box is its centre, its width and
 * its height, and an angle in radians. */
#ifndef GRAFT_ASCEND_ROTATED_H
#define GRAFT_ASCEND_ROTATED_H

#include <graft/plugin.h>
#include <math.h>

extern const graft_field align_fields[], suppress_fields[];
graft_status align_parse(const graft_onnx_node *src, graft_node *dst);
graft_status suppress_parse(const graft_onnx_node *src, graft_node *dst);
graft_kernel_fn align_infer, align_run, suppress_infer, suppress_run;

typedef struct point {
    double x, y;
} point;

typedef struct rotated_box {
    point centre, size, along; /* `along` is the direction of the width */
} rotated_box;

static inline rotated_box read_box(const graft_tensor *t, size_t at) {
    double angle = graft_load(t, at + 4);
    return (rotated_box){{graft_load(t, at), graft_load(t, at + 1)},
                         {graft_load(t, at + 2), graft_load(t, at + 3)},
                         {cos(angle), sin(angle)}};
}

/* The point at these parts of the width and the height, from -1/2 to 1/2. */
static inline point point_in(const rotated_box *b, double across, double down) {
    double u = across * b->size.x, v = down * b->size.y;
    return (point){b->centre.x + u * b->along.x - v * b->along.y,
                   b->centre.y + u * b->along.y + v * b->along.x};
}

#endif
