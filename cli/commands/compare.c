/* graft compare: the first node whose values diverge, or the cost of quantising. */
#include "cpu/kernels/gemm/gemm_narrow.h"
#include "report/difference.h"
#include "report/nodes.h"
#include "report/precision.h"
#include "support/calibrate.h"
#include "support/expected.h"
#include "support/inputs.h"
#include "support/text.h"
#include <math.h>

/* What was found of one tensor. */
typedef struct verdict {
    const char *tensor; /* NULL if it has no ONNX name */
    const graft_node *node;
    const char *kernel;
    const char *detail;
    bool diverges, measured;
    cli_difference difference;
} verdict;

typedef struct comparison {
    cli *app;
    const char *against;
    cli_tolerance tolerance;
    cli_expected expected;
    GRAFT_LIST(verdict) verdicts; /* in the order that the tensors were computed */
    size_t diverging, first;      /* among the verdicts */
    verdict first_nan;            /* its detail is NULL if there is none */
} comparison;

static double relative_error(const cli_difference *d) { return d->error ? d->error / d->scale : 0; }

static void look_for_nan(comparison *c, const graft_tensor *tensor, verdict v) {
    if (c->first_nan.detail || !graft_dtype_is_float(tensor->dtype)) return;
    for (size_t i = 0, count = graft_tensor_count(tensor); i < count; i++) {
        if (!isnan(graft_load(tensor, i))) continue;
        c->first_nan = v;
        c->first_nan.detail =
            cli_format(c->app, "at %s", cli_position_text(c->app, &tensor->shape, i));
        return;
    }
}

/* Rounding errors go by the largest values in a tensor, so the tolerance does too. */
static void judge(comparison *c, const graft_tensor *got, const graft_tensor *want, verdict *v) {
    cli *app = c->app;
    v->measured = graft_dtype_in(got->dtype, GRAFT_SCALAR_TYPES) &&
                  graft_dtype_in(want->dtype, GRAFT_SCALAR_TYPES) &&
                  graft_shape_equal(&got->shape, &want->shape);
    if (!v->measured) {
        v->diverges = cli_match(app, got, want, c->tolerance) != GRAFT_OK;
        v->detail = cli_take_error(app);
        return;
    }
    cli_difference d = v->difference = cli_measure(got, want);
    v->diverges = d.error > c->tolerance.absolute + c->tolerance.relative * d.scale;
    v->detail = d.error == 0 ? ""
                             : cli_format(app, "at %s expected %s, got %s",
                                          cli_position_text(app, &got->shape, d.at),
                                          cli_element_text(app, want, d.at),
                                          cli_element_text(app, got, d.at));
}

static void see(void *user, const cli_sighting *sighting) {
    comparison *c = user;
    verdict v = {sighting->name, sighting->node, .kernel = sighting->kernel};
    look_for_nan(c, &sighting->tensor, v);
    const graft_tensor *want = cli_find_expected(&c->expected, sighting);
    if (!want) return;
    judge(c, &sighting->tensor, want, &v);
    if (v.diverges && c->diverging++ == 0) c->first = c->verdicts.len;
    (void)CLI_PUSH(c->app, c->verdicts, v);
}

static void print_verdict(cli *app, const char *title, const verdict *v) {
    printf("%s: ", title);
    if (v->node)
        printf("node '%s' (%s)\n", cli_printable(app, v->node->name),
               cli_origin_text(app, v->node));
    else
        puts("an output that needs no node");
    for (const graft_origin *o = v->node ? v->node->origin : NULL; o && v->node->origin->next;
         o = o->next)
        printf("  %-18s '%s' (%s)\n", o == v->node->origin ? "fused from" : "",
               cli_printable(app, o->name), cli_printable(app, cli_origin_operator(o)));
    if (v->kernel) printf("  %-18s %s\n", "kernel", v->kernel);
    if (v->tensor) printf("  %-18s '%s'\n", "tensor", cli_printable(app, v->tensor));
    if (v->measured)
        printf("  %-18s %.3g, which is %.3g of the largest value\n  %-18s %.6f\n", "largest error",
               v->difference.error, relative_error(&v->difference), "cosine similarity",
               v->difference.cosine);
    if (*v->detail) printf("  %-18s %s\n", "where", v->detail);
}

static void print_table(const comparison *c) {
    printf("  %10s %10s %9s  %s\n", "error", "relative", "cosine", "tensor");
    for (const verdict *v = c->verdicts.at; v < c->verdicts.at + c->verdicts.len; v++) {
        putchar(v->diverges ? '!' : ' ');
        if (v->measured)
            printf(" %10.3g %10.3g %9.6f", v->difference.error, relative_error(&v->difference),
                   v->difference.cosine);
        else
            printf(" %10s %10s %9s", "-", "-", "-");
        printf("  %s\n", cli_printable(c->app, v->tensor));
    }
    putchar('\n');
}

static const verdict *worst(const comparison *c) {
    const verdict *found = c->verdicts.at;
    for (const verdict *v = found; v < c->verdicts.at + c->verdicts.len; v++)
        if (relative_error(&v->difference) > relative_error(&found->difference)) found = v;
    return found;
}

