#include "api/model.h"
#include "api/tools.h"
#include "base/os/float_mode.h"
#include "base/os/process.h"
#include "base/table.h"
#include "base/tensor.h"
#include "runtime/frame.h"
#include <string.h>

struct graft_runner {
    const graft_model *model;
    graft_ctx cx;
    graft_engine engine;
    graft_arena arena;
    graft_table names;    /* of inputs and overridable initializers, to their entries in `given` */
    graft_tensor *given;  /* the inputs, then those initializers; GRAFT_UNDEFINED if not set */
    graft_tensor *fed;    /* the graph's inputs in this run */
    graft_binding *bound; /* NULL until an output is bound */
    bool *selected;       /* by output */
    bool selects_some, selection_changed;
    /* Strings and containers. Runs take turns, so that one may read the results of the last. */
    graft_arena results[2];
    /* Initializers are compiled in as constants. Overriding some takes a module of one's own. */
    graft_module *own;
    graft_frame *frame;
    bool *built_for; /* which entries of `given` were set when the frame was made */
    bool stale;      /* the frame is for another set of overrides */
    bool has_outputs;
    double time_limit;
};

static size_t given_count(const graft_model *model) {
    return model->io.n_inputs + model->io.n_defaults;
}

static const graft_info *info_of(const graft_model *model, size_t index) {
    return index < model->io.n_inputs ? &model->io.inputs[index]
                                      : &model->io.defaults[index - model->io.n_inputs];
}

static graft_status execute(graft_runner *r, bool prepare_only, graft_error *error);

/* Plans for inputs of these shapes. Their data is zeros, on pages that are seldom touched. */
static graft_status prepare_ahead(graft_runner *r, const graft_info *inputs) {
    graft_ctx *cx = &r->cx;
    size_t most = 0, bytes;
    for (size_t i = 0; i < graft_onnx_interface(r->model->source)->n_inputs; i++) {
        graft_tensor *given = graft_table_get(&r->names, inputs[i].name);
        GRAFT_TRY(graft_shape_bytes(cx, inputs[i].dtype, &inputs[i].shape, &bytes));
        if (given) *given = (graft_tensor){inputs[i].dtype, inputs[i].shape, NULL};
        most = GRAFT_MAX(most, bytes);
    }
    void *zeros = graft_alloc_zeroed(cx, most, 1);
    if (!zeros) return cx->status;
    for (size_t i = 0; i < r->model->io.n_inputs; i++) r->given[i].data = zeros;
    graft_error error;
    if (execute(r, true, &error) != GRAFT_OK)
        graft_warn(cx, "a listed shape cannot be prepared: %s", error.message);
    for (size_t i = 0; i < r->model->io.n_inputs; i++) r->given[i] = (graft_tensor){0};
    graft_free(zeros);
    return GRAFT_OK;
}

static graft_status set_up(graft_runner *r) {
    graft_ctx *cx = &r->cx;
    size_t count = given_count(r->model);
    r->given = GRAFT_NEW(cx, &r->arena, graft_tensor, 2 * count);
    r->built_for = GRAFT_NEW(cx, &r->arena, bool, count);
    r->selected = GRAFT_NEW(cx, &r->arena, bool, 2 * r->model->io.n_outputs);
    GRAFT_TRY(cx->status);
    r->fed = r->given + count;
    for (size_t i = 0; i < count; i++)
        GRAFT_TRY(
            graft_table_put(cx, &r->arena, &r->names, info_of(r->model, i)->name, &r->given[i]));
    for (size_t i = 0; i < r->model->prepared.len; i++)
        GRAFT_TRY(prepare_ahead(r, r->model->prepared.at[i]));
    return GRAFT_OK;
}

graft_status graft_runner_create(const graft_model *model, graft_runner **runner,
                                 graft_error *error) {
    graft_ctx cx = {0};
    graft_model_context(model, &cx);
    graft_runner *r = *runner = graft_alloc_zeroed(&cx, 1, sizeof *r);
    if (!r) return graft_take_error(&cx, error);
    graft_model_context(model, &r->cx);
    r->model = model;
    r->engine.cx = &r->cx;
    r->stale = true;
    set_up(r);
    graft_status status = graft_take_error(&r->cx, error);
    if (status == GRAFT_OK) return GRAFT_OK;
    graft_runner_free(r);
    *runner = NULL;
    return status;
}

void graft_runner_trim(graft_runner *runner) {
    runner->has_outputs = false;
    graft_frame_trim(runner->frame);
    graft_arena_free(&runner->results[0]);
    graft_arena_free(&runner->results[1]);
    graft_ctx_release(&runner->cx);
}

void graft_runner_free(graft_runner *runner) {
    if (!runner) return;
    graft_runner_trim(runner);
    graft_frame_free(runner->frame);
    graft_module_free(runner->own);
    graft_arena_free(&runner->arena);
    graft_free(runner);
}

/* ---- Inputs and outputs ---- */

