/* Changes to operators, their versions and their attributes. */
#include "api/tools.h"
#include "base/table.h"
#include "exercise.h"
#include "mutate_model.h"
#include <string.h>

static fuzz_field *choose_node(fuzz *f, fuzz_field *model) {
    fuzz_field *type = fuzz_choose(f, model, FUZZ_NODE, NODE_OP_TYPE);
    return type ? type->parent : NULL;
}

/* A family's rows stand together, so a neighbour is likely to take the same inputs. */
static const graft_row *choose_row(fuzz *f, graft_string op_type) {
    const graft_registry *registry = graft_env_registry(fuzz_env());
    size_t count = registry->row_list.len, at = fuzz_below(f, count);
    for (size_t i = fuzz_one_in(f, 3) ? count : 0; i < count; i++)
        if (fuzz_same(fuzz_text(registry->row_list.at[i]->op_type), op_type))
            at = (i + count - 8 + fuzz_below(f, 16)) % count;
    return registry->row_list.at[at];
}

void fuzz_change_operator(fuzz *f, fuzz_field *model) {
    fuzz_field *node = choose_node(f, model);
    if (!node) return;
    const graft_row *row = choose_row(f, fuzz_bytes_of(node, NODE_OP_TYPE));
    graft_string domain = fuzz_text(strcmp(row->domain, "ai.onnx") == 0 ? "" : row->domain);
    fuzz_child(node, NODE_OP_TYPE)->bytes = fuzz_text(row->op_type);
    fuzz_clear(node, NODE_DOMAIN);
    fuzz_add(f, node, NODE_DOMAIN, domain);
    fuzz_field *opset = fuzz_named(model, MODEL_OPSET, OPSET_DOMAIN, domain);
    if (fuzz_int_of(opset, OPSET_VERSION) >= row->version) return;
    fuzz_remove(opset);
    opset = fuzz_add_message(f, model, MODEL_OPSET);
    fuzz_add(f, opset, OPSET_DOMAIN, domain);
    fuzz_add_int(f, opset, OPSET_VERSION, row->version);
}

void fuzz_change_opset(fuzz *f, fuzz_field *model) {
    fuzz_field *version = fuzz_choose(f, model, FUZZ_OPSET, OPSET_VERSION);
    if (version) version->value = 1 + (int64_t)fuzz_below(f, 28);
}

void fuzz_change_attribute(fuzz *f, fuzz_field *model) {
    fuzz_field *attr = fuzz_choose(f, model, FUZZ_NODE, NODE_ATTRIBUTE);
    if (!attr) return;
    fuzz_field *number =
        fuzz_choose(f, attr, FUZZ_ATTR, fuzz_child(attr, ATTR_INT) ? ATTR_INT : ATTR_INTS);
    if (fuzz_one_in(f, 12)) {
        fuzz_remove(attr);
    } else if (!number || fuzz_one_in(f, 8)) {
        fuzz_mutate_field(f, attr);
    } else {
        number->value = fuzz_integer(f, number->value);
        FUZZ_EACH (other, fuzz_one_in(f, 3) ? attr : NULL, ATTR_INTS) {
            other->value = number->value;
        }
    }
}

/* Attributes that have been seen: a few for each operator, by the hashes of it and of them. */
enum { SHELVES = 1024, SHELF_LEN = 64 };
static struct remembered {
    uint8_t len;
    char bytes[127];
} shelves[SHELVES][SHELF_LEN];

static struct remembered *shelf_of(const fuzz_field *node) {
    graft_string op_type = fuzz_bytes_of(node, NODE_OP_TYPE);
    return shelves[graft_hash(op_type.data, op_type.len, 0) % SHELVES];
}

void fuzz_study_attributes(fuzz *f, fuzz_field *model) {
    fuzz_fields attrs = fuzz_collect(f, model, FUZZ_NODE, NODE_ATTRIBUTE);
    for (size_t i = 0; i < attrs.len; i++) {
        graft_string bytes = attrs.at[i]->bytes;
        if (bytes.len == 0 || bytes.len > sizeof shelves[0]->bytes) continue;
        struct remembered *slot =
            &shelf_of(attrs.at[i]->parent)[graft_hash(bytes.data, bytes.len, 0) % SHELF_LEN];
        if (slot->len) continue; /* the seeds come first, and are the ones that are right */
        slot->len = (uint8_t)bytes.len;
        memcpy(slot->bytes, bytes.data, bytes.len);
    }
}

void fuzz_borrow_attribute(fuzz *f, fuzz_field *model) {
    fuzz_field *node = choose_node(f, model);
    for (size_t tries = 0; node && tries < SHELF_LEN; tries++) {
        const struct remembered *slot = &shelf_of(node)[fuzz_below(f, SHELF_LEN)];
        if (!slot->len) continue;
        fuzz_field *attr =
                       fuzz_add(f, node, NODE_ATTRIBUTE, (graft_string){slot->bytes, slot->len}),
                   *older =
                       fuzz_named(node, NODE_ATTRIBUTE, ATTR_NAME, fuzz_bytes_of(attr, ATTR_NAME));
        if (older != attr) fuzz_remove(older);
        return;
    }
}
