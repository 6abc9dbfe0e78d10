/* Constants, and who owns their data. */
#include "base/os/file.h"
#include "base/table.h"
#include "ir/edit.h"
#include <string.h>

#define SMALL ((size_t)16 << 10) /* up to here, data lives in the module's arena */
#define LARGEST_SHARED_BLOCK ((size_t)32 << 20)

struct graft_blob {
    void *data;
    size_t owners;
    struct graft_blob *next;
};

static struct graft_blob *blob_create(graft_graph *graph, size_t size) {
    graft_module *module = graph->module;
    struct graft_blob *blob = graft_graph_alloc(graph, 1, sizeof *blob);
    if (!blob) return NULL;
    *blob = (struct graft_blob){graft_alloc(module->cx, size, 1), 1, module->blobs};
    module->blobs = blob;
    return blob->data ? blob : NULL;
}

void graft_module_free_blobs(graft_module *module) {
    for (struct graft_blob *blob = module->blobs; blob; blob = blob->next) graft_free(blob->data);
    module->blobs = NULL;
}

/* A constant that has no data yet. */
static graft_value declare(graft_graph *graph, graft_dtype dtype, const graft_shape *shape,
                           size_t *bytes) {
    if (!graph) return NULL;
    graft_ctx *cx = graft_graph_ctx(graph);
    if (!graft_dtype_size(dtype))
        graft_fail(cx, GRAFT_INVALID, "%d is no element type", (int)dtype);
    if (cx->status != GRAFT_OK || graft_shape_bytes(cx, dtype, shape, bytes) != GRAFT_OK)
        return NULL;
    graft_value value = graft_value_create(graph);
    if (!value) return NULL;
    value->tensor = (graft_tensor){dtype, *shape, NULL};
    value->storage = GRAFT_BORROWED;
    value->next_constant = graph->constants;
    graph->constants = value;
    return value;
}

static bool give_memory(graft_value value, size_t bytes) {
    graft_module *module = value->graph->module;
    struct graft_blob *blob = NULL;
    void *data;
    if (bytes < GRAFT_ALIGN) {
        data = graft_arena_alloc(module->cx, &module->arena, bytes, 1);
    } else if (bytes <= SMALL) {
        data = graft_arena_block(module->cx, &module->arena, bytes, 1);
    } else {
        blob = blob_create(value->graph, bytes);
        data = blob ? blob->data : NULL;
    }
    if (!data) return false;
    value->tensor.data = data;
    value->blob = blob;
    value->storage = blob ? GRAFT_OWNED : GRAFT_BORROWED;
    return true;
}

graft_value graft_const_create(graft_graph *graph, graft_dtype dtype, graft_shape shape) {
    size_t bytes;
    graft_value value = declare(graph, dtype, &shape, &bytes);
    return value && give_memory(value, bytes) ? value : NULL;
}

/* Blocks grow with the model, so that a small one touches no huge page. */
graft_value graft_const_create_packed(graft_graph *graph, graft_dtype dtype, graft_shape shape) {
    size_t bytes;
    graft_value value = declare(graph, dtype, &shape, &bytes);
    if (!value) return NULL;
    graft_module *module = graph->module;
    graft_buffer *left = &module->weights;
    bytes = graft_round_up(bytes, GRAFT_ALIGN);
    module->packed_bytes += bytes;
    if (!left->data || bytes > left->capacity) {
        size_t size = GRAFT_MIN(4 * module->packed_bytes, LARGEST_SHARED_BLOCK);
        if (bytes > size / 2) return give_memory(value, bytes) ? value : NULL;
        struct graft_blob *blob = blob_create(graph, size);
        if (!blob) return NULL;
        *left = (graft_buffer){blob->data, size};
    }
    value->tensor.data = left->data;
    *left = (graft_buffer){(char *)left->data + bytes, left->capacity - bytes};
    return value;
}

static bool is_aligned(const graft_tensor *tensor) {
    return tensor->data && (uintptr_t)tensor->data % graft_dtype_alignment(tensor->dtype) == 0;
}

