/* Multiplying by weights that stay narrow in memory: 16-bit floats, or integers of 2, 4 or 8 bits
 * with a scale and a zero point for each group of k.
 *
 * A few rows of A meet the weights as these are widened in registers. For many rows, or one with
 * outliers, graft_gemm widens a block at a time into cache and uses the float32 microkernel. If A
 * may be rounded, and the processor has the dot product for it, the weights are never widened to
 * float32 at all. */
#ifndef GRAFT_CPU_KERNELS_GEMM_GEMM_NARROW_H
#define GRAFT_CPU_KERNELS_GEMM_GEMM_NARROW_H

#include "cpu/kernels/gemm/gemm.h"
#include <string.h>

typedef enum graft_weight_format {
    GRAFT_WEIGHTS_F16,
    GRAFT_WEIGHTS_BF16,
    GRAFT_WEIGHTS_Q2, /* weight = (unsigned integer - zero point) * scale */
    GRAFT_WEIGHTS_Q4,
    GRAFT_WEIGHTS_Q8,
    GRAFT_WEIGHT_FORMATS
} graft_weight_format;

static inline size_t graft_weight_bits(graft_weight_format format) {
    return format < GRAFT_WEIGHTS_Q2 ? 16 : (size_t)2 << (format - GRAFT_WEIGHTS_Q2);
}

static inline const char *graft_weight_format_name(graft_weight_format format) {
    static const char *const names[] = {"f16", "bf16", "q2", "q4", "q8"};
    return names[format];
}

#define GRAFT_CHUNK ((size_t)16) /* kernels go through k in steps of this */
#define GRAFT_LARGEST_GROUP ((size_t)256)

/* A packed k x n matrix is a run of strips, each two vectors of columns wide, and a strip is a run
 * of groups. A group holds a row of scales, a row of zero points and then rows of 32-bit words. A
 * word has consecutive k of one column, low bits first; float16 alone lies row by row. Padding
 * fills the last strip and the last group. */
typedef struct graft_narrow_matrix {
    graft_weight_format format;
    size_t k, n;
    size_t group;      /* a multiple of GRAFT_CHUNK, up to GRAFT_LARGEST_GROUP */
    size_t scale_size; /* in bytes: 2 or 4 for floats of that size; 0 if not quantised */
    size_t zero_size;  /* 1 for bytes, 4 for floats; 0 if all are the middle of the range */
    bool rounds_a;     /* A may be rounded: to bfloat16 for that format, else to 8 bits by group */
    const char *data;
} graft_narrow_matrix;

static inline bool graft_narrow_is_valid(const graft_narrow_matrix *w) {
    if (w->format < GRAFT_WEIGHTS_Q2)
        return w->group == GRAFT_CHUNK && !w->scale_size && !w->zero_size;
    return w->format < GRAFT_WEIGHT_FORMATS && w->group && w->group % GRAFT_CHUNK == 0 &&
           w->group <= GRAFT_LARGEST_GROUP && (w->scale_size == 2 || w->scale_size == 4) &&
           (w->zero_size <= 1 || w->zero_size == 4);
}

static inline size_t graft_group_bytes(const graft_narrow_matrix *w, size_t strip) {
    return strip * (w->scale_size + w->zero_size + w->group * graft_weight_bits(w->format) / 8);
}

static inline size_t graft_strip_bytes(const graft_narrow_matrix *w, size_t strip) {
    return graft_ceil_div(w->k, w->group) * graft_group_bytes(w, strip);
}

/* The columns in a strip. */
static inline size_t graft_strip_width(const graft_ctx *cx) {
    return 2 * graft_gemm_tiles(cx).lanes;
}

static inline size_t graft_narrow_bytes(const graft_ctx *cx, const graft_narrow_matrix *w) {
    size_t strip = graft_strip_width(cx);
    return graft_ceil_div(w->n, strip) * graft_strip_bytes(w, strip);
}

/* ---- Packing ---- */

/* A scale or a zero point for each block of k in each column. */
typedef struct graft_block_values {
    const float *data;
    size_t block_stride, column_stride;
} graft_block_values;

/* Where the weights lie, at any alignment. Strides are in elements. */
typedef struct graft_weight_source {
    const void *data;
    graft_dtype dtype; /* a signed integer is packed with half its range added */
    bool dense_bits;   /* bytes hold several integers each, low bits first */
    size_t k_stride, n_stride;
    const int64_t *order; /* NULL, or the source's row for each k */
    size_t block;         /* rows that share a scale: a multiple of the group, or at least k */
    graft_block_values scales, zeros; /* the zero points are those of the packed integers */
} graft_weight_source;

void graft_narrow_pack(graft_ctx *cx, const graft_narrow_matrix *w, const graft_weight_source *from,
                       void *packed);

/* ---- Multiplying ---- */

/* Gives a row of A: where it lies, or gathered into `buffer`. Any thread may ask. */
typedef struct graft_row_source {
    const float *(*row)(const void *arg, size_t index, float *buffer);
    const void *arg;
} graft_row_source;

/* Computes a graft_gemm that has `narrow` in place of `b`. A is plain rows, unless there is a
 * `source`. It takes scratch memory, and may leave an error in the context. */
void graft_gemm_narrow(graft_ctx *cx, const graft_gemm *g, const graft_row_source *source);

/* Whether the precision "bf16" is set. */
static inline bool graft_asks_bf16(const graft_options *options) {
    return options->precision && strcmp(options->precision, "bf16") == 0;
}

/* Whether it is "int8" or "int4". */
static inline bool graft_asks_integers(const graft_options *options) {
    return options->precision && strncmp(options->precision, "int", 3) == 0;
}

/* Whether A is indeed rounded on this processor. */
bool graft_narrow_rounds(const graft_ctx *cx, const graft_narrow_matrix *w);

/* The kernel that graft_gemm_narrow chooses, for profiles. */
const char *graft_narrow_kernel_name(const graft_ctx *cx, const graft_narrow_matrix *w, size_t m);

/* Writes rows [k, k + depth) of the float32 panel that starts at column n, and up to GRAFT_CHUNK
 * - 1 rows more. k is a multiple of GRAFT_CHUNK. */
void graft_narrow_widen(const graft_ctx *cx, const graft_narrow_matrix *w, float *panel, size_t k,
                        size_t depth, size_t n);

#endif
