/* Changes to a graph's wiring, and the choice among all changes. */
#include "mutate_model.h"

static graft_string made_up_name(fuzz *f) {
    return fuzz_text(graft_arena_printf(f->cx, &f->cx->scratch, "%zx", fuzz_below(f, 1 << 16)));
}

static graft_string some_name(fuzz *f, fuzz_field *graph) {
    const fuzz_field *port =
        fuzz_choose(f, graph, FUZZ_NODE, fuzz_one_in(f, 3) ? NODE_OUTPUT : NODE_INPUT);
    return port ? port->bytes : fuzz_text("");
}

static void add_output(fuzz *f, fuzz_field *graph, graft_string name) {
    fuzz_add(f, fuzz_add_message(f, graph, GRAPH_OUTPUT), INFO_NAME, name);
}

/* A small constant of its own, so that the rest of the graph stays as it is. */
static graft_string add_constant(fuzz *f, fuzz_field *graph) {
    fuzz_field *like = fuzz_one_in(f, 2) ? fuzz_choose(f, graph, FUZZ_TENSOR, TENSOR_TYPE) : NULL;
    fuzz_field *tensor = like ? fuzz_add_copy(f, graph, GRAPH_INITIALIZER, like->parent)
                              : fuzz_add_message(f, graph, GRAPH_INITIALIZER);
    graft_shape shape = {(int)fuzz_below(f, 2), {(int64_t)fuzz_below(f, 5)}};
    if (!like) fuzz_refit_tensor(f, tensor, fuzz_one_in(f, 2) ? GRAFT_I64 : fuzz_dtype(f), shape);
    if (fuzz_one_in(f, 2)) fuzz_mutate_tensor(f, tensor);
    fuzz_clear(tensor, TENSOR_NAME);
    return fuzz_add(f, tensor, TENSOR_NAME, made_up_name(f))->bytes;
}

static void change_edge(fuzz *f, fuzz_field *model) {
    fuzz_field *input = fuzz_choose(f, model, FUZZ_NODE, NODE_INPUT);
    if (!input) return;
    fuzz_field *node = input->parent, *graph = node->parent;
    switch (fuzz_below(f, 10)) {
    case 0: input->bytes = fuzz_text(""); break;
    case 1: fuzz_remove(input); break;
    case 2: fuzz_add(f, node, NODE_INPUT, some_name(f, graph)); break;
    case 3: fuzz_add(f, node, NODE_INPUT, add_constant(f, graph)); break;
    case 4: input->bytes = add_constant(f, graph); break;
    case 5: add_output(f, graph, fuzz_add(f, node, NODE_OUTPUT, made_up_name(f))->bytes); break;
    case 6: add_output(f, graph, some_name(f, graph)); break;
    case 7: fuzz_remove(fuzz_choose(f, graph, FUZZ_GRAPH, GRAPH_OUTPUT)); break;
    default: input->bytes = some_name(f, graph);
    }
}

static fuzz_field *add_graph_attribute(fuzz *f, fuzz_field *node, const char *name) {
    fuzz_field *attr = fuzz_add_message(f, node, NODE_ATTRIBUTE);
    fuzz_add(f, attr, ATTR_NAME, fuzz_text(name));
    return fuzz_add_message(f, attr, ATTR_GRAPH);
}

static void copy_body(fuzz *f, fuzz_field *to, const fuzz_field *graph) {
    FUZZ_EACH (c, graph, 0) {
        if (c->number == GRAPH_NODE || c->number == GRAPH_OUTPUT)
            fuzz_add_copy(f, to, c->number, c);
    }
}

