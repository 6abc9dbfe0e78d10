/* A forest of decision trees, described as in ONNX's TreeEnsemble. Its scores are float64, and are
 * not yet transformed. */
#include "cpu/kernels/allocate.h"
#include "ops/ops.h"

typedef struct {
    graft_ints tree_roots, nodes_featureids, nodes_missing_value_tracks_true;
    graft_ints nodes_truenodeids, nodes_trueleafs, nodes_falsenodeids, nodes_falseleafs;
    const graft_tensor *nodes_modes, *nodes_splits, *membership_values, *leaf_weights;
    graft_ints leaf_targetids;
    graft_ints
        leaf_starts; /* leaf i has the weights from entry i up to entry i + 1; empty: weight i */
    int64_t n_targets, aggregate_function;
} attrs;
enum { AVERAGE, SUM, MIN, MAX };
enum { LEQ, LT, GTE, GT, EQ, NEQ, MEMBER };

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
                                     GRAFT_FIELD_OR(attrs, aggregate_function, SUM),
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

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    size_t nodes = a->nodes_featureids.len, weights = a->leaf_targetids.len,
           missing = a->nodes_missing_value_tracks_true.len;
    GRAFT_REQUIRE(c->cx, x->rank == 2, "the input has rank %d, not 2", x->rank);
    GRAFT_REQUIRE(c->cx,
                  nodes < INT32_MAX && a->nodes_truenodeids.len == nodes &&
                      a->nodes_trueleafs.len == nodes && a->nodes_falsenodeids.len == nodes &&
                      a->nodes_falseleafs.len == nodes && (!missing || missing == nodes) &&
                      numbers(a->nodes_modes) == (int64_t)nodes &&
                      numbers(a->nodes_splits) == (int64_t)nodes,
                  "the lists of nodes differ in length");
    GRAFT_REQUIRE(c->cx,
                  numbers(a->leaf_weights) == (int64_t)weights &&
                      all_below(a->leaf_starts, (int64_t)weights + 1),
                  "the lists of leaves differ in length");
    GRAFT_REQUIRE(c->cx, a->n_targets > 0 && all_below(a->leaf_targetids, a->n_targets),
                  "a leaf's target is out of range");
    GRAFT_REQUIRE(c->cx, all_below(a->tree_roots, (int64_t)nodes), "a tree's root is out of range");
    GRAFT_REQUIRE(c->cx,
                  all_below(a->nodes_featureids,
                            x->dims[1] < 0 ? INT32_MAX : GRAFT_MIN(x->dims[1], INT32_MAX)),
                  "a node reads a feature that the input lacks");
    GRAFT_REQUIRE(c->cx, a->aggregate_function >= AVERAGE && a->aggregate_function <= MAX,
                  "aggregate_function is unknown");
    return graft_declare_output(c, 0, GRAFT_F64, GRAFT_SHAPE(x->dims[0], a->n_targets));
}

typedef struct node {
    union {
        double split;
        size_t members; /* where its set begins; a NaN ends it */
    };
    int32_t next[2]; /* if false, if true; ~i is leaf i */
    int32_t feature;
    uint8_t mode;
    bool if_missing;
} node;

typedef struct forest {
    node *nodes;
    double *weights, *members;
} forest;

static double *as_doubles(graft_call *c, graft_allocate_fn *allocate, const graft_tensor *t) {
    size_t count = numbers(t) > 0 ? (size_t)numbers(t) : 0;
    double *values = allocate(c, count + 1, sizeof *values);
    if (values && count) graft_convert(GRAFT_F64, values, t->dtype, t->data, count);
    if (values) values[count] = NAN;
    return values;
}

static graft_status link_child(graft_call *c, int64_t child, bool leaf, int32_t *next) {
    const attrs *a = c->attrs;
    size_t leaves = a->leaf_starts.len ? a->leaf_starts.len - 1 : a->leaf_targetids.len;
    GRAFT_REQUIRE(c->cx,
                  (uint64_t)child < GRAFT_MIN(leaf ? leaves : a->nodes_featureids.len, INT32_MAX),
                  "a branch leads to %lld, which is out of range", (long long)child);
    *next = leaf ? ~(int32_t)child : (int32_t)child;
    return GRAFT_OK;
}

/* Takes away the nodes that nothing leads to, until none is left or a cycle is. */
static graft_status check_acyclic(graft_ctx *cx, const node *nodes, size_t count) {
    size_t *parents = graft_scratch(cx, 2 * count, sizeof *parents), freed = 0;
    if (!parents) return graft_ctx_status(cx);
    size_t *queue = parents + count;
    memset(parents, 0, count * sizeof *parents);
    for (size_t i = 0; i < 2 * count; i++)
        if (nodes[i / 2].next[i % 2] >= 0) parents[nodes[i / 2].next[i % 2]]++;
    for (size_t i = 0; i < count; i++)
        if (!parents[i]) queue[freed++] = i;
    for (size_t i = 0; i < 2 * freed; i++) {
        int32_t child = nodes[queue[i / 2]].next[i % 2];
        if (child >= 0 && --parents[child] == 0) queue[freed++] = (size_t)child;
    }
    GRAFT_REQUIRE(cx, freed == count, "a tree has a cycle");
    return GRAFT_OK;
}

