#include "base/os/pool.h"
#include "cpu/kernels/forest/forest.h"

enum { WALKS = GRAFT_FOREST_WALKS };
#define INLINE static inline __attribute__((always_inline))

typedef graft_forest_node node;

typedef struct job {
    graft_forest forest;
    graft_forest_rows x;
    double *y;
    size_t tile_size, block_rows;
    uint64_t *keys; /* for each worker, the tiles of a block of rows */
} job;

static void read_row(const job *j, size_t row, uint64_t *keys) {
    graft_ints columns = j->forest.columns;
    keys[0] = 0;
    for (size_t c = 0; c < columns.len; c++)
        keys[(c + 1) * WALKS] = graft_forest_read(&j->x, row, columns.data[c]);
}

INLINE const node *node_at(const node *nodes, size_t offset) {
    return (const node *)((const char *)nodes + offset);
}

/* Takes each walk to its leaf. Walk k reads the keys of row k * `row_step`. */
INLINE void walk(const node *nodes, const uint64_t *keys, size_t row_step, size_t at[WALKS]) {
    for (uint32_t inner = 1; inner;) {
        inner = 0;
        GRAFT_EACH_WALK (k) {
            const node *n = node_at(nodes, at[k]);
            uint64_t key = ((const uint64_t *)((const char *)keys + n->column))[k * row_step];
            at[k] = n->next + (key > n->threshold) * sizeof *n;
        }
        GRAFT_EACH_WALK (k) inner |= node_at(nodes, at[k])->column;
    }
}

INLINE void add_leaf(const graft_forest *f, size_t at, double *scores) {
    const node *leaf = node_at(f->nodes, at);
    if (!f->votes) {
        *scores += leaf->weight;
        return;
    }
    const graft_forest_vote *vote = f->votes + leaf->votes.first;
    for (uint32_t i = 0; i < leaf->votes.count; i++)
        graft_aggregate_add(f->aggregate, &scores[vote[i].target], vote[i].weight);
}

static void score_tiles(const job *j, const uint64_t *keys, size_t tiles, double *y) {
    const graft_forest f = j->forest;
    for (size_t tree = 0; tree < f.trees; tree++)
        for (size_t tile = 0; tile < tiles; tile++) {
            size_t at[WALKS];
            GRAFT_EACH_WALK (k) at[k] = tree * sizeof(node);
            walk(f.nodes, keys + tile * j->tile_size, 1, at);
            GRAFT_EACH_WALK (k) add_leaf(&f, at[k], y + (tile * WALKS + k) * f.targets);
        }
}

static void score_row(const job *j, const uint64_t *keys, double *y) {
    const graft_forest f = j->forest;
    for (size_t tree = 0; tree < f.trees; tree += WALKS) {
        size_t at[WALKS];
        GRAFT_EACH_WALK (k) at[k] = GRAFT_MIN(tree + k, f.trees - 1) * sizeof(node);
        walk(f.nodes, keys, 0, at);
        GRAFT_EACH_WALK (k)
            if (tree + k < f.trees) add_leaf(&f, at[k], y);
    }
}

static void score_blocks(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_forest *f = &j->forest;
    uint64_t *keys = j->keys + (size_t)worker * j->block_rows / WALKS * j->tile_size;
    for (size_t rows; begin < end; begin += rows) {
        rows = GRAFT_MIN(j->block_rows, end - begin);
        size_t tiles = rows / WALKS;
        double *y = j->y + begin * f->targets;
        graft_aggregate_begin(f->aggregate, y, rows * f->targets);
        for (size_t r = 0; r < rows; r++)
            read_row(j, begin + r, keys + r / WALKS * j->tile_size + r % WALKS);
        score_tiles(j, keys, tiles, y);
        for (size_t r = tiles * WALKS; r < rows; r++)
            score_row(j, keys + tiles * j->tile_size + r % WALKS, y + r * f->targets);
        graft_aggregate_end(f->aggregate, y, rows * f->targets, f->trees);
    }
}

graft_status graft_forest_walk(graft_ctx *cx, const graft_forest *forest, const graft_tensor *x,
                               double *y) {
    size_t rows = (size_t)x->shape.dims[0], tile_size = (forest->columns.len + 1) * WALKS;
    /* The keys stay in the first cache, unless the trees overflow the second: then each tree that
     * is fetched should serve more rows. */
    bool trees_stay = forest->node_count * sizeof(node) <= cx->cpu.l2 / 2;
    size_t tiles =
        (trees_stay ? cx->cpu.l1 * 2 / 3 : cx->cpu.l2 / 4) / sizeof(uint64_t) / tile_size;
    tiles = GRAFT_MIN(GRAFT_MAX(tiles, 1), graft_ceil_div(rows, WALKS * (size_t)graft_workers(cx)));
    job j = {*forest,
             graft_forest_rows_of(cx, x),
             y,
             tile_size,
             tiles * WALKS,
             graft_scratch(cx, tiles * tile_size, (size_t)graft_workers(cx) * sizeof *j.keys)};
    GRAFT_TRY(graft_ctx_status(cx));
    size_t cost = 64 * forest->trees + 8 * forest->columns.len;
    return graft_parallel_slices(cx, rows, graft_round_up(graft_grain(cost), j.block_rows),
                                 (double)cost, score_blocks, &j);
}
