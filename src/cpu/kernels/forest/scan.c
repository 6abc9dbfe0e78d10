#include "cpu/kernels/forest/scan.h"
#include "base/dtype.h"
#include "base/os/pool.h"
#include <stdlib.h>

enum { BLOCK = GRAFT_SCAN_BLOCK, MOST_LEAVES = 256, BIN_THRESHOLDS = 255 };

/* Past this many targets a tree, adding the zeros of a dense table costs more than a walk. */
enum { MOST_TARGETS = 16 };

typedef graft_forest_node node;

typedef struct tree {
    size_t leaves, n_targets;
    uint64_t targets[MOST_TARGETS];
} tree;

typedef struct column {
    const uint64_t *thresholds; /* in order */
    size_t count;
} column;

struct graft_forest_scan {
    graft_forest forest;
    tree *trees;
    graft_scan_test *tests;
    double *weights;
    column *columns;
    size_t bins;
};

/* ---- Planning ---- */

/* A test before its threshold has a rank. */
typedef struct split {
    uint64_t threshold;
    uint32_t column, test;
} split;

/* One tree in preorder. */
typedef struct listing {
    const node *inner[MOST_LEAVES], *leaves[MOST_LEAVES];
    uint8_t first_leaf[MOST_LEAVES], left_leaves[MOST_LEAVES];
    size_t n_inner, n_leaves;
} listing;

/* False if the tree is too large. NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_LEAVES */
static bool list_tree(const node *nodes, const node *n, listing *l) {
    if (!n->column) {
        l->leaves[l->n_leaves++] = n;
        return true;
    }
    size_t index = l->n_inner++;
    const node *left = nodes + n->next / sizeof *n;
    l->inner[index] = n;
    l->first_leaf[index] = (uint8_t)l->n_leaves;
    if (l->n_inner == MOST_LEAVES || !list_tree(nodes, left, l)) return false;
    l->left_leaves[index] = (uint8_t)(l->n_leaves - l->first_leaf[index]);
    return list_tree(nodes, left + 1, l);
}

/* Finds the tree's targets, and fills its zeroed `weights` unless that is NULL. False if there are
 * too many, or if a leaf votes twice for one: summing those beforehand would round differently. */
static bool tabulate_votes(const graft_forest *f, const listing *l, tree *t, double *weights) {
    *t = (tree){l->n_leaves, !f->votes, {0}};
    for (size_t leaf = 0; leaf < l->n_leaves; leaf++) {
        const node *n = l->leaves[leaf];
        if (!f->votes && weights) weights[leaf] = n->weight;
        for (uint32_t i = 0, seen = 0; f->votes && i < n->votes.count; i++) {
            graft_forest_vote vote = f->votes[n->votes.first + i];
            size_t k = 0;
            while (k < t->n_targets && t->targets[k] != vote.target) k++;
            if (k == MOST_TARGETS || seen >> k & 1) return false;
            if (k == t->n_targets) t->targets[t->n_targets++] = vote.target;
            if (weights) weights[k * t->leaves + leaf] = vote.weight;
            seen |= 1U << k;
        }
    }
    return true;
}

static bool read_tree(const graft_forest *f, size_t index, listing *l, tree *t, double *weights) {
    l->n_inner = l->n_leaves = 0;
    return list_tree(f->nodes, f->nodes + index, l) && tabulate_votes(f, l, t, weights);
}

static uint32_t repeated(size_t byte) { return (uint8_t)byte * UINT32_C(0x01010101); }

static int order_splits(const void *left, const void *right) {
    const split *a = left, *b = right;
    if (a->column != b->column) return a->column < b->column ? -1 : 1;
    return (a->threshold > b->threshold) - (a->threshold < b->threshold);
}

/* Bins are signed, so that they run from -128. */
static void rank_thresholds(graft_forest_scan *s, split *splits, size_t count, uint64_t *distinct) {
    qsort(splits, count, sizeof *splits, order_splits);
    for (const split *p = splits; p < splits + count; p++) {
        column *c = &s->columns[p->column];
        if (!c->count) c->thresholds = distinct;
        if (!c->count || p->threshold != distinct[-1]) {
            *distinct++ = p->threshold;
            s->bins += c->count++ % BIN_THRESHOLDS == 0;
        }
        s->tests[p->test].bin = (uint32_t)s->bins - 1;
        s->tests[p->test].threshold = repeated((c->count - 1) % BIN_THRESHOLDS - 128);
    }
}

