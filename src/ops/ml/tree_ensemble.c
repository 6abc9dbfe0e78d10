/* A forest of decision trees, described as in ONNX's TreeEnsemble. Its scores are float64, and are
 * not yet transformed. The pass pack_forest gives it its fast form. */
#include "ops/ml/tree_ensemble.h"

typedef graft_ensemble_attrs attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, tree_roots),
                                     GRAFT_FIELD(attrs, nodes_featureids),
                                     GRAFT_FIELD(attrs, nodes_missing_value_tracks_true),
                                     GRAFT_FIELD(attrs, nodes_truenodeids),
                                     GRAFT_FIELD(attrs, nodes_trueleafs),
                                     GRAFT_FIELD(attrs, nodes_falsenodeids),
                                     GRAFT_FIELD(attrs, nodes_falseleafs),
                                     GRAFT_FIELD(attrs, nodes_modes),
                                     GRAFT_FIELD(attrs, nodes_splits),
                                     GRAFT_FIELD(attrs, membership_values),
                                     GRAFT_FIELD(attrs, leaf_weights),
                                     GRAFT_FIELD(attrs, leaf_targetids),
                                     GRAFT_FIELD(attrs, leaf_starts),
                                     GRAFT_FIELD(attrs, n_targets),
                                     GRAFT_FIELD_OR(attrs, aggregate_function, GRAFT_AGGREGATE_SUM),
                                     {0}};

/* -1 for a tensor that does not hold numbers. */
static int64_t numbers(const graft_tensor *t) {
    return !t ? 0 : graft_dtype_in(t->dtype, GRAFT_NUMERIC) ? (int64_t)graft_tensor_count(t) : -1;
}

static bool all_below(graft_ints list, int64_t limit) {
    for (size_t i = 0; i < list.len; i++)
        if (list.data[i] < 0 || list.data[i] >= limit) return false;
    return true;
}

graft_status graft_ensemble_check(graft_ctx *cx, const attrs *a, int64_t features) {
    size_t nodes = a->nodes_featureids.len, weights = a->leaf_targetids.len,
           missing = a->nodes_missing_value_tracks_true.len;
    GRAFT_REQUIRE(cx,
                  nodes < INT32_MAX && a->nodes_truenodeids.len == nodes &&
                      a->nodes_trueleafs.len == nodes && a->nodes_falsenodeids.len == nodes &&
                      a->nodes_falseleafs.len == nodes && (!missing || missing == nodes) &&
                      numbers(a->nodes_modes) == (int64_t)nodes &&
                      numbers(a->nodes_splits) == (int64_t)nodes,
                  "the lists of nodes differ in length");
    GRAFT_REQUIRE(cx,
                  numbers(a->leaf_weights) == (int64_t)weights &&
                      all_below(a->leaf_starts, (int64_t)weights + 1),
                  "the lists of leaves differ in length");
    GRAFT_REQUIRE(cx, a->n_targets > 0 && all_below(a->leaf_targetids, a->n_targets),
                  "a leaf's target is out of range");
    GRAFT_REQUIRE(cx, all_below(a->tree_roots, (int64_t)nodes), "a tree's root is out of range");
    GRAFT_REQUIRE(
        cx,
        all_below(a->nodes_featureids, features < 0 ? INT32_MAX : GRAFT_MIN(features, INT32_MAX)),
        "a node reads a feature that the input lacks");
    GRAFT_REQUIRE(cx,
                  a->aggregate_function >= GRAFT_AGGREGATE_AVERAGE &&
                      a->aggregate_function <= GRAFT_AGGREGATE_MAX,
                  "aggregate_function is unknown");
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 2, "the input has rank %d, not 2", x->rank);
    GRAFT_TRY(graft_ensemble_check(c->cx, a, x->dims[1]));
    return graft_declare_output(c, 0, GRAFT_F64, GRAFT_SHAPE(x->dims[0], a->n_targets));
}

/* With a NaN after them. */
static double *as_doubles(graft_ctx *cx, const graft_tensor *t) {
    size_t count = numbers(t) > 0 ? (size_t)numbers(t) : 0;
    double *values = graft_scratch(cx, count + 1, sizeof *values);
    if (values && count) graft_convert(GRAFT_F64, values, t->dtype, t->data, count);
    if (values) values[count] = NAN;
    return values;
}

static graft_status link_child(graft_ctx *cx, const attrs *a, int64_t child, bool leaf,
                               int32_t *next) {
    size_t leaves = a->leaf_starts.len ? a->leaf_starts.len - 1 : a->leaf_targetids.len;
    GRAFT_REQUIRE(cx,
                  (uint64_t)child < GRAFT_MIN(leaf ? leaves : a->nodes_featureids.len, INT32_MAX),
                  "a branch leads to %lld, which is out of range", (long long)child);
    *next = leaf ? ~(int32_t)child : (int32_t)child;
    return GRAFT_OK;
}

