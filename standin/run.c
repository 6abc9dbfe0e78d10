/* A run. Any number of threads may run one session, so each borrows a worker from it.
 *
 * An output goes straight into the caller's value if there is one. Otherwise it is a copy, unless
 * it was large the last time; then the runner is offered memory to compute it in. */
#include "layer.h"

enum { LEAST_OFFER = 1 << 16 };

typedef struct output {
    size_t last_bytes;
    void *offer;
    bool is_bound;
} output;

struct ort_worker {
    const graft_model *model;
    graft_runner *runner;
    output outputs[];
};

void ort_worker_free(ort_worker *worker) {
    if (worker) graft_runner_free(worker->runner);
    free(worker);
}

static OrtStatus *borrow(OrtSession *session, ort_worker **out) {
    for (size_t i = 0; i < ORT_IDLE_WORKERS; i++)
        if (session->idle[i] && (*out = atomic_exchange(&session->idle[i], NULL))) return NULL;
    size_t count = graft_model_output_count(session->model);
    TRY(KEEP(*out, calloc(1, sizeof **out + count * sizeof(output))));
    (*out)->model = session->model;
    graft_error error;
    graft_status status = graft_runner_create(session->model, &(*out)->runner, &error);
    if (status != GRAFT_OK) free(*out);
    return ort_adopt(status, &error);
}

static void give_back(OrtSession *session, ort_worker *worker) {
    for (size_t i = 0; worker && i < ORT_IDLE_WORKERS; i++)
        worker = atomic_exchange(&session->idle[i], worker);
    ort_worker_free(worker);
}

/* Names mostly come in the model's order, so the search starts at `guess`. SIZE_MAX if it fails. */
static size_t find(const graft_model *model, const graft_info *(*at)(const graft_model *, size_t),
                   size_t count, const char *name, size_t guess) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(at(model, (guess + i) % count)->name, name) == 0) return (guess + i) % count;
    return SIZE_MAX;
}

/* ONNX Runtime has no value for an optional: it takes and gives the contents. */
static OrtStatus *set_inputs(ort_worker *w, const ort_request *r, const OrtValue **contents) {
    size_t count = graft_model_input_count(w->model), index = SIZE_MAX;
    for (size_t i = 0; i < r->n_inputs; i++) {
        const char *name = r->input_names[i];
        REQUIRE(name, "input %zu has no name", i);
        REQUIRE(r->inputs[i], "input '%s' is NULL", name);
        index = find(w->model, graft_model_input, count, name, index + 1);
        const graft_info *info = graft_model_input(w->model, index);
        graft_tensor tensor = r->inputs[i]->tensor;
        contents[i] = r->inputs[i];
        if (info && info->dtype == GRAFT_OPTIONAL)
            tensor = (graft_tensor){
                GRAFT_OPTIONAL, {1, {tensor.dtype != GRAFT_UNDEFINED}}, (void *)&contents[i]};
        graft_error error;
        TRY(ort_adopt(graft_runner_set_input(w->runner, name, &tensor, &error), &error));
    }
    return NULL;
}

static OrtStatus *bind_output(ort_worker *w, size_t index, const OrtValue *given) {
    output *o = &w->outputs[index];
    graft_error error;
    if (o->is_bound) return NULL;
    o->is_bound = true;
    if (given && ort_is_plain(given->tensor.dtype))
        return ort_adopt(graft_runner_bind_output(w->runner, index, given->tensor.data,
                                                  graft_tensor_bytes(&given->tensor), &error),
                         &error);
    if (o->last_bytes < LEAST_OFFER) return NULL;
    size_t capacity = o->last_bytes + o->last_bytes / 16; /* some outputs grow from run to run */
    TRY(KEEP(o->offer, ort_allocator.Alloc(&ort_allocator, capacity)));
    return ort_adopt(graft_runner_offer_output(w->runner, index, o->offer, capacity, &error),
                     &error);
}

static OrtStatus *set_outputs(ort_worker *w, const ort_request *r, size_t *indices) {
    size_t count = graft_model_output_count(w->model);
    REQUIRE(r->n_outputs, "a run must ask for an output");
    for (size_t i = 0; i < r->n_outputs; i++) {
        const char *name = r->output_names[i];
        REQUIRE(name, "output %zu has no name", i);
        indices[i] = find(w->model, graft_model_output, count, name, i ? indices[i - 1] + 1 : 0);
        REQUIRE(indices[i] < count, "the model has no output '%s'", name);
        graft_dtype declared = graft_model_output(w->model, indices[i])->dtype;
        const OrtValue *given = r->outputs[i];
        REQUIRE(!given || !ort_is_plain(declared) || given->tensor.dtype == declared,
                "output '%s' is %s, and its value is %s", name, graft_dtype_name(declared),
                graft_dtype_name(given->tensor.dtype));
        TRY(bind_output(w, indices[i], given));
    }
    graft_error error;
    return ort_adopt(graft_runner_select_outputs(w->runner, indices, r->n_outputs, &error), &error);
}

static OrtStatus *take(ort_worker *w, size_t index, OrtValue **out) {
    const graft_tensor *result = graft_runner_output(w->runner, index);
    output *o = &w->outputs[index];
    size_t offered = o->last_bytes;
    o->last_bytes = ort_is_plain(result->dtype) ? graft_tensor_bytes(result) : 0;
    if (!o->offer || result->data != o->offer || o->last_bytes < offered / 2)
        return ort_value_copy(result, out);
    TRY(ort_value_wrap(*result, &ort_allocator, out));
    o->offer = NULL;
    return NULL;
}

