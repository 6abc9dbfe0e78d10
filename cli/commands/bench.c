/* graft bench: how long a model takes to load and to run. */
#include "base/os/process.h"
#include "base/os/program.h"
#include "report/report.h"
#include "support/inputs.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

typedef struct timing {
    double load, first, median, least, slow; /* seconds; `slow` is the 90th percentile */
    size_t runs, peak_rss;
} timing;

/* Gives the seconds of one run. */
static graft_status time_batch(cli_session *s, size_t runs, double *seconds) {
    graft_error error;
    double start = graft_now();
    for (size_t i = 0; i < runs; i++) {
        graft_status status = graft_runner_run(s->runner, &error);
        if (status != GRAFT_OK) return cli_adopt(s->app, status, &error);
    }
    *seconds = (graft_now() - start) / (double)runs;
    return GRAFT_OK;
}

/* Short runs are timed in batches, so that neither the clock nor the samples show in the result. */
static graft_status time_runs(cli_session *s, double seconds, timing *t) {
    enum { MOST_SAMPLES = 4096 };
    double *samples = CLI_NEW(s->app, double, MOST_SAMPLES);
    if (!samples) return GRAFT_NO_MEMORY;
    GRAFT_TRY(time_batch(s, 1, &t->first));
    size_t count = 0;
    double deadline = graft_now() + seconds, latest = t->first;
    do {
        size_t batch = (size_t)GRAFT_MIN(seconds / MOST_SAMPLES / (latest + 1e-9), 1e9) + 1;
        GRAFT_TRY(time_batch(s, batch, &latest));
        samples[count++] = latest;
        t->runs += batch;
    } while (count < MOST_SAMPLES && graft_now() < deadline);
    t->median = cli_median(samples, count);
    t->least = samples[0];
    t->slow = samples[count * 9 / 10];
    t->peak_rss = graft_peak_memory();
    return GRAFT_OK;
}

static graft_status load(cli *app, cli_session *s, timing *t) {
    double start = graft_now();
    GRAFT_TRY(cli_open(app, app->operands[0], NULL, s));
    t->load = graft_now() - start;
    GRAFT_TRY(cli_feed(s, CLI_MAKE_UP_MISSING));
    start = graft_now();
    GRAFT_TRY(cli_prepare(s, NULL));
    t->load += graft_now() - start;
    return GRAFT_OK;
}

static const char *isa_of(const cli_session *s) {
    return graft_isa_name(graft_model_cpu(s->model));
}

static void print_timing(const cli_session *s, const timing *t) {
    printf("median  %.4g ms  (least %.4g, 90%% under %.4g; %s)\n", t->median * 1e3, t->least * 1e3,
           t->slow * 1e3, cli_plural(s->app, t->runs, "run"));
    printf("load    %.4g ms, then %.4g ms for the first run\n", t->load * 1e3, t->first * 1e3);
    printf("memory  %s at the peak\n", cli_bytes_text(s->app, (double)t->peak_rss));
    printf("on      %s, %s\n", isa_of(s),
           cli_plural(s->app, (size_t)graft_model_threads(s->model), "thread"));
}

static json_t *timing_json(const cli_session *s, const timing *t) {
    return json_pack("{sf sf sf sf sf sI sI ss si}", "median_ms", t->median * 1e3, "min_ms",
                     t->least * 1e3, "p90_ms", t->slow * 1e3, "load_ms", t->load * 1e3,
                     "first_run_ms", t->first * 1e3, "runs", (json_int_t)t->runs, "peak_rss_bytes",
                     (json_int_t)t->peak_rss, "isa", isa_of(s), "threads",
                     graft_model_threads(s->model));
}

static graft_status measure(cli *app, cli_session *s, double seconds) {
    const char *trace = cli_value(app, "trace"), *report = cli_value(app, "report");
    bool listed = cli_flag(app, "profile"), profiled = listed || trace || report;
    timing t = {0};
    cli_profile profile;
    GRAFT_TRY(load(app, s, &t));
    GRAFT_TRY(time_runs(s, profiled ? seconds / 2 : seconds, &t));
    if (profiled) GRAFT_TRY(cli_take_profile(s, seconds / 2, &profile));
    if (trace) GRAFT_TRY(cli_write_json(app, cli_trace_json(app, &profile), trace));
    if (report) GRAFT_TRY(cli_write_report(s, timing_json(s, &t), &profile, report));

    if (cli_flag(app, "json")) {
        json_t *json = timing_json(s, &t);
        if (listed) json_object_update_new(json, cli_profile_json(app, &profile));
        return cli_write_json(app, json, "-");
    }
    if (listed) cli_print_profile(app, &profile);
    print_timing(s, &t);
    return GRAFT_OK;
}

static graft_status bench(cli *app) {
    double seconds = cli_number(app, "seconds", 2);
    GRAFT_TRY(app->cx->status);
    cli_session s = {0};
    graft_status status = measure(app, &s, seconds);
    cli_close(&s);
    return status;
}

static const cli_option options[] = {
    {"seconds", "S", .help = "how long to measure (default: 2)"},
    {"profile", .help = "list the time of each step, and of each kernel"},
    {"trace", "FILE", .help = "write one run as a Chrome trace, which Perfetto opens"},
    {"report", "FILE", .help = "write the steps and the arena as one HTML page"},
    {"json", .help = "print JSON"},
    {0}};

const cli_command cli_command_bench = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "Time a model, on seeded inputs where none are given",
    .example = "graft bench model.onnx --input-shape input_ids:1,128 --threads 1 --profile",
    .options = CLI_OPTIONS(options, CLI_INPUT_OPTIONS, cli_model_options, cli_env_options),
    .run = bench};
