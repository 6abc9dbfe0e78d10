#include "tree.h"
#include <string.h>

#define MAX_DEPTH 120 /* past the nesting that graft takes by default */

static fuzz_kind kind_of(fuzz_kind parent, uint32_t number) {
    static const uint8_t schema[FUZZ_KINDS][SEED_LAST_FIELD + 1] = {
        [FUZZ_MODEL] = {[MODEL_GRAPH] = FUZZ_GRAPH,
                        [MODEL_OPSET] = FUZZ_OPSET,
                        [MODEL_FUNCTION] = FUZZ_FUNCTION,
                        [SEED_TENSOR] = FUZZ_TENSOR,
                        [SEED_CONTAINER] = FUZZ_ITEMS},
        [FUZZ_FUNCTION] = {[FUNCTION_NODE] = FUZZ_NODE,
                           [FUNCTION_OPSET] = FUZZ_OPSET,
                           [FUNCTION_DEFAULT] = FUZZ_ATTR},
        [FUZZ_GRAPH] = {[GRAPH_NODE] = FUZZ_NODE,
                        [GRAPH_INITIALIZER] = FUZZ_TENSOR,
                        [GRAPH_INPUT] = FUZZ_INFO,
                        [GRAPH_OUTPUT] = FUZZ_INFO,
                        [GRAPH_SPARSE_INITIALIZER] = FUZZ_SPARSE},
        [FUZZ_NODE] = {[NODE_ATTRIBUTE] = FUZZ_ATTR},
        [FUZZ_ATTR] = {[ATTR_TENSOR] = FUZZ_TENSOR,
                       [ATTR_GRAPH] = FUZZ_GRAPH,
                       [ATTR_TYPE_PROTO] = FUZZ_TYPE,
                       [ATTR_SPARSE] = FUZZ_SPARSE},
        [FUZZ_INFO] = {[INFO_TYPE] = FUZZ_TYPE},
        [FUZZ_TYPE] = {[TYPE_TENSOR] = FUZZ_TENSOR_TYPE,
                       [TYPE_SEQUENCE] = FUZZ_ITEM_TYPE,
                       [TYPE_OPTIONAL] = FUZZ_ITEM_TYPE,
                       [TYPE_MAP] = FUZZ_MAP_TYPE},
        [FUZZ_TENSOR_TYPE] = {[TYPE_SHAPE] = FUZZ_SHAPE},
        [FUZZ_ITEM_TYPE] = {[TYPE_ELEMENT] = FUZZ_TYPE},
        [FUZZ_MAP_TYPE] = {[TYPE_MAP_VALUE] = FUZZ_TYPE},
        [FUZZ_SHAPE] = {[SHAPE_DIM] = FUZZ_DIM},
        [FUZZ_TENSOR] = {[TENSOR_EXTERNAL] = FUZZ_PAIR},
        [FUZZ_SPARSE] = {[SPARSE_VALUES] = FUZZ_TENSOR, [SPARSE_INDICES] = FUZZ_TENSOR},
        [FUZZ_ITEMS] = {[ITEMS_TENSOR] = FUZZ_TENSOR,
                        [ITEMS_SPARSE] = FUZZ_SPARSE,
                        [ITEMS_SEQUENCE] = FUZZ_ITEMS,
                        [ITEMS_MAP] = FUZZ_MAP,
                        [ITEMS_OPTIONAL] = FUZZ_ITEMS},
        [FUZZ_MAP] = {[MAP_VALUES] = FUZZ_ITEMS}};
    return number <= SEED_LAST_FIELD ? (fuzz_kind)schema[parent][number] : FUZZ_LEAF;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */
static void unfold(fuzz *f, fuzz_field *message, fuzz_kind kind, int depth) {
    if (kind == FUZZ_LEAF || depth > MAX_DEPTH) return;
    fuzz_field *first = NULL, **link = &first;
    GRAFT_EACH_FIELD (w, f->cx, message->bytes) {
        fuzz_field *child = *link = FUZZ_NEW(f, fuzz_field, 1);
        *child = (fuzz_field){w.field, w.type, .value = (int64_t)w.number, .parent = message};
        if (w.type == PB_WT_STRING) {
            child->bytes = w.bytes;
            unfold(f, child, kind_of(kind, w.field), depth + 1);
        }
        link = &child->next;
    }
    if (graft_take_error(f->cx, NULL) != GRAFT_OK) return;
    message->kind = kind;
    message->first = first;
}

static void put_children(graft_message *m, const fuzz_field *message) {
    for (const fuzz_field *c = message->first; c; c = c->next) {
        graft_message inner = {.cx = m->cx};
        float real;
        if (c->kind != FUZZ_LEAF) {
            put_children(&inner, c);
            graft_put_message(m, c->number, &inner);
        } else if (c->type == PB_WT_STRING) {
            graft_put_bytes(m, c->number, c->bytes.data, c->bytes.len);
        } else if (c->type == PB_WT_32BIT) {
            memcpy(&real, &c->value, sizeof real);
            graft_put_float(m, c->number, real);
        } else {
            graft_put_int(m, c->number, c->value);
        }
    }
}

static void collect(fuzz *f, fuzz_field *message, fuzz_kind kind, uint32_t number,
                    fuzz_fields *found) {
    FUZZ_EACH (c, message, 0) {
        if (message->kind == kind && (!number || c->number == number)) FUZZ_PUSH(f, *found, c);
        if (c->first) collect(f, c, kind, number, found);
    }
}
/* NOLINTEND(misc-no-recursion) */

fuzz_field *fuzz_parse(fuzz *f, graft_string bytes, fuzz_kind kind) {
    fuzz_field *root = FUZZ_NEW(f, fuzz_field, 1);
    *root = (fuzz_field){.type = PB_WT_STRING, .bytes = bytes};
    unfold(f, root, kind, 0);
    return root;
}

graft_string fuzz_serialize(fuzz *f, const fuzz_field *message) {
    if (message->kind == FUZZ_LEAF) return message->bytes;
    graft_message m = {.cx = f->cx};
    put_children(&m, message);
    graft_string bytes = {graft_arena_copy(f->cx, &f->cx->scratch, m.buffer.data, m.size), m.size};
    graft_buffer_free(&m.buffer);
    return bytes;
}

static fuzz_field *seek(fuzz_field *field, uint32_t number) {
    while (field && number && field->number != number) field = field->next;
    return field;
}

fuzz_field *fuzz_child(const fuzz_field *message, uint32_t number) {
    return message ? seek(message->first, number) : NULL;
}

fuzz_field *fuzz_after(const fuzz_field *field, uint32_t number) {
    return seek(field->next, number);
}

int64_t fuzz_int_of(const fuzz_field *message, uint32_t number) {
    const fuzz_field *field = fuzz_child(message, number);
    return field ? field->value : 0;
}

graft_string fuzz_bytes_of(const fuzz_field *message, uint32_t number) {
    const fuzz_field *field = fuzz_child(message, number);
    return field && field->bytes.len ? field->bytes : fuzz_text("");
}

fuzz_field *fuzz_named(const fuzz_field *message, uint32_t number, uint32_t key,
                       graft_string name) {
    FUZZ_EACH (c, message, number) {
        if (fuzz_same(fuzz_bytes_of(c, key), name)) return c;
    }
    return NULL;
}

fuzz_fields fuzz_collect(fuzz *f, fuzz_field *root, fuzz_kind kind, uint32_t number) {
    fuzz_fields found = {0};
    collect(f, root, kind, number, &found);
    return found;
}

fuzz_field *fuzz_choose(fuzz *f, fuzz_field *root, fuzz_kind kind, uint32_t number) {
    fuzz_fields found = fuzz_collect(f, root, kind, number);
    return found.len ? found.at[fuzz_below(f, found.len)] : NULL;
}

fuzz_field *fuzz_add_int(fuzz *f, fuzz_field *message, uint32_t number, int64_t value) {
    fuzz_field *field = FUZZ_NEW(f, fuzz_field, 1), **link = &message->first;
    *field = (fuzz_field){number, PB_WT_VARINT, .value = value, .parent = message};
    while (*link) link = &(*link)->next;
    return *link = field;
}

fuzz_field *fuzz_add(fuzz *f, fuzz_field *message, uint32_t number, graft_string bytes) {
    fuzz_field *field = fuzz_add_int(f, message, number, 0);
    field->type = PB_WT_STRING;
    field->bytes =
        (graft_string){graft_arena_copy(f->cx, &f->cx->scratch, bytes.data, bytes.len), bytes.len};
    unfold(f, field, kind_of(message->kind, number), 0);
    return field;
}

fuzz_field *fuzz_add_message(fuzz *f, fuzz_field *message, uint32_t number) {
    return fuzz_add(f, message, number, fuzz_text(""));
}

fuzz_field *fuzz_add_copy(fuzz *f, fuzz_field *message, uint32_t number, const fuzz_field *field) {
    if (field->type == PB_WT_STRING) return fuzz_add(f, message, number, fuzz_serialize(f, field));
    fuzz_field *copy = fuzz_add_int(f, message, number, field->value);
    copy->type = field->type;
    return copy;
}

void fuzz_remove(fuzz_field *field) {
    if (!field) return;
    fuzz_field **link = &field->parent->first;
    while (*link != field) link = &(*link)->next;
    *link = field->next;
}

void fuzz_clear(fuzz_field *message, uint32_t number) {
    FUZZ_EACH (c, message, number) {
        fuzz_remove(c);
    }
}