static graft_status grow(graft_call *c, graft_allocate_fn *allocate, forest *f) {
    const attrs *a = c->attrs;
    size_t count = a->nodes_featureids.len, member = 0;
    f->nodes = allocate(c, count, sizeof *f->nodes);
    f->weights = as_doubles(c, allocate, a->leaf_weights);
    f->members = as_doubles(c, allocate, a->membership_values);
    if (!f->nodes || !f->weights || !f->members) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < count; i++) {
        int64_t mode = graft_load_int(a->nodes_modes, i);
        GRAFT_REQUIRE(c->cx, mode >= LEQ && mode <= MEMBER, "the mode %lld is unknown",
                      (long long)mode);
        node *n = &f->nodes[i];
        *n = (node){.split = graft_load(a->nodes_splits, i),
                    .feature = (int32_t)a->nodes_featureids.data[i],
                    .mode = (uint8_t)mode,
                    .if_missing = a->nodes_missing_value_tracks_true.len &&
                                  a->nodes_missing_value_tracks_true.data[i]};
        GRAFT_TRY(
            link_child(c, a->nodes_falsenodeids.data[i], a->nodes_falseleafs.data[i], &n->next[0]));
        GRAFT_TRY(
            link_child(c, a->nodes_truenodeids.data[i], a->nodes_trueleafs.data[i], &n->next[1]));
        if (mode != MEMBER) continue;
        GRAFT_REQUIRE(c->cx, (int64_t)member < numbers(a->membership_values),
                      "membership_values has too few sets");
        for (n->members = member; !isnan(f->members[member]);) member++;
        member++;
    }
    return check_acyclic(c->cx, f->nodes, count);
}

static bool is_member(const double *set, double x) {
    while (!isnan(*set) && *set != x) set++;
    return *set == x;
}

static inline bool holds(const forest *f, const node *n, double x) {
    if (n->if_missing && isnan(x)) return true;
    if (n->mode == LEQ) return x <= n->split;
    switch (n->mode) {
    case LT: return x < n->split;
    case GTE: return x >= n->split;
    case GT: return x > n->split;
    case EQ: return x == n->split;
    case NEQ: return x != n->split;
    default: return is_member(f->members + n->members, x);
    }
}

typedef struct job {
    const attrs *attrs;
    const forest *forest;
    const double *x;
    double *y;
    size_t features, targets;
} job;

static void add_leaf(const job *j, size_t leaf, double *scores) {
    const attrs *a = j->attrs;
    const int64_t *starts = a->leaf_starts.len ? a->leaf_starts.data + leaf : NULL;
    for (size_t i = starts ? (size_t)starts[0] : leaf; i < (starts ? (size_t)starts[1] : leaf + 1);
         i++) {
        double *score = &scores[a->leaf_targetids.data[i]], weight = j->forest->weights[i];
        if (a->aggregate_function < MIN)
            *score += weight;
        else
            *score = a->aggregate_function == MIN ? fmin(*score, weight) : fmax(*score, weight);
    }
}

/* A walk waits for a load at every node, so several take turns: over rows, and then over trees. */
enum { WALKS = 16 };

static void score_rows(const job *j, size_t first, size_t rows) {
    graft_ints roots = j->attrs->tree_roots;
    for (size_t tree = 0, trees; tree < roots.len; tree += trees) {
        trees = GRAFT_MIN(WALKS / rows, roots.len - tree);
        int32_t at[WALKS];
        size_t row[WALKS], walks = 0;
        for (size_t t = 0; t < trees; t++)
            for (size_t i = 0; i < rows; i++, walks++)
                at[walks] = (int32_t)roots.data[tree + t], row[walks] = first + i;
        for (bool moved = true; moved;) {
            moved = false;
            for (size_t k = 0; k < walks; k++) {
                if (at[k] < 0) continue;
                const node *n = &j->forest->nodes[at[k]];
                at[k] =
                    n->next[holds(j->forest, n, j->x[row[k] * j->features + (size_t)n->feature])];
                moved = true;
            }
        }
        for (size_t k = 0; k < walks; k++) add_leaf(j, (size_t)~at[k], j->y + row[k] * j->targets);
    }
}

static void score(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    int64_t aggregate = j->attrs->aggregate_function;
    for (size_t i = begin * j->targets; i < end * j->targets; i++)
        j->y[i] = aggregate < MIN ? 0 : NAN;
    for (size_t row = begin; row < end; row += WALKS)
        score_rows(j, row, GRAFT_MIN(WALKS, end - row));
    for (size_t i = begin * j->targets; i < end * j->targets; i++) {
        if (aggregate == AVERAGE) j->y[i] /= (double)j->attrs->tree_roots.len;
        if (aggregate >= MIN && isnan(j->y[i])) j->y[i] = 0; /* no leaf had that target */
    }
}

static graft_status run(graft_call *c, const forest *f) {
    const attrs *a = c->attrs;
    const int64_t *dims = c->in[0].shape.dims;
    job j = {a,
             f,
             graft_widen(c->cx, &c->in[0], GRAFT_F64),
             c->out[0].data,
             (size_t)dims[1],
             (size_t)a->n_targets};
    GRAFT_TRY(graft_ctx_status(c->cx));
    size_t cost = 64 * a->tree_roots.len;
    return graft_parallel_slices(c->cx, (size_t)dims[0], graft_round_up(graft_grain(cost), WALKS),
                                 (double)cost, score, &j);
}

static graft_status reference(graft_call *c) {
    forest f;
    GRAFT_TRY(grow(c, graft_call_scratch, &f));
    return run(c, &f);
}

static graft_status run_grown(graft_call *c) { return run(c, c->state); }

static graft_status prepare(graft_call *c) {
    forest *f = graft_use_kernel(c, "forest_f64", run_grown, sizeof *f);
    return f ? grow(c, graft_plan_memory, f) : graft_ctx_status(c->cx);
}

const graft_op graft_ops_tree_ensemble[] = {
    {"TreeEnsemble", .inputs = GRAFT_PORTS({"x", GRAFT_NUMERIC}),
     .outputs = GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_F64)}), .fields = fields, .infer = infer,
     .reference = reference, .prepare = prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