static graft_status check_input(graft_ctx *cx, const graft_info *info, const graft_tensor *tensor) {
    GRAFT_TRY(graft_tensor_check(cx, tensor));
    GRAFT_REQUIRE(cx, info->dtype == GRAFT_UNDEFINED || tensor->dtype == info->dtype,
                  "expected %s, got %s", graft_dtype_name(info->dtype),
                  graft_dtype_name(tensor->dtype));
    GRAFT_REQUIRE(cx, (uintptr_t)tensor->data % graft_dtype_alignment(tensor->dtype) == 0,
                  "its data is not aligned for %s", graft_dtype_name(tensor->dtype));
    if (info->shape.rank < 0 || graft_dtype_in(tensor->dtype, GRAFT_CONTAINER)) return GRAFT_OK;
    bool fits = info->shape.rank == tensor->shape.rank;
    for (int i = 0; fits && i < info->shape.rank; i++)
        fits = !graft_dims_differ(info->shape.dims[i], tensor->shape.dims[i]);
    GRAFT_REQUIRE(cx, fits, "expected the shape %s, got %s", graft_shape_text(&info->shape).text,
                  graft_shape_text(&tensor->shape).text);
    return GRAFT_OK;
}

static graft_status set_input(graft_runner *r, const char *name, const graft_tensor *tensor) {
    const graft_interface *io = &r->model->io;
    graft_tensor *given = graft_table_get(&r->names, name);
    if (!given) {
        graft_fail(&r->cx, GRAFT_INVALID, "the model has no input '%s'; its inputs are %s", name,
                   graft_list_names(&r->cx, io->inputs, io->n_inputs));
        graft_arena_rewind(&r->cx.scratch, (graft_mark){0});
        return r->cx.status;
    }
    size_t index = (size_t)(given - r->given);
    graft_tensor scalar; /* as many callers' bindings cannot make one, [1] stands for it */
    if (tensor && info_of(r->model, index)->shape.rank == 0 && tensor->shape.rank == 1 &&
        tensor->shape.dims[0] == 1 && graft_dtype_in(tensor->dtype, GRAFT_ANY_TENSOR)) {
        scalar = (graft_tensor){.dtype = tensor->dtype, .data = tensor->data};
        tensor = &scalar;
    }
    if (tensor && check_input(&r->cx, info_of(r->model, index), tensor) != GRAFT_OK)
        return graft_annotate(&r->cx, "input '%s'", name);
    *given = tensor ? *tensor : (graft_tensor){0};
    return GRAFT_OK;
}

graft_status graft_runner_set_input(graft_runner *runner, const char *name,
                                    const graft_tensor *tensor, graft_error *error) {
    set_input(runner, name ? name : "", tensor);
    return graft_take_error(&runner->cx, error);
}

static graft_status bind(graft_runner *runner, size_t index, graft_binding binding,
                         graft_error *error) {
    graft_ctx *cx = &runner->cx;
    size_t count = runner->model->io.n_outputs;
    if (!runner->bound) runner->bound = GRAFT_NEW(cx, &runner->arena, graft_binding, count);
    if (index >= count)
        graft_fail(cx, GRAFT_INVALID, "there is no output %zu: the model has %zu", index, count);
    else if (runner->bound)
        runner->bound[index] = binding;
    return graft_take_error(cx, error);
}

graft_status graft_runner_bind_output(graft_runner *runner, size_t index, void *buffer,
                                      size_t capacity, graft_error *error) {
    return bind(runner, index, (graft_binding){buffer, capacity, false}, error);
}

graft_status graft_runner_offer_output(graft_runner *runner, size_t index, void *buffer,
                                       size_t capacity, graft_error *error) {
    return bind(runner, index, (graft_binding){buffer, capacity, true}, error);
}

static graft_status select_outputs(graft_runner *r, const size_t *indices, size_t count) {
    size_t all = r->model->io.n_outputs;
    bool *asked = memset(r->selected + all, !indices, all);
    for (size_t i = 0; indices && i < count; i++) {
        GRAFT_REQUIRE(&r->cx, indices[i] < all, "there is no output %zu: the model has %zu",
                      indices[i], all);
        asked[indices[i]] = true;
    }
    bool some = memchr(asked, false, all);
    r->selection_changed |=
        some != r->selects_some || (some && memcmp(r->selected, asked, all) != 0);
    r->selects_some = some;
    memcpy(r->selected, asked, all);
    return GRAFT_OK;
}

graft_status graft_runner_select_outputs(graft_runner *runner, const size_t *indices, size_t count,
                                         graft_error *error) {
    select_outputs(runner, indices, count);
    return graft_take_error(&runner->cx, error);
}

const graft_tensor *graft_runner_output(const graft_runner *runner, size_t index) {
    if (!runner->has_outputs || index >= runner->model->io.n_outputs) return NULL;
    const graft_tensor *output = &graft_frame_outputs(runner->frame)[index];
    return output->dtype != GRAFT_UNDEFINED ? output : NULL;
}

