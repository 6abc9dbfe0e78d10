/* Lengthens every row of a dense matrix, as a key-value cache does with each token. */
#ifndef GRAFT_CPU_KERNELS_MOVE_GROW_H
#define GRAFT_CPU_KERNELS_MOVE_GROW_H

#include "base/ctx.h"

/* Sizes are in bytes, with kept <= src_pitch <= dst_pitch. */
typedef struct graft_growth {
    void *dst;
    const void *src; /* apart from dst, or the same address */
    size_t rows, dst_pitch, src_pitch;
    size_t kept; /* of each row */
} graft_growth;

/* Moves the kept bytes once, on all threads. A row that is already in its place is not touched. */
graft_status graft_grow_rows(graft_ctx *cx, const graft_growth *g);

#endif
