/* What graft.h promises of a runner: ownership, bound outputs, plans and memory. */
#include "api/model.h"
#include "api/tools.h"
#include "passes/passes.h"
#include "support/notation.h"
#include "support/sketch.h"
#include "support/unit.h"
#include <string.h>

typedef struct fixture {
    graft_ctx cx;
    graft_message bytes;
    graft_model *model;
    graft_runner *runner;
    graft_error error;
    graft_observer observer;
    size_t segments, steps; /* of the latest run */
    const void *plan;       /* its last one */
} fixture;

static void count_segment(void *user, const graft_segment_view *segment) {
    fixture *f = user;
    f->segments++;
    f->steps += segment->n_steps;
    f->plan = segment;
}

static int set_up(void **state) {
    fixture *f = *state = test_calloc(1, sizeof *f);
    f->cx.options = &graft_default_options;
    f->observer = (graft_observer){.segment = count_segment, .user = f};
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    graft_runner_free(f->runner);
    graft_model_free(f->model);
    graft_buffer_free(&f->bytes.buffer);
    graft_ctx_release(&f->cx);
    test_free(f);
    return 0;
}

static fixture *open_with(void **state, const char *option, const char *value, const char *sketch) {
    fixture *f = *state;
    graft_env *env;
    f->bytes = graft_sketch(&f->cx, sketch);
    assert_int_equal(graft_env_create(&env, NULL), GRAFT_OK);
    assert_int_equal(graft_env_set(env, "threads", "1", NULL), GRAFT_OK);
    assert_int_equal(graft_env_set(env, option, value, NULL), GRAFT_OK);
    graft_model_open_memory(env, f->bytes.buffer.data, f->bytes.size, &f->model, &f->error);
    graft_env_free(env);
    assert_string_equal(f->error.message, "");
    assert_int_equal(graft_runner_create(f->model, &f->runner, NULL), GRAFT_OK);
    graft_runner_observe(f->runner, &f->observer);
    return f;
}

static fixture *open_sketch(void **state, const char *sketch) {
    return open_with(state, "optimize", "1", sketch);
}

static graft_tensor *value(fixture *f, const char *text) {
    return &graft_parse_values(&f->cx, text).at->tensor;
}

static void give(fixture *f, const char *name, const graft_tensor *tensor) {
    assert_int_equal(graft_runner_set_input(f->runner, name, tensor, NULL), GRAFT_OK);
}

static void run(fixture *f) {
    f->segments = f->steps = 0;
    if (graft_runner_run(f->runner, &f->error) != GRAFT_OK) fail_msg("%s", f->error.message);
}

static void expect_output(fixture *f, size_t index, const char *text) {
    const graft_tensor *got = graft_runner_output(f->runner, index), *want = value(f, text);
    assert_int_equal(got->dtype, want->dtype);
    assert_string_equal(graft_shape_text(&got->shape).text, graft_shape_text(&want->shape).text);
    if (graft_tensor_bytes(want))
        assert_memory_equal(got->data, want->data, graft_tensor_bytes(want));
}

static void expect_error(fixture *f, graft_status status, const char *text) {
    assert_int_equal(status, GRAFT_INVALID);
    if (!strstr(f->error.message, text)) fail_msg("%s", f->error.message);
}

static void wrong_inputs_are_named(void **state) {
    fixture *f =
        open_with(state, "input_shape", "x:-1,2", "input x f32[1,1] *\ny = Relu(x)\noutput y");
    graft_runner *r = f->runner;
    expect_error(f, graft_runner_run(r, &f->error), "input 'x' is missing: expected float32[?,2]");
    assert_null(graft_runner_output(r, 0));
    expect_error(f, graft_runner_set_input(r, "z", value(f, "f32[1,2] *"), &f->error),
                 "no input 'z'; its inputs are 'x'");
    expect_error(f, graft_runner_set_input(r, "x", value(f, "f64[1,2] *"), &f->error),
                 "input 'x': expected float32, got float64");
    expect_error(f, graft_runner_set_input(r, "x", value(f, "f32[2,3] *"), &f->error),
                 "input 'x': expected the shape [?,2], got [2,3]");
    expect_error(
        f, graft_runner_set_input(r, "x", &(graft_tensor){GRAFT_F32, {2, {1, 2}}, NULL}, &f->error),
        "its data is NULL");
    give(f, "x", &(graft_tensor){GRAFT_F32, {2, {0, 2}}, NULL});
    run(f);
    expect_output(f, 0, "f32[0,2]");
}

