/* ScatterElements and ScatterND. Updates are applied in order, so a repeated index gives the same
 * result on every run. */
#include "ops/choice.h"
#include "ops/move/locate.h"

typedef struct {
    int64_t axis;
    const char *reduction;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, reduction), {0}};

typedef enum reduction { NONE, ADD, MUL, MAX, MIN, MEAN } reduction;

static reduction reduction_of(const graft_call *c) {
    static const char *const names[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    return (reduction)graft_choose(c->cx, "reduction", ((const attrs *)c->attrs)->reduction, names);
}

static graft_status declare(graft_call *c, graft_shape picked) {
    reduction how = reduction_of(c);
    uint64_t types = how == NONE   ? GRAFT_ANY_TENSOR
                     : how <= MUL  ? GRAFT_SCALAR_TYPES | GRAFT_COMPLEX
                     : how == MEAN ? GRAFT_NUMERIC
                                   : GRAFT_SCALAR_TYPES;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(c->in[0].dtype, types), "reduction '%s' does not take %s",
                  ((const attrs *)c->attrs)->reduction, graft_dtype_name(c->in[0].dtype));
    GRAFT_REQUIRE(c->cx, graft_shape_merge(&picked, &c->in[2].shape),
                  "the updates have shape %s, but the indices pick %s",
                  graft_shape_text(&c->in[2].shape).text, graft_shape_text(&picked).text);
    return graft_declare_moved(c, c->in[0].shape);
}

/* Some updates, dense from `from` on, and the rows of `to` that they go to. */
typedef struct batch {
    void *to;
    const void *from;
    const int64_t *rows;
    size_t count, row_length;
} batch;

#define UPDATE(type, result)                                                            \
    for (size_t entry = 0; entry < b->count; entry++) {                                 \
        __typeof__(type) *row = (type *)b->to + (size_t)b->rows[entry] * b->row_length; \
        const type *updates = (const type *)b->from + entry * b->row_length;            \
        for (size_t i = 0; i < b->row_length; i++) {                                    \
            type x = row[i], u = updates[i];                                            \
            row[i] = (result);                                                          \
        }                                                                               \
    }

/* The messages of graph networks are summed this way, so it uses vectors. */
static void add_float_rows(const batch *b) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    const size_t length = b->row_length;
    const float *updates = b->from;
    for (size_t entry = 0; entry < b->count; entry++, updates += length) {
        float *row = (float *)b->to + (size_t)b->rows[entry] * length;
        size_t i = 0;
        for (; i + 4 <= length; i += 4) *(four *)(row + i) += *(const four *)(updates + i);
        for (; i < length; i++) row[i] += updates[i];
    }
}

static void add_or_multiply(const batch *b, graft_dtype wide, bool add) {
    switch (wide) {
    case GRAFT_F32: UPDATE(float, x *u) break;
    case GRAFT_F64: UPDATE(double, add ? x + u : x *u) break;
    case GRAFT_C64: UPDATE(float _Complex, add ? x + u : x *u) break;
    case GRAFT_C128: UPDATE(double _Complex, add ? x + u : x *u) break;
    default: UPDATE(uint64_t, add ? x + u : x * u)
    }
}

static void keep_extreme(const batch *b, graft_dtype wide, bool max) {
    switch (wide) {
    case GRAFT_F32: UPDATE(float, isnan(u) ? u : max ? GRAFT_MAX(u, x) : GRAFT_MIN(u, x)) break;
    case GRAFT_F64: UPDATE(double, isnan(u) ? u : max ? GRAFT_MAX(u, x) : GRAFT_MIN(u, x)) break;
    case GRAFT_U64: UPDATE(uint64_t, (u > x) == max ? u : x) break;
    default: UPDATE(int64_t, (u > x) == max ? u : x)
    }
}

/* Applies all updates to `to`. Both it and `updates` have the type `wide`. */
static graft_status apply(graft_call *c, const graft_locator *l, reduction how, graft_dtype wide,
                          void *to, const char *updates) {
    size_t row_bytes = l->row_length * graft_dtype_size(wide);
    int64_t rows[GRAFT_LOCATE_BATCH];
    for (size_t first = 0; first < l->entries; first += GRAFT_LOCATE_BATCH) {
        batch b = {to, updates + first * row_bytes, rows,
                   GRAFT_MIN(l->entries - first, GRAFT_LOCATE_BATCH), l->row_length};
        if (!graft_locate(l, first, b.count, rows)) return graft_check_located(c->cx, l);
        if (how == NONE)
            graft_copy_kernels_for(c->cx)->scatter(to, b.from, rows, b.count, row_bytes);
        else if (how == ADD && wide == GRAFT_F32)
            add_float_rows(&b);
        else if (how <= MUL)
            add_or_multiply(&b, wide, how == ADD);
        else
            keep_extreme(&b, wide, how == MAX);
    }
    return GRAFT_OK;
}

