#include "ir/library.h"
#include "base/ctx.h"
#include <string.h>

/* Interface 1 did not record the sizes of these rows. */
typedef struct port_v1 {
    const char *name;
    uint64_t mask;
} port_v1;

typedef struct field_v1 {
    const char *name;
    graft_attr_kind kind;
    size_t offset;
    double fallback;
} field_v1;

/* Every kind of row starts with its name, which is NULL at the table's end. */
static size_t count_rows(const char *table, size_t stride) {
    for (size_t count = 0;; count++) {
        const char *name;
        memcpy(&name, table + count * stride, sizeof name);
        if (!name) return count;
    }
}

static void *copy_rows(graft_ctx *cx, graft_arena *arena, const void *table, size_t stride,
                       size_t size) {
    size_t count = count_rows(table, stride);
    char *copy = graft_arena_alloc(cx, arena, count + 1, size);
    for (size_t i = 0; copy && i < count; i++)
        memcpy(copy + i * size, (const char *)table + i * stride, GRAFT_MIN(stride, size));
    return copy;
}

static const void *read_rows(graft_ctx *cx, graft_arena *arena, const void *table, size_t stride,
                             size_t size) {
    return table && stride != size ? copy_rows(cx, arena, table, stride, size) : table;
}

graft_status graft_library_read(graft_ctx *cx, graft_arena *arena, const graft_library *library,
                                const graft_plugin **plugins, const graft_op **ops) {
    if (library->interface_version > GRAFT_PLUGIN_INTERFACE)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "it was built for plugin interface version %u, but this graft knows only "
                          "up to %d; upgrade graft",
                          library->interface_version, GRAFT_PLUGIN_INTERFACE);
    /* Source that spells out the members of interface 1 leaves the later ones zero. */
    bool sized = library->interface_version >= 2 && library->port_size;
    size_t port_size = sized ? library->port_size : sizeof(port_v1),
           field_size = sized ? library->field_size : sizeof(field_v1);
    GRAFT_REQUIRE(cx,
                  library->interface_version && library->plugin_size >= sizeof(char *) &&
                      library->op_size >= sizeof(char *) && port_size >= sizeof(port_v1) &&
                      field_size >= sizeof(field_v1),
                  "its table was not made with GRAFT_LIBRARY");
    *plugins = read_rows(cx, arena, library->plugins, library->plugin_size, sizeof(graft_plugin));
    if (!library->ops || (port_size == sizeof(graft_port) && field_size == sizeof(graft_field))) {
        *ops = read_rows(cx, arena, library->ops, library->op_size, sizeof(graft_op));
        return cx->status;
    }
    graft_op *op = copy_rows(cx, arena, library->ops, library->op_size, sizeof(graft_op));
    for (*ops = op; op && op->name; op++) {
        op->inputs = read_rows(cx, arena, op->inputs, port_size, sizeof(graft_port));
        op->outputs = read_rows(cx, arena, op->outputs, port_size, sizeof(graft_port));
        op->fields = read_rows(cx, arena, op->fields, field_size, sizeof(graft_field));
    }
    return cx->status;
}