/* Moves the nodes into the branches of an If, or the body of a Loop, where less is known. */
static void nest(fuzz *f, fuzz_field *model) {
    fuzz_field *graph = fuzz_child(model, MODEL_GRAPH);
    if (!graph) return;
    fuzz_field *node = fuzz_parse(f, fuzz_text(""), FUZZ_NODE),
               *control = fuzz_add_message(f, graph, GRAPH_INITIALIZER);
    bool loop = fuzz_one_in(f, 2);
    fuzz_write_tensor(f, control,
                      &(graft_tensor){loop ? GRAFT_I64 : GRAFT_BOOL, {0}, &(int64_t){1}},
                      GRAFT_SCALAR_SHAPE);
    fuzz_add(f, node, NODE_INPUT, fuzz_add(f, control, TENSOR_NAME, made_up_name(f))->bytes);
    fuzz_add(f, node, NODE_OP_TYPE, fuzz_text(loop ? "Loop" : "If"));
    FUZZ_EACH (output, graph, GRAPH_OUTPUT) {
        fuzz_add(f, node, NODE_OUTPUT, fuzz_bytes_of(output, INFO_NAME));
    }
    fuzz_field *body = add_graph_attribute(f, node, loop ? "body" : "then_branch");
    if (loop) {
        graft_string goes_on = made_up_name(f);
        fuzz_add(f, fuzz_add_message(f, body, GRAPH_INPUT), INFO_NAME, made_up_name(f));
        fuzz_add(f, fuzz_add_message(f, body, GRAPH_INPUT), INFO_NAME, goes_on);
        add_output(f, body, goes_on);
    } else {
        copy_body(f, add_graph_attribute(f, node, "else_branch"), graph);
    }
    copy_body(f, body, graph);
    fuzz_clear(graph, GRAPH_NODE);
    fuzz_add_copy(f, graph, GRAPH_NODE, node);
}

graft_string fuzz_mutate_model(fuzz *f, graft_string bytes) {
    static const struct {
        fuzz_mutation *apply;
        size_t percent;
    } mutations[] = {
        {fuzz_change_size, 16}, {fuzz_change_type, 5},       {fuzz_change_tensor, 22},
        {fuzz_change_input, 7}, {fuzz_change_settings, 6},   {fuzz_change_operator, 4},
        {fuzz_change_opset, 2}, {fuzz_change_attribute, 16}, {fuzz_borrow_attribute, 9},
        {change_edge, 8},       {fuzz_mutate_field, 4},      {nest, 1}};
    fuzz_field *model = fuzz_parse(f, bytes, FUZZ_MODEL);
    if (model->kind == FUZZ_LEAF || fuzz_one_in(f, 50)) return fuzz_bytes(f, bytes);
    do {
        size_t at = 0;
        for (size_t left = fuzz_below(f, 100); left >= mutations[at].percent; at++)
            left -= mutations[at].percent;
        mutations[at].apply(f, model);
    } while (fuzz_one_in(f, 3));
    return fuzz_serialize(f, model);
}

static void rename_values(fuzz *f, fuzz_field *model, graft_string prefix) {
    static const struct {
        fuzz_kind kind;
        uint32_t number;
    } places[] = {{FUZZ_NODE, NODE_INPUT},
                  {FUZZ_NODE, NODE_OUTPUT},
                  {FUZZ_INFO, INFO_NAME},
                  {FUZZ_TENSOR, TENSOR_NAME},
                  {FUZZ_ITEMS, ITEMS_NAME}};
    for (size_t p = 0; p < GRAFT_LEN(places); p++) {
        fuzz_fields names = fuzz_collect(f, model, places[p].kind, places[p].number);
        for (fuzz_field **name = names.at; names.len--; name++)
            if ((*name)->bytes.len) (*name)->bytes = fuzz_splice(f, (*name)->bytes, 0, 0, prefix);
    }
}

graft_string fuzz_join_models(fuzz *f, graft_string first, graft_string second) {
    fuzz_field *model = fuzz_parse(f, first, FUZZ_MODEL),
               *guest = fuzz_parse(f, second, FUZZ_MODEL);
    fuzz_field *graph = fuzz_child(model, MODEL_GRAPH), *added = fuzz_child(guest, MODEL_GRAPH);
    fuzz_field *output = fuzz_child(graph, GRAPH_OUTPUT);
    if (!output || !added) return first;
    rename_values(f, guest, made_up_name(f));
    graft_string entry = fuzz_one_in(f, 4)
                             ? some_name(f, added)
                             : fuzz_bytes_of(fuzz_child(added, GRAPH_NODE), NODE_INPUT);
    fuzz_fields inputs = fuzz_collect(f, added, FUZZ_NODE, NODE_INPUT);
    for (size_t i = 0; i < inputs.len; i++)
        if (fuzz_same(inputs.at[i]->bytes, entry))
            inputs.at[i]->bytes = fuzz_bytes_of(output, INFO_NAME);
    if (!fuzz_one_in(f, 4)) fuzz_remove(output);
    FUZZ_EACH (c, added, 0) {
        fuzz_add_copy(f, graph, c->number, c);
    }
    FUZZ_EACH (c, guest, 0) {
        if (c->number != MODEL_GRAPH && c->number != SEED_SETTINGS)
            fuzz_add_copy(f, model, c->number, c);
    }
    return fuzz_serialize(f, model);
}