/* Wide enough for a sum of 64-bit integers. */
typedef union total {
    __int128 integer;
    double real;
} total;

static void accumulate(total *sum, graft_dtype wide, const void *data, size_t i) {
    if (wide == GRAFT_F64)
        sum->real += ((const double *)data)[i];
    else if (wide == GRAFT_U64)
        sum->integer += ((const uint64_t *)data)[i];
    else
        sum->integer += ((const int64_t *)data)[i];
}

/* The mean of each element and its updates. That of integers rounds down. */
static graft_status average(graft_call *c, const graft_locator *l, graft_dtype wide, void *to,
                            const void *updates) {
    size_t count = graft_tensor_count(&c->out[0]);
    int64_t *rows = graft_scratch(c->cx, l->entries, sizeof *rows);
    total *sums = GRAFT_NEW(c->cx, &c->cx->scratch, total, count);
    int64_t *hits = GRAFT_NEW(c->cx, &c->cx->scratch, int64_t, count / l->row_length);
    if (!rows || !sums || !hits) return graft_ctx_status(c->cx);
    if (!graft_locate(l, 0, l->entries, rows)) return graft_check_located(c->cx, l);
    for (size_t entry = 0; entry < l->entries; entry++) {
        total *row = sums + (size_t)rows[entry] * l->row_length;
        for (size_t i = 0; i < l->row_length; i++)
            accumulate(&row[i], wide, updates, entry * l->row_length + i);
        hits[rows[entry]]++;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t n = hits[i / l->row_length] + 1;
        if (n == 1) continue;
        accumulate(&sums[i], wide, to, i);
        if (wide == GRAFT_F64)
            ((double *)to)[i] = sums[i].real / (double)n;
        else
            ((uint64_t *)to)[i] = (uint64_t)(sums[i].integer / n - (sums[i].integer % n < 0));
    }
    return GRAFT_OK;
}

static graft_dtype working_type(graft_dtype dtype, reduction how) {
    if (how == NONE || graft_dtype_in(dtype, GRAFT_COMPLEX | GRAFT_TYPE(GRAFT_U64))) return dtype;
    if (dtype == GRAFT_F32 && how != MEAN) return dtype;
    return graft_dtype_is_float(dtype) ? GRAFT_F64 : GRAFT_I64;
}

static graft_status scatter(graft_call *c, graft_locator l) {
    if (l.entries == 0) return graft_copy_input(c);
    const graft_tensor *y = &c->out[0];
    reduction how = reduction_of(c);
    graft_dtype wide = working_type(y->dtype, how);
    void *to = graft_wide_output(c->cx, y, wide);
    const void *updates = graft_widen(c->cx, &c->in[2], wide);
    if (!to || !updates) return graft_ctx_status(c->cx);
    if (wide == y->dtype)
        graft_copy_input(c);
    else
        graft_convert(wide, to, y->dtype, c->in[0].data, graft_tensor_count(y));
    GRAFT_TRY(how == MEAN ? average(c, &l, wide, to, updates)
                          : apply(c, &l, how, wide, to, updates));
    graft_narrow(y, wide, to);
    return GRAFT_OK;
}

static graft_status infer_elements(graft_call *c) {
    return declare(c, graft_picked_elements(c, ((const attrs *)c->attrs)->axis));
}

static graft_status scatter_elements(graft_call *c) {
    return scatter(c, graft_locate_elements(c, ((const attrs *)c->attrs)->axis));
}

static graft_status infer_nd(graft_call *c) { return declare(c, graft_picked_slices(c, 0)); }
static graft_status scatter_nd(graft_call *c) { return scatter(c, graft_locate_slices(c, 0)); }

#define PORTS                                                         \
    GRAFT_PORTS({"data", GRAFT_ANY_TENSOR}, {"indices", GRAFT_INDEX}, \
                {"updates", GRAFT_ANY_TENSOR | GRAFT_SAME_TYPE}),     \
        GRAFT_MOVED_OUTPUT

const graft_op graft_ops_scatter[] = {{"ScatterElements", PORTS, fields, infer_elements,
                                       scatter_elements, graft_edit_in_place,
                                       .flags = GRAFT_OP_SYMBOLIC},
                                      {"ScatterND", PORTS, fields + 1, infer_nd, scatter_nd,
                                       graft_edit_in_place, .flags = GRAFT_OP_SYMBOLIC},
                                      {0}};