static void inputs_are_read_where_they_lie_and_never_written(void **state) {
    fixture *f = open_sketch(
        state, "input x f32[1] *\na = Neg(x)\ny = Relu(a)\nz = Identity(x)\noutput y\noutput z");
    graft_tensor *x = value(f, "f32[2] 1 -2");
    give(f, "x", x);
    ((float *)x->data)[0] = -5;
    run(f);
    assert_memory_equal(x->data, ((float[]){-5, -2}), 2 * sizeof(float));
    memset(x->data, 0, 2 * sizeof(float));
    expect_output(f, 0, "f32[2] 5 2");
    expect_output(f, 1, "f32[2] -5 -2");
}

static void only_what_the_selected_outputs_need_is_computed(void **state) {
    fixture *f = open_sketch(state, "input x f32[1] *\na = Neg(x)\nwhere = NonZero(a)\n"
                                    "y = Softmax(a)\noutput where\noutput y\noutput x");
    float buffer[2] = {7, 7};
    give(f, "x", value(f, "f32[2] 0 0"));
    run(f);
    size_t all_steps = f->steps;
    assert_int_equal(graft_runner_bind_output(f->runner, 1, buffer, sizeof buffer, NULL), GRAFT_OK);
    for (size_t turn = 0; turn < 6; turn++) {
        size_t index = turn % 3;
        assert_int_equal(graft_runner_select_outputs(f->runner, &index, 1, NULL), GRAFT_OK);
        run(f);
        assert_true(f->steps < all_steps);
        assert_true(buffer[0] == (turn ? 0.5F : 7));
        expect_output(f, index,
                      (const char *[]){"i64[1,0]", "f32[2] 0.5 0.5", "f32[2] 0 0"}[index]);
        assert_null(graft_runner_output(f->runner, (index + 1) % 3));
    }
    expect_error(f, graft_runner_select_outputs(f->runner, (size_t[]){3}, 1, &f->error),
                 "no output 3");
    assert_int_equal(graft_runner_select_outputs(f->runner, NULL, 0, NULL), GRAFT_OK);
    run(f);
    assert_int_equal(f->steps, all_steps);
}

static void a_flag_ends_runs_until_it_is_cleared(void **state) {
    fixture *f = open_sketch(state, "input x f32[1] *\noutput x");
    graft_flag *flag;
    assert_int_equal(graft_flag_create(&flag, NULL), GRAFT_OK);
    give(f, "x", value(f, "f32[1] 3"));
    graft_runner_watch(f->runner, flag);
    graft_flag_set(flag, true);
    for (int i = 0; i < 2; i++)
        assert_int_equal(graft_runner_run(f->runner, NULL), GRAFT_CANCELLED);
    graft_flag_set(flag, false);
    run(f);
    graft_flag_free(flag);
}

static void models_can_share_a_pool_and_close_in_any_order(void **state) {
    fixture *f = open_sketch(state, "input x f32[1] *\noutput x");
    graft_env *env;
    graft_model *models[3];
    assert_int_equal(graft_env_create(&env, NULL), GRAFT_OK);
    assert_int_equal(graft_env_set(env, "share_threads", "1", NULL), GRAFT_OK);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(graft_env_set(env, "threads", i < 2 ? "2" : "3", NULL), GRAFT_OK);
        assert_int_equal(
            graft_model_open_memory(env, f->bytes.buffer.data, f->bytes.size, &models[i], NULL),
            GRAFT_OK);
    }
    assert_ptr_equal(models[0]->pool, models[1]->pool);
    assert_ptr_not_equal(models[0]->pool, models[2]->pool);
    for (int i = 0; i < 3; i++) graft_model_free(models[i]);
    graft_env_free(env);
}

static void outputs_may_come_back_as_inputs(void **state) {
    fixture *f = open_sketch(
        state, "input a i64[1] *\ninput b i64[1] *\n"
               "longer = Concat(b,a) axis=0\nsame = Identity(a)\noutput longer\noutput same");
    give(f, "a", value(f, "i64[1] 1"));
    give(f, "b", value(f, "i64[1] 2"));
    for (int i = 0; i < 3; i++) {
        run(f);
        give(f, "a", graft_runner_output(f->runner, 0));
        give(f, "b", graft_runner_output(f->runner, 1));
    }
    expect_output(f, 0, "i64[5] 2 1 1 2 1");
    expect_output(f, 1, "i64[3] 1 2 1");
}

