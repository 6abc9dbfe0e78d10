/* A model's inputs and outputs, as its options change them. */
#include "api/model.h"
#include "base/items.h"
#include "onnx/model.h"
#include <stdlib.h>
#include <string.h>

int graft_find_info(const graft_info *infos, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(infos[i].name, name) == 0) return (int)i;
    return -1;
}

const char *graft_list_names(graft_ctx *cx, const graft_info *infos, size_t count) {
    const size_t most = 12;
    const char *text = count ? "" : "none";
    for (size_t i = 0; text && i < count && i < most; i++)
        text = graft_arena_printf(cx, &cx->scratch, "%s%s'%.100s'%s", text, i ? ", " : "",
                                  infos[i].name, i + 1 == most && count > most ? ", ..." : "");
    return text ? text : "";
}

/* "1,-1,8~64": -1 and a range leave a dimension open. */
static graft_status parse_dims(graft_ctx *cx, const char *text, graft_shape *shape) {
    *shape = GRAFT_SCALAR_SHAPE;
    for (const char *at = text; *at;) {
        char *end;
        int64_t dim = strtoll(at, &end, 10);
        bool valid = end != at && dim >= -1 && dim <= GRAFT_MAX_SIZE;
        if (valid && *end == '~') {
            int64_t most = strtoll(at = end + 1, &end, 10);
            valid = end != at && dim >= 0 && (most >= dim || most == -1);
            if (most != dim) dim = -1;
        }
        end += strspn(end, " ");
        GRAFT_REQUIRE(cx, valid && (!*end || *end == ','),
                      "'%s' is not a list of sizes, such as 1,3,-1,224", text);
        graft_shape_append(cx, shape, dim);
        at = end + (*end == ',');
    }
    return cx->status;
}

typedef struct infos {
    const char *noun;
    graft_info *at;
    size_t len;
} infos;

typedef graft_status change_fn(graft_ctx *cx, graft_model *model, graft_info *info,
                               const char *text);

static graft_status fix_shape(graft_ctx *cx, graft_model *model, graft_info *input,
                              const char *text) {
    (void)model;
    graft_shape shape;
    GRAFT_TRY(parse_dims(cx, text, &shape));
    GRAFT_REQUIRE(cx, input->shape.rank < 0 || input->shape.rank == shape.rank,
                  "input '%s' is %s, which %s does not fit", input->name,
                  graft_shape_text(&input->shape).text, graft_shape_text(&shape).text);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] >= 0) input->dim_names[i] = NULL;
    input->shape = shape;
    return GRAFT_OK;
}

static void set_type(graft_ctx *cx, graft_model *model, graft_info *info, graft_dtype dtype) {
    const char *name = graft_dtype_onnx_name(dtype);
    info->dtype = dtype;
    info->type = graft_dtype_in(dtype, GRAFT_ANY_TENSOR)
                     ? graft_arena_printf(cx, &model->arena, "tensor(%s)", name)
                     : name;
}

static graft_status change_type(graft_ctx *cx, graft_model *model, graft_info *info,
                                const char *text) {
    graft_dtype dtype = graft_dtype_by_name(text);
    GRAFT_REQUIRE(cx, graft_dtype_in(dtype, GRAFT_SCALAR_TYPES),
                  "'%s' is not a type such as float16 or int32", text);
    set_type(cx, model, info, dtype);
    return cx->status;
}

static graft_status change_output_type(graft_ctx *cx, graft_model *model, graft_info *info,
                                       const char *text) {
    GRAFT_TRY(change_type(cx, model, info, text));
    model->output_casts[info - model->io.outputs] = info->dtype;
    return GRAFT_OK;
}

/* The index of the one whose name is the start of `item`, perhaps after blanks; or -1. */
static int find_start(const infos *list, const char *item, const char *end) {
    for (int attempt = 0; attempt < 2; attempt++, item += strspn(item, " ")) {
        size_t len = (size_t)(end - item);
        for (size_t i = 0; i < list->len; i++)
            if (strncmp(list->at[i].name, item, len) == 0 && !list->at[i].name[len]) return (int)i;
    }
    return -1;
}

/* Whether it is "name:text" for one of the infos, or a type or sizes alone. */
static bool is_item(const void *list, const char *item) {
    const char *colon = strrchr(item, ':');
    if (colon) return find_start(list, item, colon) >= 0;
    return graft_dtype_by_name(item) != GRAFT_UNDEFINED || !item[strspn(item, "0123456789+-~, \t")];
}

