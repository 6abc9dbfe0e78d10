/* Shapes and axes. Functions that take a context record a fault there and return something safe.
 *
 * While a graph is optimised, a rank may be GRAFT_UNKNOWN and a dimension may be negative: either
 * GRAFT_UNKNOWN or a symbol, which equals itself wherever it stands. The contents of a small int64
 * tensor may hold symbols too. Once a plan is prepared, every shape is static. */
#ifndef GRAFT_BASE_SHAPE_H
#define GRAFT_BASE_SHAPE_H

#include <graft/plugin.h>

/* Symbols lie where no real size, index or bound does. GRAFT_ANY_VALUE is "some number", which
 * unlike the symbol of a dimension may be negative, and does not equal itself. */
#define GRAFT_ANY_VALUE (INT64_MIN + (INT64_C(1) << 61))
static inline bool graft_is_symbol(int64_t v) {
    return v >= GRAFT_ANY_VALUE && v < GRAFT_ANY_VALUE + (INT64_C(1) << 40);
}

/* No dimension, element count or byte size passes this, so a sum of a few cannot overflow. */
#define GRAFT_MAX_SIZE (INT64_C(1) << 48)

#define GRAFT_SHAPE(...) \
    ((graft_shape){(int)GRAFT_LEN(((const int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define GRAFT_SCALAR_SHAPE ((graft_shape){.rank = 0})
#define GRAFT_UNKNOWN_SHAPE ((graft_shape){.rank = GRAFT_UNKNOWN})

graft_shape graft_shape_from(graft_ctx *cx, graft_ints dims); /* checks the rank only */
graft_shape graft_shape_of_rank(int rank);                    /* all dimensions unknown */
void graft_shape_append(graft_ctx *cx, graft_shape *shape, int64_t dim);

bool graft_shape_is_static(const graft_shape *shape);
bool graft_shape_equal(const graft_shape *a, const graft_shape *b); /* surely equal */

/* The product of dims[begin..end), or GRAFT_UNKNOWN if one is not a number. */
int64_t graft_shape_product(const graft_shape *shape, int begin, int end);

/* The bytes of a static shape. Fails on a negative dimension, or if the product of the non-zero
 * dimensions passes GRAFT_MAX_SIZE. Every tensor that a step sees has passed this. */
graft_status graft_shape_bytes(graft_ctx *cx, graft_dtype dtype, const graft_shape *shape,
                               size_t *bytes);

/* Arithmetic on dimensions: unknown if either is, and an error past GRAFT_MAX_SIZE. */
int64_t graft_dim_add(graft_ctx *cx, int64_t a, int64_t b);
int64_t graft_dim_mul(graft_ctx *cx, int64_t a, int64_t b);
/* Whether they surely differ. */
static inline bool graft_dims_differ(int64_t a, int64_t b) { return a >= 0 && b >= 0 && a != b; }

/* numpy's broadcasting. */
graft_shape graft_shape_broadcast(graft_ctx *cx, const graft_shape *a, const graft_shape *b);
/* Whether static `from` broadcasts to exactly `to`. */
bool graft_shape_broadcasts_to(const graft_shape *from, const graft_shape *to);

/* Strides in elements: of a dense tensor, and of `from` as broadcast to `to` (0 where repeated). */
void graft_strides(const graft_shape *shape, int64_t *strides);
void graft_broadcast_strides(const graft_shape *from, const graft_shape *to, int64_t *strides);

typedef uint32_t graft_axes; /* bit i: axis i */
static inline graft_axes graft_all_axes(int rank) { return ((graft_axes)1 << rank) - 1; }
/* A negative axis counts from the end. One out of range, or repeated, is an error. */
int graft_resolve_axis(graft_ctx *cx, int rank, int64_t axis);
graft_axes graft_resolve_axes(graft_ctx *cx, int rank, graft_ints axes);
graft_axes graft_axis_set(graft_ctx *cx, int rank, graft_ints axes); /* takes repeats */
graft_shape graft_shape_reduce(const graft_shape *shape, graft_axes axes, bool keep_dims);

/* "[2,?,3]", for messages: graft_shape_text(&shape).text lasts until the end of the statement. */
typedef struct graft_shape_chars {
    char text[GRAFT_MAX_RANK * 21 + 3];
} graft_shape_chars;
graft_shape_chars graft_shape_text(const graft_shape *shape);

#endif
