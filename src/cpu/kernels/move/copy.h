/* Strided copies: the loop under every operator that only moves elements. Data may have any
 * alignment. Source and destination must not overlap, unless they are the same dense bytes. */
#ifndef GRAFT_CPU_KERNELS_MOVE_COPY_H
#define GRAFT_CPU_KERNELS_MOVE_COPY_H

#include "cpu/vec/dispatch.h"

/* One loop of a copy. A source stride may be negative, or 0 to repeat. */
typedef struct graft_copy_axis {
    int64_t count, dst, src;
} graft_copy_axis;

#define GRAFT_COPY_AXES (GRAFT_MAX_RANK + 1)

/* Copies elements of `size` bytes, on all threads. Strides are in elements, and the axes come in
 * the destination's order, outermost first. */
void graft_copy_strided(graft_ctx *cx, void *dst, const void *src, size_t size,
                        const graft_copy_axis *axes, int rank);

void graft_copy_bytes(graft_ctx *cx, void *dst, const void *src, size_t bytes);
void graft_fill(graft_ctx *cx, void *dst, const void *element, size_t size, size_t count);

/* dst[o][i] = src[o][indices[i]], for `outer` tables of `rows` rows. The indices are in range. */
typedef struct graft_row_gather {
    void *dst;
    const void *src;
    const int64_t *indices;
    size_t outer, rows, count, row_bytes;
} graft_row_gather;
void graft_gather_rows(graft_ctx *cx, const graft_row_gather *gather);

/* Two loops over units of `unit` bytes, with strides in bytes. */
typedef struct graft_copy_plane {
    graft_copy_axis rows, columns;
    int64_t unit;
} graft_copy_plane;

typedef void graft_plane_fn(char *dst, const char *src, const graft_copy_plane *plane);
typedef void graft_indexed_fn(char *dst, const char *src, const int64_t *indices, size_t count,
                              size_t unit);

typedef struct graft_copy_kernels {
    graft_plane_fn *plane;
    /* For columns that are dense in the destination and rows that are dense in the source. */
    graft_plane_fn *transpose;
    graft_indexed_fn *gather;  /* dst[i] = src[indices[i]] */
    graft_indexed_fn *scatter; /* dst[indices[i]] = src[i] */
} graft_copy_kernels;
GRAFT_DECLARE_KERNELS(copy);

/* The portable ones at -O0. */
const graft_copy_kernels *graft_copy_kernels_for(const graft_ctx *cx);

#endif
