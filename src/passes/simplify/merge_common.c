/* Merges equal small constants, and nodes that compute the same from the same values. Random
 * operators and those with subgraphs stay apart. */
#include "base/table.h"
#include "ir/edit.h"
#include "passes/passes.h"
#include <string.h>

#define MAX_MERGED_BYTES 256

/* The bytes that stand for a node or constant, and those seen so far. */
typedef struct merger {
    graft_ctx *cx;
    graft_table seen;
    graft_buffer key;
    size_t len;
} merger;

static void add(merger *m, const void *bytes, size_t size) {
    size_t end = m->len + sizeof size + size;
    if (graft_buffer_extend(m->cx, &m->key, end) != GRAFT_OK) return;
    memcpy((char *)m->key.data + m->len, &size, sizeof size);
    if (size) memcpy((char *)m->key.data + end - size, bytes, size);
    m->len = end;
}

static bool add_tensor(merger *m, const graft_tensor *tensor) {
    if (!tensor->data || graft_tensor_bytes(tensor) > MAX_MERGED_BYTES) return false;
    add(m, &tensor->dtype, sizeof tensor->dtype);
    add(m, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    add(m, tensor->data, graft_tensor_bytes(tensor));
    return true;
}

static bool add_attr(merger *m, const graft_attr *attr) {
    const graft_attr_value *as = &attr->as;
    add(m, attr->name, strlen(attr->name));
    add(m, attr->source ? &attr->source->value : NULL, attr->source ? sizeof(graft_value) : 0);
    switch (attr->source ? GRAFT_ATTR_NONE : attr->kind) {
    case GRAFT_ATTR_NONE: return true;
    case GRAFT_ATTR_INT:
    case GRAFT_ATTR_FLOAT: add(m, as, sizeof as->i); return true;
    case GRAFT_ATTR_BOOL: add(m, as, sizeof as->b); return true;
    case GRAFT_ATTR_DTYPE: add(m, as, sizeof as->dtype); return true;
    case GRAFT_ATTR_STRING: add(m, as->s, strlen(as->s)); return true;
    case GRAFT_ATTR_INTS: add(m, as->ints.data, as->ints.len * sizeof(int64_t)); return true;
    case GRAFT_ATTR_FLOATS: add(m, as->floats.data, as->floats.len * sizeof(float)); return true;
    case GRAFT_ATTR_TENSOR: return add_tensor(m, as->tensor);
    default: return false;
    }
}

static bool add_node(merger *m, const graft_node *node) {
    add(m, node->op->name, strlen(node->op->name));
    add(m, (int[]){node->n_in, node->n_out}, 2 * sizeof(int));
    for (int i = 0; i < node->n_in; i++) add(m, &node->uses[i]->value, sizeof(graft_value));
    for (int i = 0; i < node->n_out; i++)
        add(m, &(bool){graft_output_wanted(node, i)}, sizeof(bool));
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (!add_attr(m, attr)) return false;
    return !(node->op->flags & GRAFT_OP_RANDOM);
}

/* The first item that had the key just built. */
static void *first_like(merger *m, void *item) {
    if (m->cx->status != GRAFT_OK) return item;
    void *first = graft_table_find(&m->seen, m->key.data, m->len);
    if (first) return first;
    const void *key = graft_arena_copy(m->cx, &m->cx->scratch, m->key.data, m->len);
    if (key) graft_table_insert(m->cx, &m->cx->scratch, &m->seen, key, m->len, item);
    return item;
}

graft_status graft_pass_merge_common(graft_graph *graph) {
    merger m = {.cx = graph->module->cx};
    for (graft_value c = graph->constants; c; c = c->next_constant) {
        m.len = 0;
        if (add_tensor(&m, &c->tensor)) graft_value_replace(c, first_like(&m, c));
    }
    m.seen = (graft_table){0};
    GRAFT_EACH_NODE (node, graph) {
        m.len = 0;
        graft_node *first = add_node(&m, node) ? first_like(&m, node) : node;
        if (first == node) continue;
        for (int i = 0; i < node->n_out; i++) graft_value_replace(node->out[i], first->out[i]);
        graft_node_absorb(first, node);
        graft_node_remove(node);
    }
    graft_buffer_free(&m.key);
    return m.cx->status;
}
