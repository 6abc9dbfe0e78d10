#include "ir/registry.h"
#include "base/ctx.h"
#include "ir/library.h"
#include "ir/promised.h"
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
    return graft_table_get(&registry->ops, graft_op_current_name(name));
}

/* One plugin may use another's operator, and must go on getting it when a release adds a built-in
 * one of that name. It cannot have meant that by a name which was built in from the start. */
const graft_op *graft_resolve_op(const graft_registry *registry, const graft_row *row,
                                 const char *name) {
    if (!row || !row->own_ops) return graft_find_op(registry, name);
    const graft_op *op = graft_table_get(row->own_ops, name);
    if (!op && row->provider == GRAFT_OUTSIDE && !graft_op_is_original(name))
        op = graft_table_get(&registry->outside_ops, name);
    return op ? op : graft_find_op(registry, name);
}

const graft_row *graft_find_row(const graft_registry *registry, const char *domain,
                                const char *op_type, int64_t opset) {
    char key[MAX_KEY];
    const graft_row *row = graft_table_find(&registry->rows, key, family_key(key, domain, op_type));
    while (row && row->version > opset) row = row->older;
    return row;
}

static graft_status list_op(graft_ctx *cx, graft_registry *r, const graft_op *op) {
    GRAFT_REQUIRE(cx, !graft_find_op(r, op->name), "the IR operator '%s' is already registered",
                  op->name);
    GRAFT_TRY(graft_table_put(cx, &r->arena, &r->ops, op->name, op));
    return GRAFT_PUSH(cx, &r->arena, r->op_list, op);
}

static graft_status add_op(graft_ctx *cx, graft_registry *r, const graft_op *op,
                           graft_provider provider, graft_table *own_ops) {
    const char *name = op->name;
    GRAFT_REQUIRE(cx, op->infer && op->reference && op->outputs,
                  "the IR operator '%s' needs outputs, an infer step and a reference kernel", name);
    if (provider == GRAFT_BUILT_IN) return list_op(cx, r, op);
    bool outside = provider == GRAFT_OUTSIDE;
    GRAFT_REQUIRE(cx, !outside || !graft_table_get(&r->outside_ops, name),
                  "the IR operator '%s' is already registered", name);
    if (graft_find_op(r, name)) {
        graft_op *renamed = graft_arena_copy(cx, &r->arena, op, sizeof *op);
        if (!renamed) return cx->status;
        renamed->name =
            graft_arena_printf(cx, &r->arena, "%s::%s", outside ? "plugin" : "bundled", name);
        if (!renamed->name) return cx->status;
        op = renamed;
    }
    if (outside) GRAFT_TRY(graft_table_put(cx, &r->arena, &r->outside_ops, name, op));
    GRAFT_TRY(graft_table_put(cx, &r->arena, own_ops, name, op));
    return list_op(cx, r, op);
}