static void print_report(const comparison *c) {
    cli *app = c->app;
    if (cli_flag(app, "all")) print_table(c);
    printf("%s compared with %s: ", cli_plural(app, c->verdicts.len, "tensor"), c->against);
    if (c->diverging) {
        printf("%zu past the tolerance\n", c->diverging);
        print_verdict(app, "first to diverge", &c->verdicts.at[c->first]);
        if (c->first)
            printf("  %-18s '%s'\n", "last that agreed",
                   cli_printable(app, c->verdicts.at[c->first - 1].tensor));
    } else {
        const verdict *v = worst(c);
        printf(
            "all agree\nlargest error: %.3g of the largest value in '%s', cosine similarity %.6f\n",
            relative_error(&v->difference), cli_printable(app, v->tensor),
            v->measured ? v->difference.cosine : 1);
    }
    if (c->first_nan.detail) print_verdict(app, "first NaN", &c->first_nan);
}

static json_t *verdict_json(cli *app, const verdict *v) {
    if (!v->detail) return json_null();
    json_t *json = v->node ? cli_node_json(app, v->node) : json_object();
    json_object_update_new(json, json_pack("{so so so sb}", "tensor", cli_json_text(app, v->tensor),
                                           "kernel", cli_json_text(app, v->kernel), "detail",
                                           cli_json_text(app, v->detail), "diverges", v->diverges));
    if (v->measured)
        json_object_update_new(
            json, json_pack("{so so so}", "max_error", cli_json_number(v->difference.error),
                            "relative_error", cli_json_number(relative_error(&v->difference)),
                            "cosine", cli_json_number(v->difference.cosine)));
    return json;
}

static json_t *report_json(const comparison *c) {
    json_t *tensors = json_array();
    for (size_t i = 0; i < c->verdicts.len; i++)
        json_array_append_new(tensors, verdict_json(c->app, &c->verdicts.at[i]));
    return json_pack("{sb so so so}", "ok", c->diverging == 0, "first_divergence",
                     c->diverging ? verdict_json(c->app, &c->verdicts.at[c->first]) : json_null(),
                     "first_nan", verdict_json(c->app, &c->first_nan), "tensors", tensors);
}

/* Random operators must draw the same numbers in both runs. */
static const char *shared_seed(const cli *app) {
    return cli_flag(app, "seed") ? cli_value(app, "seed") : "0";
}

static graft_status run_unoptimized(comparison *c, const cli_tensors *inputs) {
    cli *app = c->app;
    cli_session s;
    const graft_pair *plain =
        CLI_SETTINGS({"optimize", "0"}, {"precision", "f32"}, {"seed", shared_seed(app)});
    if (cli_open(app, app->operands[0], plain, &s) == GRAFT_OK &&
        cli_set_inputs(&s, inputs) == GRAFT_OK)
        cli_expect_run(&s, &c->expected);
    cli_close(&s);
    return graft_annotate(app->cx, "at -O0");
}

static graft_status compare_model(cli_session *s) {
    cli *app = s->app;
    const char *files = cli_value(app, "against");
    comparison c = {app, files ? files : "-O0",
                    .tolerance = {cli_number(app, "rtol", 1e-3), cli_number(app, "atol", 1e-6)}};
    cli_tensors inputs = {0};
    GRAFT_TRY(cli_gather_inputs(s, files ? CLI_REFUSE_MISSING : CLI_MAKE_UP_MISSING, &inputs));
    GRAFT_TRY(cli_set_inputs(s, &inputs));
    GRAFT_TRY(files ? cli_expect_files(s, files, &c.expected) : run_unoptimized(&c, &inputs));
    GRAFT_TRY(cli_watch(s, see, &c));
    GRAFT_REQUIRE(app->cx, c.verdicts.len,
                  "%s: none of its %s has the name of a tensor that this run computes; -O0 "
                  "computes them all",
                  c.against, cli_plural(app, c.expected.count, "tensor"));
    if (files && c.verdicts.len < c.expected.count)
        cli_note("%zu of the saved tensors were not compared: they are inputs or constants, have "
                 "unknown names or, without -O0, are fused away",
                 c.expected.count - c.verdicts.len);
    app->check_failed = c.diverging > 0;
    if (cli_flag(app, "json")) return cli_write_json(app, report_json(&c), "-");
    print_report(&c);
    return GRAFT_OK;
}

static graft_status compare(cli *app) {
    cli_settings settings = {0};
    GRAFT_TRY(CLI_PUSH(app, settings, (graft_pair){"seed", shared_seed(app)}));
    GRAFT_TRY(cli_calibrate(app, app->operands[0], &settings));
    GRAFT_TRY(CLI_PUSH(app, settings, (graft_pair){0}));
    settings.len--;
    cli_session s;
    graft_status status = cli_open(app, app->operands[0], settings.at, &s);
    if (status == GRAFT_OK)
        status = graft_asks_integers(graft_model_options(s.model)) && !cli_flag(app, "against")
                     ? cli_report_precision(&s, settings)
                     : compare_model(&s);
    cli_close(&s);
    return status;
}

static const cli_option options[] = {
    {"against", "DIR",
     .help = "tensors saved elsewhere, in a folder or a .npz (default: a run at -O0)"},
    {"rtol", "R",
     .help = "the error allowed, as a share of a tensor's largest value (default: 1e-3)"},
    {"atol", "A", .help = "and beyond that (default: 1e-6)"},
    {"all", .help = "list every tensor's or layer's error"},
    {"json", .help = "print JSON"},
    {0}};

const cli_command cli_command_compare = {
    .name = "compare",
    .operands = "MODEL",
    .summary = "Name the first node whose values diverge, or the layers that quantising harms",
    .example = "graft compare model.onnx -i inputs.npz --against dumped/",
    .options = CLI_OPTIONS(options, CLI_INPUT_OPTIONS, cli_calibrate_options, cli_model_options,
                           cli_env_options),
    .run = compare};