/* Into the caller's value, where a tensor of numbers mostly lies already. */
static OrtStatus *fill(OrtValue *given, const graft_tensor *result, const char *name) {
    graft_tensor *to = &given->tensor;
    if (!ort_is_plain(to->dtype)) {
        OrtValue *copy;
        TRY(ort_value_copy(result, &copy));
        graft_tensor old = *to;
        OrtAllocator *owner = given->owner;
        *to = copy->tensor;
        given->owner = copy->owner;
        copy->tensor = old;
        copy->owner = owner;
        ort_value_release(copy);
        return NULL;
    }
    if (result->dtype == GRAFT_OPTIONAL && result->shape.dims[0])
        result = *(const graft_tensor *const *)result->data;
    REQUIRE(to->dtype == result->dtype && to->shape.rank == result->shape.rank &&
                !memcmp(to->shape.dims, result->shape.dims, to->shape.rank * sizeof(int64_t)),
            "output '%s' differs in type or shape from the value that was given for it", name);
    if (to->data != result->data && graft_tensor_count(to))
        memmove(to->data, result->data, graft_tensor_bytes(to));
    return NULL;
}

/* The caller gets all the new values or none. */
static OrtStatus *collect(ort_worker *w, const ort_request *r, const size_t *indices,
                          OrtValue **made) {
    OrtStatus *status = NULL;
    for (size_t i = 0; i < r->n_outputs && !status; i++)
        status = r->outputs[i] ? fill(r->outputs[i], graft_runner_output(w->runner, indices[i]),
                                      r->output_names[i])
                               : take(w, indices[i], &made[i]);
    for (size_t i = 0; i < r->n_outputs; i++) {
        if (status)
            ort_value_release(made[i]);
        else if (made[i])
            r->outputs[i] = made[i];
    }
    return status;
}

static void forget(ort_worker *w, const ort_request *r) {
    for (size_t i = 0; i < r->n_inputs; i++)
        (void)graft_runner_set_input(w->runner, r->input_names[i], NULL, NULL);
    for (size_t i = graft_model_output_count(w->model); i-- > 0;) {
        output *o = &w->outputs[i];
        if (o->is_bound) (void)graft_runner_bind_output(w->runner, i, NULL, 0, NULL);
        ort_allocator.Free(&ort_allocator, o->offer);
        *o = (output){.last_bytes = o->last_bytes};
    }
    graft_runner_watch(w->runner, NULL);
}

static OrtStatus *run_on(ort_worker *w, const graft_flag *terminate, const ort_request *r) {
    size_t *indices = calloc(r->n_outputs + 1, sizeof *indices);
    OrtValue **values = calloc(r->n_outputs + r->n_inputs + 1, sizeof *values);
    OrtStatus *status = indices && values ? NULL : ort_no_memory();
    if (!status) status = set_inputs(w, r, (const OrtValue **)values + r->n_outputs);
    if (!status) status = set_outputs(w, r, indices);
    if (!status) {
        graft_error error;
        graft_runner_watch(w->runner, terminate);
        graft_status ran = graft_runner_run(w->runner, &error);
        status = ran == GRAFT_CANCELLED ? ort_fail(ORT_FAIL, "the run's terminate flag is set")
                                        : ort_adopt(ran, &error);
    }
    if (!status) status = collect(w, r, indices, values);
    forget(w, r);
    free(indices);
    free(values);
    return status;
}

OrtStatus *ort_run(OrtSession *session, const OrtRunOptions *options, const ort_request *request) {
    ort_worker *worker;
    TRY(borrow(session, &worker));
    OrtStatus *status = run_on(worker, options ? options->terminate : NULL, request);
    give_back(session, worker);
    return status;
}

static OrtStatus *Run(OrtSession *session, const OrtRunOptions *options,
                      const char *const *input_names, const OrtValue *const *inputs,
                      size_t n_inputs, const char *const *output_names, size_t n_outputs,
                      OrtValue **outputs) {
    return ort_run(session, options,
                   &(ort_request){input_names, inputs, n_inputs, output_names, n_outputs, outputs});
}

/* ---- On another thread ---- */

typedef struct job {
    OrtSession *session;
    const OrtRunOptions *options;
    ort_request request;
    RunAsyncCallbackFn done;
    void *user;
} job;

/* The callback owns the status, and may release the session. */
static void *work(void *argument) {
    job j = *(job *)argument;
    free(argument);
    OrtStatus *status = ort_run(j.session, j.options, &j.request);
    atomic_fetch_sub(&j.session->pending, 1);
    j.done(j.user, j.request.outputs, status ? 0 : j.request.n_outputs, status);
    return NULL;
}

static OrtStatus *RunAsync(OrtSession *session, const OrtRunOptions *options,
                           const char *const *input_names, const OrtValue *const *inputs,
                           size_t n_inputs, const char *const *output_names, size_t n_outputs,
                           OrtValue **outputs, RunAsyncCallbackFn done, void *user) {
    job *j;
    TRY(NEW(j));
    ort_request request = {input_names, inputs, n_inputs, output_names, n_outputs, outputs};
    *j = (job){session, options, request, done, user};
    atomic_fetch_add(&session->pending, 1);
    OrtStatus *status = ort_spawn(work, j);
    if (!status) return NULL;
    atomic_fetch_sub(&session->pending, 1);
    free(j);
    return status;
}

void ort_serve_run(OrtApi *api) {
    SERVE(Run);
    SERVE(RunAsync);
}
