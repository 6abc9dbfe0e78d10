/* A model's inputs and outputs, as its options change them. */
#include "api/model.h"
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

/* "name:dims", cut at the last colon, since names may hold colons. */
static graft_status fix_shape(graft_ctx *cx, graft_info *inputs, size_t count, char *item) {
    char *colon = strrchr(item, ':');
    GRAFT_REQUIRE(cx, colon, "'%s' is not of the form name:1,3,224,224", item);
    *colon = '\0';
    int index = graft_find_info(inputs, count, item);
    if (index < 0) index = graft_find_info(inputs, count, item + strspn(item, " "));
    GRAFT_REQUIRE(cx, index >= 0, "the model has no input '%s'; its inputs are %s", item,
                  graft_list_names(cx, inputs, count));
    graft_info *input = &inputs[index];
    graft_shape shape;
    GRAFT_TRY(parse_dims(cx, colon + 1, &shape));
    GRAFT_REQUIRE(cx, input->shape.rank < 0 || input->shape.rank == shape.rank,
                  "input '%s' is %s, which %s does not fit", input->name,
                  graft_shape_text(&input->shape).text, graft_shape_text(&shape).text);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] >= 0) input->dim_names[i] = NULL;
    input->shape = shape;
    return GRAFT_OK;
}

static graft_status fix_shapes(graft_ctx *cx, graft_model *model) {
    const char *option = model->options.input_shape;
    graft_interface *io = &model->io;
    graft_info *inputs =
        graft_arena_copy(cx, &model->arena, io->inputs, io->n_inputs * sizeof *inputs);
    char *list = graft_arena_copy(cx, &cx->scratch, option, strlen(option));
    if (!inputs || !list) return cx->status;
    io->inputs = inputs;
    for (char *item; (item = strsep(&list, ";"));)
        if (*item && fix_shape(cx, inputs, io->n_inputs, item) != GRAFT_OK) break;
    return graft_annotate(cx, "option 'input_shape'");
}

static graft_status choose_outputs(graft_ctx *cx, graft_model *model) {
    const char *option = model->options.outputs;
    graft_interface *io = &model->io;
    GRAFT_LIST(graft_info) chosen = {0};
    char *list = graft_arena_copy(cx, &model->arena, option, strlen(option));
    for (char *name; (name = strsep(&list, ";"));) {
        if (!*name) continue;
        int index = graft_find_info(io->outputs, io->n_outputs, name);
        graft_info inner = {.name = name, .shape = GRAFT_UNKNOWN_SHAPE};
        GRAFT_TRY(GRAFT_PUSH(cx, &model->arena, chosen, index < 0 ? inner : io->outputs[index]));
    }
    GRAFT_REQUIRE(cx, chosen.len > 0, "option 'outputs' names no tensor");
    io->outputs = chosen.at;
    io->n_outputs = chosen.len;
    return GRAFT_OK;
}

graft_status graft_choose_interface(graft_ctx *cx, graft_model *model) {
    model->io = *graft_onnx_interface(model->source);
    if (model->options.input_shape) GRAFT_TRY(fix_shapes(cx, model));
    return model->options.outputs ? choose_outputs(cx, model) : GRAFT_OK;
}

static void describe_output(graft_ctx *cx, graft_model *model, graft_info *info,
                            const graft_tensor *inferred) {
    info->dtype = inferred->dtype;
    info->shape = inferred->shape;
    for (int i = 0; i < info->shape.rank; i++)
        info->shape.dims[i] = GRAFT_MAX(info->shape.dims[i], -1);
    const char *name = graft_dtype_onnx_name(info->dtype);
    bool is_tensor = graft_dtype_in(info->dtype, GRAFT_ANY_TENSOR);
    info->type = is_tensor ? graft_arena_printf(cx, &model->arena, "tensor(%s)", name) : name;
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

graft_status graft_finish_interface(graft_ctx *cx, graft_model *model) {
    if (!model->options.outputs) return GRAFT_OK;
    for (size_t i = 0; i < model->io.n_outputs; i++) {
        graft_info *info = (graft_info *)&model->io.outputs[i]; /* choose_outputs made them */
        if (!info->type)
            describe_output(cx, model, info, &model->module->main->outputs.at[i]->value->tensor);
    }
    return graft_first_error(cx, drop_unread_inputs(cx, model));
}
