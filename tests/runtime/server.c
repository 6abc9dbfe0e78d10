/* What graft promises a process that it shares: threads, forks, and the caller's state left alone.
 * `make test` also runs this program under ThreadSanitizer. */
#include "api/tools.h"
#include "support/sketch.h"
#include "support/unit.h"
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CHANNELS = 32, SIDE = 24, PIXELS = SIDE * SIDE, ELEMENTS = CHANNELS * PIXELS, THREADS = 8 };

/* Large enough that each step uses the pool. Folding makes the weights. */
static const char network[] = "input x f32[1,1,1,1] *\n"
                              "const zero f32[] 0\n"
                              "const one f32[] 1\n"
                              "const count f32[] 9216\n"
                              "const filter_shape i64[4] 32 32 3 3\n"
                              "const rows i64[3] 1 32 -1\n"
                              "ramp = Range(zero,count,one)\n"
                              "wave = Sin(ramp)\n"
                              "filter = Reshape(wave,filter_shape)\n"
                              "weight = Reshape(wave,rows)\n"
                              "features = Conv(x,filter) pads=[1,1,1,1]\n"
                              "active = Tanh(features)\n"
                              "flat = Reshape(active,rows)\n"
                              "tokens = Transpose(flat) perm=[0,2,1]\n"
                              "wide = MatMul(tokens,weight)\n"
                              "shares = Softmax(wide)\n"
                              "keys = Transpose(weight) perm=[0,2,1]\n"
                              "y = MatMul(shares,keys)\n"
                              "output y";

typedef struct fixture {
    graft_ctx cx;
    graft_message bytes;
    graft_model *model; /* on three threads */
    float input[ELEMENTS];
    float expected[ELEMENTS]; /* from one thread */
} fixture;

static graft_model *open_on(const fixture *f, const char *threads) {
    graft_env *env = NULL;
    graft_model *model = NULL;
    if (graft_env_create(&env, NULL) == GRAFT_OK &&
        graft_env_set(env, "threads", threads, NULL) == GRAFT_OK)
        graft_model_open_memory(env, f->bytes.buffer.data, f->bytes.size, &model, NULL);
    graft_env_free(env);
    return model;
}

static graft_runner *runner_on(fixture *f, const graft_model *model) {
    graft_tensor x = {GRAFT_F32, {4, {1, CHANNELS, SIDE, SIDE}}, f->input};
    graft_runner *runner = NULL;
    if (model && graft_runner_create(model, &runner, NULL) == GRAFT_OK)
        graft_runner_set_input(runner, "x", &x, NULL);
    return runner;
}

static bool has_right_bits(const fixture *f, const graft_runner *runner) {
    const void *expected = f->expected;
    return memcmp(graft_runner_output(runner, 0)->data, expected, sizeof f->expected) == 0;
}

/* cmocka's assertions serve the main thread alone, so other threads and processes report. */
static bool runs_right(fixture *f, const graft_model *model, int times) {
    graft_runner *runner = runner_on(f, model);
    bool right = runner != NULL;
    while (right && times-- > 0)
        right = graft_runner_run(runner, NULL) == GRAFT_OK && has_right_bits(f, runner);
    graft_runner_free(runner);
    return right;
}

static int set_up(void **state) {
    fixture *f = *state = test_calloc(1, sizeof *f);
    f->cx.options = &graft_default_options;
    f->bytes = graft_sketch(&f->cx, network);
    for (int i = 0; i < ELEMENTS; i++) f->input[i] = sinf((float)i * (float)i) / 8;
    graft_model *alone = open_on(f, "1");
    graft_runner *runner = runner_on(f, alone);
    assert_non_null(runner);
    assert_int_equal(graft_runner_run(runner, NULL), GRAFT_OK);
    assert_int_equal(graft_tensor_count(graft_runner_output(runner, 0)), ELEMENTS);
    memcpy(f->expected, graft_runner_output(runner, 0)->data, sizeof f->expected);
    assert_true(f->expected[0] != f->expected[CHANNELS]);
    graft_runner_free(runner);
    graft_model_free(alone);
    f->model = open_on(f, "3");
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    graft_model_free(f->model);
    graft_buffer_free(&f->bytes.buffer);
    graft_ctx_release(&f->cx);
    test_free(f);
    return 0;
}