static void a_bound_output_lands_in_its_buffer(void **state) {
    fixture *f =
        open_sketch(state, "input x f32[1] *\ny = Neg(x)\nn = NonZero(x)\noutput y\noutput n");
    _Alignas(8) float y[3];
    int64_t n[2];
    graft_runner_bind_output(f->runner, 0, y, sizeof y, NULL);
    graft_runner_bind_output(f->runner, 1, n, sizeof n, NULL);
    give(f, "x", value(f, "f32[2] 3 4"));
    run(f);
    assert_ptr_equal(graft_runner_output(f->runner, 0)->data, y);
    assert_memory_equal(y, ((float[]){-3, -4}), 2 * sizeof(float));
    assert_memory_equal(n, ((int64_t[]){0, 1}), sizeof n);

    give(f, "x", value(f, "f32[4] 1 0 0 0"));
    expect_error(f, graft_runner_run(f->runner, &f->error),
                 "output 0 ('y') needs 16 bytes, but the buffer bound to it holds 12");
    graft_runner_bind_output(f->runner, 0, NULL, 0, NULL);
    run(f);
    expect_output(f, 1, "i64[1,1] 0");
    expect_error(f, graft_runner_bind_output(f->runner, 2, y, sizeof y, &f->error),
                 "there is no output 2");
}

static void an_output_may_be_bound_over_an_input_that_is_read_later(void **state) {
    fixture *f = open_sketch(state, "input x f32[1] *\nz = Neg(x)\ny = Concat(x,x) axis=0\nw = "
                                    "Identity(x)\noutput z\noutput y\noutput w");
    _Alignas(8) float memory[2] = {1, 2};
    give(f, "x", &(graft_tensor){GRAFT_F32, {1, {2}}, memory});
    graft_runner_bind_output(f->runner, 0, memory, sizeof memory, NULL);
    run(f);
    assert_memory_equal(memory, ((float[]){-1, -2}), sizeof memory);
    expect_output(f, 1, "f32[4] 1 2 1 2");
    expect_output(f, 2, "f32[2] 1 2");
}

static void an_initializer_can_be_overridden_and_restored(void **state) {
    fixture *f = open_sketch(
        state, "input x f32[1] *\ndefault b f32[1] 10\nc = Neg(b)\ny = Add(x,c)\noutput y");
    assert_int_equal(graft_model_input_count(f->model), 1);
    give(f, "x", value(f, "f32[2] 1 2"));
    run(f);
    expect_output(f, 0, "f32[2] -9 -8");
    give(f, "x", graft_runner_output(f->runner, 0));
    give(f, "b", value(f, "f32[2] 1 3"));
    run(f);
    expect_output(f, 0, "f32[2] -10 -11");
    give(f, "x", value(f, "f32[1] 0"));
    give(f, "b", NULL);
    run(f);
    expect_output(f, 0, "f32[1] -10");
}

static void a_plan_is_keyed_by_the_values_that_shapes_come_from(void **state) {
    fixture *f = open_sketch(
        state,
        "input x f32[1] *\ninput rows i64[1] *\nconst rest i64[1] -1\n"
        "shape = Concat(rows,rest) axis=0\nm = Reshape(x,shape)\ny = Transpose(m)\noutput y");
    give(f, "x", value(f, "f32[6] 1 2 3 4 5 6"));
    give(f, "rows", value(f, "i64[1] 2"));
    run(f);
    const void *first = f->plan;
    expect_output(f, 0, "f32[3,2] 1 4 2 5 3 6");
    assert_int_equal(f->segments, 1);
    assert_int_equal(f->steps, 1);
    give(f, "rows", value(f, "i64[1] 3"));
    run(f);
    expect_output(f, 0, "f32[2,3] 1 3 5 2 4 6");
    give(f, "rows", value(f, "i64[1] 4"));
    expect_error(f, graft_runner_run(f->runner, &f->error), "(Reshape)");
    give(f, "rows", value(f, "i64[1] 2"));
    run(f);
    assert_ptr_equal(f->plan, first);
}

static void a_shape_that_depends_on_data_ends_a_segment(void **state) {
    fixture *f = open_sketch(
        state, "input x f32[1] *\na = Neg(x)\nn = NonZero(x)\ny = Gather(a,n)\noutput y");
    give(f, "x", value(f, "f32[4] 0 2 0 4"));
    run(f);
    expect_output(f, 0, "f32[1,2] -2 -4");
    assert_int_equal(f->segments, 2);
    give(f, "x", value(f, "f32[4] 0 0 0 0"));
    run(f);
    expect_output(f, 0, "f32[1,0]");
}

