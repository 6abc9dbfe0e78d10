#include "support/inputs.h"
#include "formats/npy.h"
#include "support/files.h"
#include "support/text.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THAT_SHAPES_DEPEND_ON = 1 << 16 }; /* elements of an input */

const cli_option cli_input_options[] = {
    {"input", "[NAME=]FILE", "a .npy, .npz, .pb, raw .bin, JPEG or PNG file", .letter = 'i'}, {0}};

const graft_info *cli_find_input(const graft_model *model, const char *name) {
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_input(model, i)); i++)
        if (strcmp(info->name, name) == 0) return info;
    const graft_onnx_model *source = graft_model_source(model);
    const graft_interface *declared = source ? graft_onnx_interface(source) : NULL;
    for (size_t i = 0; declared && i < declared->n_defaults; i++)
        if (strcmp(declared->defaults[i].name, name) == 0) return &declared->defaults[i];
    return NULL;
}

static graft_status refuse_name(const cli_session *s, const char *name) {
    cli_guess guess = {.typed = name};
    const char *names = "";
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_input(s->model, i)); i++) {
        cli_consider(&guess, info->name);
        if (strlen(names) < sizeof(graft_error))
            names = cli_join(s->app, names, ", ", cli_format(s->app, "'%s'", info->name));
    }
    const char *hint = guess.best ? cli_suggestion(s->app, &guess)
                                  : cli_format(s->app, "; it takes %s", *names ? names : "none");
    return graft_fail(s->app->cx, GRAFT_INVALID, "the model has no input '%s'%s", name, hint);
}

static bool is_given(const cli_tensors *inputs, const char *name) {
    for (size_t i = 0; i < inputs->len; i++)
        if (strcmp(inputs->at[i].name, name) == 0) return true;
    return false;
}

static const graft_info *next_missing(const graft_model *model, const cli_tensors *inputs) {
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_input(model, i)); i++)
        if (!is_given(inputs, info->name)) return info;
    return NULL;
}

/* The index of the first integer that `dtype` cannot hold, or the count if there is none. */
static size_t first_misfit(const graft_tensor *from, const graft_tensor *to) {
    size_t i = 0, count = graft_tensor_count(from);
    while (i < count && graft_load_int(from, i) == graft_load_int(to, i) &&
           (graft_load(from, i) < 0) == (graft_load(to, i) < 0))
        i++;
    return i;
}

/* Mends the differences of type that come from numpy's defaults or gaps. The runner refuses others.
 */
static graft_status convert(cli *app, const graft_info *info, graft_tensor *tensor) {
    const uint64_t integers = GRAFT_INTEGER | GRAFT_NARROW_INTEGER;
    graft_dtype from = tensor->dtype, to = info->dtype;
    bool whole = graft_dtype_in(from, integers) && graft_dtype_in(to, integers);
    bool real = graft_dtype_is_float(to) && (from == GRAFT_F64 || from == cli_npy_dtype(to));
    if (from == to || (!whole && !real)) return GRAFT_OK;

    size_t count = graft_tensor_count(tensor);
    graft_tensor result = {to, tensor->shape,
                           graft_arena_block(app->cx, &app->arena, count, graft_dtype_size(to))};
    if (!result.data) return GRAFT_NO_MEMORY;
    graft_convert(to, result.data, from, tensor->data, count);
    size_t misfit = whole ? first_misfit(tensor, &result) : count;
    GRAFT_REQUIRE(app->cx, misfit == count,
                  "input '%s' is %s, which cannot hold the value %s at %s", info->name,
                  graft_dtype_name(to), cli_element_text(app, tensor, misfit),
                  cli_position_text(app, &tensor->shape, misfit));
    cli_note("input '%s' was converted from %s to %s", cli_printable(app, info->name),
             graft_dtype_name(from), graft_dtype_name(to));
    *tensor = result;
    return GRAFT_OK;
}

