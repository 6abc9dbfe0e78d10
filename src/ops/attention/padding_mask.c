/* PaddingMask: the integer masks of ONNX Runtime's attention operators, as numbers to add to the
 * scores: 0 for a key that is seen, else `fill`. The form goes by the mask's shape:
 *
 *   [batch], [3 * batch + 2]   each sample's length comes first
 *   [2 * batch]                the ends, then the starts
 *   [batch, keys], [batch, queries, keys]   positive where a key is seen
 *   [batch, 1, most, most]     the same, for every position that a query or key may have
 *
 * The other inputs only give sizes: `keys` is [batch, heads, tokens, size], or at another rank
 * [batch, tokens, ...]. */
#include "ops/ops.h"
#include <inttypes.h>

typedef struct attrs {
    double fill;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, fill), {0}};

enum { MASK, KEYS, PAST };

static int64_t tokens_of(const graft_tensor *t) {
    return graft_present(t) ? t->shape.dims[t->shape.rank == 4 ? 2 : 1] : 0;
}

static graft_status infer(graft_call *c) {
    const graft_shape *mask = &c->in[MASK].shape;
    GRAFT_REQUIRE(c->cx,
                  c->in[KEYS].shape.rank >= 3 &&
                      (!graft_present(&c->in[PAST]) || c->in[PAST].shape.rank == 4),
                  "the keys or their past have the wrong rank");
    int64_t batch = c->in[KEYS].shape.dims[0], tokens = tokens_of(&c->in[KEYS]);
    int64_t total = graft_dim_add(c->cx, tokens, tokens_of(&c->in[PAST]));
    const int64_t *m = mask->dims;
    bool fits = mask->rank == 2 || mask->rank == 3;
    graft_shape y = GRAFT_SHAPE(batch, 1, 1, total);
    if (mask->rank == 1) {
        fits = batch < 0 || m[0] < 0 || m[0] == batch || m[0] == 2 * batch || m[0] == 3 * batch + 2;
    } else if (mask->rank == 4) {
        fits = !graft_dims_differ(m[1], 1) && !graft_dims_differ(m[2], m[3]) &&
               (m[3] < 0 || m[3] >= total);
        y = GRAFT_SHAPE(m[0], 1, tokens, total);
    } else if (fits) {
        y = GRAFT_SHAPE(m[0], 1, mask->rank == 3 ? m[1] : 1, m[mask->rank - 1]);
    }
    GRAFT_REQUIRE(c->cx, fits, "a mask of shape %s does not fit keys of shape %s",
                  graft_shape_text(mask).text, graft_shape_text(&c->in[KEYS].shape).text);
    return graft_declare_output(c, 0, GRAFT_F32, y);
}

static graft_status reference(graft_call *c) {
    const graft_shape *mask = &c->in[MASK].shape;
    const int64_t *m = graft_widen(c->cx, &c->in[MASK], GRAFT_I64), *dims = c->out[0].shape.dims;
    GRAFT_TRY(graft_ctx_status(c->cx));
    float fill = (float)((const attrs *)c->attrs)->fill, *y = c->out[0].data;
    int64_t batch = dims[0], queries = dims[2], keys = dims[3];
    for (int64_t row = 0; row < batch * queries; row++, y += keys) {
        if (mask->rank == 1) {
            int64_t start = mask->dims[0] == 2 * batch ? m[batch + row] : 0;
            for (int64_t j = 0; j < keys; j++) y[j] = j >= start && j < m[row] ? 0 : fill;
            continue;
        }
        int64_t most = mask->dims[mask->rank - 1];
        int64_t source =
            mask->rank < 4 ? row : row / queries * most + keys - queries + row % queries;
        for (int64_t j = 0; j < keys; j++) y[j] = m[source * most + j] > 0 ? 0 : fill;
    }
    return GRAFT_OK;
}

const graft_op graft_ops_padding_mask[] = {
    {"PaddingMask",
     GRAFT_PORTS({"mask", GRAFT_INDEX}, {"keys", GRAFT_FLOAT | GRAFT_SHAPE_ONLY},
                 {"past", GRAFT_FLOAT | GRAFT_SHAPE_ONLY | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"bias", GRAFT_TYPE(GRAFT_F32)}), fields, infer, reference,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
