#include "support/cases.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "base/tensor.h"
#include "onnx/reader/fields.h"
#include "support/notation.h"
#include "support/seeds.h"
#include "support/sketch.h"
#include "support/unit.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum feeding { FIXED, OPEN, WEIGHTS } feeding;
static const char *const feeding_names[] = {"-O0", "open dimensions", "initializers"};

typedef struct trial {
    const char *op;
    const graft_case *row;
    graft_ctx *cx;
    graft_written_list inputs, outputs;
    const char *error; /* that is expected, or NULL */
    feeding feed;
} trial;

static const char *port_name(graft_ctx *cx, char side, graft_written_list values, size_t i) {
    if (values.at[i].tensor.dtype == GRAFT_UNDEFINED) return "";
    return graft_arena_printf(cx, &cx->scratch, "%c%zu", side, i);
}

static bool is_fed(const trial *t, size_t i) {
    graft_dtype dtype = t->inputs.at[i].tensor.dtype;
    return dtype && (t->feed != WEIGHTS || i == 0 || graft_dtype_in(dtype, GRAFT_CONTAINER));
}

static void put_ports(const trial *t, graft_message *graph, graft_message *node) {
    graft_message info = {.cx = t->cx};
    for (size_t i = 0; i < t->inputs.len; i++) {
        const char *name = port_name(t->cx, 'x', t->inputs, i);
        graft_put_text(node, NODE_INPUT, name);
        if (is_fed(t, i)) {
            graft_put_text(&info, INFO_NAME, name);
            graft_put_type(&info, INFO_TYPE, &t->inputs.at[i].tensor, t->feed == OPEN);
            graft_put_message(graph, GRAPH_INPUT, &info);
        } else if (*name) {
            graft_put_tensor(graph, GRAPH_INITIALIZER, name, &t->inputs.at[i].tensor);
        }
    }
    for (size_t i = 0; i < t->outputs.len; i++) {
        const char *name = port_name(t->cx, 'y', t->outputs, i);
        graft_put_text(node, NODE_OUTPUT, name);
        if (!*name) continue;
        graft_put_text(&info, INFO_NAME, name);
        graft_put_message(graph, GRAPH_OUTPUT, &info);
    }
}

static graft_message build_model(const trial *t) {
    graft_message model = {.cx = t->cx}, graph = model, node = model, opset = model;
    const char *colons = strstr(t->op, "::");
    size_t domain_len = colons ? (size_t)(colons - t->op) : 0;
    put_ports(t, &graph, &node);
    graft_put_text(&node, NODE_OP_TYPE, colons ? colons + 2 : t->op);
    graft_put_bytes(&node, NODE_DOMAIN, t->op, domain_len);
    graft_parse_attrs(&node, t->row->attrs);
    graft_put_message(&graph, GRAPH_NODE, &node);
    graft_put_bytes(&opset, OPSET_DOMAIN, t->op, domain_len);
    graft_put_int(&opset, OPSET_VERSION, t->row->opset);
    graft_put_int(&model, MODEL_IR_VERSION, 10);
    graft_put_message(&model, MODEL_GRAPH, &graph);
    graft_put_message(&model, MODEL_OPSET, &opset);
    return model;
}

static bool is_close(graft_dtype dtype, double got, double want) {
    if (!isfinite(want)) return isnan(want) ? isnan(got) : got == want;
    if (!graft_dtype_in(dtype, GRAFT_FLOAT)) return got == want;
    double relative = dtype == GRAFT_BF16 ? 0x1p-6 : dtype == GRAFT_F16 ? 0x1p-9 : 1e-4;
    return fabs(got - want) <= 1e-5 + relative * fabs(want);
}

static graft_status compare_element(graft_ctx *cx, const graft_tensor *got,
                                    const graft_tensor *want, size_t i) {
    if (want->dtype == GRAFT_STRING) {
        graft_string a = ((graft_string *)got->data)[i], b = ((graft_string *)want->data)[i];
        GRAFT_REQUIRE(cx, a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0),
                      "element %zu is '%.*s', not '%s'", i, (int)a.len, a.data, b.data);
    } else if (graft_dtype_is_float(want->dtype)) {
        double a = graft_load(got, i), b = graft_load(want, i);
        GRAFT_REQUIRE(cx, is_close(want->dtype, a, b), "element %zu is %.9g, not %.9g", i, a, b);
    } else {
        long long a = graft_load_int(got, i), b = graft_load_int(want, i);
        GRAFT_REQUIRE(cx, a == b, "element %zu is %lld, not %lld", i, a, b);
    }
    return GRAFT_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static graft_status compare(graft_ctx *cx, const graft_tensor *got, graft_written expected) {
    const graft_tensor *want = &expected.tensor;
    GRAFT_REQUIRE(cx, got->dtype == want->dtype && graft_shape_equal(&got->shape, &want->shape),
                  "is %s%s, not %s%s", graft_dtype_name(got->dtype),
                  graft_shape_text(&got->shape).text, graft_dtype_name(want->dtype),
                  graft_shape_text(&want->shape).text);
    graft_tensor a = graft_as_reals(got), b = graft_as_reals(want);
    for (size_t i = 0; !expected.any && i < graft_tensor_count(&b); i++)
        GRAFT_TRY(graft_dtype_in(b.dtype, GRAFT_CONTAINER)
                      ? compare(cx, graft_items(&a)[i], (graft_written){*graft_items(&b)[i], false})
                      : compare_element(cx, &a, &b, i));
    return GRAFT_OK;
}

