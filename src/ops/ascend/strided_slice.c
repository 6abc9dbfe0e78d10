/* TensorFlow's two slices: StridedSlice, a numpy subscript; and SizedSlice, a box that must fit. */
#include "ops/move/move.h"

typedef struct {
    graft_ints begins, ends, strides;
    int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, begins),
                                     GRAFT_FIELD(attrs, ends),
                                     GRAFT_FIELD(attrs, strides),
                                     GRAFT_FIELD(attrs, begin_mask),
                                     GRAFT_FIELD(attrs, end_mask),
                                     GRAFT_FIELD(attrs, ellipsis_mask),
                                     GRAFT_FIELD(attrs, new_axis_mask),
                                     GRAFT_FIELD(attrs, shrink_axis_mask),
                                     {0}};

static bool has(int64_t mask, size_t item) { return item < 64 && ((uint64_t)mask >> item & 1); }

/* A subscript, as far as it has been read. */
typedef struct reading {
    graft_ctx *cx;
    const graft_shape *x;
    int64_t strides[GRAFT_MAX_RANK]; /* of x; zeros while its shape is open */
    int axis;                        /* the next of x */
    graft_view view;
} reading;

static void append(reading *r, int64_t length, int64_t stride) {
    if (r->view.shape.rank < GRAFT_MAX_RANK) r->view.strides[r->view.shape.rank] = stride;
    graft_shape_append(r->cx, &r->view.shape, length);
}

static void take_whole(reading *r, int count) {
    for (; count > 0; count--, r->axis++) append(r, r->x->dims[r->axis], r->strides[r->axis]);
}

static graft_status take_index(reading *r, int64_t index) {
    int64_t dim = r->x->dims[r->axis], stride = r->strides[r->axis++];
    if (dim < 0) return GRAFT_OK;
    GRAFT_TRY(graft_resolve_index(r->cx, &index, dim));
    r->view.offset += index * stride;
    return GRAFT_OK;
}

/* Unlike ONNX's Slice, numpy lets a backward range start before the first element. */
static int64_t clamp_bound(int64_t bound, int64_t dim, int64_t backwards) {
    if (bound < 0) bound += dim;
    return GRAFT_MAX(-backwards, GRAFT_MIN(bound, dim - backwards));
}

static graft_status take_range(reading *r, const attrs *a, size_t i) {
    int64_t dim = r->x->dims[r->axis], stride = r->strides[r->axis++], step = a->strides.data[i];
    bool from_edge = has(a->begin_mask, i), to_edge = has(a->end_mask, i);
    GRAFT_REQUIRE(r->cx, step != 0, "stride %zu is 0", i);
    if (dim <= 0) {
        bool keeps = dim == 0 || (from_edge && to_edge && (step == 1 || step == -1));
        append(r, keeps ? dim : GRAFT_UNKNOWN, 0);
        return GRAFT_OK;
    }
    step = GRAFT_MAX(-dim, GRAFT_MIN(step, dim)); /* a longer one takes as little, and overflows */
    int64_t backwards = step < 0;
    int64_t begin =
        from_edge ? backwards * (dim - 1) : clamp_bound(a->begins.data[i], dim, backwards);
    int64_t end = to_edge ? (backwards ? -1 : dim) : clamp_bound(a->ends.data[i], dim, backwards);
    int64_t distance = backwards ? begin - end : end - begin;
    append(r, distance > 0 ? (distance - 1) / (backwards ? -step : step) + 1 : 0, stride * step);
    r->view.offset += begin * stride;
    return GRAFT_OK;
}

static graft_status read_subscript(graft_call *c, reading *r) {
    const attrs *a = c->attrs;
    *r = (reading){.cx = c->cx, .x = &c->in[0].shape};
    size_t items = a->begins.len, used = 0;
    GRAFT_REQUIRE(c->cx, a->ends.len == items && a->strides.len == items,
                  "'begins', 'ends' and 'strides' have different lengths");
    GRAFT_REQUIRE(c->cx, __builtin_popcountll((uint64_t)a->ellipsis_mask) <= 1,
                  "'ellipsis_mask' has more than one bit set");
    for (size_t i = 0; i < items; i++) used += !has(a->ellipsis_mask | a->new_axis_mask, i);
    GRAFT_REQUIRE(c->cx, used <= (size_t)r->x->rank, "%zu indices are too many for rank %d", used,
                  r->x->rank);
    if (graft_shape_is_static(r->x)) graft_strides(r->x, r->strides);
    for (size_t i = 0; i < items; i++) {
        if (has(a->ellipsis_mask, i))
            take_whole(r, r->x->rank - (int)used);
        else if (has(a->new_axis_mask, i))
            append(r, 1, 0);
        else if (has(a->shrink_axis_mask, i))
            GRAFT_TRY(take_index(r, a->begins.data[i]));
        else
            GRAFT_TRY(take_range(r, a, i));
    }
    take_whole(r, r->x->rank - r->axis);
    return graft_ctx_status(c->cx);
}

static graft_status infer(graft_call *c) {
    reading r;
    GRAFT_TRY(read_subscript(c, &r));
    return graft_declare_moved(c, r.view.shape);
}

static graft_status reference(graft_call *c) {
    reading r;
    GRAFT_TRY(read_subscript(c, &r));
    return graft_copy_view(c, &r.view);
}

static graft_status prepare(graft_call *c) {
    reading r;
    GRAFT_TRY(read_subscript(c, &r));
    return graft_alias_view(c, &r.view);
}

typedef struct {
    graft_ints offsets, sizes; /* a size of -1 reaches to the end */
} box_attrs;
static const graft_field box_fields[] = {
    GRAFT_FIELD(box_attrs, offsets), GRAFT_FIELD(box_attrs, sizes), {0}};

static graft_status infer_box(graft_call *c) {
    const box_attrs *a = c->attrs;
    graft_shape y = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, a->offsets.len == (size_t)y.rank && a->sizes.len == (size_t)y.rank,
                  "'offsetss' has %zu values and 'sizes' %zu, but the input has rank %d",
                  a->offsets.len, a->sizes.len, y.rank);
    for (int i = 0; i < y.rank; i++) {
        int64_t offset = a->offsets.data[i], size = a->sizes.data[i], dim = y.dims[i];
        int64_t capacity = dim < 0 ? GRAFT_MAX_SIZE : dim;
        GRAFT_REQUIRE(c->cx,
                      offset >= 0 && offset <= capacity && size >= -1 && size <= capacity - offset,
                      "offset %" PRId64 " and size %" PRId64 " are out of range for axis %d of %s",
                      offset, size, i, graft_shape_text(&c->in[0].shape).text);
        if (size >= 0)
            y.dims[i] = size;
        else if (offset > 0)
            y.dims[i] = dim < 0 ? GRAFT_UNKNOWN : dim - offset;
    }
    return graft_declare_moved(c, y);
}

static graft_status read_box(graft_call *c) {
    graft_read_window(c, 0, ((const box_attrs *)c->attrs)->offsets.data);
    return GRAFT_OK;
}

static graft_status alias_box(graft_call *c) {
    graft_alias_window(c, 0, ((const box_attrs *)c->attrs)->offsets.data);
    return GRAFT_OK;
}

const graft_op graft_ops_strided_slice[] = {
    {"StridedSlice", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {"SizedSlice", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, box_fields, infer_box, read_box,
     alias_box, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
