/* TreeEnsemble, and the classifier and regressor that it replaced. Those name a node by its tree
 * and a number within it, and list leaves among the nodes; here both are named by their place. */
#include "base/dtype.h"
#include "ml.h"
#include <stdlib.h>
#include <string.h>

static graft_status parse_nodes(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_ints(src, dst, "nodes_missing_value_tracks_true");
    graft_onnx_has(src, "nodes_hitrates"); /* a hint */
    graft_onnx_has(src, "nodes_hitrates_as_tensor");
    graft_ml_parse_transform(src, dst);
    return GRAFT_OK;
}

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const lists[] = {
        "tree_roots",         "nodes_featureids", "nodes_truenodeids", "nodes_trueleafs",
        "nodes_falsenodeids", "nodes_falseleafs", "leaf_targetids"};
    static const char *const tensors[] = {"nodes_modes", "nodes_splits", "membership_values",
                                          "leaf_weights"};
    for (size_t i = 0; i < GRAFT_LEN(lists); i++) graft_onnx_copy_ints(src, dst, lists[i]);
    for (size_t i = 0; i < GRAFT_LEN(tensors); i++)
        graft_ml_table(src, dst, tensors[i], GRAFT_NAMES(tensors[i]));
    graft_set_int(dst, "n_targets", graft_onnx_int(src, "n_targets", 1));
    graft_onnx_copy_int(src, dst, "aggregate_function");
    return parse_nodes(src, dst);
}

/* ---- The older form ---- */

typedef struct name {
    int64_t tree, id, place;
} name;

typedef struct listing {
    graft_ctx *cx;
    size_t count;
    graft_ints trees;
    name *names;   /* sorted */
    size_t latest; /* the name that was last found */
} listing;

static int order_names(const void *left, const void *right) {
    const name *a = left, *b = right;
    return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree)
                              : (a->id > b->id) - (a->id < b->id);
}

/* A tree's nodes are usually numbered without gaps, so the last one found tells where to look. */
static int64_t place_of(listing *l, int64_t tree, int64_t id) {
    name wanted = {tree, id, 0};
    size_t guess = l->count ? l->latest + (size_t)id - (size_t)l->names[l->latest].id : 0;
    const name *found = guess < l->count && order_names(&wanted, &l->names[guess]) == 0
                            ? &l->names[guess]
                            : bsearch(&wanted, l->names, l->count, sizeof wanted, order_names);
    if (found) l->latest = (size_t)(found - l->names);
    if (!found)
        graft_fail(l->cx, GRAFT_INVALID, "tree %lld has no node %lld", (long long)tree,
                   (long long)id);
    return found ? found->place : 0;
}

static graft_status read_list(const graft_onnx_node *src, const char *attribute, size_t len,
                              graft_ints *list) {
    *list = graft_onnx_ints(src, attribute);
    GRAFT_REQUIRE(graft_onnx_ctx(src), list->len == len, "'%s' has %zu values, not %zu", attribute,
                  list->len, len);
    return GRAFT_OK;
}

/* A tree's root is the first of its nodes in the lists. */
static graft_status list_nodes(const graft_onnx_node *src, graft_node *dst, listing *l) {
    graft_ints trees = graft_onnx_ints(src, "nodes_treeids"), ids;
    GRAFT_TRY(read_list(src, "nodes_nodeids", trees.len, &ids));
    graft_ctx *cx = graft_onnx_ctx(src);
    *l = (listing){cx, trees.len, trees, graft_scratch(cx, trees.len, sizeof *l->names), 0};
    int64_t *roots = graft_scratch(cx, l->count, sizeof *roots);
    if (!l->names || !roots) return GRAFT_NO_MEMORY;
    bool sorted = true;
    for (size_t i = 0; i < l->count; i++) {
        l->names[i] = (name){trees.data[i], ids.data[i], (int64_t)i};
        sorted &= !i || order_names(&l->names[i - 1], &l->names[i]) <= 0;
    }
    if (!sorted) qsort(l->names, l->count, sizeof *l->names, order_names);
    size_t count = 0;
    for (const name *n = l->names; n < l->names + l->count; n++) {
        if (n == l->names || n->tree != n[-1].tree) roots[count++] = n->place;
        if (n->place < roots[count - 1]) roots[count - 1] = n->place;
    }
    graft_set_ints(dst, "tree_roots", (graft_ints){roots, count});
    return GRAFT_OK;
}

enum { LEAF = 6 };

static graft_status read_modes(const graft_onnx_node *src, const listing *l, uint8_t *modes) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", [LEAF] = "LEAF"};
    graft_strings given = graft_onnx_strings(src, "nodes_modes");
    GRAFT_REQUIRE(l->cx, given.len == l->count, "'nodes_modes' has %zu values, not %zu", given.len,
                  l->count);
    for (size_t i = 0; i < l->count; i++) {
        graft_string mode = given.data[i];
        for (modes[i] = 0; strlen(names[modes[i]]) != mode.len ||
                           memcmp(names[modes[i]], mode.data, mode.len) != 0;
             modes[i]++)
            GRAFT_REQUIRE(l->cx, modes[i] < LEAF, "node %zu has an unknown mode", i);
    }
    return GRAFT_OK;
}

