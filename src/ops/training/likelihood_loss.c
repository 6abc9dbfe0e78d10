#include "ops/choice.h"
#include "ops/ops.h"

typedef struct {
    const char *reduction;
    bool ignores; /* the targets that equal ignore_index */
    int64_t ignore_index;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, reduction),
                                     GRAFT_FIELD(attrs, ignores),
                                     GRAFT_FIELD(attrs, ignore_index),
                                     {0}};

enum { MEAN, SUM, NONE };
static int reduction(graft_call *c) {
    return graft_choose(c->cx, "reduction", ((const attrs *)c->attrs)->reduction,
                        (const char *const[]){"mean", "sum", "none", NULL});
}

static graft_status infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *target = &c->in[1].shape, *weight = &c->in[2].shape;
    bool fits = x->rank >= 2 && target->rank == x->rank - 1;
    for (int i = 0; fits && i < target->rank; i++)
        fits = !graft_dims_differ(target->dims[i], x->dims[i ? i + 1 : 0]);
    GRAFT_REQUIRE(c->cx, fits, "targets of shape %s do not fit an input of shape %s",
                  graft_shape_text(target).text, graft_shape_text(x).text);
    GRAFT_REQUIRE(c->cx,
                  !graft_present(&c->in[2]) ||
                      (weight->rank == 1 && !graft_dims_differ(weight->dims[0], x->dims[1])),
                  "the weights have shape %s, not one a class", graft_shape_text(weight).text);
    return graft_declare_output(c, 0, c->in[0].dtype,
                                reduction(c) == NONE ? *target : GRAFT_SCALAR_SHAPE);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0], *y = &c->out[0];
    size_t classes = (size_t)x->shape.dims[1],
           inner = (size_t)graft_shape_product(&x->shape, 2, x->shape.rank);
    int mode = reduction(c);
    double total = 0, weights = 0;
    for (size_t i = 0, count = graft_tensor_count(&c->in[1]); i < count; i++) {
        int64_t target = graft_load_int(&c->in[1], i);
        double loss = 0;
        if (!a->ignores || target != a->ignore_index) {
            GRAFT_REQUIRE(c->cx, (uint64_t)target < classes, "target %lld is out of range",
                          (long long)target);
            double weight = graft_present(&c->in[2]) ? graft_load(&c->in[2], (size_t)target) : 1;
            loss =
                -weight * graft_load(x, (i / inner * classes + (size_t)target) * inner + i % inner);
            weights += weight;
        }
        total += loss;
        if (mode == NONE) graft_store(y, i, loss);
    }
    if (mode != NONE) graft_store(y, 0, mode == MEAN ? total / weights : total);
    return GRAFT_OK;
}

const graft_op graft_ops_likelihood_loss[] = {
    {"NegativeLogLikelihoodLoss",
     .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}, {"target", GRAFT_INDEX},
                           {"weight", GRAFT_FLOAT | GRAFT_MAY_OMIT}),
     .outputs = GRAFT_PORTS({"loss", GRAFT_FLOAT}), .fields = fields, .infer = infer,
     .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
