#include "cpu/passes/weights_cache.h"
#include "base/table.h"
#include "ir/edit.h"

struct graft_weights_cache {
    graft_ctx *cx;
    graft_pack_fn *pack;
    graft_arena arena;
    graft_table packed;
};

graft_value graft_weights_find(graft_weights_cache *cache, graft_graph *graph,
                               const graft_weights_key *key) {
    graft_value packed = graft_table_find(&cache->packed, key, sizeof *key);
    if (!packed || packed->graph == graph) return packed;
    return graft_const_share(graph, packed, packed->tensor.shape);
}

void graft_weights_insert(graft_weights_cache *cache, const graft_weights_key *key,
                          graft_value packed) {
    const void *kept = packed ? graft_arena_copy(cache->cx, &cache->arena, key, sizeof *key) : NULL;
    if (kept)
        graft_table_insert(cache->cx, &cache->arena, &cache->packed, kept, sizeof *key, packed);
}

static graft_status pack_graph(graft_graph *graph, void *arg) {
    graft_weights_cache *cache = arg;
    graft_mark mark = graft_arena_mark(&cache->cx->scratch);
    GRAFT_EACH_NODE (node, graph) {
        GRAFT_TRY(graft_first_error(cache->cx, cache->pack(cache, node)));
        graft_arena_rewind(&cache->cx->scratch, mark);
    }
    return GRAFT_OK;
}

graft_status graft_pack_nodes(graft_graph *graph, graft_pack_fn *pack) {
    if (graph->parent) return GRAFT_OK;
    graft_weights_cache cache = {graft_graph_ctx(graph), .pack = pack};
    graft_status status = graft_graph_visit(graph, pack_graph, &cache);
    graft_arena_free(&cache.arena);
    return status;
}