static graft_status add(cli *app, const graft_info *info, graft_tensor tensor,
                        cli_tensors *inputs) {
    if (is_given(inputs, info->name))
        return cli_misuse(app, "input '%s' is given twice", info->name);
    GRAFT_TRY(convert(app, info, &tensor));
    return CLI_PUSH(app, *inputs, (cli_named){info->name, tensor});
}

/* Of an archive, the input takes the member of its name, or the only one. */
static graft_status add_member(cli *app, const graft_info *info, const char *path,
                               cli_tensors *inputs) {
    cli_tensors members = {0};
    GRAFT_TRY(cli_read_archive(app, path, &members));
    for (size_t i = 0; i < members.len; i++)
        if (members.len == 1 || strcmp(members.at[i].name, info->name) == 0)
            return add(app, info, members.at[i].tensor, inputs);
    return graft_fail(app->cx, GRAFT_INVALID, "%s: has no member '%s'", path, info->name);
}

static graft_status add_file(cli *app, const graft_info *info, const char *path,
                             cli_tensors *inputs) {
    if (cli_has_extension(path, ".npz")) return add_member(app, info, path, inputs);
    cli_named value;
    GRAFT_TRY(cli_read_value(app, path, info, &value));
    return add(app, info, value.tensor, inputs);
}

/* Names and paths may both hold '='. Gives the input that `argument` starts by naming, if any. */
static const graft_info *named_input(const cli_session *s, const char *argument) {
    for (const char *at = argument; (at = strchr(at, '=')); at++) {
        const char *name = cli_format(s->app, "%.*s", (int)(at - argument), argument);
        const graft_info *info = cli_find_input(s->model, name);
        if (info) return info;
    }
    return NULL;
}

/* numpy calls arrays that were saved without a name arr_0, arr_1 and so on. A member that names no
 * input is left aside, unless an input is still missing, which it may have been meant for. */
static graft_status add_archive(const cli_session *s, const char *path, cli_tensors *inputs) {
    cli_tensors members = {0};
    GRAFT_TRY(cli_read_archive(s->app, path, &members));
    const char *stray = NULL;
    for (size_t i = 0; i < members.len; i++) {
        const char *name = members.at[i].name;
        const graft_info *info = cli_find_input(s->model, name);
        if (!info && strncmp(name, "arr_", 4) == 0) info = next_missing(s->model, inputs);
        if (info)
            GRAFT_TRY(add(s->app, info, members.at[i].tensor, inputs));
        else
            stray = name;
    }
    if (stray && next_missing(s->model, inputs))
        refuse_name(s, stray);
    else if (stray)
        cli_note("%s: '%s' is not an input of the model", path, cli_printable(s->app, stray));
    return graft_annotate(s->app->cx, "%s", path);
}

static graft_status add_unnamed(const cli_session *s, const char *path, cli_tensors *inputs) {
    if (strchr(path, '=') && !cli_exists(path))
        return refuse_name(s, cli_format(s->app, "%.*s", (int)strcspn(path, "="), path));
    if (cli_has_extension(path, ".npz")) return add_archive(s, path, inputs);
    const graft_info *info = next_missing(s->model, inputs);
    GRAFT_REQUIRE(s->app->cx, info, "%s: no input is left for it; the model takes %zu", path,
                  graft_model_input_count(s->model));
    return add_file(s->app, info, path, inputs);
}

/* An open dimension is 1, and a container is empty. */
static graft_status reserve(cli *app, const graft_info *info, graft_tensor *tensor) {
    bool container = graft_dtype_in(info->dtype, GRAFT_CONTAINER);
    *tensor = (graft_tensor){info->dtype, container ? GRAFT_SHAPE(0) : info->shape, NULL};
    GRAFT_REQUIRE(app->cx, tensor->shape.rank >= 0,
                  "input '%s' has no declared shape; give one with --input-shape", info->name);
    if (!graft_shape_is_static(&tensor->shape)) {
        for (int i = 0; i < tensor->shape.rank; i++)
            if (tensor->shape.dims[i] < 0) tensor->shape.dims[i] = 1;
        cli_note("input '%s' is %s, taken as %s; --input-shape chooses another size",
                 cli_printable(app, info->name), cli_declared_text(app, info),
                 graft_shape_text(&tensor->shape).text);
    }
    size_t bytes;
    GRAFT_TRY(graft_shape_bytes(app->cx, tensor->dtype, &tensor->shape, &bytes));
    tensor->data = graft_arena_block(app->cx, &app->arena, bytes, 1);
    return graft_annotate(app->cx, "input '%s'", info->name);
}

