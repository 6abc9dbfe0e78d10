/* PackedForest: a TreeEnsemble in the form of cpu/kernels/forest/forest.h. Nodes and votes are rows
 * of two 64-bit words. */
#include "cpu/kernels/forest/scan.h"
#include "ops/ops.h"

typedef struct {
    graft_ints columns;
    int64_t trees, features, n_targets, aggregate_function; /* `features`: the least it needs */
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, columns),
                                     GRAFT_FIELD(attrs, trees),
                                     GRAFT_FIELD(attrs, features),
                                     GRAFT_FIELD(attrs, n_targets),
                                     GRAFT_FIELD(attrs, aggregate_function),
                                     {0}};

enum { X, NODES, VOTES };

static graft_forest forest_of(const graft_call *c) {
    const attrs *a = c->attrs;
    return (graft_forest){c->in[NODES].data,
                          c->in[VOTES].data,
                          a->columns,
                          graft_tensor_count(&c->in[NODES]) / 2,
                          (size_t)a->trees,
                          (size_t)a->n_targets,
                          (graft_aggregate)a->aggregate_function};
}

/* A walk stays among the nodes and the keys, and moves forward until it is at a leaf. */
static bool is_sound(const graft_forest *f, size_t index, size_t votes) {
    graft_forest_node n;
    memcpy(&n, (const char *)f->nodes + index * sizeof n, sizeof n);
    if (!n.column)
        return n.next == index * sizeof n &&
               (!f->votes || (size_t)n.votes.first + n.votes.count <= votes);
    return n.column % GRAFT_FOREST_COLUMN_BYTES == 0 &&
           n.column / GRAFT_FOREST_COLUMN_BYTES <= f->columns.len && n.next % sizeof n == 0 &&
           n.next / sizeof n > index && n.next / sizeof n + 1 < f->node_count;
}

static bool is_whole(const graft_call *c) {
    const attrs *a = c->attrs;
    graft_forest f = forest_of(c);
    size_t votes = f.votes ? graft_tensor_count(&c->in[VOTES]) / 2 : 0;
    bool whole = f.nodes && f.trees <= f.node_count && a->n_targets > 0 &&
                 (uint64_t)a->aggregate_function <= GRAFT_AGGREGATE_MAX &&
                 (f.votes || !graft_present(&c->in[VOTES]));
    for (size_t i = 0; whole && i < f.columns.len; i++)
        whole = f.columns.data[i] >= 0 && f.columns.data[i] / 2 < a->features;
    for (size_t i = 0; whole && i < f.node_count; i++) whole = is_sound(&f, i, votes);
    for (size_t i = 0; whole && i < votes; i++) {
        graft_forest_vote vote;
        memcpy(&vote, (const char *)f.votes + i * sizeof vote, sizeof vote);
        whole = vote.target < f.targets;
    }
    return whole;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 2, "the input has rank %d, not 2", x->rank);
    GRAFT_REQUIRE(c->cx, x->dims[1] < 0 || x->dims[1] >= a->features,
                  "a node reads a feature that the input lacks");
    GRAFT_REQUIRE(c->cx, is_whole(c), "the packed trees are malformed");
    return graft_declare_output(c, 0, GRAFT_F64, GRAFT_SHAPE(x->dims[0], a->n_targets));
}

static graft_status run(graft_call *c) {
    graft_forest forest = forest_of(c);
    return graft_forest_walk(c->cx, &forest, &c->in[X], c->out[0].data);
}

static graft_status run_scan(graft_call *c) {
    const graft_forest_scan *const *scan = c->state;
    return graft_forest_scan_run(c->cx, *scan, &c->in[X], c->out[0].data);
}

static graft_status prepare(graft_call *c) {
    enum { LEAST_ROWS = 48 }; /* a scan costs nearly a block's time however few rows there are */
    graft_forest forest = forest_of(c);
    const graft_forest_scan *scan = NULL;
    if (c->in[X].shape.dims[0] >= LEAST_ROWS)
        scan = graft_forest_scan_plan(c, graft_plan_memory, &forest);
    const graft_forest_scan **state = graft_use_kernel(c, scan ? "forest_scan" : "forest_walk",
                                                       scan ? run_scan : run, sizeof(void *));
    if (state) *state = scan;
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_packed_forest[] = {
    {"PackedForest",
     GRAFT_PORTS({"x", GRAFT_NUMERIC}, {"nodes", GRAFT_TYPE(GRAFT_I64)},
                 {"votes", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_F64)}), fields, infer, run, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
