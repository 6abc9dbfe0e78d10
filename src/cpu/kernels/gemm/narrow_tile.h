/* The part of cpu/kernels/gemm/gemm_narrow.h that each instruction set has its own build of. */
#ifndef GRAFT_CPU_KERNELS_GEMM_NARROW_TILE_H
#define GRAFT_CPU_KERNELS_GEMM_NARROW_TILE_H

#include "cpu/kernels/gemm/gemm_narrow.h"

#define GRAFT_NARROW_ROWS 12 /* the most in any tile */
#define GRAFT_WIDEST_STRIP 32

/* What a tile knows of one group of one row of A, if the weights are quantised. */
typedef struct graft_group_terms {
    float sum;      /* of the elements */
    float scale;    /* of elements that are rounded to 8 bits */
    int32_t offset; /* their sum, times minus the middle of the weights' range */
} graft_group_terms;

/* A few rows of A, laid out for a tile: by chunk and then by row, and likewise by group. */
typedef struct graft_narrow_rows {
    char *values;
    graft_group_terms *terms;
    size_t count;
} graft_narrow_rows;

/* Those rows times one strip. */
typedef struct graft_narrow_tile {
    const graft_narrow_matrix *w;
    graft_narrow_rows a;
    const char *strip;
    float *sums;        /* a dense row for each of A's */
    uintptr_t prefetch; /* moves on by prefetch_step bytes with each chunk */
    size_t prefetch_step;
} graft_narrow_tile;

typedef void graft_narrow_tile_fn(const graft_narrow_tile *t);

/* One way of multiplying by one format. */
typedef struct graft_narrow_method {
    const char *name;
    size_t rows;         /* the most in a tile; 0 if the instruction set lacks the method */
    size_t element_size; /* of A as it is laid out */
    size_t digits;       /* terms for each group of a row */
    void (*lay_out)(const graft_narrow_matrix *w, const float *a, const graft_narrow_rows *to,
                    size_t row);
    graft_narrow_tile_fn *tile[GRAFT_NARROW_ROWS]; /* by rows, less one */
} graft_narrow_method;

typedef struct graft_gemm_narrow_kernels {
    graft_narrow_method exact[GRAFT_WEIGHT_FORMATS];
    void (*widen)(const graft_narrow_matrix *w, float *panel, size_t k, size_t depth, size_t n);
    bool (*is_even)(const float *a, size_t k); /* as vec_spread.h has it */
    /* Stores a tile's sums at row m and column n of C, with the bias, perhaps the residual, and
     * the activation if that only clamps. */
    void (*store)(const graft_gemm *g, const float *sums, size_t m, size_t rows, size_t n,
                  bool with_residual);
} graft_gemm_narrow_kernels;
GRAFT_DECLARE_KERNELS(gemm_narrow);

/* With A rounded to 8 bits. */
typedef struct graft_gemm_rounded_kernels {
    graft_narrow_method rounded[GRAFT_WEIGHT_FORMATS];
    /* To three 8-bit digits, which hold the largest of a group to about 23 bits. */
    graft_narrow_method by_digits[GRAFT_WEIGHT_FORMATS];
} graft_gemm_rounded_kernels;
GRAFT_DECLARE_DOT_KERNELS(gemm_rounded);

/* With A rounded to bfloat16. It needs GRAFT_BF16_DOT. */
typedef graft_narrow_method graft_gemm_bf16_kernels;
GRAFT_DECLARE_KERNELS(gemm_bf16);

#endif