static graft_status parse_key(graft_ctx *cx, graft_arena *arena, graft_row *row) {
    const char *key = row->plugin.key, *first = strstr(key, "::");
    char *second = NULL;
    long long version = first ? strtoll(first + 2, &second, 10) : 0;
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

/* Drops graft's own rows that are newer than `row`, and returns the newest that is left. */
static graft_row *drop_later_rows(graft_registry *r, graft_row *newest, const graft_row *row) {
    for (graft_row **link = &newest; *link != row;) {
        if ((*link)->provider == GRAFT_OUTSIDE) {
            link = &(*link)->older;
            continue;
        }
        size_t kept = 0;
        for (size_t i = 0; i < r->row_list.len; i++)
            if (r->row_list.at[i] != *link) r->row_list.at[kept++] = r->row_list.at[i];
        r->row_list.len = kept;
        *link = (*link)->older;
    }
    return newest;
}

/* Files a copy of the row under its operator, newest version first. A row from outside that meets
 * one of graft's own unawares was written before graft had the operator, so it goes on serving the
 * later opsets too. Bundled rows come last, and leave alone an operator that is served. */
static graft_status add_row(graft_ctx *cx, graft_registry *r, const graft_row *source) {
    char key[MAX_KEY];
    size_t size = family_key(key, source->domain, source->op_type);
    const char *kept = graft_arena_copy(cx, &r->arena, key, size);
    if (!kept) return cx->status;
    graft_row *newest = graft_table_find(&r->rows, key, size), **link = &newest;
    if (source->provider == GRAFT_BUNDLED && newest && newest->provider != GRAFT_BUNDLED)
        return GRAFT_OK;
    while (*link && (*link)->version > source->version) link = &(*link)->older;
    graft_row *row = *link, *older = *link;
    if (row && row->version == source->version) {
        older = row->older;
        GRAFT_REQUIRE(cx, source->plugin.override || source->provider > row->provider,
                      "the key '%s' is already registered; set .override to replace it",
                      source->plugin.key);
        if (!source->plugin.override) newest = drop_later_rows(r, newest, row);
    } else {
        if (!(*link = row = GRAFT_NEW(cx, &r->arena, graft_row, 1))) return cx->status;
        GRAFT_TRY(GRAFT_PUSH(cx, &r->arena, r->row_list, row));
    }
    *row = *source;
    row->older = older;
    return graft_table_insert(cx, &r->arena, &r->rows, kept, size, newest);
}

static graft_status add_plugin(graft_ctx *cx, graft_registry *r, graft_row row) {
    const graft_plugin *plugin = &row.plugin;
    bool builtin = row.provider == GRAFT_BUILT_IN;
    GRAFT_TRY(parse_key(cx, &r->arena, &row));
    GRAFT_REQUIRE(cx, builtin || plugin->op || plugin->expand,
                  "the plugin '%s' needs an IR operator or an expand step", plugin->key);
    GRAFT_REQUIRE(cx, builtin || !plugin->op || graft_resolve_op(r, &row, plugin->op),
                  "the plugin '%s' names the IR operator '%s', which is not registered",
                  plugin->key, plugin->op);
    return add_row(cx, r, &row);
}

static graft_status add_library(graft_ctx *cx, graft_registry *r, const graft_library *library,
                                graft_provider provider) {
    const graft_plugin *plugin = NULL;
    const graft_op *op = NULL;
    graft_table *own_ops =
        provider == GRAFT_BUILT_IN ? NULL : GRAFT_NEW(cx, &r->arena, graft_table, 1);
    GRAFT_TRY(graft_library_read(cx, &r->arena, library, &plugin, &op));
    for (; op && op->name; op++) GRAFT_TRY(add_op(cx, r, op, provider, own_ops));
    for (; plugin && plugin->key; plugin++)
        GRAFT_TRY(
            add_plugin(cx, r, (graft_row){*plugin, .provider = provider, .own_ops = own_ops}));
    return GRAFT_OK;
}

static graft_status copy_entries(graft_ctx *cx, graft_registry *to, const graft_registry *from) {
    for (size_t i = 0; i < from->op_list.len; i++) GRAFT_TRY(list_op(cx, to, from->op_list.at[i]));
    for (size_t i = 0; i < from->row_list.len; i++)
        GRAFT_TRY(add_row(cx, to, from->row_list.at[i]));
    return graft_table_copy(cx, &to->arena, &to->outside_ops, &from->outside_ops);
}

graft_status graft_registry_add(graft_ctx *cx, graft_registry *registry,
                                const graft_library *library, graft_provider provider) {
    /* Failing here ends the env. */
    if (provider == GRAFT_BUILT_IN) return add_library(cx, registry, library, provider);

    /* The new index is built beside the old one, which stands until all is well. */
    graft_registry next = {.arena = registry->arena};
    if (copy_entries(cx, &next, registry) == GRAFT_OK &&
        add_library(cx, &next, library, provider) == GRAFT_OK)
        *registry = next;
    registry->arena = next.arena;
    return cx->status;
}

void graft_registry_free(graft_registry *registry) {
    graft_arena_free(&registry->arena);
    *registry = (graft_registry){0};
}