static void *run_shared_model(void *arg) {
    fixture *f = arg;
    return runs_right(f, f->model, 5) ? f : NULL;
}

static void *run_own_model(void *arg) {
    graft_model *model = open_on(arg, "2");
    bool right = runs_right(arg, model, 1);
    graft_model_free(model);
    return right ? arg : NULL;
}

static pthread_t start(void *(*task)(void *), void *arg) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, task, arg), 0);
    return thread;
}

static void *finish(pthread_t thread) {
    void *result = NULL;
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

static void on_many_threads(void *(*task)(void *), fixture *f) {
    pthread_t threads[THREADS];
    int right = 0;
    for (int i = 0; i < THREADS; i++) threads[i] = start(task, f);
    for (int i = 0; i < THREADS; i++) right += finish(threads[i]) != NULL;
    assert_int_equal(right, THREADS);
}

static void runners_on_one_model_give_the_bits_of_one_thread(void **state) {
    on_many_threads(run_shared_model, *state);
}

static void models_open_on_many_threads_at_once(void **state) {
    on_many_threads(run_own_model, *state);
}

static void *run_until_it_fails(void *runner) {
    graft_status status;
    while ((status = graft_runner_run(runner, NULL)) == GRAFT_OK) continue;
    return status == GRAFT_CANCELLED ? runner : NULL;
}

static void another_thread_cancels_a_run_and_the_runner_goes_on(void **state) {
    fixture *f = *state;
    graft_runner *runner = runner_on(f, f->model);
    pthread_t thread = start(run_until_it_fails, runner);
    void *result = NULL;
    while (pthread_tryjoin_np(thread, &result) != 0) {
        graft_runner_cancel(runner);
        usleep(100);
    }
    assert_non_null(result);
    assert_int_equal(graft_runner_run(runner, NULL), GRAFT_OK);
    assert_true(has_right_bits(f, runner));
    graft_runner_free(runner);
}

static void a_forked_child_runs(void **state) {
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer cannot follow a child that starts threads */
#endif
    fixture *f = *state;
    assert_true(runs_right(f, f->model, 1));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool right = runs_right(f, f->model, 2);
        graft_model_free(f->model);
        _exit(!right);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(runs_right(f, f->model, 1));
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Two workers that were left to spin would use tens of milliseconds. */
static void an_idle_model_uses_no_cpu(void **state) {
    fixture *f = *state;
    assert_true(runs_right(f, f->model, 2));
    double before = cpu_seconds();
    usleep(200000);
    assert_true(cpu_seconds() - before < 0.01);
}

static void the_floating_point_mode_changes_nothing_and_is_kept(void **state) {
    fixture *f = *state;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INEXACT | FE_UNDERFLOW); /* traps, where the processor has them */
    int traps = fegetexcept();
    graft_model *model = open_on(f, "3");
    bool right = runs_right(f, model, 1);
    graft_model_free(model);
    bool kept = fegetexcept() == traps && !fetestexcept(FE_ALL_EXCEPT);
    fedisableexcept(FE_ALL_EXCEPT);
    volatile float one = 1, tiny = 1e-30F;
    volatile bool rounds_up = one + tiny > one;
    fesetenv(FE_DFL_ENV);
    assert_true(right && kept && rounds_up);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(runners_on_one_model_give_the_bits_of_one_thread),
        TEST(models_open_on_many_threads_at_once),
        TEST(another_thread_cancels_a_run_and_the_runner_goes_on),
        TEST(a_forked_child_runs),
        TEST(an_idle_model_uses_no_cpu),
        TEST(the_floating_point_mode_changes_nothing_and_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