/* "name:text" is cut at the last colon, since names may hold colons. Text alone is for all. */
static graft_status apply_item(graft_ctx *cx, graft_model *model, infos list, char *item,
                               change_fn *change) {
    char *colon = strrchr(item, ':');
    GRAFT_REQUIRE(cx, colon || change != fix_shape || list.len == 1,
                  "'%s' is not of the form name:1,3,224,224", item);
    for (size_t i = 0; !colon && i < list.len; i++) GRAFT_TRY(change(cx, model, &list.at[i], item));
    if (!colon) return GRAFT_OK;
    *colon = '\0';
    int index = find_start(&list, item, colon);
    GRAFT_REQUIRE(cx, index >= 0, "the model has no %s '%s'; its %ss are %s", list.noun, item,
                  list.noun, graft_list_names(cx, list.at, list.len));
    return change(cx, model, &list.at[index], colon + 1);
}

/* Replaces `*described` by a copy that the items of an option have changed, up to the next bar. */
static graft_status apply_items(graft_ctx *cx, graft_model *model, graft_items *items,
                                const graft_info **described, change_fn *change) {
    bool outputs = described == &model->io.outputs;
    infos list = {outputs ? "output" : "input", NULL,
                  outputs ? model->io.n_outputs : model->io.n_inputs};
    list.at = graft_arena_copy(cx, &model->arena, *described, list.len * sizeof *list.at);
    if (!list.at) return cx->status;
    *described = list.at;
    graft_items left = {items->rest, items->separators, .fits = is_item, .arg = &list};
    for (char *item; left.ended_by != '|' && (item = graft_next_item(cx, &cx->scratch, &left));)
        if (*item) GRAFT_TRY(apply_item(cx, model, list, item, change));
    items->rest = left.rest;
    return cx->status;
}

static graft_status apply(graft_ctx *cx, graft_model *model, const char *option, const char *text,
                          const graft_info **described, change_fn *change) {
    if (text) apply_items(cx, model, &(graft_items){text, .separators = ";"}, described, change);
    return graft_annotate(cx, "option '%s'", option);
}

static graft_status list_prepared_shapes(graft_ctx *cx, graft_model *model) {
    graft_items items = {model->options.prepare_shapes, .separators = ";|"};
    for (const char *text; (text = items.rest);) {
        const graft_info *inputs = model->io.inputs;
        if (apply_items(cx, model, &items, &inputs, fix_shape) != GRAFT_OK)
            return graft_annotate(cx, "option 'prepare_shapes'");
        int len = (int)(items.rest ? (size_t)(items.rest - text) - 1 : strlen(text));
        for (size_t i = 0; i < model->io.n_inputs; i++)
            GRAFT_REQUIRE(cx, graft_shape_is_static(&inputs[i].shape),
                          "option 'prepare_shapes': '%.*s' leaves input '%s' open: %s", len, text,
                          inputs[i].name, graft_shape_text(&inputs[i].shape).text);
        GRAFT_TRY(GRAFT_PUSH(cx, &model->arena, model->prepared, inputs));
    }
    model->options.plan_cache += (int64_t)model->prepared.len;
    return cx->status;
}

static bool is_tensor(const void *names, const char *item) { return graft_table_get(names, item); }

static graft_status choose_outputs(graft_ctx *cx, graft_model *model) {
    graft_interface *io = &model->io;
    GRAFT_LIST(graft_info) chosen = {0};
    graft_table declared = {0};
    for (size_t i = io->n_outputs; i-- > 0;)
        GRAFT_TRY(
            graft_table_put(cx, &cx->scratch, &declared, io->outputs[i].name, &io->outputs[i]));
    graft_items items = {model->options.outputs, ";", .fits = is_tensor,
                         .arg = &model->source->main->by_name};
    for (const char *name; (name = graft_next_item(cx, &model->arena, &items));) {
        if (!*name) continue;
        const graft_info *output = graft_table_get(&declared, name);
        graft_info inner = {.name = name, .shape = GRAFT_UNKNOWN_SHAPE};
        GRAFT_TRY(GRAFT_PUSH(cx, &model->arena, chosen, output ? *output : inner));
    }
    GRAFT_TRY(cx->status);
    GRAFT_REQUIRE(cx, chosen.len > 0, "option 'outputs' names no tensor");
    io->outputs = chosen.at;
    io->n_outputs = chosen.len;
    return GRAFT_OK;
}

graft_status graft_choose_interface(graft_ctx *cx, graft_model *model) {
    const graft_options *options = &model->options;
    graft_interface *io = &model->io;
    *io = *graft_onnx_interface(model->source);
    GRAFT_TRY(apply(cx, model, "input_shape", options->input_shape, &io->inputs, fix_shape));
    GRAFT_TRY(apply(cx, model, "input_types", options->input_types, &io->inputs, change_type));
    if (options->outputs) GRAFT_TRY(choose_outputs(cx, model));
    if (options->output_slices) GRAFT_TRY(graft_choose_output_slices(cx, model));
    GRAFT_TRY(list_prepared_shapes(cx, model));
    if (!options->output_types) return GRAFT_OK;
    if (!(model->output_casts = GRAFT_NEW(cx, &model->arena, graft_dtype, io->n_outputs)))
        return cx->status;
    return apply(cx, model, "output_types", options->output_types, &io->outputs,
                 change_output_type);
}