/* ---- Running ---- */

/* Strings and containers are copied, since results may point into them. So is everything when the
 * frame is about to go, since an input may be one of its results. */
static graft_status feed(graft_runner *r) {
    graft_ctx *cx = &r->cx;
    graft_tensor *fed = r->fed;
    for (size_t i = 0; i < given_count(r->model); i++) {
        const graft_info *info = info_of(r->model, i);
        const graft_tensor *given = &r->given[i];
        if (given->dtype == GRAFT_UNDEFINED) {
            if (i >= r->model->io.n_inputs) continue;
            GRAFT_REQUIRE(cx, info->dtype == GRAFT_OPTIONAL, "input '%s' is missing: expected %s%s",
                          info->name, graft_dtype_name(info->dtype),
                          graft_shape_text(&info->shape).text);
            *fed++ = (graft_tensor){GRAFT_OPTIONAL, GRAFT_SHAPE(0), NULL};
            continue;
        }
        if (graft_dtype_in(given->dtype, GRAFT_CONTAINER | GRAFT_TYPE(GRAFT_STRING)) ||
            (r->stale && r->frame))
            given = graft_tensor_clone(cx, cx->results, given);
        if (!given) return graft_annotate(cx, "input '%s'", info->name);
        *fed++ = *given;
    }
    return GRAFT_OK;
}

static graft_status make_frame(graft_runner *r) {
    graft_ctx *cx = &r->cx;
    const graft_model *model = r->model;
    graft_frame_free(r->frame);
    graft_module_free(r->own);
    r->frame = NULL;
    r->own = NULL;

    GRAFT_LIST(graft_info) inputs = {0};
    for (size_t i = 0; i < given_count(model); i++)
        if (i < model->io.n_inputs || r->given[i].dtype != GRAFT_UNDEFINED)
            GRAFT_TRY(GRAFT_PUSH(cx, &cx->scratch, inputs, *info_of(model, i)));
    if (inputs.len > model->io.n_inputs &&
        !(r->own = graft_build_module(cx, model, inputs.at, inputs.len)))
        return cx->status;

    uint64_t seed = (uint64_t)model->options.seed;
    if (model->options.seed < 0) GRAFT_TRY(graft_random_seed(cx, &seed));
    r->frame = graft_frame_create(&r->engine, (r->own ? r->own : model->module)->main, seed);
    r->stale = !r->frame;
    r->selection_changed = r->selects_some;
    return cx->status;
}

/* Asked at the run, so that unsetting an override and setting it again costs nothing. */
static void notice_overrides(graft_runner *r) {
    for (size_t i = r->model->io.n_inputs; i < given_count(r->model); i++) {
        bool is_set = r->given[i].dtype != GRAFT_UNDEFINED;
        r->stale |= is_set != r->built_for[i];
        r->built_for[i] = is_set;
    }
}

static graft_status execute(graft_runner *r, bool prepare_only, graft_error *error) {
    graft_ctx *cx = &r->cx;
    graft_float_mode mode = graft_float_mode_enter();
    graft_stop_reset(&cx->stop, r->time_limit);
    cx->results = &r->results[cx->results == r->results];
    graft_arena_rewind(cx->results, (graft_mark){0});

    notice_overrides(r);
    if (graft_check_cancel(cx) == GRAFT_OK && feed(r) == GRAFT_OK &&
        (!r->stale || make_frame(r) == GRAFT_OK)) {
        if (r->selection_changed)
            graft_frame_select(r->frame, r->selects_some ? r->selected : NULL);
        r->selection_changed = false;
        graft_arena_rewind(&cx->scratch, (graft_mark){0});
        graft_first_error(cx, prepare_only ? graft_frame_prepare(r->frame, r->fed)
                                           : graft_frame_run(r->frame, r->fed, r->bound));
    }
    r->has_outputs = cx->status == GRAFT_OK && !prepare_only;
    graft_float_mode_leave(mode);
    return graft_take_error(cx, error);
}

graft_status graft_runner_run(graft_runner *runner, graft_error *error) {
    return execute(runner, false, error);
}
graft_status graft_runner_prepare(graft_runner *runner, graft_error *error) {
    return execute(runner, true, error);
}
void graft_runner_cancel(graft_runner *runner) { atomic_store(&runner->cx.stop.requested, true); }
void graft_runner_on_cancel(graft_runner *runner, graft_confirm_fn *confirm, void *user) {
    runner->cx.stop.confirm = confirm;
    runner->cx.stop.user = user;
}
void graft_runner_watch(graft_runner *runner, const graft_flag *flag) {
    runner->cx.stop.flag = flag;
}
void graft_runner_set_deadline(graft_runner *runner, double seconds) {
    runner->time_limit = seconds;
}
void graft_runner_observe(graft_runner *runner, const graft_observer *observer) {
    runner->engine.observer = observer;
}
