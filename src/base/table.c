#include "base/table.h"
#include "base/ctx.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct graft_table_slot {
    const void *key; /* NULL: free */
    size_t size;
    uint64_t hash;
    const void *value;
} slot;

uint64_t graft_hash(const void *bytes, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(size ? bytes : "", size, seed);
}

/* The seed is an address, which differs by process, so a file cannot hold names made to collide. */
static uint64_t hash_key(const void *key, size_t size) {
    return graft_hash(key, size, (uintptr_t)&graft_default_options);
}

static slot *probe(const graft_table *table, const void *key, size_t size, uint64_t hash) {
    for (size_t i = hash;; i++) {
        slot *s = &table->slots[i & (table->capacity - 1)];
        if (!s->key || (s->hash == hash && s->size == size && memcmp(s->key, key, size) == 0))
            return s;
    }
}

void *graft_table_find(const graft_table *table, const void *key, size_t size) {
    if (table->len == 0) return NULL;
    return (void *)probe(table, size ? key : "", size, hash_key(key, size))->value;
}

void *graft_table_get(const graft_table *table, const char *key) {
    return graft_table_find(table, key, strlen(key));
}

static graft_status grow(graft_ctx *cx, graft_arena *arena, graft_table *table) {
    graft_table grown = {.len = table->len, .capacity = table->capacity ? 2 * table->capacity : 16};
    grown.slots = GRAFT_NEW(cx, arena, slot, grown.capacity);
    if (!grown.slots) return cx->status;
    for (size_t i = 0; i < table->capacity; i++) {
        const slot *s = &table->slots[i];
        if (s->key) *probe(&grown, s->key, s->size, s->hash) = *s;
    }
    *table = grown;
    return GRAFT_OK;
}

graft_status graft_table_insert(graft_ctx *cx, graft_arena *arena, graft_table *table,
                                const void *key, size_t size, const void *value) {
    if (4 * table->len >= 3 * table->capacity) GRAFT_TRY(grow(cx, arena, table));
    if (size == 0) key = "";
    uint64_t hash = hash_key(key, size);
    slot *s = probe(table, key, size, hash);
    table->len += !s->key;
    *s = (slot){key, size, hash, value};
    return GRAFT_OK;
}

graft_status graft_table_put(graft_ctx *cx, graft_arena *arena, graft_table *table, const char *key,
                             const void *value) {
    return graft_table_insert(cx, arena, table, key, strlen(key), value);
}

graft_status graft_table_copy(graft_ctx *cx, graft_arena *arena, graft_table *to,
                              const graft_table *from) {
    *to = *from;
    if (from->slots)
        to->slots = graft_arena_copy(cx, arena, from->slots, from->capacity * sizeof(slot));
    return cx->status;
}
