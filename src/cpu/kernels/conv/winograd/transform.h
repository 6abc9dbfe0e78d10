/* The transforms of Winograd's F(m x m, 3 x 3), for m of 2 and 4: a tile of m x m outputs takes
 * (m + 2)^2 multiplies, one at each of as many points, in place of 9 m^2. */
#ifndef GRAFT_CPU_KERNELS_CONV_WINOGRAD_TRANSFORM_H
#define GRAFT_CPU_KERNELS_CONV_WINOGRAD_TRANSFORM_H

#include "cpu/vec/dispatch.h"

#define GRAFT_WINOGRAD_POINTS 36 /* at most */

typedef struct graft_pixel_step {
    size_t row, column;
} graft_pixel_step;

/* Where those of a tile's outputs go that are inside the image. */
typedef struct graft_winograd_tile {
    float *y;
    const float *residual, *bias; /* or NULL */
    graft_pixel_step y_step, residual_step;
    size_t rows, columns, filters;
    float low, high;
    bool residual_last;
    bool spiked; /* as the input transform has found */
} graft_winograd_tile;

/* Point p of the transformed data lies `p * stride` floats on. */
typedef struct graft_winograd_transforms {
    /* From g[9][width], for a width of whole vectors. */
    void (*filter)(float *points, size_t stride, const float *g, size_t width);
    /* From the (m + 2)^2 pixels of a tile's input, with a vector of channels at least. The vector
     * that starts at channel c goes to c * `spread`. Tells whether the window of the tile's first
     * output holds a spike: one value that makes up a large share of all its magnitudes. */
    bool (*input)(float *points, size_t stride, size_t spread, const float *const *pixels,
                  size_t channels);
    /* It may read the points up to a whole vector. Bit 4 * row + column of the result is set if
     * that pixel is lost: its points are not finite, or so much larger than its outputs that their
     * rounding errors would show. */
    unsigned (*output)(const graft_winograd_tile *tile, const float *points, size_t stride);
} graft_winograd_transforms;

typedef struct graft_winograd_kernels {
    graft_winograd_transforms two, four;
    graft_winograd_transforms line; /* F(4, 4) in one row: from 4 taps and 7 pixels */
    /* Copies dense, finished pixels to their places, adding a residual that comes last. */
    void (*deliver)(const graft_winograd_tile *tile, const float *pixels);

    /* Copies [depth][width] as [vector][depth][lane]. */
    void (*split_panel)(float *to, const float *panel, size_t depth, size_t width);
    /* Adds to a vector of sums each x[c] times the vector at weights + c * step. */
    void (*add_tap)(float *sums, const float *x, const float *weights, size_t step,
                    size_t channels);

    /* For a small image, whose few tiles do not pay for reading four times the weights: multiplies
     * F(4, 3) inputs [vector of channels][point][tile][lane] by a vector of filters
     * [channel][tap][lane], which it transforms in registers. The products of tile t at point p go
     * to p * stride + t * tile_step. */
    size_t lean_tiles;
    void (*multiply_lean)(float *products, size_t stride, size_t tile_step, const float *inputs,
                          const float *weights, size_t channels);
} graft_winograd_kernels;
GRAFT_DECLARE_KERNELS(winograd);

#endif
