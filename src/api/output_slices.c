/* The option "output_slices": "logits[:,-1:];hidden[:,0:1]", in numpy's notation without steps. */
#include "api/model.h"
#include "base/items.h"
#include <stdlib.h>
#include <string.h>

/* The index of the output that an item names, or -1. */
static int find_output(const graft_interface *io, const char *item) {
    const char *bracket = strrchr(item, '[');
    for (size_t i = 0; bracket && i < io->n_outputs; i++)
        if (strlen(io->outputs[i].name) == (size_t)(bracket - item) &&
            memcmp(io->outputs[i].name, item, (size_t)(bracket - item)) == 0)
            return (int)i;
    return -1;
}

static bool is_item(const void *io, const char *item) { return find_output(io, item) >= 0; }

/* Reads an index, if there is one, and the blanks around it. */
static const char *read_bound(const char *at, int64_t absent, int64_t *bound) {
    char *end;
    int64_t index = strtoll(at, &end, 10);
    *bound = end == at ? absent : index;
    return end + strspn(end, " ");
}

static graft_status parse_ranges(graft_ctx *cx, const char *at, graft_output_slice *slice) {
    do {
        GRAFT_REQUIRE(cx, slice->rank < GRAFT_MAX_RANK, "it has too many axes");
        at = read_bound(at + 1, 0, &slice->starts[slice->rank]);
        GRAFT_REQUIRE(cx, *at == ':', "each axis needs a range, such as : or 0:1 or -1:");
        at = read_bound(at + 1, INT64_MAX, &slice->ends[slice->rank++]);
    } while (*at == ',');
    GRAFT_REQUIRE(cx, *at == ']' && !at[1 + strspn(at + 1, " ")],
                  "expected ranges without steps, as in logits[:,-1:]");
    return GRAFT_OK;
}

static graft_status slice_output(graft_ctx *cx, graft_model *model, graft_info *outputs,
                                 const char *item) {
    int index = find_output(&model->io, item);
    if (index < 0) index = find_output(&model->io, item + strspn(item, " "));
    GRAFT_REQUIRE(cx, index >= 0,
                  "expected an output and ranges, as in logits[:,-1:]; the outputs are %s",
                  graft_list_names(cx, outputs, model->io.n_outputs));
    graft_output_slice *slice = &model->output_slices[index];
    graft_info *info = &outputs[index];
    GRAFT_REQUIRE(cx, !slice->rank, "that output is named twice");
    GRAFT_TRY(parse_ranges(cx, strrchr(item, '['), slice));
    GRAFT_REQUIRE(cx, info->shape.rank < 0 || info->shape.rank >= slice->rank,
                  "the output has only %d axes", info->shape.rank);
    for (int i = 0; i < slice->rank && i < info->shape.rank; i++)
        if (graft_slice_narrows(slice, i)) info->shape.dims[i] = -1, info->dim_names[i] = NULL;
    return GRAFT_OK;
}

graft_status graft_choose_output_slices(graft_ctx *cx, graft_model *model) {
    graft_interface *io = &model->io;
    graft_info *outputs =
        graft_arena_copy(cx, &model->arena, io->outputs, io->n_outputs * sizeof *outputs);
    model->output_slices = GRAFT_NEW(cx, &model->arena, graft_output_slice, io->n_outputs);
    GRAFT_TRY(cx->status);
    io->outputs = outputs;
    graft_items items = {model->options.output_slices, ";", .fits = is_item, .arg = io};
    for (const char *item; (item = graft_next_item(cx, &cx->scratch, &items));)
        if (*item && slice_output(cx, model, outputs, item) != GRAFT_OK)
            return graft_annotate(cx, "option 'output_slices': '%s'", item);
    return cx->status;
}
