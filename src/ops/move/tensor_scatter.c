/* TensorScatter: writes new positions into a cache of fixed length. */
#include "ops/choice.h"
#include "ops/move/move.h"

typedef struct {
    int64_t axis;
    const char *mode;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, axis, -2), GRAFT_FIELD(attrs, mode), {0}};

static bool is_circular(const graft_call *c) {
    static const char *const modes[] = {"linear", "circular", NULL};
    return graft_choose(c->cx, "mode", ((const attrs *)c->attrs)->mode, modes);
}

static int axis_of(const graft_call *c) {
    return graft_resolve_axis(c->cx, c->in[0].shape.rank, ((const attrs *)c->attrs)->axis);
}

static graft_status infer(graft_call *c) {
    const graft_shape *cache = &c->in[0].shape;
    graft_shape update = c->in[1].shape;
    int axis = axis_of(c);
    is_circular(c);
    GRAFT_REQUIRE(c->cx, axis > 0, "'axis' cannot be the batch axis");
    bool fits = cache->dims[axis] < 0 || update.dims[axis] <= cache->dims[axis];
    update.dims[axis] = GRAFT_UNKNOWN;
    GRAFT_REQUIRE(c->cx, fits && graft_shape_merge(&update, cache),
                  "an update of shape %s does not fit a cache of shape %s",
                  graft_shape_text(&c->in[1].shape).text, graft_shape_text(cache).text);
    GRAFT_REQUIRE(c->cx,
                  !graft_present(&c->in[2]) ||
                      graft_shape_merge(&GRAFT_SHAPE(cache->dims[0]), &c->in[2].shape),
                  "'write_indices' must have one index for each sample");
    return graft_declare_moved(c, *cache);
}

/* Copies `count` positions of one sample. */
static void write_positions(graft_call *c, int64_t sample, int64_t to, int64_t from,
                            int64_t count) {
    if (count == 0) return;
    const graft_shape *cache = &c->out[0].shape;
    int axis = axis_of(c);
    int64_t heads = graft_shape_product(cache, 1, axis);
    int64_t inner = graft_shape_product(cache, axis + 1, cache->rank);
    int64_t cache_head = cache->dims[axis] * inner, update_head = c->in[1].shape.dims[axis] * inner;
    const graft_copy_axis axes[] = {{heads, cache_head, update_head}, {count * inner, 1, 1}};
    graft_copy_strided(c->cx, graft_element(&c->out[0], sample * heads * cache_head + to * inner),
                       graft_element(&c->in[1], sample * heads * update_head + from * inner),
                       graft_dtype_size(c->in[0].dtype), axes, 2);
}

static graft_status tensor_scatter(graft_call *c) {
    int axis = axis_of(c);
    int64_t samples = c->in[0].shape.dims[0], length = c->in[0].shape.dims[axis];
    int64_t count = c->in[1].shape.dims[axis];
    const int64_t *starts = graft_present(&c->in[2]) ? c->in[2].data : NULL;
    for (int64_t i = 0; starts && !is_circular(c) && i < samples; i++)
        GRAFT_REQUIRE(c->cx, starts[i] >= 0 && starts[i] <= length - count,
                      "write index %" PRId64 " is out of range for %" PRId64
                      " positions in a cache of %" PRId64,
                      starts[i], count, length);
    graft_copy_input(c);
    for (int64_t i = 0; i < samples; i++) {
        int64_t start = starts ? (starts[i] % length + length) % length : 0;
        int64_t before_end = GRAFT_MIN(count, length - start);
        write_positions(c, i, start, 0, before_end);
        write_positions(c, i, 0, before_end, count - before_end);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_tensor_scatter[] = {
    {"TensorScatter",
     GRAFT_PORTS({"past_cache", GRAFT_ANY_TENSOR}, {"update", GRAFT_ANY_TENSOR | GRAFT_SAME_TYPE},
                 {"write_indices", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT}),
     GRAFT_MOVED_OUTPUT, fields, infer, tensor_scatter, graft_edit_in_place,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ACCESSES_TABLE},
    {0}};
