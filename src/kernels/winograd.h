/* The transforms of Winograd's F(m x m, 3 x 3), for m of 2 and 4: a tile of m x m outputs takes
 * (m + 2)^2 multiplies, one at each of as many points, in place of 9 m^2. */
#ifndef GRAFT_KERNELS_WINOGRAD_H
#define GRAFT_KERNELS_WINOGRAD_H

#include "kernels/dispatch.h"

#define GRAFT_WINOGRAD_POINTS 36 /* at most */

/* Where one tile's outputs go, row by row. A pixel that is outside the image is NULL. */
typedef struct graft_winograd_tile {
    float *y[16];
    const float *residual[16]; /* NULL for none */
    const float *bias;         /* or NULL */
    size_t filters;
    float low, high;
    bool residual_last;
} graft_winograd_tile;

/* Point p of the transformed data lies `p * stride` floats on, and is whole vectors long. */
typedef struct graft_winograd_transforms {
    /* From g[9][width]. */
    void (*filter)(float *points, size_t stride, const float *g, size_t width);
    /* From the (m + 2)^2 pixels of a tile's input. */
    void (*input)(float *points, size_t stride, const float *const *pixels, size_t channels);
    void (*output)(const graft_winograd_tile *tile, const float *points, size_t stride);
    /* Copies finished pixels, `stride` apart, to their places, adding a residual that comes last.
     */
    void (*deliver)(const graft_winograd_tile *tile, const float *pixels, size_t stride);
} graft_winograd_transforms;

typedef struct graft_winograd_kernels {
    graft_winograd_transforms two, four;
} graft_winograd_kernels;
GRAFT_DECLARE_KERNELS(winograd);

#endif
