/* Pad and CenterCropPad. Negative pads crop first; the borders then come from what is left. */
#include "ops/choice.h"
#include "ops/move/move.h"

typedef struct {
    graft_ints pads, shape, axes;
    const char *mode;
} attrs;
static const graft_field pad_fields[] = {
    GRAFT_FIELD(attrs, pads), GRAFT_FIELD(attrs, axes), GRAFT_FIELD(attrs, mode), {0}};
static const graft_field center_fields[] = {
    GRAFT_FIELD(attrs, shape), GRAFT_FIELD(attrs, axes), {0}};

typedef enum mode { CONSTANT, REFLECT, EDGE, WRAP } mode;

typedef struct padding {
    mode mode;
    graft_shape shape;              /* of the output */
    int64_t before[GRAFT_MAX_RANK]; /* where the input begins in it */
} padding;

/* An operator's variant: applies its attributes to a padding that starts as none. */
typedef struct resolver {
    graft_status (*resolve)(graft_ctx *cx, const attrs *a, padding *p);
} resolver;

static graft_status resolve_pads(graft_ctx *cx, const attrs *a, padding *p) {
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    p->mode = (mode)graft_choose(cx, "mode", a->mode, modes);
    size_t count = a->axes.len ? a->axes.len : (size_t)p->shape.rank;
    if (a->pads.len == 0) return GRAFT_OK; /* for an empty list of axes */
    GRAFT_REQUIRE(cx, a->pads.len == 2 * count, "'pads' has %zu values for %zu axes", a->pads.len,
                  count);
    int axes[GRAFT_MAX_RANK];
    GRAFT_TRY(graft_list_axes(cx, p->shape.rank, a->axes, count, axes));
    for (size_t i = 0; i < count; i++) {
        int64_t before = a->pads.data[i], after = a->pads.data[count + i];
        int64_t *dim = &p->shape.dims[axes[i]];
        if (before == 0 && after == 0) continue;
        if (*dim < 0 || graft_is_symbol(before) || graft_is_symbol(after)) {
            *dim = GRAFT_UNKNOWN;
            continue;
        }
        GRAFT_REQUIRE(cx,
                      GRAFT_MIN(before, after) >= -GRAFT_MAX_SIZE &&
                          GRAFT_MAX(before, after) <= GRAFT_MAX_SIZE && *dim + before + after >= 0,
                      "pads of %" PRId64 " and %" PRId64
                      " are out of range for an axis of length %" PRId64,
                      before, after, *dim);
        bool has_source = *dim + GRAFT_MIN(before, 0) + GRAFT_MIN(after, 0) > 0;
        *dim += before + after;
        GRAFT_REQUIRE(cx, p->mode == CONSTANT || has_source || *dim == 0,
                      "mode '%s' cannot pad axis %d, which is empty", a->mode, axes[i]);
        p->before[axes[i]] = before;
    }
    return GRAFT_OK;
}

static graft_status resolve_center(graft_ctx *cx, const attrs *a, padding *p) {
    GRAFT_REQUIRE(cx, a->axes.len || a->shape.len == (size_t)p->shape.rank,
                  "'shape' has %zu values for an input of rank %d", a->shape.len, p->shape.rank);
    int axes[GRAFT_MAX_RANK];
    GRAFT_TRY(graft_list_axes(cx, p->shape.rank, a->axes, a->shape.len, axes));
    for (size_t i = 0; i < a->shape.len; i++) {
        int64_t wanted = graft_dim_from_attr(cx, "shape", a->shape.data[i]);
        int64_t *dim = &p->shape.dims[axes[i]];
        if (wanted >= 0 && *dim >= 0) p->before[axes[i]] = (wanted - *dim) / 2;
        *dim = wanted;
    }
    return GRAFT_OK;
}

static graft_status resolve(const graft_call *c, padding *p) {
    *p = (padding){.shape = c->in[0].shape};
    return ((const resolver *)c->variant)->resolve(c->cx, c->attrs, p);
}

static bool has_value(const graft_call *c) { return c->n_in > 1 && graft_present(&c->in[1]); }

static graft_status infer(graft_call *c) {
    int rank = c->in[0].shape.rank;
    if (rank < 0 || graft_has_symbols(((const attrs *)c->attrs)->axes))
        return graft_declare_moved(c, graft_shape_of_rank(rank));
    GRAFT_REQUIRE(
        c->cx, !has_value(c) || graft_shape_product(&c->in[1].shape, 0, c->in[1].shape.rank) <= 1,
        "'constant_value' must be a scalar");
    padding p;
    GRAFT_TRY(resolve(c, &p));
    return graft_declare_moved(c, p.shape);
}

