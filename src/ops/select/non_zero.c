/* NonZero: the coordinates of the elements that are not zero, as [rank, count] if `transpose`, else
 * as [count, rank]. */
#include "cpu/kernels/reduce/select.h"
#include "ops/ops.h"

#define CHUNK 32768 /* elements in one unit of work; a multiple of 64 */

typedef struct {
    bool transpose;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, transpose), {0}};

static bool transposes(const graft_call *c) { return ((const attrs *)c->attrs)->transpose; }

static graft_shape result_shape(const graft_call *c, int64_t count) {
    int64_t rank = c->in[0].shape.rank;
    return transposes(c) ? GRAFT_SHAPE(rank, count) : GRAFT_SHAPE(count, rank);
}

static graft_status infer(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_I64, result_shape(c, GRAFT_UNKNOWN));
}

static bool is_set(const graft_tensor *x, size_t i) {
    if (x->dtype == GRAFT_STRING) return ((const graft_string *)x->data)[i].len != 0;
    if (!graft_dtype_in(x->dtype, GRAFT_COMPLEX)) return graft_load(x, i) != 0;
    graft_tensor parts = {x->dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64, .data = x->data};
    return graft_load(&parts, 2 * i) != 0 || graft_load(&parts, 2 * i + 1) != 0;
}

static graft_status reference(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    size_t n = graft_tensor_count(x), rank = (size_t)x->shape.rank, count = 0, found = 0;
    for (size_t i = 0; i < n; i++) count += is_set(x, i);
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_I64, result_shape(c, (int64_t)count)));
    int64_t *y = c->out[0].data;
    for (size_t i = 0; i < n; i++) {
        if (!is_set(x, i)) continue;
        int64_t rest = (int64_t)i;
        for (size_t axis = rank; axis-- > 0; rest /= x->shape.dims[axis])
            y[transposes(c) ? axis * count + found : found * rank + axis] =
                rest % x->shape.dims[axis];
        found++;
    }
    return GRAFT_OK;
}

/* The fast kernel marks the elements in a bitmap, and then reads only that. */
typedef struct {
    const graft_shape *shape;
    graft_mark_fn *mark;
    const char *x;
    size_t element_size, n;
    uint64_t *bits;
    size_t *starts; /* each chunk's count, and then its first place in the result */
    int64_t *y;
    size_t axis_stride, stride; /* in the result */
} job;

static void mark_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t chunk = begin; chunk < end; chunk++) {
        size_t first = chunk * CHUNK;
        j->starts[chunk] = j->mark(j->bits + first / 64, j->x + first * j->element_size,
                                   GRAFT_MIN(CHUNK, j->n - first));
    }
}

/* Turns the flat indices at places [begin, end) of the last axis into coordinates, row by row. */
static void unravel(const job *j, size_t begin, size_t end) {
    int last = j->shape->rank - 1;
    size_t stride = j->stride;
    int64_t *columns = j->y + (size_t)last * j->axis_stride, width = j->shape->dims[last];
    while (last > 0 && begin < end) {
        int64_t row = columns[begin * stride] / width, start = row * width;
        size_t stop = begin;
        for (; stop < end && columns[stop * stride] < start + width; stop++)
            columns[stop * stride] -= start;
        for (int axis = last - 1; axis >= 0; axis--) {
            int64_t *y = j->y + (size_t)axis * j->axis_stride, index = row;
            if (axis > 0) index = row % j->shape->dims[axis], row /= j->shape->dims[axis];
            for (size_t k = begin; k < stop; k++) y[k * stride] = index;
        }
        begin = stop;
    }
}

static void list_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const size_t batch = 1024; /* places that are unravelled together, while they are in cache */
    const job *j = arg;
    int64_t *flat = j->y + (size_t)(j->shape->rank - 1) * j->axis_stride;
    size_t stride = j->stride, done = j->starts[begin], place = done,
           stop = GRAFT_MIN(end * CHUNK, j->n);
    for (size_t i = begin * CHUNK; i < stop; i += 64) {
        for (uint64_t word = j->bits[i / 64]; word; word &= word - 1)
            flat[place++ * stride] = (int64_t)i + __builtin_ctzll(word);
        if (place - done < batch) continue;
        unravel(j, done, place);
        done = place;
    }
    unravel(j, done, place);
}

static graft_status non_zero_bitmap(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    const graft_select_kernels *kernels = GRAFT_KERNELS(c->cx, select);
    graft_dtype dtype = x->dtype == GRAFT_F32 ? GRAFT_F32 : GRAFT_BOOL;
    job j = {&x->shape, dtype == GRAFT_F32 ? kernels->mark_floats : kernels->mark_bytes,
             graft_widen(c->cx, x, dtype), graft_dtype_size(dtype), .n = graft_tensor_count(x)};
    size_t chunks = graft_ceil_div(j.n, CHUNK), count = 0;
    j.bits = graft_scratch(c->cx, graft_ceil_div(j.n, 64), sizeof *j.bits);
    j.starts = graft_scratch(c->cx, chunks, sizeof *j.starts);
    if (!j.x || !j.bits || !j.starts) return graft_ctx_status(c->cx);
    graft_parallel_for(c->cx, chunks, 2, mark_chunks, &j);
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        count += j.starts[chunk];
        j.starts[chunk] = count - j.starts[chunk];
    }
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_I64, result_shape(c, (int64_t)count)));
    j.y = c->out[0].data;
    j.axis_stride = transposes(c) ? count : 1;
    j.stride = transposes(c) ? 1 : (size_t)x->shape.rank;
    if (count) graft_parallel_for(c->cx, chunks, 2, list_chunks, &j);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    if (x->shape.rank > 0 && graft_tensor_count(x) > 0 &&
        graft_dtype_in(x->dtype, GRAFT_SCALAR_TYPES))
        graft_use_kernel(c, "non_zero_bitmap", non_zero_bitmap, 0);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_non_zero[] = {
    {"NonZero", GRAFT_PORTS({"x", GRAFT_ANY_TENSOR}), GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_I64)}),
     fields, infer, reference, prepare,
     .flags = GRAFT_OP_DYNAMIC | GRAFT_OP_SYMBOLIC | GRAFT_OP_ALWAYS_RUNS},
    {0}};