/* Gives borrowed data, which alone can be misaligned, a place in the module's own memory. */
static bool copy_in(graft_value value) {
    const void *data = value->tensor.data;
    size_t bytes = graft_tensor_bytes(&value->tensor);
    bool mapped = value->storage == GRAFT_MAPPED;
    if (!give_memory(value, bytes)) return false;
    if (mapped && bytes > SMALL)
        graft_copy_mapped(graft_graph_ctx(value->graph), value->tensor.data, data, bytes);
    else if (bytes)
        memcpy(value->tensor.data, data, bytes);
    return true;
}

graft_value graft_const_borrow(graft_graph *graph, const graft_tensor *tensor,
                               graft_storage storage) {
    size_t bytes;
    graft_value value = tensor ? declare(graph, tensor->dtype, &tensor->shape, &bytes) : NULL;
    if (!value) return NULL;
    value->tensor.data = tensor->data;
    value->storage = storage;
    graph->module->borrowed_bytes += bytes;
    return bytes > SMALL || is_aligned(tensor) || copy_in(value) ? value : NULL;
}

static void share_data(graft_value value, graft_value source) {
    value->tensor.data = source->tensor.data;
    value->storage = source->storage;
    value->blob = source->blob;
    if (value->blob) value->blob->owners++;
}

graft_value graft_const_share(graft_graph *graph, graft_value source, graft_shape shape) {
    size_t bytes;
    graft_value value = source ? declare(graph, source->tensor.dtype, &shape, &bytes) : NULL;
    if (value) share_data(value, source);
    return value;
}

void graft_const_release(graft_value value) {
    if (!graft_is_const(value) || value->uses || !value->tensor.data) return;
    size_t bytes = graft_tensor_bytes(&value->tensor);
    if (value->storage == GRAFT_MAPPED && bytes > SMALL)
        graft_release_pages(value->tensor.data, bytes);
    if (value->blob && --value->blob->owners == 0) {
        graft_free(value->blob->data);
        value->blob->data = NULL;
    }
    value->blob = NULL;
    value->tensor.data = NULL;
}

const graft_tensor *graft_value_constant(graft_value value) {
    if (!graft_is_const(value) || !value->tensor.data) return NULL;
    bool shared = !graft_graph_ctx(value->graph); /* and so never to change again */
    return is_aligned(&value->tensor) || shared || copy_in(value) ? &value->tensor : NULL;
}

/* `arg` finds the first constant over some bytes, whose copy the others share. */
static graft_status copy_mapped_constants(graft_graph *graph, void *arg) {
    graft_ctx *cx = graft_graph_ctx(graph);
    for (graft_value c = graph->constants; c; c = c->next_constant) {
        if (c->storage != GRAFT_MAPPED) continue;
        graft_const_release(c);
        if (!c->tensor.data) continue;
        graft_string bytes = {c->tensor.data, graft_tensor_bytes(&c->tensor)};
        graft_value first = graft_table_find(arg, &bytes, sizeof bytes);
        if (first) {
            share_data(c, first);
            continue;
        }
        const void *key = graft_arena_copy(cx, &cx->scratch, &bytes, sizeof bytes);
        if (!key || !copy_in(c)) return cx->status;
        GRAFT_TRY(graft_table_insert(cx, &cx->scratch, arg, key, sizeof bytes, c));
    }
    return GRAFT_OK;
}

graft_status graft_module_copy_mapped(graft_module *module) {
    return graft_graph_visit(module->main, copy_mapped_constants, &(graft_table){0});
}

bool graft_const_scalar(graft_value value, double *number) {
    if (!graft_is_const(value) || !value->tensor.data || graft_tensor_count(&value->tensor) != 1 ||
        !graft_dtype_in(value->tensor.dtype, GRAFT_SCALAR_TYPES))
        return false;
    *number = graft_load(&value->tensor, 0);
    return true;
}
