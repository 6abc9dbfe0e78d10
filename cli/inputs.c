#include "inputs.h"
#include "files.h"
#include "npy.h"
#include "text.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

const cli_option cli_input_options[] = {
    {"input", "[NAME=]FILE", "a .npy, .pb or raw .bin file", .letter = 'i'}, {0}};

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

static graft_status add_file(cli *app, const graft_info *info, const char *path,
                             cli_tensors *inputs) {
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

static graft_status add_unnamed(const cli_session *s, const char *path, cli_tensors *inputs) {
    if (strchr(path, '=') && !cli_exists(path))
        return refuse_name(s, cli_format(s->app, "%.*s", (int)strcspn(path, "="), path));
    const graft_info *info = next_missing(s->model, inputs);
    GRAFT_REQUIRE(s->app->cx, info, "%s: no input is left for it; the model takes %zu", path,
                  graft_model_input_count(s->model));
    return add_file(s->app, info, path, inputs);
}

/* Real numbers lie in [-1, 1). Integers are 0 or 1, which index any table, and a mask hides
 * nothing. Strings and containers are empty. */
static graft_status make_up(cli *app, const graft_info *info, unsigned short state[3],
                            graft_tensor *tensor) {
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
    if (!tensor->data) return GRAFT_NO_MEMORY;
    memset(tensor->data, 0, bytes);
    if (!graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES)) return GRAFT_OK;
    bool real = graft_dtype_is_float(tensor->dtype), mask = strstr(info->name, "mask") != NULL;
    for (size_t i = 0, count = graft_tensor_count(tensor); i < count; i++) {
        double draw = 2 * erand48(state);
        graft_store(tensor, i, mask ? 1 : real ? draw - 1 : floor(draw));
    }
    return GRAFT_OK;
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

    int64_t seed = cli_count(app, "seed", 0);
    unsigned short state[3] = {0x330e, (uint16_t)seed, (uint16_t)(seed >> 16)}; /* as srand48 */
    while ((info = next_missing(s->model, inputs))) {
        GRAFT_REQUIRE(app->cx, missing == CLI_MAKE_UP_MISSING || info->dtype == GRAFT_OPTIONAL,
                      "input '%s' is missing: expected %s, got nothing; give it with -i FILE",
                      info->name, cli_declared_text(app, info));
        graft_tensor tensor;
        GRAFT_TRY(make_up(app, info, state, &tensor));
        GRAFT_TRY(add(app, info, tensor, inputs));
    }
    return app->cx->status;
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