/* POSIX's drand48, so that a seed gives the same inputs on every system. */
static double next_uniform(uint64_t *state) {
    *state = (*state * 0x5deece66d + 11) & 0xffffffffffff;
    return (double)*state * 0x1p-48;
}

/* Real numbers lie in [-1, 1). Integers are 0 or 1, which index any table, and a mask hides
 * nothing. Strings are empty. */
static void make_up(const graft_tensor *tensor, bool mask, uint64_t *state) {
    memset(tensor->data, 0, graft_tensor_bytes(tensor));
    if (!graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES)) return;
    bool real = graft_dtype_is_float(tensor->dtype);
    for (size_t i = 0, count = graft_tensor_count(tensor); i < count; i++) {
        double draw = 2 * next_uniform(state);
        graft_store(tensor, i, mask ? 1 : real ? draw - 1 : floor(draw));
    }
}

graft_status cli_gather_inputs(const cli_session *s, cli_missing missing, cli_tensors *inputs) {
    cli *app = s->app;
    const char *argument;
    const graft_info *info;
    for (size_t i = 0; (argument = cli_nth_value(app, "input", i)); i++)
        if ((info = named_input(s, argument)))
            GRAFT_TRY(add_file(app, info, argument + strlen(info->name) + 1, inputs));
    for (size_t i = 0; (argument = cli_nth_value(app, "input", i)); i++)
        if (!named_input(s, argument)) GRAFT_TRY(add_unnamed(s, argument, inputs));

    uint64_t state = (uint64_t)cli_count(app, "seed", 0) << 16 | 0x330e; /* as srand48 */
    while ((info = next_missing(s->model, inputs))) {
        GRAFT_REQUIRE(app->cx, missing != CLI_REFUSE_MISSING || info->dtype == GRAFT_OPTIONAL,
                      "input '%s' is missing: expected %s, got nothing; give it with -i FILE",
                      info->name, cli_declared_text(app, info));
        graft_tensor tensor;
        GRAFT_TRY(reserve(app, info, &tensor));
        if (missing != CLI_SKETCH_MISSING ||
            graft_tensor_count(&tensor) <= MOST_THAT_SHAPES_DEPEND_ON)
            make_up(&tensor, strstr(info->name, "mask") != NULL, &state);
        GRAFT_TRY(add(app, info, tensor, inputs));
    }
    return app->cx->status;
}

graft_status cli_read_sample(const cli_session *s, const char *path, cli_tensors *inputs) {
    GRAFT_TRY(add_unnamed(s, path, inputs));
    const graft_info *info;
    for (size_t i = 0; (info = graft_model_input(s->model, i)); i++)
        GRAFT_REQUIRE(s->app->cx, info->dtype == GRAFT_OPTIONAL || is_given(inputs, info->name),
                      "%s: holds nothing for input '%s'; a .npz archive can hold all of them", path,
                      info->name);
    return GRAFT_OK;
}

graft_status cli_set_inputs(const cli_session *s, const cli_tensors *inputs) {
    for (const cli_named *in = inputs->at; in && in < inputs->at + inputs->len; in++) {
        graft_error error;
        graft_status status = graft_runner_set_input(s->runner, in->name, &in->tensor, &error);
        GRAFT_TRY(cli_adopt(s->app, status, &error));
    }
    return GRAFT_OK;
}

graft_status cli_feed(const cli_session *s, cli_missing missing) {
    cli_tensors inputs = {0};
    GRAFT_TRY(cli_gather_inputs(s, missing, &inputs));
    return cli_set_inputs(s, &inputs);
}