/* A leaf stays among the nodes, with both branches to itself, in case it is a whole tree. */
static graft_status convert_branches(const graft_onnx_node *src, graft_node *dst, listing *l) {
    static const char *const sides[][2] = {{"nodes_truenodeids", "nodes_trueleafs"},
                                           {"nodes_falsenodeids", "nodes_falseleafs"}};
    uint8_t *modes = graft_scratch(l->cx, l->count, 1);
    int64_t *list = graft_scratch(l->cx, l->count, sizeof *list);
    if (!modes || !list) return GRAFT_NO_MEMORY;
    GRAFT_TRY(read_modes(src, l, modes));
    graft_ints given, converted = {list, l->count};
    for (size_t side = 0; side < 2; side++) {
        GRAFT_TRY(read_list(src, sides[side][0], l->count, &given));
        for (size_t i = 0; i < l->count; i++)
            list[i] = modes[i] == LEAF ? (int64_t)i : place_of(l, l->trees.data[i], given.data[i]);
        graft_set_ints(dst, sides[side][0], converted);
        for (size_t i = 0; i < l->count; i++) list[i] = modes[list[i]] == LEAF;
        graft_set_ints(dst, sides[side][1], converted);
    }
    GRAFT_TRY(read_list(src, "nodes_featureids", l->count, &given));
    for (size_t i = 0; i < l->count; i++) {
        list[i] = modes[i] == LEAF ? 0 : given.data[i];
        if (modes[i] == LEAF) modes[i] = 0;
    }
    graft_set_ints(dst, "nodes_featureids", converted);
    graft_set_tensor(dst, "nodes_modes",
                     &(graft_tensor){GRAFT_U8, {1, {(int64_t)l->count}}, modes});
    return GRAFT_OK;
}

typedef struct vote_names {
    const char *trees, *nodes, *targets, *weights, *weights_tensor;
} vote_names;

/* For a leaf's index, skl2onnx writes one target and repeats each weight once for every class of
 * the original model. Such a weight counts once. Returns how many are left. */
static size_t drop_repeats(size_t leaves, int64_t *starts, int64_t *targets, double *weights) {
    int64_t kept = 0;
    for (size_t leaf = 0; leaf < leaves; leaf++) {
        int64_t begin = starts[leaf];
        starts[leaf] = kept;
        for (int64_t i = begin; i < starts[leaf + 1]; i++) {
            if (i > begin && weights[i] == weights[kept - 1] && targets[i] == targets[kept - 1])
                continue;
            targets[kept] = targets[i];
            weights[kept++] = weights[i];
        }
    }
    return (size_t)(starts[leaves] = kept);
}

/* Sorts the weights by their leaves, by counting. */
static graft_status convert_leaves(const graft_onnx_node *src, graft_node *dst, listing *l) {
    const vote_names *names = graft_onnx_variant(src);
    graft_dtype dtype = graft_ml_table(src, dst, "leaf_weights",
                                       GRAFT_NAMES(names->weights_tensor, names->weights));
    const graft_tensor *weights = graft_get_tensor(dst, "leaf_weights");
    GRAFT_REQUIRE(l->cx, weights && GRAFT_TYPE(dtype) & GRAFT_FLOAT, "'%s' is missing",
                  names->weights);
    size_t count = graft_tensor_count(weights);
    graft_ints trees, nodes, targets;
    GRAFT_TRY(read_list(src, names->trees, count, &trees));
    GRAFT_TRY(read_list(src, names->nodes, count, &nodes));
    GRAFT_TRY(read_list(src, names->targets, count, &targets));
    int64_t *starts = graft_scratch(l->cx, l->count + 1, sizeof *starts),
            *sorted_targets = graft_scratch(l->cx, count, sizeof *starts);
    double *sorted = graft_scratch(l->cx, count, sizeof *sorted);
    const double *given = graft_widen(l->cx, weights, GRAFT_F64);
    if (!starts || !sorted_targets || !sorted || !given) return GRAFT_NO_MEMORY;
    memset(starts, 0, (l->count + 1) * sizeof *starts);
    for (size_t i = 0; i < count; i++) starts[place_of(l, trees.data[i], nodes.data[i])]++;
    for (size_t i = 0; i < l->count; i++) starts[i + 1] += starts[i];
    for (size_t i = count; i-- > 0;) {
        int64_t at = --starts[place_of(l, trees.data[i], nodes.data[i])];
        sorted_targets[at] = targets.data[i];
        sorted[at] = given[i];
    }
    if (graft_get_int(dst, "n_targets") == 1)
        count = drop_repeats(l->count, starts, sorted_targets, sorted);
    graft_set_ints(dst, "leaf_starts", (graft_ints){starts, l->count + 1});
    graft_set_ints(dst, "leaf_targetids", (graft_ints){sorted_targets, count});
    graft_set_tensor(dst, "leaf_weights",
                     &(graft_tensor){GRAFT_F64, {1, {(int64_t)count}}, sorted});
    return graft_ctx_status(l->cx);
}