/* Takes away the branches that nothing leads to, until none is left or a cycle is. */
static graft_status sort_branches(graft_ctx *cx, graft_ensemble *e, size_t count) {
    uint32_t *parents = graft_scratch(cx, count, sizeof *parents);
    int32_t *stack = graft_scratch(cx, count, sizeof *stack);
    if (!parents || !stack) return graft_ctx_status(cx);
    memset(parents, 0, count * sizeof *parents);
    for (size_t i = 0; i < 2 * count; i++)
        if (e->branches[i / 2].next[i % 2] >= 0) parents[e->branches[i / 2].next[i % 2]]++;
    size_t height = 0, sorted = 0;
    for (size_t i = count; i-- > 0;)
        if (!parents[i]) stack[height++] = (int32_t)i;
    while (height) {
        const int32_t *next = e->branches[e->order[sorted++] = stack[--height]].next;
        for (int side = 0; side < 2; side++)
            if (next[side] >= 0 && --parents[next[side]] == 0) stack[height++] = next[side];
    }
    GRAFT_REQUIRE(cx, sorted == count, "a tree has a cycle");
    return GRAFT_OK;
}

graft_status graft_ensemble_link(graft_ctx *cx, const attrs *a, graft_ensemble *e) {
    size_t count = a->nodes_featureids.len, member = 0;
    *e = (graft_ensemble){graft_scratch(cx, count, sizeof *e->branches),
                          graft_scratch(cx, count, sizeof *e->order),
                          as_doubles(cx, a->leaf_weights)};
    const double *members = as_doubles(cx, a->membership_values),
                 *splits = as_doubles(cx, a->nodes_splits), *modes = as_doubles(cx, a->nodes_modes);
    if (!e->branches || !e->order || !e->weights || !members || !splits || !modes)
        return graft_ctx_status(cx);
    for (size_t i = 0; i < count; i++) {
        GRAFT_REQUIRE(cx, modes[i] >= GRAFT_BRANCH_LEQ && modes[i] <= GRAFT_BRANCH_MEMBER,
                      "the mode %.0f is unknown", modes[i]);
        graft_branch *b = &e->branches[i];
        *b = (graft_branch){.split = splits[i],
                            .feature = (int32_t)a->nodes_featureids.data[i],
                            .mode = (uint8_t)modes[i],
                            .if_missing = a->nodes_missing_value_tracks_true.len &&
                                          a->nodes_missing_value_tracks_true.data[i]};
        GRAFT_TRY(link_child(cx, a, a->nodes_falsenodeids.data[i], a->nodes_falseleafs.data[i],
                             &b->next[0]));
        GRAFT_TRY(link_child(cx, a, a->nodes_truenodeids.data[i], a->nodes_trueleafs.data[i],
                             &b->next[1]));
        if (b->mode != GRAFT_BRANCH_MEMBER) continue;
        GRAFT_REQUIRE(cx, (int64_t)member < numbers(a->membership_values),
                      "membership_values has too few sets");
        for (b->members = members + member; !isnan(members[member]);) member++;
        member++;
    }
    return sort_branches(cx, e, count);
}

static bool is_member(const double *set, double x) {
    while (!isnan(*set) && *set != x) set++;
    return *set == x;
}

bool graft_branch_holds(const graft_branch *b, double x) {
    if (b->if_missing && isnan(x)) return true;
    switch (b->mode) {
    case GRAFT_BRANCH_LEQ: return x <= b->split;
    case GRAFT_BRANCH_LT: return x < b->split;
    case GRAFT_BRANCH_GTE: return x >= b->split;
    case GRAFT_BRANCH_GT: return x > b->split;
    case GRAFT_BRANCH_EQ: return x == b->split;
    case GRAFT_BRANCH_NEQ: return x != b->split;
    default: return is_member(b->members, x);
    }
}

static void score_row(const attrs *a, const graft_ensemble *e, const double *x, double *y) {
    graft_aggregate aggregate = (graft_aggregate)a->aggregate_function;
    graft_aggregate_begin(aggregate, y, (size_t)a->n_targets);
    for (size_t tree = 0; tree < a->tree_roots.len; tree++) {
        int32_t at = (int32_t)a->tree_roots.data[tree];
        while (at >= 0) {
            const graft_branch *b = &e->branches[at];
            at = b->next[graft_branch_holds(b, x[b->feature])];
        }
        size_t leaf = (size_t)~at;
        for (size_t i = graft_leaf_start(a, leaf); i < graft_leaf_start(a, leaf + 1); i++)
            graft_aggregate_add(aggregate, &y[a->leaf_targetids.data[i]], e->weights[i]);
    }
    graft_aggregate_end(aggregate, y, (size_t)a->n_targets, a->tree_roots.len);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t *dims = c->in[0].shape.dims;
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    graft_ensemble e;
    GRAFT_TRY(graft_ensemble_link(c->cx, a, &e));
    for (int64_t row = 0; row < dims[0]; row++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        score_row(a, &e, x + row * dims[1], (double *)c->out[0].data + row * a->n_targets);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_tree_ensemble[] = {
    {"TreeEnsemble", .inputs = GRAFT_PORTS({"x", GRAFT_NUMERIC}),
     .outputs = GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_F64)}), .fields = fields, .infer = infer,
     .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
