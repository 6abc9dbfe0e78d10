/* Gather, GatherElements and GatherND. */
#include "ops/move/locate.h"

typedef struct {
    int64_t axis, batch_dims;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis), {0}};
static const graft_field nd_fields[] = {GRAFT_FIELD(attrs, batch_dims), {0}};

static int axis_of(const graft_call *c) {
    return graft_resolve_axis(c->cx, c->in[0].shape.rank, ((const attrs *)c->attrs)->axis);
}

static graft_status infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    if (x->rank < 0 || indices->rank < 0) return graft_declare_moved(c, GRAFT_UNKNOWN_SHAPE);
    int axis = axis_of(c);
    graft_shape y = *x;
    y.rank = axis;
    for (int i = 0; i < indices->rank; i++) graft_shape_append(c->cx, &y, indices->dims[i]);
    for (int i = axis + 1; i < x->rank; i++) graft_shape_append(c->cx, &y, x->dims[i]);
    return graft_declare_moved(c, y);
}

/* One index takes a window. */
static graft_view window_at(graft_around x, int64_t index) {
    int64_t inner = (int64_t)x.inner;
    return (graft_view){
        GRAFT_SHAPE((int64_t)x.outer, inner), index * inner, {(int64_t)x.length * inner, 1}};
}

static graft_status gather(graft_call *c) {
    graft_around x = graft_around_axis(&c->in[0].shape, axis_of(c));
    const int64_t *indices = graft_resolve_indices(c->cx, &c->in[1], (int64_t)x.length);
    if (!indices) return graft_ctx_status(c->cx);
    size_t count = graft_tensor_count(&c->in[1]);
    if (count == 1) {
        graft_view view = window_at(x, indices[0]);
        return graft_copy_view(c, &view);
    }
    graft_take(c, x, indices, count);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {

    if (!c->in[1].data || graft_tensor_count(&c->in[1]) != 1) return GRAFT_OK;
    graft_around x = graft_around_axis(&c->in[0].shape, axis_of(c));
    int64_t index = graft_load_int(&c->in[1], 0), length = (int64_t)x.length;
    if (index < -length || index >= length) return GRAFT_OK; /* for the kernel to report */
    graft_view view = window_at(x, index < 0 ? index + length : index);
    return graft_alias_view(c, &view);
}

typedef struct job {
    const graft_call *c;
    const graft_locator *locator;
    const graft_copy_kernels *kernels;
    size_t row_bytes;
    atomic_bool failed;
} job;

static void located_task(void *arg, size_t begin, size_t end, int worker) {
    job *j = arg;
    (void)worker;
    if (j->row_bytes == sizeof(uint32_t)) {
        char *words = (char *)j->c->out[0].data + begin * j->row_bytes;
        if (!graft_fetch_words(j->locator, begin, end - begin, j->c->in[0].data, words))
            j->failed = true;
        return;
    }
    int64_t rows[GRAFT_LOCATE_BATCH];
    for (; begin < end; begin += GRAFT_LOCATE_BATCH) {
        size_t count = GRAFT_MIN(end - begin, GRAFT_LOCATE_BATCH);
        if (!graft_locate(j->locator, begin, count, rows)) {
            j->failed = true;
            return;
        }
        j->kernels->gather((char *)j->c->out[0].data + begin * j->row_bytes, j->c->in[0].data, rows,
                           count, j->row_bytes);
    }
}

static graft_status gather_located(graft_call *c, graft_locator locator) {
    const size_t lookup_cost = 8;
    job j = {c, &locator, graft_copy_kernels_for(c->cx),
             locator.row_length * graft_dtype_size(c->in[0].dtype), false};
    graft_parallel_for(c->cx, locator.entries, graft_grain(j.row_bytes / 2 + lookup_cost),
                       located_task, &j);
    return j.failed ? graft_check_located(c->cx, &locator) : GRAFT_OK;
}

static graft_status infer_elements(graft_call *c) {
    return graft_declare_moved(c, graft_picked_elements(c, ((const attrs *)c->attrs)->axis));
}

static graft_status gather_elements(graft_call *c) {
    return gather_located(c, graft_locate_elements(c, ((const attrs *)c->attrs)->axis));
}

static graft_status infer_nd(graft_call *c) {
    return graft_declare_moved(c, graft_picked_slices(c, ((const attrs *)c->attrs)->batch_dims));
}

static graft_status gather_nd(graft_call *c) {
    return gather_located(c, graft_locate_slices(c, ((const attrs *)c->attrs)->batch_dims));
}

#define PORTS                                                                 \
    GRAFT_PORTS({"data", GRAFT_ANY_TENSOR | GRAFT_UNALIGNED | GRAFT_CARRIES}, \
                {"indices", GRAFT_INDEX}),                                    \
        GRAFT_MOVED_OUTPUT

const graft_op graft_ops_gather[] = {
    {"Gather", PORTS, fields, infer, gather, prepare, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES},
    {"GatherElements", PORTS, fields, infer_elements, gather_elements,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_MOVES},
    {"GatherND", PORTS, nd_fields, infer_nd, gather_nd,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_MOVES},
    {0}};
