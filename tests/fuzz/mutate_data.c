/* Changes to a model's tensors and inputs. */
#include "mutate_model.h"

static fuzz_fields all_tensors(fuzz *f, fuzz_field *model) {
    fuzz_fields tensors = fuzz_collect(f, model, FUZZ_TENSOR, TENSOR_TYPE);
    for (size_t i = 0; i < tensors.len; i++) tensors.at[i] = tensors.at[i]->parent;
    return tensors;
}

static fuzz_field *declared_type(const fuzz_field *info) {
    return fuzz_child(fuzz_child(info, INFO_TYPE), TYPE_TENSOR);
}

/* Makes an input's declaration that of its sample, with dimensions that are fixed or open. */
static void declare(fuzz *f, fuzz_field *model, const fuzz_field *sample) {
    fuzz_field *type = declared_type(fuzz_named(fuzz_child(model, MODEL_GRAPH), GRAPH_INPUT,
                                                INFO_NAME, fuzz_bytes_of(sample, TENSOR_NAME)));
    if (!type) return;
    size_t openness = fuzz_below(f, 8);
    type->first = NULL;
    fuzz_add_int(f, type, TYPE_ELEMENT, fuzz_int_of(sample, TENSOR_TYPE));
    if (openness == 0) return;
    fuzz_field *shape = fuzz_add_message(f, type, TYPE_SHAPE);
    FUZZ_EACH (size, sample, TENSOR_DIMS) {
        fuzz_field *dim = fuzz_add_message(f, shape, SHAPE_DIM);
        if (openness > 3 || (openness > 1 && fuzz_one_in(f, 2)))
            fuzz_add_int(f, dim, DIM_VALUE, size->value);
    }
}

static void replace_values(fuzz_fields fields, int64_t old, int64_t new) {
    for (size_t i = 0; i < fields.len; i++)
        if (fields.at[i]->value == old) fields.at[i]->value = new;
}

static void resize_tensor(fuzz *f, fuzz_field *tensor, int64_t old, int64_t new, bool contents) {
    graft_shape shape;
    graft_tensor values = fuzz_read_tensor(f, tensor, &shape);
    bool changed = false;
    for (int i = 0; i < shape.rank; i++) {
        changed |= shape.dims[i] == old;
        if (shape.dims[i] == old) shape.dims[i] = new;
    }
    size_t count = graft_tensor_count(&values);
    if (changed) {
        fuzz_refit_tensor(f, tensor, values.dtype, shape);
    } else if (contents && count && count <= GRAFT_MAX_RANK && values.dtype == GRAFT_I64) {
        for (size_t i = 0; i < count; i++)
            if (graft_load_int(&values, i) == old) graft_store_int(&values, i, new);
        fuzz_write_tensor(f, tensor, &values, shape);
    }
}

/* Sizes that are equal are likely to have to be, so all of them change together. */
void fuzz_change_size(fuzz *f, fuzz_field *model) {
    const fuzz_field *chosen = fuzz_choose(f, model, FUZZ_TENSOR, TENSOR_DIMS);
    if (!chosen) return;
    int64_t old = chosen->value, new = fuzz_dimension(f, old);
    bool contents = !fuzz_one_in(f, 4);
    fuzz_fields tensors = all_tensors(f, model);
    for (size_t i = 0; i < tensors.len; i++) resize_tensor(f, tensors.at[i], old, new, contents);
    replace_values(fuzz_collect(f, model, FUZZ_DIM, DIM_VALUE), old, new);
    if (fuzz_one_in(f, 2)) replace_values(fuzz_collect(f, model, FUZZ_ATTR, ATTR_INT), old, new);
    if (fuzz_one_in(f, 2)) replace_values(fuzz_collect(f, model, FUZZ_ATTR, ATTR_INTS), old, new);
}

void fuzz_change_type(fuzz *f, fuzz_field *model) {
    const fuzz_field *chosen = fuzz_choose(f, model, FUZZ_TENSOR, TENSOR_TYPE);
    if (!chosen) return;
    graft_dtype new = fuzz_dtype(f);
    int64_t old = chosen->value;
    fuzz_fields tensors = all_tensors(f, model);
    for (size_t i = 0; i < tensors.len; i++) {
        graft_shape shape;
        if (fuzz_read_tensor(f, tensors.at[i], &shape).dtype == old)
            fuzz_refit_tensor(f, tensors.at[i], new, shape);
    }
    replace_values(fuzz_collect(f, model, FUZZ_TENSOR_TYPE, TYPE_ELEMENT), old, new);
}

void fuzz_change_tensor(fuzz *f, fuzz_field *model) {
    const fuzz_field *chosen = fuzz_choose(f, model, FUZZ_TENSOR, TENSOR_TYPE);
    if (!chosen) return;
    fuzz_mutate_tensor(f, chosen->parent);
    if (chosen->parent->number == SEED_TENSOR) declare(f, model, chosen->parent);
}

/* Declares an input anew, makes it a constant, or makes a constant an input. */
void fuzz_change_input(fuzz *f, fuzz_field *model) {
    fuzz_field *graph = fuzz_child(model, MODEL_GRAPH),
               *chosen = fuzz_choose(f, model, FUZZ_TENSOR, TENSOR_NAME);
    if (!graph || !chosen) return;
    fuzz_field *tensor = chosen->parent;
    if (tensor->parent == graph) {
        fuzz_field *info = fuzz_add_message(f, graph, GRAPH_INPUT);
        fuzz_add(f, info, INFO_NAME, chosen->bytes);
        fuzz_add_message(f, fuzz_add_message(f, info, INFO_TYPE), TYPE_TENSOR);
        declare(f, model, fuzz_add_copy(f, model, SEED_TENSOR, tensor));
        if (!fuzz_one_in(f, 8)) fuzz_remove(tensor); /* else the run overrides it */
    } else if (tensor->parent == model && fuzz_one_in(f, 2)) {
        graft_shape shape;
        graft_dtype dtype = fuzz_read_tensor(f, tensor, &shape).dtype;
        fuzz_refit_tensor(f, fuzz_add_copy(f, graph, GRAPH_INITIALIZER, tensor), dtype, shape);
        fuzz_remove(fuzz_named(graph, GRAPH_INPUT, INFO_NAME, chosen->bytes));
        fuzz_remove(tensor);
    } else {
        declare(f, model, tensor);
    }
}

void fuzz_change_settings(fuzz *f, fuzz_field *model) {
    fuzz_clear(model, SEED_SETTINGS);
    fuzz_add_int(f, model, SEED_SETTINGS, (int64_t)fuzz_below(f, 1 << 16));
}
