/* `starve COMPILED SEED...` takes each seed through open, compile and run, again and again, with
 * the Nth allocation failing, for every N. That must always give GRAFT_NO_MEMORY and leak nothing,
 * and a runner must give the right results afterwards. COMPILED is a path that it may write to.
 * With no arguments it does the same to the making of an env.
 *
 * Only under AddressSanitizer is each allocation from an arena one that can fail. */
#include "base/table.h"
#include "exercise.h"
#include "onnx/reader/tensor_file.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    bool armed, failed;
    size_t countdown;
    size_t blocks, pages; /* that are held */
} meter;

static bool fails(void) {
    if (!meter.armed || meter.countdown-- != 0) return false;
    errno = ENOMEM;
    return meter.failed = true;
}

int __real_posix_memalign(void **block, size_t alignment, size_t size);
void __real_free(void *block);
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *at, size_t size);

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    int error = fails() ? ENOMEM : __real_posix_memalign(block, alignment, size);
    meter.blocks += error == 0;
    return error;
}

void __wrap_free(void *block) {
    meter.blocks -= block != NULL;
    __real_free(block);
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    at = fails() ? MAP_FAILED : __real_mmap(at, size, protection, flags, fd, offset);
    if (at != MAP_FAILED) meter.pages += graft_ceil_div(size, (size_t)getpagesize());
    return at;
}

int __wrap_munmap(void *at, size_t size) {
    meter.pages -= graft_ceil_div(size, (size_t)getpagesize());
    return __real_munmap(at, size);
}

typedef struct trial {
    const char *stage, *seed_path, *compiled_path;
    size_t nth;
    const fuzz_field *seed;
    graft_env *env;
    graft_model *model;
    uint64_t results; /* a digest of them; 0 until a run has succeeded */
    graft_error error;
} trial;

static void insist(const trial *t, bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "%s: %s, with allocation %zu failing: %s (last message: %s)\n", t->seed_path,
            t->stage, t->nth, complaint, t->error.message);
    _exit(1);
}

static graft_status make_env(trial *t) {
    graft_env *env = NULL;
    graft_status status = graft_env_create(&env, &t->error);
    if (status == GRAFT_OK) status = graft_env_set(env, "precision", "bf16", &t->error);
    graft_env_free(env);
    return status;
}

static graft_status open_file(trial *t, const char *path) {
    graft_model *model;
    graft_status status = graft_model_open(t->env, path, &model, &t->error);
    insist(t, (status == GRAFT_OK) == (model != NULL), "the status and the model disagree");
    graft_model_free(model);
    return status;
}

static graft_status open_source(trial *t) { return open_file(t, t->seed_path); }
static graft_status open_compiled(trial *t) { return open_file(t, t->compiled_path); }

static graft_status compile(trial *t) {
    unlink(t->compiled_path);
    graft_status status = graft_compile(t->env, t->seed_path, t->compiled_path, &t->error);
    insist(t, (status == GRAFT_OK) == !access(t->compiled_path, F_OK), "a part of a file is left");
    return status;
}

static void check_results(trial *t, graft_ctx *cx, const graft_runner *runner) {
    uint64_t digest = 1;
    graft_buffer bytes = {0};
    for (size_t i = 0, size; i < graft_model_output_count(t->model); i++) {
        graft_onnx_encode_value(cx, NULL, graft_runner_output(runner, i), &bytes, &size);
        digest = graft_hash(bytes.data, size, digest);
    }
    graft_buffer_free(&bytes);
    insist(t, !t->results || digest == t->results, "the results have changed");
    t->results = digest;
}

static graft_status run(trial *t) {
    fuzz f = FUZZ_START(0);
    graft_runner *runner;
    GRAFT_TRY(graft_runner_create(t->model, &runner, &t->error));
    bool armed = meter.armed;
    meter.armed = false;
    fuzz_feed(&f, t->model, runner, t->seed, 0);
    meter.armed = armed;
    graft_status status = graft_runner_run(runner, &t->error);
    meter.armed = false;
    if (status == GRAFT_NO_MEMORY)
        insist(t, graft_runner_run(runner, &t->error) == GRAFT_OK, "the next run fails too");
    if (graft_runner_output(runner, 0)) check_results(t, f.cx, runner);
    graft_runner_free(runner);
    graft_ctx_release(f.cx);
    return status;
}

/* Gives the number of allocations. */
static size_t starve(trial *t, const char *name, graft_status (*stage)(trial *)) {
    t->stage = name;
    t->nth = SIZE_MAX;
    insist(t, stage(t) == GRAFT_OK, "it fails even with all the memory that it asks for");
    for (t->nth = 0;; t->nth++) {
        size_t blocks = meter.blocks, pages = meter.pages;
        meter.countdown = t->nth;
        meter.failed = false;
        meter.armed = true;
        *t->error.message = '\0';
        graft_status status = stage(t);
        meter.armed = false;
        fuzz_succeeded(status, &t->error);
        insist(t, status == (meter.failed ? GRAFT_NO_MEMORY : GRAFT_OK), "the status is wrong");
        insist(t, blocks == meter.blocks && pages == meter.pages, "memory has leaked");
        if (!meter.failed) return t->nth;
    }
}

static size_t starve_runs(trial *t, const char *name) {
    insist(t, !graft_model_open(t->env, t->seed_path, &t->model, &t->error), "it does not open");
    t->results = 0;
    size_t count = starve(t, name, run);
    graft_model_free(t->model);
    return count;
}

static void starve_seed(trial *t) {
    fuzz f = FUZZ_START(0);
    graft_mapping file;
    insist(t, graft_map_file(f.cx, t->seed_path, &file) == GRAFT_OK, "it cannot be read");
    t->seed = fuzz_parse(&f, (graft_string){(const char *)file.data, file.size}, FUZZ_MODEL);
    t->env = fuzz_configure(t->seed, false);
    size_t count = starve(t, "open at -O0", open_source);
    count += starve_runs(t, "run at -O0");
    t->env = fuzz_configure(t->seed, true);
    count += starve(t, "compile", compile); /* which opens it first */
    count += starve(t, "open the compiled model", open_compiled);
    count += starve_runs(t, "run");
    printf("%s: %zu allocations failed cleanly\n", t->seed_path, count);
    graft_unmap(&file);
    graft_ctx_release(f.cx);
}

int main(int argc, char **argv) {
    if (argc == 1) starve(&(trial){.seed_path = "no model"}, "make an env", make_env);
    for (int i = 2; i < argc; i++)
        starve_seed(&(trial){"start", argv[i], argv[1], .nth = SIZE_MAX});
    return 0;
}