/* The name of an input's dimension that has this symbol, or NULL. */
static const char *name_of_symbol(const graft_model *model, int64_t symbol) {
    for (size_t i = 0; graft_is_symbol(symbol) && i < model->io.n_inputs; i++) {
        const graft_shape *shape = &model->module->main->inputs.at[i]->tensor.shape;
        for (int d = 0; d < shape->rank; d++)
            if (shape->dims[d] == symbol) return model->io.inputs[i].dim_names[d];
    }
    return NULL;
}

/* Fills in what the model leaves open. */
static void describe_output(graft_ctx *cx, graft_model *model, graft_info *info,
                            const graft_tensor *inferred) {
    if (info->dtype == GRAFT_UNDEFINED) set_type(cx, model, info, inferred->dtype);
    if (!graft_dtype_in(info->dtype, GRAFT_ANY_TENSOR)) return;
    bool has_rank = info->shape.rank >= 0;
    if (has_rank && info->shape.rank != inferred->shape.rank) return;
    info->shape.rank = inferred->shape.rank;
    for (int i = 0; i < info->shape.rank; i++) {
        if (has_rank && info->shape.dims[i] >= 0) continue;
        int64_t dim = inferred->shape.dims[i];
        info->shape.dims[i] = GRAFT_MAX(dim, -1);
        if (dim >= 0 || !info->dim_names[i]) info->dim_names[i] = name_of_symbol(model, dim);
    }
}

static graft_status describe_outputs(graft_ctx *cx, graft_model *model) {
    graft_interface *io = &model->io;
    graft_info *outputs =
        graft_arena_copy(cx, &model->arena, io->outputs, io->n_outputs * sizeof *outputs);
    GRAFT_TRY(cx->status);
    /* The graph's shapes do not hold for an overridden initializer, nor for an owned cache. */
    bool shapes_hold = !io->n_defaults && !model->options.own_cache;
    for (size_t i = 0; i < io->n_outputs; i++)
        if (shapes_hold || (model->options.outputs && outputs[i].shape.rank < 0))
            describe_output(cx, model, &outputs[i],
                            &model->module->main->outputs.at[i]->value->tensor);
    io->outputs = outputs;
    return cx->status;
}

static graft_status drop_unread_inputs(graft_ctx *cx, graft_model *model) {
    graft_graph *graph = model->module->main;
    graft_info *inputs = GRAFT_NEW(cx, &model->arena, graft_info, graph->inputs.len);
    if (!inputs) return cx->status;
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.len; i++) {
        if (!graph->inputs.at[i]->uses) continue;
        inputs[kept] = model->io.inputs[i];
        graph->inputs.at[kept] = graph->inputs.at[i];
        graph->inputs.at[kept]->index = (int)kept;
        kept++;
    }
    model->io.inputs = inputs;
    model->io.n_inputs = graph->inputs.len = kept;
    return GRAFT_OK;
}

/* Declares the last axis of a cache that the runner owns as the graph has it. */
static void declare_features(graft_info *info, graft_value value) {
    const graft_shape *shape = &value->tensor.shape;
    if (info->shape.rank == 4 && shape->rank == 4 && info->shape.dims[3] > 0 && shape->dims[3] <= 0)
        info->shape.dims[3] = GRAFT_MAX(shape->dims[3], -1);
}

static graft_status declare_own_caches(graft_ctx *cx, graft_model *model) {
    graft_interface *io = &model->io;
    const graft_graph *graph = model->module->main;
    graft_info *inputs =
                   graft_arena_copy(cx, &model->arena, io->inputs, io->n_inputs * sizeof *inputs),
               *outputs = graft_arena_copy(cx, &model->arena, io->outputs,
                                           io->n_outputs * sizeof *outputs);
    GRAFT_TRY(cx->status);
    for (size_t i = 0; i < io->n_inputs; i++) declare_features(&inputs[i], graph->inputs.at[i]);
    for (size_t i = 0; i < io->n_outputs; i++)
        if (graph->outputs.at[i]->value->tensor.shape.dims[3] == 0)
            declare_features(&outputs[i], graph->outputs.at[i]->value);
    io->inputs = inputs;
    io->outputs = outputs;
    return GRAFT_OK;
}

graft_status graft_finish_interface(graft_ctx *cx, graft_model *model) {
    if (model->options.own_cache) GRAFT_TRY(declare_own_caches(cx, model));
    GRAFT_TRY(describe_outputs(cx, model));
    return model->options.outputs ? graft_first_error(cx, drop_unread_inputs(cx, model)) : GRAFT_OK;
}
