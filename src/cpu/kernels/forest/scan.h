/* Small trees on many rows: every node is tested for every row, a vector of bytes at a time, as in
 * QuickScorer (Lucchese and others, 2015). That is far more tests than a walk makes, but each costs
 * a hundredth as much.
 *
 * A key becomes its rank among its column's thresholds, which a byte holds for up to 255 of them;
 * a column with more has several such bins. Leaves are numbered from the left, and a row's state is
 * the first leaf under the node that it has reached. So with the nodes in preorder, a row is at a
 * node just when its state is that node's first leaf, and going right skips the leaves on the left.
 *
 *     bins:    [bin][row of the block]
 *     weights: [tree][target that it votes for][leaf]
 */
#ifndef GRAFT_CPU_KERNELS_FOREST_SCAN_H
#define GRAFT_CPU_KERNELS_FOREST_SCAN_H

#include "cpu/kernels/allocate.h"
#include "cpu/kernels/forest/forest.h"
#include "cpu/vec/dispatch.h"

#define GRAFT_SCAN_BLOCK 256 /* rows */

/* Each byte is repeated to fill its word, which a load can then broadcast. */
typedef struct graft_scan_test {
    uint32_t bin, threshold, first_leaf, left_leaves;
} graft_scan_test;

typedef struct graft_forest_scan_kernels {
    /* Gives the leaf of one tree for each of `rows` rows, and for some after them. */
    void (*find_leaves)(const graft_scan_test *tests, size_t count, const int8_t *bins, size_t rows,
                        uint8_t *leaves);
} graft_forest_scan_kernels;
GRAFT_DECLARE_KERNELS(forest_scan);

typedef struct graft_forest_scan graft_forest_scan;

/* `allocate` gives zeroed memory. NULL if walking suits the forest better, or on failure. */
const graft_forest_scan *graft_forest_scan_plan(graft_call *c, graft_allocate_fn *allocate,
                                                const graft_forest *forest);

/* As graft_forest_walk, with the same bits. */
graft_status graft_forest_scan_run(graft_ctx *cx, const graft_forest_scan *scan,
                                   const graft_tensor *x, double *y);

#endif