static void memory_stays_level_and_trim_gives_it_back(void **state) {
    fixture *f = open_sketch(
        state, "input x f32[1,1] *\nt = Transpose(x)\np = MatMul(x,t)\ny = Softmax(p)\noutput y");
    graft_tensor *x = value(f, "f32[64,8] *");
    give(f, "x", x);
    run(f);
    graft_runner_trim(f->runner);
    size_t idle = f->model->heap.used, early = 0;
    for (unsigned i = 0, seed = 1; i < 10000; i++) {
        seed = seed * 1103515245 + 12345;
        x->shape = GRAFT_SHAPE(1 + (seed >> 16) % 64, 1 + (seed >> 24) % 8);
        give(f, "x", x);
        run(f);
        if (i < 1000) early = GRAFT_MAX(early, f->model->heap.used);
        assert_in_range(f->model->heap.used, idle + 1, early + early / 8);
    }
    graft_runner_trim(f->runner);
    assert_int_equal(f->model->heap.used, idle);
    assert_null(graft_runner_output(f->runner, 0));
}

static void trimming_does_not_replay_a_random_stream(void **state) {
    fixture *f = open_with(state, "seed", "7", "y = RandomUniform() shape=[4]\noutput y");
    float first[4];
    run(f);
    memcpy(first, graft_runner_output(f->runner, 0)->data, sizeof first);
    graft_runner_trim(f->runner);
    run(f);
    assert_memory_not_equal(first, graft_runner_output(f->runner, 0)->data, sizeof first);
}

static void listed_shapes_are_planned_before_the_first_run(void **state) {
    fixture *f =
        open_with(state, "prepare_shapes", "x:3|x:5", "input x f32[1] *\ny = Neg(x)\noutput y");
    size_t ready = f->model->heap.used;
    give(f, "x", value(f, "f32[3] 1 2 3"));
    run(f);
    assert_int_equal(f->model->heap.used, ready);
    give(f, "x", value(f, "f32[1] 1"));
    run(f);
    expect_output(f, 0, "f32[1] -1");
    assert_true(f->model->heap.used > ready);
}

/* A compiled file can hold such a node. */
static void inputs_past_the_ports_are_ignored_if_omitted_and_else_refused(void **state) {
    fixture *f = open_sketch(
        state, "input x f32[1] *\nconst c f32[1] 2\ns = Add(x,c)\ny = Optional(s)\noutput y");
    graft_module *module = f->model->module;
    graft_ctx cx = {0};
    graft_model_context(f->model, module->cx = &cx);
    graft_set_input(module->main->last, 40, NULL);
    assert_int_equal(graft_make_ready(module), GRAFT_OK);
    graft_runner_free(f->runner);
    assert_int_equal(graft_runner_create(f->model, &f->runner, NULL), GRAFT_OK);
    give(f, "x", value(f, "f32[1] 1"));
    run(f);
    assert_int_equal(graft_tensor_count(graft_runner_output(f->runner, 0)), 1);
    graft_set_input(module->main->last, 40, graft_input(module->main->first, 1));
    assert_int_equal(graft_make_ready(module), GRAFT_INVALID);
    assert_non_null(strstr(cx.error.message, "takes at most 1"));
    graft_ctx_release(&cx);
    module->cx = NULL;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(wrong_inputs_are_named),
        TEST(inputs_are_read_where_they_lie_and_never_written),
        TEST(only_what_the_selected_outputs_need_is_computed),
        TEST(a_flag_ends_runs_until_it_is_cleared),
        TEST(models_can_share_a_pool_and_close_in_any_order),
        TEST(outputs_may_come_back_as_inputs),
        TEST(a_bound_output_lands_in_its_buffer),
        TEST(an_output_may_be_bound_over_an_input_that_is_read_later),
        TEST(an_initializer_can_be_overridden_and_restored),
        TEST(a_plan_is_keyed_by_the_values_that_shapes_come_from),
        TEST(a_shape_that_depends_on_data_ends_a_segment),
        TEST(memory_stays_level_and_trim_gives_it_back),
        TEST(trimming_does_not_replay_a_random_stream),
        TEST(listed_shapes_are_planned_before_the_first_run),
        TEST(inputs_past_the_ports_are_ignored_if_omitted_and_else_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
