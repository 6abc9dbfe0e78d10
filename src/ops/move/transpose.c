/* Transpose, and DepthToSpace and SpaceToDepth, which transpose a tensor seen with six axes. */
#include "ops/choice.h"
#include "ops/move/move.h"

typedef struct {
    graft_ints perm; /* empty: the axes reversed */
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, perm), {0}};

static int source_axis(graft_ints perm, int rank, int axis) {
    if (perm.len == 0) return rank - 1 - axis;
    return (int)(perm.data[axis] < 0 ? perm.data[axis] + rank : perm.data[axis]);
}

static graft_view permuted(const graft_shape *x, graft_ints perm) {
    graft_view view = {.shape.rank = x->rank};
    int64_t strides[GRAFT_MAX_RANK];
    graft_strides(x, strides);
    for (int i = 0; i < x->rank; i++) {
        int from = source_axis(perm, x->rank, i);
        view.shape.dims[i] = x->dims[from];
        view.strides[i] = strides[from];
    }
    return view;
}

static graft_status infer(graft_call *c) {
    graft_ints perm = ((const attrs *)c->attrs)->perm;
    graft_shape x = c->in[0].shape;
    if (x.rank < 0 && perm.len) x = graft_shape_of_rank(graft_shape_from(c->cx, perm).rank);
    GRAFT_REQUIRE(c->cx, perm.len == 0 || perm.len == (size_t)x.rank,
                  "'perm' has %zu values for an input of rank %d", perm.len, x.rank);
    graft_resolve_axes(c->cx, x.rank, perm);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_shape y = x;
    for (int i = 0; i < x.rank; i++) y.dims[i] = x.dims[source_axis(perm, x.rank, i)];
    return graft_declare_moved(c, y);
}

static graft_status transpose(graft_call *c) {
    graft_view view = permuted(&c->in[0].shape, ((const attrs *)c->attrs)->perm);
    return graft_copy_view(c, &view);
}

static graft_status prepare(graft_call *c) {
    graft_view view = permuted(&c->in[0].shape, ((const attrs *)c->attrs)->perm);
    return graft_alias_view(c, &view);
}

typedef struct {
    int64_t blocksize;
    const char *mode;
    bool channels_last;
} block_attrs;
static const graft_field block_fields[] = {GRAFT_FIELD(block_attrs, blocksize),
                                           GRAFT_FIELD(block_attrs, mode),
                                           GRAFT_FIELD(block_attrs, channels_last),
                                           {0}};

static bool channel_is_outermost(const graft_call *c) {
    static const char *const modes[] = {"DCR", "CRD", NULL};
    return graft_choose(c->cx, "mode", ((const block_attrs *)c->attrs)->mode, modes);
}

static graft_status check_blocks(graft_call *c) {
    const block_attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank == 4, "the input has rank %d, not 4",
                  c->in[0].shape.rank);
    GRAFT_REQUIRE(c->cx, a->blocksize > 0 && a->blocksize <= INT32_MAX,
                  "'blocksize' %" PRId64 " is out of range", a->blocksize);
    channel_is_outermost(c);
    return graft_ctx_status(c->cx);
}

typedef struct {
    int64_t batch, channels, height, width;
} image;

static image image_of(const graft_call *c, const graft_tensor *tensor) {
    const int64_t *d = tensor->shape.dims;
    return ((const block_attrs *)c->attrs)->channels_last ? (image){d[0], d[3], d[1], d[2]}
                                                          : (image){d[0], d[1], d[2], d[3]};
}

static graft_status declare_image(graft_call *c, image y) {
    return graft_declare_moved(c, ((const block_attrs *)c->attrs)->channels_last
                                      ? GRAFT_SHAPE(y.batch, y.height, y.width, y.channels)
                                      : GRAFT_SHAPE(y.batch, y.channels, y.height, y.width));
}

static graft_status infer_depth_to_space(graft_call *c) {
    GRAFT_TRY(check_blocks(c));
    int64_t block = ((const block_attrs *)c->attrs)->blocksize;
    image x = image_of(c, &c->in[0]);
    return declare_image(c, (image){x.batch, graft_dim_divide(c->cx, x.channels, block * block),
                                    graft_dim_mul(c->cx, x.height, block),
                                    graft_dim_mul(c->cx, x.width, block)});
}

static graft_status infer_space_to_depth(graft_call *c) {
    GRAFT_TRY(check_blocks(c));
    int64_t block = ((const block_attrs *)c->attrs)->blocksize;
    image x = image_of(c, &c->in[0]);
    return declare_image(c, (image){x.batch, graft_dim_mul(c->cx, x.channels, block * block),
                                    graft_dim_divide(c->cx, x.height, block),
                                    graft_dim_divide(c->cx, x.width, block)});
}

/* The six axes are the batch, the channels, the rows and columns of blocks, and those within one.
 */
static graft_status move_blocks(graft_call *c, bool to_space) {
    static const char axes[] = "nchwyx";
    static const char *const spatial[] = {"nchywx", "nhywxc"};
    static const char *const deep[][2] = {{"nyxchw", "ncyxhw"}, {"nhwyxc", "nhwcyx"}};
    const block_attrs *a = c->attrs;
    image wide = image_of(c, to_space ? &c->out[0] : &c->in[0]);
    const int64_t b = a->blocksize,
                  sizes[] = {wide.batch, wide.channels, wide.height / b, wide.width / b, b, b};
    const char *space = spatial[a->channels_last],
               *depth = deep[a->channels_last][channel_is_outermost(c)];
    const char *from = to_space ? depth : space, *to = to_space ? space : depth;
    graft_shape shape = {.rank = GRAFT_LEN(sizes)};
    int64_t perm[GRAFT_LEN(sizes)];
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = sizes[strchr(axes, from[i]) - axes];
        perm[i] = strchr(from, to[i]) - from;
    }
    graft_view view = permuted(&shape, (graft_ints){perm, GRAFT_LEN(perm)});
    return graft_copy_view(c, &view);
}

static graft_status depth_to_space(graft_call *c) { return move_blocks(c, true); }
static graft_status space_to_depth(graft_call *c) { return move_blocks(c, false); }

const graft_op graft_ops_transpose[] = {
    {"Transpose", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, fields, infer, transpose, prepare,
     .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES},
    {"DepthToSpace", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, block_fields, infer_depth_to_space,
     depth_to_space, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_MOVES},
    {"SpaceToDepth", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, block_fields, infer_space_to_depth,
     space_to_depth, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_MOVES},
    {0}};
