#include "ir/registry.h"
#include "base/ctx.h"
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_KEY 256

/* "domain", a zero, "OpType": what the versions of one operator are filed under. 0 if too long. */
static size_t family_key(char key[MAX_KEY], const char *domain, const char *op_type) {
    size_t head = strlen(domain) + 1, tail = strlen(op_type);
    if (head + tail > MAX_KEY) return 0;
    memcpy(key, domain, head);
    memcpy(key + head, op_type, tail); /* NOLINT(bugprone-not-null-terminated-result): sized */
    return head + tail;
}

const graft_op *graft_find_op(const graft_registry *registry, const char *name) {
    return graft_table_get(&registry->ops, name);
}

const graft_row *graft_find_row(const graft_registry *registry, const char *domain,
                                const char *op_type, int64_t opset) {
    char key[MAX_KEY];
    const graft_row *row = graft_table_find(&registry->rows, key, family_key(key, domain, op_type));
    while (row && row->version > opset) row = row->older;
    return row;
}

static graft_status add_op(graft_ctx *cx, graft_registry *r, const graft_op *op) {
    GRAFT_REQUIRE(cx, !graft_find_op(r, op->name), "the IR operator '%s' is already registered",
                  op->name);
    GRAFT_REQUIRE(cx, op->infer && op->reference && op->outputs,
                  "the IR operator '%s' needs outputs, an infer step and a reference kernel",
                  op->name);
    GRAFT_TRY(graft_table_put(cx, &r->arena, &r->ops, op->name, op));
    return GRAFT_PUSH(cx, &r->arena, r->op_list, op);
}

static graft_status parse_key(graft_ctx *cx, graft_arena *arena, graft_row *row) {
    const char *key = row->plugin.key, *first = strstr(key, "::");
    char *second = NULL;
    long version = first ? strtol(first + 2, &second, 10) : 0;
    GRAFT_REQUIRE(cx,
                  version >= 1 && version <= INT_MAX && strncmp(second, "::", 2) == 0 &&
                      second[2] && strlen(key) < MAX_KEY - sizeof "ai.onnx",
                  "the key '%s' is not of the form domain::version::OpType", key);
    row->domain =
        first == key ? "ai.onnx" : graft_arena_copy(cx, arena, key, (size_t)(first - key));
    row->version = (int)version;
    row->op_type = second + 2;
    return cx->status;
}

/* Files a copy of the row under its operator, newest version first. */
static graft_status add_row(graft_ctx *cx, graft_registry *r, const graft_row *source) {
    char key[MAX_KEY];
    size_t size = family_key(key, source->domain, source->op_type);
    graft_row *newest = graft_table_find(&r->rows, key, size), **link = &newest;
    while (*link && (*link)->version > source->version) link = &(*link)->older;
    if (*link && (*link)->version == source->version) {
        GRAFT_REQUIRE(cx, source->plugin.override,
                      "the key '%s' is already registered; set .override to replace it",
                      source->plugin.key);
        (*link)->plugin = source->plugin;
        (*link)->builtin = source->builtin;
        return GRAFT_OK;
    }
    graft_row *row = graft_arena_copy(cx, &r->arena, source, sizeof *source);
    const char *kept = graft_arena_copy(cx, &r->arena, key, size);
    if (!row || !kept) return cx->status;
    row->older = *link;
    *link = row;
    GRAFT_TRY(graft_table_insert(cx, &r->arena, &r->rows, kept, size, newest));
    return GRAFT_PUSH(cx, &r->arena, r->row_list, row);
}

static graft_status add_plugin(graft_ctx *cx, graft_registry *r, const graft_plugin *plugin,
                               bool builtin) {
    graft_row row = {.plugin = *plugin, .builtin = builtin};
    GRAFT_TRY(parse_key(cx, &r->arena, &row));
    GRAFT_REQUIRE(cx, builtin || plugin->op || plugin->expand,
                  "the plugin '%s' needs an IR operator or an expand step", plugin->key);
    GRAFT_REQUIRE(cx, builtin || !plugin->op || graft_find_op(r, plugin->op),
                  "the plugin '%s' names the IR operator '%s', which is not registered",
                  plugin->key, plugin->op);
    return add_row(cx, r, &row);
}

/* Row `index` of a table whose rows may be shorter than ours, or NULL at the table's end. Both
 * kinds of row start with their name. */
static const void *row_at(graft_ctx *cx, graft_arena *arena, const void *table, size_t index,
                          size_t their_size, size_t our_size) {
    const char *row = table ? (const char *)table + index * their_size : NULL, *name = NULL;
    if (row) memcpy(&name, row, sizeof name);
    if (!name) return NULL;
    if (their_size == our_size) return row;
    void *copy = graft_arena_alloc(cx, arena, 1, our_size);
    return copy ? memcpy(copy, row, GRAFT_MIN(their_size, our_size)) : NULL;
}

static graft_status add_library(graft_ctx *cx, graft_registry *r, const graft_library *library,
                                bool builtin) {
    const void *row;
    for (size_t i = 0;
         (row = row_at(cx, &r->arena, library->ops, i, library->op_size, sizeof(graft_op))); i++)
        GRAFT_TRY(add_op(cx, r, row));
    for (size_t i = 0; (row = row_at(cx, &r->arena, library->plugins, i, library->plugin_size,
                                     sizeof(graft_plugin)));
         i++)
        GRAFT_TRY(add_plugin(cx, r, row, builtin));
    return cx->status;
}

static graft_status copy_entries(graft_ctx *cx, graft_registry *to, const graft_registry *from) {
    for (size_t i = 0; i < from->op_list.len; i++) GRAFT_TRY(add_op(cx, to, from->op_list.at[i]));
    for (size_t i = 0; i < from->row_list.len; i++)
        GRAFT_TRY(add_row(cx, to, from->row_list.at[i]));
    return GRAFT_OK;
}

graft_status graft_registry_add(graft_ctx *cx, graft_registry *registry,
                                const graft_library *library, bool builtin) {
    if (library->interface_version > GRAFT_PLUGIN_INTERFACE)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "it was built for plugin interface version %u, but this graft knows only "
                          "up to %d; upgrade graft",
                          library->interface_version, GRAFT_PLUGIN_INTERFACE);
    GRAFT_REQUIRE(cx,
                  library->interface_version && library->plugin_size >= sizeof(char *) &&
                      library->op_size >= sizeof(char *),
                  "its table was not made with GRAFT_LIBRARY");
    if (builtin) return add_library(cx, registry, library, true); /* failing here ends the env */

    /* The new index is built beside the old one, which stands until all is well. */
    graft_registry next = {.arena = registry->arena};
    if (copy_entries(cx, &next, registry) == GRAFT_OK &&
        add_library(cx, &next, library, false) == GRAFT_OK)
        *registry = next;
    registry->arena = next.arena;
    return cx->status;
}

void graft_registry_free(graft_registry *registry) {
    graft_arena_free(&registry->arena);
    *registry = (graft_registry){0};
}
