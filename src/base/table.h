/* A hash table from byte strings to pointers, in an arena. It borrows its keys. */
#ifndef GRAFT_BASE_TABLE_H
#define GRAFT_BASE_TABLE_H

#include "base/memory.h"

typedef struct graft_table {
    struct graft_table_slot *slots;
    size_t len, capacity;
} graft_table;

/* NULL if the key is absent. */
void *graft_table_find(const graft_table *table, const void *key, size_t size);
void *graft_table_get(const graft_table *table, const char *key);

/* Adds the key or replaces its value. */
graft_status graft_table_insert(graft_ctx *cx, graft_arena *arena, graft_table *table,
                                const void *key, size_t size, const void *value);
graft_status graft_table_put(graft_ctx *cx, graft_arena *arena, graft_table *table, const char *key,
                             const void *value);

/* Makes `to` a table with the same entries, which can then change apart from `from`. */
graft_status graft_table_copy(graft_ctx *cx, graft_arena *arena, graft_table *to,
                              const graft_table *from);

uint64_t graft_hash(const void *bytes, size_t size, uint64_t seed);

#endif