typedef struct session {
    graft_env *env;
    graft_model *model;
    graft_runner *runner;
    graft_error error;
} session;

static graft_status run(const trial *t, const char *isa, const graft_message *file, session *s) {
    GRAFT_TRY(graft_env_create(&s->env, &s->error));
    GRAFT_TRY(graft_env_set(s->env, "threads", "1", &s->error));
    GRAFT_TRY(graft_env_set(s->env, "isa", isa, &s->error));
    GRAFT_TRY(graft_env_set(s->env, "optimize", t->feed == FIXED ? "0" : "1", &s->error));
    GRAFT_TRY(graft_model_open_memory(s->env, file->buffer.data, file->size, &s->model, &s->error));
    GRAFT_TRY(graft_runner_create(s->model, &s->runner, &s->error));
    for (size_t i = 0; i < t->inputs.len; i++)
        if (is_fed(t, i))
            GRAFT_TRY(graft_runner_set_input(s->runner, port_name(t->cx, 'x', t->inputs, i),
                                             &t->inputs.at[i].tensor, &s->error));
    return graft_runner_run(s->runner, &s->error);
}

static graft_status judge(const trial *t, graft_status status, const session *s) {
    graft_ctx *cx = t->cx;
    GRAFT_REQUIRE(cx, status == GRAFT_OK || (t->error && strstr(s->error.message, t->error)),
                  "failed with: %s", s->error.message);
    GRAFT_REQUIRE(cx, status != GRAFT_OK || !t->error, "ran, but should fail with: %s", t->error);
    for (size_t i = 0, given = 0; !t->error && i < t->outputs.len; i++)
        if (t->outputs.at[i].tensor.dtype != GRAFT_UNDEFINED &&
            compare(cx, graft_runner_output(s->runner, given++), t->outputs.at[i]) != GRAFT_OK)
            return graft_annotate(cx, "output %zu", i);
    return GRAFT_OK;
}

static void leave_seed(const trial *t, graft_message *file) {
    for (size_t i = 0; i < t->inputs.len; i++)
        if (is_fed(t, i))
            graft_seed_add_input(file, port_name(t->cx, 'x', t->inputs, i),
                                 &t->inputs.at[i].tensor);
    graft_seed_save(file);
}

static graft_status attempt(trial *t, const char *isa, feeding feed) {
    t->feed = feed;
    graft_message file = build_model(t);
    session s = {0};
    if (t->cx->status == GRAFT_OK) judge(t, run(t, isa, &file, &s), &s);
    graft_runner_free(s.runner);
    graft_model_free(s.model);
    graft_env_free(s.env);
    if (strcmp(isa, "scalar") == 0 && feed != FIXED) leave_seed(t, &file);
    graft_buffer_free(&file.buffer);
    return graft_annotate(t->cx, "%s, %s", isa, feeding_names[feed]);
}

static graft_status parse_expected(trial *t) {
    const char *text = t->row->expected, *colon = strstr(text, ": ");
    if (strncmp(text, "error", 5) != 0 || !colon) {
        t->outputs = graft_parse_values(t->cx, text);
        return t->cx->status;
    }
    t->error = colon + 2;
    for (long count = text[5] == '(' ? strtol(text + 6, NULL, 10) : 1; count > 0; count--)
        GRAFT_TRY(GRAFT_PUSH(t->cx, &t->cx->scratch, t->outputs,
                             (graft_written){.tensor.dtype = GRAFT_F32}));
    return GRAFT_OK;
}

static graft_status try_everywhere(trial *t) {
    t->inputs = graft_parse_values(t->cx, t->row->inputs);
    GRAFT_TRY(parse_expected(t));
    GRAFT_TRY(attempt(t, "scalar", FIXED));
    graft_variants variants = graft_cpu_variants();
    for (size_t i = 0; i < variants.len; i++) {
        GRAFT_TRY(attempt(t, variants.at[i].text, OPEN));
        GRAFT_TRY(attempt(t, variants.at[i].text, WEIGHTS));
    }
    return GRAFT_OK;
}

static void test_row(void **state) {
    graft_ctx cx = {.options = &graft_default_options};
    trial t = *(const trial *)*state;
    t.cx = &cx;
    try_everywhere(&t);
    graft_ctx_release(&cx);
    if (cx.status != GRAFT_OK)
        fail_msg("%s-%d {%s} {%.200s}: %s", t.op, t.row->opset, t.row->attrs, t.row->inputs,
                 cx.error.message);
}

int graft_run_cases(const char *op, const graft_case *cases, size_t count) {
    graft_ctx cx = {.options = &graft_default_options};
    trial *trials = GRAFT_NEW(&cx, &cx.scratch, trial, count);
    struct CMUnitTest *tests = GRAFT_NEW(&cx, &cx.scratch, struct CMUnitTest, count);
    for (size_t i = 0; i < count && cx.status == GRAFT_OK; i++) {
        trials[i] = (trial){.op = op, .row = &cases[i]};
        tests[i] =
            (struct CMUnitTest){.name = graft_arena_printf(&cx, &cx.scratch, "%s %zu", op, i),
                                .test_func = test_row,
                                .initial_state = &trials[i]};
    }
    bool failed = cx.status != GRAFT_OK || _cmocka_run_group_tests(op, tests, count, NULL, NULL);
    graft_ctx_release(&cx);
    return failed;
}
