#include "ops/control/recycle.h"

#define CHUNK_BYTES ((size_t)1 << 20) /* of an arena that has grown */
#define FEWEST_CHUNKS 12

static bool points_elsewhere(const graft_tensor *value) {
    return graft_dtype_in(value->dtype, GRAFT_CONTAINER | GRAFT_TYPE(GRAFT_STRING));
}

/* NOLINTNEXTLINE(misc-no-recursion): containers nest no deeper than max_depth */
static size_t deep_bytes(const graft_tensor *value) {
    size_t bytes = sizeof *value + graft_tensor_bytes(value);
    for (size_t i = 0; points_elsewhere(value) && i < graft_tensor_count(value); i++)
        bytes += value->dtype == GRAFT_STRING ? ((const graft_string *)value->data)[i].len
                                              : deep_bytes(graft_items(value)[i]);
    return bytes;
}

static graft_status move_to(graft_ctx *cx, graft_arena *arena, graft_tensor *live, int count) {
    for (int i = 0; i < count && graft_ctx_status(cx) == GRAFT_OK; i++) {
        const graft_tensor *copy =
            points_elsewhere(&live[i]) ? graft_tensor_clone(cx, arena, &live[i]) : NULL;
        if (copy) live[i] = *copy;
    }
    return graft_ctx_status(cx);
}

graft_recycler graft_recycler_start(const graft_ctx *cx) {
    graft_mark now = graft_arena_mark(cx->results);
    return (graft_recycler){.start = now, .latest = now};
}

void graft_recycle(graft_ctx *cx, graft_recycler *recycler, graft_tensor *live, int count) {
    if (cx->results->current == recycler->latest.chunk) return;
    recycler->latest = graft_arena_mark(cx->results);
    if (++recycler->chunks < FEWEST_CHUNKS) return;
    size_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += points_elsewhere(&live[i]) ? deep_bytes(&live[i]) : 0;
    if (recycler->chunks < 2 * (bytes / CHUNK_BYTES)) return; /* keeps the copying linear */

    graft_arena old = recycler->kept;
    *recycler = (graft_recycler){.start = recycler->start, .latest = recycler->start};
    move_to(cx, &recycler->kept, live, count);
    graft_arena_free(&old);
    graft_arena_rewind(cx->results, recycler->start);
}

graft_status graft_recycler_finish(graft_ctx *cx, const graft_recycler *recycler,
                                   graft_tensor *live, int count) {
    return recycler->kept.first ? move_to(cx, cx->results, live, count) : graft_ctx_status(cx);
}
