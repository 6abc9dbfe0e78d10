/* Turns a TreeEnsemble into a PackedForest, whose layout cpu/kernels/forest/forest.h describes.
 *
 * Each mode of branch cuts the keys at some thresholds, and gives the intervals to its two sides in
 * turn. An inequality has one threshold. An equality has two, and a set two for each member; those
 * become a balanced subtree. */
#include "base/table.h"
#include "ops/ml/tree_ensemble.h"
#include "passes/passes.h"
#include <stdlib.h>

typedef graft_forest_node node;

typedef struct packer {
    graft_ctx *cx;
    const graft_ensemble_attrs *attrs;
    graft_ensemble ensemble;
    bool has_votes;
    node *tests;          /* of each branch: what stands wherever it is a child or a root */
    node *nodes;          /* filled from the end */
    size_t used, count;   /* of the nodes */
    uint64_t *thresholds; /* of the branch in hand */
    graft_table column_offsets;
    GRAFT_LIST(int64_t) columns;
} packer;

static int order_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static size_t cut_around_members(const double *members, uint64_t *thresholds) {
    size_t count = 0, distinct = 0;
    for (; !isnan(members[count]); count++) thresholds[count] = graft_forest_key(members[count]);
    qsort(thresholds, count, sizeof *thresholds, order_keys);
    for (size_t i = 0; i < count; i++)
        if (!i || thresholds[i] != thresholds[i - 1]) thresholds[distinct++] = thresholds[i];
    for (size_t i = distinct; i-- > 0;) {
        uint64_t key = thresholds[i];
        thresholds[2 * i] = key - 1, thresholds[2 * i + 1] = key;
    }
    return 2 * distinct;
}

/* Lists the keys after which the branch's answer changes, and gives its answer below the first. */
static size_t cut(const graft_branch *b, uint64_t *thresholds, bool *lowest) {
    *lowest = b->mode == GRAFT_BRANCH_NEQ;
    if (b->mode == GRAFT_BRANCH_MEMBER) return cut_around_members(b->members, thresholds);
    if (b->mode >= GRAFT_BRANCH_EQ)
        return cut_around_members((const double[]){b->split, NAN}, thresholds);
    if (isnan(b->split)) return 0;
    *lowest = b->mode <= GRAFT_BRANCH_LT;
    bool equal_is_above = b->mode == GRAFT_BRANCH_LT || b->mode == GRAFT_BRANCH_GTE;
    thresholds[0] = graft_forest_key(b->split) - equal_is_above;
    return 1;
}

static uint32_t column_offset(packer *p, int32_t feature, bool missing_is_high) {
    int64_t column = 2 * (int64_t)feature + missing_is_high;
    const int64_t *entry = graft_table_find(&p->column_offsets, &column, sizeof column);
    if (entry) return (uint32_t)entry[1];
    int64_t offset = (int64_t)((p->columns.len + 1) * GRAFT_FOREST_COLUMN_BYTES);
    graft_arena *arena = &p->cx->scratch;
    entry = graft_arena_copy(p->cx, arena, (int64_t[]){column, offset}, 2 * sizeof column);
    if (entry && GRAFT_PUSH(p->cx, arena, p->columns, column) == GRAFT_OK)
        graft_table_insert(p->cx, arena, &p->column_offsets, entry, sizeof column, entry);
    return (uint32_t)offset;
}

static node child(const packer *p, int32_t next) {
    if (next >= 0) return p->tests[next];
    size_t first = graft_leaf_start(p->attrs, (size_t)~next),
           end = GRAFT_MAX(first, graft_leaf_start(p->attrs, (size_t)~next + 1));
    if (p->has_votes) return (node){.votes = {(uint32_t)first, (uint32_t)(end - first)}};
    return (node){.weight = first < end ? p->ensemble.weights[first] : 0};
}

static void place(packer *p, size_t index, node n) {
    if (!n.column) n.next = (uint32_t)(index * sizeof n);
    p->nodes[index] = n;
}

/* The test that tells apart the intervals from `low` to `high`. Interval i leads to sides[i % 2].
 * NOLINTNEXTLINE(misc-no-recursion): each level halves the range */
static node bisect(packer *p, uint32_t column, const node sides[2], size_t low, size_t high) {
    if (low == high) return sides[low % 2];
    size_t middle = (low + high) / 2;
    node above = bisect(p, column, sides, middle + 1, high);
    node below = bisect(p, column, sides, low, middle);
    p->used += 2;
    size_t pair = p->count - p->used;
    place(p, pair, below);
    place(p, pair + 1, above);
    return (node){{p->thresholds[middle]}, column, (uint32_t)(pair * sizeof(node))};
}

/* Cuts a branch, with a last threshold for missing values if neither end of the keys suits them. */
static size_t cut_with_missing(packer *p, const graft_branch *b, bool *lowest, bool *high) {
    size_t count = cut(b, p->thresholds, lowest);
    *high = graft_branch_holds(b, NAN) != *lowest;
    if (*high && count % 2 == 0) p->thresholds[count++] = graft_forest_key(INFINITY);
    return count;
}

