#include "exercise.h"
#include "api/tools.h"
#include "base/tensor.h"
#include "onnx/reader/tensor_file.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_INPUT_BYTES ((size_t)1 << 19)
#define MAX_WORK 4e6 /* of a run, by the plan's own estimate, in bytes and scalar operations */

static void ignore_warning(void *user, const char *message) { (void)user, (void)message; }

bool fuzz_succeeded(graft_status status, const graft_error *error) {
    if (status != GRAFT_OK && (!*error->message || strstr(error->message, "gave no reason"))) {
        fprintf(stderr, "status %d came without a cause: '%s'\n", status, error->message);
        abort();
    }
    return status == GRAFT_OK;
}

graft_env *fuzz_env(void) {
    static graft_env *env;
    if (env) return env;
    graft_error error;
    if (graft_env_create(&env, &error) || graft_env_load_plugin(env, FUZZ_TEXT_PLUGIN, &error)) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    graft_env_on_warning(env, ignore_warning, NULL);
    env->options.seed = 1;
    env->options.max_memory = 32 << 20;
    env->options.max_fold_bytes = 1 << 18;
    env->options.max_nodes = 2000;
    return env;
}

graft_env *fuzz_configure(const fuzz_field *seed, bool optimize) {
    uint64_t settings = (uint64_t)fuzz_int_of(seed, SEED_SETTINGS);
    graft_options *options = &fuzz_env()->options;
    static graft_variants variants;
    if (!variants.len) variants = graft_cpu_variants();
    options->isa = variants.at[variants.len - 1 - settings % variants.len].text;
    options->optimize = optimize;
    options->threads = (settings >> 2 & 7) == 7 ? 3 : 1;
    options->precision = (settings >> 5 & 7) == 7 ? "bf16" : NULL;
    options->winograd = (settings >> 8 & 7) != 7;
    options->plan_cache = (settings >> 11 & 3) == 3 ? 1 : 16;
    return fuzz_env();
}

/* A constant lies among others, in the file or in a block of weights. In memory of its own, at the
 * same alignment, reading past its end shows. */
static graft_status isolate_constants(graft_graph *graph, void *arg) {
    fuzz *f = arg;
    for (graft_value c = graph->constants; c; c = c->next_constant) {
        size_t lead = (uintptr_t)c->tensor.data % GRAFT_ALIGN,
               size = graft_tensor_bytes(&c->tensor);
        if (c->tensor.data)
            c->tensor.data =
                memcpy((char *)graft_scratch(f->cx, lead + size, 1) + lead, c->tensor.data, size);
    }
    return GRAFT_OK;
}

static graft_tensor container_for(fuzz *f, const fuzz_field *seed, const graft_info *info) {
    const fuzz_field *sample = fuzz_named(seed, SEED_CONTAINER, ITEMS_NAME, fuzz_text(info->name));
    graft_tensor value = {info->dtype, GRAFT_SHAPE(0), NULL};
    if (sample)
        graft_onnx_decode_value(f->cx, &f->cx->scratch, sample->bytes.data, sample->bytes.len,
                                info->type, &value);
    graft_take_error(f->cx, NULL);
    return value;
}

/* What the model declares wins over the sample. `growth` is added to the first open dimension. */
static graft_tensor tensor_for(fuzz *f, const fuzz_field *sample, const graft_info *info,
                               int64_t growth) {
    graft_shape given, shape = info->shape;
    graft_tensor values = fuzz_read_tensor(f, sample, &given);
    if (shape.rank < 0) shape = graft_shape_of_rank(given.rank);
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i] >= 0) continue;
        shape.dims[i] = (i < given.rank ? given.dims[i] & (GRAFT_MAX_SIZE - 1) : 1) + growth;
        growth = 0;
    }
    return fuzz_tensor_like(f, &values, info->dtype ? info->dtype : values.dtype, shape,
                            MAX_INPUT_BYTES);
}

void fuzz_feed(fuzz *f, const graft_model *model, graft_runner *runner, const fuzz_field *seed,
               int64_t growth) {
    const graft_interface *io = &model->io;
    size_t bytes = 0;
    for (size_t i = 0; i < io->n_inputs + io->n_defaults && bytes < 8 * MAX_INPUT_BYTES; i++) {
        const graft_info *info =
            i < io->n_inputs ? &io->inputs[i] : &io->defaults[i - io->n_inputs];
        const fuzz_field *sample =
            fuzz_named(seed, SEED_TENSOR, TENSOR_NAME, fuzz_text(info->name));
        if (i >= io->n_inputs && !sample) continue;
        graft_tensor value = graft_dtype_in(info->dtype, GRAFT_CONTAINER)
                                 ? container_for(f, seed, info)
                                 : tensor_for(f, sample, info, growth);
        graft_error error = {""};
        if (fuzz_succeeded(graft_runner_set_input(runner, info->name, &value, &error), &error))
            bytes += graft_tensor_bytes(&value);
    }
}

typedef struct meter {
    graft_runner *runner;
    double work;
} meter;

/* A run that is slow in spite of this has a step that understates its work. Folding trusts the same
 * estimate, so the time-out that follows is a finding. */
static void charge(void *user, const graft_segment_view *segment) {
    meter *m = user;
    m->work += MAX_WORK / 200 + (double)segment->arena_bytes + (double)segment->output_bytes;
    for (size_t i = 0; i < segment->n_steps; i++)
        m->work +=
            segment->steps[i].flops / (strcmp(segment->steps[i].kernel, "reference") ? 8 : 1);
    if (m->work > MAX_WORK) graft_runner_cancel(m->runner);
}

static void read_outputs(fuzz *f, const graft_model *model, const graft_runner *runner) {
    for (size_t i = 0; i < graft_model_output_count(model); i++) {
        graft_mark mark = graft_arena_mark(&f->cx->scratch);
        const graft_tensor *output = graft_runner_output(runner, i);
        if (graft_tensor_count(output) < 4096 || output->dtype != GRAFT_STRING)
            graft_tensor_clone(f->cx, &f->cx->scratch, output);
        if (f->cx->status == GRAFT_INVALID) {
            fprintf(stderr, "output %zu is malformed: %s\n", i, f->cx->error.message);
            abort();
        }
        graft_take_error(f->cx, NULL);
        graft_arena_rewind(&f->cx->scratch, mark);
    }
}

static bool has_open_input(const graft_model *model) {
    for (size_t i = 0; i < model->io.n_inputs; i++)
        if (!graft_shape_is_static(&model->io.inputs[i].shape)) return true;
    return false;
}

void fuzz_exercise(fuzz *f, graft_model *model, const fuzz_field *seed) {
    graft_error error = {""};
    meter m = {0};
    graft_observer observer = {.segment = charge, .user = &m};
    graft_graph_visit(model->module->main, isolate_constants, f);
    if (!fuzz_succeeded(graft_runner_create(model, &m.runner, &error), &error)) return;
    graft_runner_observe(m.runner, &observer);
    graft_runner_set_deadline(m.runner, 0.5);
    for (int64_t growth = 0; growth <= has_open_input(model); growth++) {
        fuzz_feed(f, model, m.runner, seed, growth);
        graft_status status = graft_runner_run(m.runner, &error);
        if (fuzz_succeeded(status, &error)) read_outputs(f, model, m.runner);
        if (status == GRAFT_CANCELLED) break;
    }
    graft_runner_free(m.runner);
}