static graft_status parse_older(const graft_onnx_node *src, graft_node *dst) {
    listing l;
    GRAFT_TRY(list_nodes(src, dst, &l));
    GRAFT_TRY(convert_branches(src, dst, &l));
    GRAFT_TRY(convert_leaves(src, dst, &l));
    graft_ml_table(src, dst, "nodes_splits", GRAFT_NAMES("nodes_values_as_tensor", "nodes_values"));
    graft_ml_table(src, dst, "base_values", GRAFT_NAMES("base_values_as_tensor", "base_values"));
    return parse_nodes(src, dst);
}

static graft_status parse_regressor(const graft_onnx_node *src, graft_node *dst) {
    int aggregate =
        graft_onnx_choice(src, "aggregate_function", GRAFT_NAMES("SUM", "AVERAGE", "MIN", "MAX"));
    graft_set_int(dst, "aggregate_function",
                  aggregate < 2 ? 1 - aggregate : aggregate); /* TreeEnsemble's codes */
    graft_set_int(dst, "n_targets", graft_onnx_int(src, "n_targets", 1));
    return parse_older(src, dst);
}

/* Converters write a classifier with two labels as one score, that of the second, under either id.
 * With no negative weight and no transform to come, it is a probability already. */
static graft_status parse_one_score(graft_node *dst) {
    graft_ints targets = graft_get_ints(dst, "leaf_targetids");
    const graft_tensor *weights = graft_get_tensor(dst, "leaf_weights"),
                       *base = graft_get_tensor(dst, "base_values");
    bool probability = graft_get_int(dst, "post_transform") == 0;
    for (size_t i = 0; i < targets.len; i++) {
        if (targets.data[i] != targets.data[0]) return GRAFT_OK;
        probability &= ((const double *)weights->data)[i] >= 0;
    }
    int64_t *zeros = graft_scratch(graft_node_ctx(dst), targets.len, sizeof *zeros);
    if (!zeros) return GRAFT_NO_MEMORY;
    graft_set_ints(dst, "leaf_targetids",
                   (graft_ints){memset(zeros, 0, targets.len * sizeof *zeros), targets.len});
    if (base && graft_tensor_count(base) == 2)
        graft_set_tensor(dst, "base_values",
                         &(graft_tensor){base->dtype,
                                         {1, {1}},
                                         (char *)base->data + graft_dtype_size(base->dtype)});
    graft_set_int(dst, "n_targets", 1);
    graft_set_float(dst, "complement", probability);
    return GRAFT_OK;
}

static graft_status parse_classifier(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "labels", GRAFT_NAMES("classlabels_strings", "classlabels_int64s"));
    const graft_tensor *labels = graft_get_tensor(dst, "labels");
    GRAFT_REQUIRE(graft_onnx_ctx(src), labels, "the class labels are missing");
    graft_set_int(dst, "n_targets", labels->shape.dims[0]);
    GRAFT_TRY(parse_older(src, dst));
    return labels->shape.dims[0] == 2 ? parse_one_score(dst) : GRAFT_OK;
}

/* ---- Expanding ---- */

static graft_value emit_scores(const graft_node *node, graft_builder *b) {
    graft_node *forest = GRAFT_EMIT(b, "TreeEnsemble", graft_ml_rows(b, graft_data(b, 0)));
    graft_inherit_attrs(forest, node);
    graft_value scores = graft_output(forest, 0), base = graft_ml_constant(b, node, "base_values");
    return base ? GRAFT_APPLY(b, "Add", scores, graft_ml_cast(b, base, GRAFT_F64)) : scores;
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value scores = graft_ml_transform(b, node, emit_scores(node, b));
    return graft_yield(b, 0, GRAFT_APPLY(b, "CastLike", scores, graft_data(b, 0)));
}

static graft_status expand_regressor(const graft_node *node, graft_builder *b) {
    return graft_yield(
        b, 0, graft_ml_cast(b, graft_ml_transform(b, node, emit_scores(node, b)), GRAFT_F32));
}

static graft_status expand_classifier(const graft_node *node, graft_builder *b) {
    graft_value scores = emit_scores(node, b);
    if (graft_has_attr(node, "complement"))
        scores = graft_ml_both_classes(b, scores, graft_get_float(node, "complement"));
    return graft_ml_classify(b, node, scores);
}

#define VOTES(kind)                                                                               \
    &(const vote_names) {                                                                         \
        kind "_treeids", kind "_nodeids", kind "_ids", kind "_weights", kind "_weights_as_tensor" \
    }

const graft_plugin graft_onnx_ml_tree_ensemble[] = {
    {"ai.onnx.ml::5::TreeEnsemble", .parse = parse, .expand = expand},
    {"ai.onnx.ml::1::TreeEnsembleClassifier", .parse = parse_classifier,
     .expand = expand_classifier, .variant = VOTES("class")},
    {"ai.onnx.ml::1::TreeEnsembleRegressor", .parse = parse_regressor, .expand = expand_regressor,
     .variant = VOTES("target")},
    {0}};