static void pack_branch(packer *p, int32_t index) {
    const graft_branch *b = &p->ensemble.branches[index];
    bool lowest, missing_is_high;
    size_t count = cut_with_missing(p, b, &lowest, &missing_is_high);
    node sides[] = {child(p, b->next[lowest]), child(p, b->next[!lowest])};
    p->tests[index] = bisect(p, column_offset(p, b->feature, missing_is_high), sides, 0, count);
}

/* Leaves in the order only the branches that a root leads to, and counts the nodes they make. */
static size_t keep_reachable(packer *p, bool *reached) {
    graft_ints roots = p->attrs->tree_roots;
    size_t branches = p->attrs->nodes_featureids.len, kept = 0;
    memset(reached, 0, branches);
    for (size_t i = 0; i < roots.len; i++) reached[roots.data[i]] = true;
    p->count = roots.len;
    for (size_t i = 0; i < branches; i++) {
        int32_t index = p->ensemble.order[i];
        if (!reached[index]) continue;
        const graft_branch *b = &p->ensemble.branches[p->ensemble.order[kept++] = index];
        for (int side = 0; side < 2; side++)
            if (b->next[side] >= 0) reached[b->next[side]] = true;
        bool lowest, missing_is_high;
        p->count += 2 * cut_with_missing(p, b, &lowest, &missing_is_high);
    }
    return kept;
}

static bool needs_votes(const graft_ensemble_attrs *a) {
    for (size_t i = 1; i < a->leaf_starts.len; i++)
        if (a->leaf_starts.data[i] > a->leaf_starts.data[i - 1] + 1) return true;
    return a->n_targets > 1 || a->aggregate_function >= GRAFT_AGGREGATE_MIN;
}

static graft_value pack_votes(const packer *p, graft_graph *graph) {
    graft_ints targets = p->attrs->leaf_targetids;
    graft_value votes =
        graft_const_create_packed(graph, GRAFT_I64, GRAFT_SHAPE((int64_t)targets.len, 2));
    for (size_t i = 0; votes && i < targets.len; i++)
        ((graft_forest_vote *)votes->tensor.data)[i] =
            (graft_forest_vote){p->ensemble.weights[i], (uint64_t)targets.data[i]};
    return votes;
}

static graft_status pack(graft_ctx *cx, graft_node *old) {
    const graft_ensemble_attrs *a = old->attrs;
    packer p = {cx, a, .has_votes = needs_votes(a)};
    if (graft_ensemble_check(cx, a, GRAFT_UNKNOWN) || graft_ensemble_link(cx, a, &p.ensemble))
        return graft_forgive(cx); /* it may never run */
    size_t branches = a->nodes_featureids.len,
           members = a->membership_values ? graft_tensor_count(a->membership_values) : 0;
    bool *reached = graft_scratch(cx, branches, sizeof *reached);
    p.tests = graft_scratch(cx, branches, sizeof *p.tests);
    p.thresholds = graft_scratch(cx, 2 * members + 3, sizeof *p.thresholds);
    GRAFT_TRY(graft_ctx_status(cx));
    size_t kept = keep_reachable(&p, reached);
    if (!kept || !a->leaf_targetids.len || a->leaf_targetids.len > UINT32_MAX ||
        p.count >= UINT32_MAX / sizeof(node) || kept >= UINT32_MAX / GRAFT_FOREST_COLUMN_BYTES)
        return GRAFT_OK;

    graft_value nodes =
        graft_const_create_packed(old->graph, GRAFT_I64, GRAFT_SHAPE((int64_t)p.count, 2));
    if (!nodes) return graft_ctx_status(cx);
    p.nodes = nodes->tensor.data;
    while (kept) pack_branch(&p, p.ensemble.order[--kept]);
    for (size_t i = 0; i < a->tree_roots.len; i++) place(&p, i, p.tests[a->tree_roots.data[i]]);
    int64_t features = 0;
    for (size_t i = 0; i < branches; i++)
        features = GRAFT_MAX(features, a->nodes_featureids.data[i] + 1);

    graft_builder b = graft_builder_before(old);
    graft_node *packed = GRAFT_EMIT(&b, "PackedForest", graft_input(old, 0), nodes,
                                    p.has_votes ? pack_votes(&p, old->graph) : NULL);
    graft_set_ints(packed, "columns", (graft_ints){p.columns.at, p.columns.len});
    graft_set_int(packed, "trees", (int64_t)a->tree_roots.len);
    graft_set_int(packed, "features", features);
    graft_set_int(packed, "n_targets", a->n_targets);
    graft_set_int(packed, "aggregate_function", a->aggregate_function);
    graft_replace_node(old, graft_output(packed, 0));
    return graft_ctx_status(cx);
}

graft_status graft_pass_pack_forest(graft_graph *graph) {
    GRAFT_EACH_NODE (n, graph)
        if (graft_node_is(n, "TreeEnsemble") && !graft_node_has_pending(n))
            GRAFT_TRY(pack(graph->module->cx, n));
    return GRAFT_OK;
}
