/* Changes that need to know nothing of graphs. */
#include "tree.h"
#include <string.h>

#define MAX_TENSOR_BYTES (FUZZ_MAX_INPUT / 2)

static graft_tensor read_strings(fuzz *f, const fuzz_field *message) {
    GRAFT_LIST(graft_string) strings = {0};
    FUZZ_EACH (c, message, TENSOR_STRINGS) {
        FUZZ_PUSH(f, strings, c->bytes.len ? c->bytes : fuzz_text(""));
    }
    return (graft_tensor){GRAFT_STRING, GRAFT_SHAPE((int64_t)strings.len), strings.at};
}

/* The bytes of the packed types pass for an element each. */
graft_tensor fuzz_read_tensor(fuzz *f, const fuzz_field *message, graft_shape *shape) {
    shape->rank = 0;
    FUZZ_EACH (c, message, TENSOR_DIMS) {
        if (shape->rank < GRAFT_MAX_RANK) shape->dims[shape->rank++] = c->value;
    }
    graft_dtype dtype = (graft_dtype)((uint64_t)fuzz_int_of(message, TENSOR_TYPE) % GRAFT_SEQUENCE);
    if (dtype == GRAFT_STRING) return read_strings(f, message);
    if (!graft_dtype_size(dtype)) dtype = GRAFT_F32;
    graft_string raw = fuzz_bytes_of(message, dtype == GRAFT_F32 && !fuzz_child(message, TENSOR_RAW)
                                                  ? TENSOR_FLOATS
                                                  : TENSOR_RAW);
    uint8_t *data = graft_arena_copy(f->cx, &f->cx->scratch, raw.data, raw.len);
    int bits = dtype == GRAFT_BOOL ? 1 : graft_dtype_bits(dtype);
    for (size_t i = 0; bits < 8 && i < raw.len; i++) data[i] &= (1 << bits) - 1;
    return (graft_tensor){dtype, GRAFT_SHAPE((int64_t)(raw.len / graft_dtype_size(dtype))), data};
}

void fuzz_write_tensor(fuzz *f, fuzz_field *message, const graft_tensor *values,
                       graft_shape shape) {
    FUZZ_EACH (c, message, 0) {
        if (c->number != TENSOR_NAME) fuzz_remove(c);
    }
    for (int i = 0; i < shape.rank; i++) fuzz_add_int(f, message, TENSOR_DIMS, shape.dims[i]);
    fuzz_add_int(f, message, TENSOR_TYPE, values->dtype);
    size_t count = graft_tensor_count(values), bits = (size_t)graft_dtype_bits(values->dtype);
    if (values->dtype != GRAFT_STRING)
        fuzz_add(f, message, TENSOR_RAW,
                 (graft_string){values->data, graft_ceil_div(count * bits, 8)});
    for (size_t i = 0; values->dtype == GRAFT_STRING && i < count; i++)
        fuzz_add(f, message, TENSOR_STRINGS, ((const graft_string *)values->data)[i]);
}

void fuzz_refit_tensor(fuzz *f, fuzz_field *message, graft_dtype dtype, graft_shape shape) {
    graft_tensor old = fuzz_read_tensor(f, message, &(graft_shape){0});
    bool repeats = message->parent && message->number == SEED_TENSOR; /* so any length will do */
    graft_tensor values =
        fuzz_tensor_like(f, &old, dtype, repeats ? old.shape : shape,
                         dtype == GRAFT_STRING ? MAX_TENSOR_BYTES / 16 : MAX_TENSOR_BYTES);
    if (values.data) fuzz_write_tensor(f, message, &values, shape);
}

void fuzz_mutate_tensor(fuzz *f, fuzz_field *message) {
    graft_shape shape;
    graft_tensor values = fuzz_read_tensor(f, message, &shape);
    size_t choice = fuzz_below(f, 8);
    if (choice == 0) {
        values.dtype = fuzz_dtype(f);
    } else if (choice < 4) {
        fuzz_reshape(f, &shape);
    } else if (values.dtype == GRAFT_STRING) {
        fuzz_mutate_field(f, message);
        return;
    } else {
        fuzz_elements(f, &values);
        fuzz_write_tensor(f, message, &values, shape);
    }
    fuzz_refit_tensor(f, message, values.dtype, shape);
}

static void change_value(fuzz *f, fuzz_field *field) {
    float real;
    if (field->type == PB_WT_STRING) {
        field->bytes = fuzz_bytes(f, fuzz_serialize(f, field));
        field->kind = FUZZ_LEAF;
        field->first = NULL;
    } else if (field->type == PB_WT_32BIT) {
        memcpy(&real, &field->value, sizeof real);
        graft_convert(GRAFT_F32, &field->value, GRAFT_F64, &(double){fuzz_real(f, real)}, 1);
    } else {
        field->value = fuzz_integer(f, field->value);
    }
}

void fuzz_mutate_field(fuzz *f, fuzz_field *root) {
    fuzz_field *field = fuzz_choose(f, root, root->kind, 0);
    while (field && field->first && !fuzz_one_in(f, 8))
        field = fuzz_choose(f, field, field->kind, 0);
    if (!field) return;
    switch (fuzz_below(f, 10)) {
    case 0: fuzz_remove(field); break;
    case 1: fuzz_add_copy(f, field->parent, field->number, field); break;
    case 2: field->number = 1 + (uint32_t)fuzz_below(f, ATTR_SPARSE); break;
    case 3: field->bytes = fuzz_choose(f, root, field->parent->kind, field->number)->bytes; break;
    default: change_value(f, field);
    }
}
