/* Weights are packed once, however many nodes and graphs use them. */
#ifndef GRAFT_CPU_PASSES_WEIGHTS_CACHE_H
#define GRAFT_CPU_PASSES_WEIGHTS_CACHE_H

#include "passes/passes.h"

/* All that decides the packed bytes. It has no padding, and what is not needed stays zero. */
typedef struct graft_weights_key {
    const void *sources[4]; /* the data of constants that are older than the pass, or a method */
    size_t numbers[2 * GRAFT_MAX_RANK];
} graft_weights_key;

typedef struct graft_weights_cache graft_weights_cache;

/* The constant that was packed for this key, as one of `graph`, or NULL. */
graft_value graft_weights_find(graft_weights_cache *cache, graft_graph *graph,
                               const graft_weights_key *key);
/* `packed` may be NULL. */
void graft_weights_insert(graft_weights_cache *cache, const graft_weights_key *key,
                          graft_value packed);

/* The body of a pass that packs. Given the main graph, it calls `pack` for each node of all the
 * graphs, with one cache, since branches share weights. Scratch memory lasts for one call. */
typedef graft_status graft_pack_fn(graft_weights_cache *cache, graft_node *node);
graft_status graft_pack_nodes(graft_graph *graph, graft_pack_fn *pack);

#endif