/* The part of the input that is kept, and where it lands. */
static graft_view kept_part(const graft_call *c, const padding *p) {
    const graft_shape *x = &c->in[0].shape;
    graft_view view = {.shape.rank = x->rank};
    graft_strides(x, view.strides);
    for (int i = 0; i < x->rank; i++) {
        int64_t end = GRAFT_MIN(p->before[i] + x->dims[i], p->shape.dims[i]);
        view.shape.dims[i] = GRAFT_MAX(end - GRAFT_MAX(p->before[i], 0), 0);
        if (view.shape.dims[i]) view.offset += GRAFT_MAX(-p->before[i], 0) * view.strides[i];
    }
    return view;
}

/* The box of the output that is written so far. It grows along one axis after another. */
typedef struct box {
    graft_ctx *cx;
    const graft_tensor *y;
    const void *value;
    mode mode;
    int64_t offset;
    graft_copy_axis axes[GRAFT_MAX_RANK]; /* the source strides are for copies within the output */
} box;

/* Writes `count` layers beside the box: after it if `side` is 1, before it if -1. */
static void grow(const box *b, int axis, int side, int64_t count) {
    graft_copy_axis axes[GRAFT_MAX_RANK];
    memcpy(axes, b->axes, sizeof axes);
    int64_t length = axes[axis].count, stride = axes[axis].dst;
    mode how = b->mode == REFLECT && length == 1 ? EDGE : b->mode;
    int64_t period = how == REFLECT ? length - 1 : how == WRAP ? length : count;
    for (int64_t done = 0; done < count; done += period) {
        int64_t layers = GRAFT_MIN(period, count - done);
        int64_t edge = side > 0 ? length - 1 + done : -done;
        int64_t to = side > 0 ? edge + 1 : edge - layers;
        int64_t from = how == REFLECT ? 2 * edge - to : how == WRAP ? to - side * length : edge;
        axes[axis] = (graft_copy_axis){layers, stride,
                                       how == REFLECT ? -stride
                                       : how == WRAP  ? stride
                                                      : 0};
        graft_copy_strided(b->cx, graft_element(b->y, b->offset + to * stride),
                           how == CONSTANT ? b->value
                                           : graft_element(b->y, b->offset + from * stride),
                           graft_dtype_size(b->y->dtype), axes, b->y->shape.rank);
    }
}

static graft_status pad(graft_call *c) {
    padding p;
    GRAFT_TRY(resolve(c, &p));
    graft_view kept = kept_part(c, &p);
    bool given = has_value(c) && graft_tensor_count(&c->in[1]) == 1;
    box b = {c->cx, &c->out[0], given ? c->in[1].data : graft_zero_element(), .mode = p.mode};
    size_t size = graft_dtype_size(b.y->dtype);
    int rank = p.shape.rank;
    if (graft_shape_product(&kept.shape, 0, rank) == 0) {
        graft_fill(c->cx, b.y->data, b.value, size, graft_tensor_count(b.y));
        return GRAFT_OK;
    }
    int64_t strides[GRAFT_MAX_RANK];
    graft_strides(&p.shape, strides);
    for (int i = 0; i < rank; i++) {
        b.axes[i] = (graft_copy_axis){kept.shape.dims[i], strides[i], kept.strides[i]};
        b.offset += GRAFT_MAX(p.before[i], 0) * strides[i];
    }
    graft_copy_strided(c->cx, graft_element(b.y, b.offset), graft_element(&c->in[0], kept.offset),
                       size, b.axes, rank);
    for (int i = 0; i < rank; i++) b.axes[i].src = p.mode == CONSTANT ? 0 : strides[i];
    for (int i = rank - 1; i >= 0; i--) {
        int64_t before = GRAFT_MAX(p.before[i], 0);
        grow(&b, i, -1, before);
        grow(&b, i, 1, p.shape.dims[i] - before - b.axes[i].count);
        b.offset -= before * strides[i];
        b.axes[i].count = p.shape.dims[i];
    }
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    padding p;
    GRAFT_TRY(resolve(c, &p));
    graft_view kept = kept_part(c, &p);
    return graft_shape_equal(&kept.shape, &p.shape) ? graft_alias_view(c, &kept) : GRAFT_OK;
}

const graft_op graft_ops_pad[] = {
    {"Pad",
     GRAFT_PORTS({"data", GRAFT_ANY_TENSOR},
                 {"constant_value", GRAFT_ANY_TENSOR | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT}),
     GRAFT_MOVED_OUTPUT, pad_fields, infer, pad, prepare, &(const resolver){resolve_pads},
     .flags = GRAFT_OP_ANY_SHAPE},
    {"CenterCropPad", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, center_fields, infer, pad, prepare,
     &(const resolver){resolve_center}, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_RESIZES},
    {0}};
