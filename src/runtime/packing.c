/* Planning, third stage: offsets in the arena.
 *
 * A sweep in time, like a malloc's, is quick at any size and often perfect. Where it wastes space
 * and the blocks are few enough, placing the largest first usually does better. */
#include "runtime/planner.h"
#include <stdlib.h>
#include <string.h>

#define MAX_GAPS 768      /* past this many, the sweep forgets a gap rather than slow down */
#define MAX_SEARCHED 2048 /* the search is quadratic */

typedef struct gap {
    size_t begin, end;
} gap;

/* The free space below `top`, in order. */
typedef struct gaps {
    gap at[MAX_GAPS];
    size_t len, top;
} gaps;

/* Never empty, so that every tensor has an address of its own. */
static size_t padded_size(const graft_placement *block) {
    return graft_round_up(GRAFT_MAX(block->bytes, 1), GRAFT_ALIGN);
}

static void drop_gap(gaps *g, size_t i) {
    memmove(&g->at[i], &g->at[i + 1], (--g->len - i) * sizeof(gap));
}

static size_t take(gaps *g, size_t size) {
    size_t best = g->len, best_size = SIZE_MAX;
    for (size_t i = 0; i < g->len; i++) {
        size_t have = g->at[i].end - g->at[i].begin;
        if (have < size || have >= best_size) continue;
        best = i;
        best_size = have;
    }
    if (best == g->len) return (g->top += size) - size;
    size_t offset = g->at[best].begin;
    g->at[best].begin += size;
    if (best_size == size) drop_gap(g, best);
    return offset;
}

static void give_back(gaps *g, gap freed) {
    size_t i = 0;
    while (i < g->len && g->at[i].end < freed.begin) i++;
    while (i < g->len && g->at[i].begin <= freed.end) {
        freed = (gap){GRAFT_MIN(freed.begin, g->at[i].begin), GRAFT_MAX(freed.end, g->at[i].end)};
        drop_gap(g, i);
    }
    if (freed.end == g->top) {
        g->top = freed.begin;
    } else if (g->len < MAX_GAPS) {
        memmove(&g->at[i + 1], &g->at[i], (g->len++ - i) * sizeof(gap));
        g->at[i] = freed;
    }
}

static int by_last_step(const void *a, const void *b) {
    const graft_placement *x = *(graft_placement *const *)a, *y = *(graft_placement *const *)b;
    return x->last_step != y->last_step ? x->last_step - y->last_step : (x > y) - (x < y);
}

static int by_falling_size(const void *a, const void *b) {
    const graft_placement *x = *(graft_placement *const *)a, *y = *(graft_placement *const *)b;
    return x->bytes != y->bytes ? (x->bytes < y->bytes ? 1 : -1) : (x > y) - (x < y);
}

static void sort(graft_placement **order, graft_placement *blocks, size_t count,
                 int (*compare)(const void *, const void *)) {
    for (size_t i = 0; i < count; i++) order[i] = &blocks[i];
    qsort(order, count, sizeof(graft_placement *), compare);
}

static size_t sweep(graft_placement *blocks, graft_placement **dying, size_t count, size_t *most) {
    gaps g;
    size_t total = 0, live = g.len = g.top = *most = 0;
    sort(dying, blocks, count, by_last_step);
    for (graft_placement *block = blocks; block < blocks + count; block++) {
        for (; (*dying)->last_step < block->first_step; dying++) {
            give_back(&g, (gap){(*dying)->offset, (*dying)->offset + padded_size(*dying)});
            live -= padded_size(*dying);
        }
        block->offset = take(&g, padded_size(block));
        live += padded_size(block);
        total = GRAFT_MAX(total, g.top);
        *most = GRAFT_MAX(*most, live);
        if (total > GRAFT_MAX_SIZE) break; /* hopeless, and no sum has overflowed yet */
    }
    return total;
}

/* Each block takes the lowest place that is free throughout its life. The start of `order` holds
 * those placed so far, by offset. */
static size_t search(graft_placement *blocks, graft_placement **order, size_t count) {
    size_t total = 0;
    sort(order, blocks, count, by_falling_size);
    for (size_t n = 0; n < count; n++) {
        graft_placement *block = order[n];
        size_t offset = 0, size = padded_size(block), at = n;
        for (size_t i = 0; i < n && order[i]->offset < offset + size; i++)
            if (order[i]->first_step <= block->last_step &&
                block->first_step <= order[i]->last_step)
                offset = GRAFT_MAX(offset, order[i]->offset + padded_size(order[i]));
        block->offset = offset;
        total = GRAFT_MAX(total, offset + size);
        for (; at > 0 && order[at - 1]->offset > offset; at--) order[at] = order[at - 1];
        order[at] = block;
    }
    return total;
}

graft_status graft_pack_blocks(graft_ctx *cx, graft_placement *blocks, size_t count, size_t *total,
                               size_t *live) {
    graft_placement **order = graft_scratch(cx, count, sizeof(graft_placement *));
    if (!order) return cx->status;
    *total = sweep(blocks, order, count, live);
    if (*total > GRAFT_MAX_SIZE)
        return graft_fail(cx, GRAFT_NO_MEMORY, "out of memory: the tensors are too large");
    if (*total <= *live + *live / 32 || count > MAX_SEARCHED) return GRAFT_OK;
    size_t searched = search(blocks, order, count);
    *total = searched < *total ? searched : sweep(blocks, order, count, live);
    return GRAFT_OK;
}