const graft_forest_scan *graft_forest_scan_plan(graft_call *c, graft_allocate_fn *allocate,
                                                const graft_forest *f) {
    if (f->aggregate >= GRAFT_AGGREGATE_MIN || f->node_count >= 2 * MOST_LEAVES * f->trees)
        return NULL;
    listing *l = graft_scratch(c->cx, 1, sizeof *l);
    size_t tests = 0, weights = 0;
    for (size_t i = 0; l && i < f->trees; i++) {
        tree t;
        if (!read_tree(f, i, l, &t, NULL)) return NULL;
        tests += l->n_inner, weights += t.leaves * t.n_targets;
    }
    if (!l || tests > f->node_count) return NULL; /* trees that share their parts */
    graft_forest_scan *s = allocate(c, 1, sizeof *s);
    if (!s) return NULL;
    *s = (graft_forest_scan){*f,
                             allocate(c, f->trees, sizeof *s->trees),
                             allocate(c, tests, sizeof *s->tests),
                             allocate(c, weights, sizeof *s->weights),
                             allocate(c, f->columns.len, sizeof *s->columns),
                             0};
    uint64_t *distinct = allocate(c, tests, sizeof *distinct);
    split *splits = graft_scratch(c->cx, tests, sizeof *splits);
    if (graft_ctx_status(c->cx) != GRAFT_OK) return NULL;
    tests = weights = 0;
    for (size_t i = 0; i < f->trees; i++) {
        read_tree(f, i, l, &s->trees[i], s->weights + weights);
        weights += l->n_leaves * s->trees[i].n_targets;
        for (size_t k = 0; k < l->n_inner; k++, tests++) {
            s->tests[tests].first_leaf = repeated(l->first_leaf[k]);
            s->tests[tests].left_leaves = repeated(l->left_leaves[k]);
            splits[tests] =
                (split){l->inner[k]->threshold, l->inner[k]->column / GRAFT_FOREST_COLUMN_BYTES - 1,
                        (uint32_t)tests};
        }
    }
    rank_thresholds(s, splits, tests, distinct);
    return s;
}

/* ---- Running ---- */

typedef struct job {
    const graft_forest_scan *scan;
    const graft_forest_scan_kernels *kernels;
    graft_forest_rows x;
    double *y;
    int8_t *bins;   /* for each worker */
    double *scores; /* likewise: [target][row of the block] */
} job;

/* Binary searches that advance together, since each step of one waits for a load. */
static void rank_keys(const column *c, const uint64_t *keys, uint32_t *ranks) {
    for (size_t first = 0; first < BLOCK; first += 8) {
        const uint64_t *at[8], *key = keys + first;
        GRAFT_EACH_WALK (k) at[k] = c->thresholds;
        for (size_t left = c->count, half; (half = left / 2); left -= half)
            GRAFT_EACH_WALK (k) at[k] = at[k][half] < key[k] ? at[k] + half : at[k];
        GRAFT_EACH_WALK (k)
            ranks[first + k] = (uint32_t)(at[k] - c->thresholds) + (*at[k] < key[k]);
    }
}

static void fill_bins(const job *j, size_t first, size_t rows, int8_t *restrict bins) {
    const graft_forest_scan *s = j->scan;
    uint64_t keys[BLOCK] = {0};
    uint32_t ranks[BLOCK];
    for (size_t i = 0; i < s->forest.columns.len; i++) {
        const column *c = &s->columns[i];
        if (!c->count) continue;
        for (size_t r = 0; r < rows; r++)
            keys[r] = graft_forest_read(&j->x, first + r, s->forest.columns.data[i]);
        rank_keys(c, keys, ranks);
        for (size_t below = 0; below < c->count; below += BIN_THRESHOLDS, bins += BLOCK)
            for (size_t r = 0; r < BLOCK; r++) {
                int32_t rank = (int32_t)ranks[r] - (int32_t)below;
                bins[r] = (int8_t)(GRAFT_MIN(GRAFT_MAX(rank, 0), BIN_THRESHOLDS) - 128);
            }
    }
}

static void add_weights(double *restrict scores, const double *weights, const uint8_t *leaves,
                        size_t rows) {
    for (size_t r = 0; r < rows; r += 8)
        GRAFT_EACH_WALK (k) scores[r + k] += weights[leaves[r + k]];
}

static void score_blocks(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_forest_scan *s = j->scan;
    const graft_forest *f = &s->forest;
    int8_t *bins = j->bins + (size_t)worker * s->bins * BLOCK;
    double *scores = j->scores + (size_t)worker * f->targets * BLOCK;
    for (size_t rows; begin < end; begin += rows) {
        rows = GRAFT_MIN(BLOCK, end - begin);
        fill_bins(j, begin, rows, bins);
        graft_aggregate_begin(f->aggregate, scores, f->targets * BLOCK);
        const graft_scan_test *tests = s->tests;
        const double *weights = s->weights;
        for (const tree *t = s->trees; t < s->trees + f->trees; tests += t++->leaves - 1) {
            uint8_t leaves[BLOCK];
            j->kernels->find_leaves(tests, t->leaves - 1, bins, rows, leaves);
            for (size_t k = 0; k < t->n_targets; k++, weights += t->leaves)
                add_weights(scores + t->targets[k] * BLOCK, weights, leaves, rows);
        }
        double *y = j->y + begin * f->targets;
        for (size_t r = 0; r < rows; r++)
            for (size_t k = 0; k < f->targets; k++) y[r * f->targets + k] = scores[k * BLOCK + r];
        graft_aggregate_end(f->aggregate, y, rows * f->targets, f->trees);
    }
}

graft_status graft_forest_scan_run(graft_ctx *cx, const graft_forest_scan *scan,
                                   const graft_tensor *x, double *y) {
    const graft_forest *f = &scan->forest;
    size_t blocks = (size_t)graft_workers(cx) * BLOCK, cost = 8 * f->trees + 64 * f->columns.len;
    job j = {scan,
             GRAFT_KERNELS(cx, forest_scan),
             graft_forest_rows_of(cx, x),
             y,
             graft_scratch(cx, scan->bins, blocks),
             graft_scratch(cx, f->targets, blocks * sizeof *j.scores)};
    GRAFT_TRY(graft_ctx_status(cx));
    return graft_parallel_slices(cx, (size_t)x->shape.dims[0], BLOCK, (double)cost, score_blocks,
                                 &j);
}
