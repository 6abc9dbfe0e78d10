/* The page is report.html, which draws the JSON that is written into it here. */
#include "report/report.h"
#include "base/os/pool.h"
#include "base/os/process.h"
#include "cpu/kernels/peak.h"
#include "support/files.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

__asm__(".data\n"
        "report_page: .incbin \"" CLI_REPORT_PAGE "\"\n"
        ".byte 0\n"
        ".text");
extern const char report_page[] __asm__("report_page") __attribute__((visibility("hidden")));

enum { PEAK_ROUNDS = 1 << 18, PEAK_TRIES = 40 }; /* a try takes about half a millisecond */

typedef struct peak_probe {
    const graft_peak_kernels *kernels;
    _Atomic float sink;
} peak_probe;

static void multiply(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    peak_probe *probe = arg;
    probe->sink = probe->kernels->multiply_add(1, (end - begin) * PEAK_ROUNDS);
}

/* Float32 operations a second, on the model's instruction set and number of threads. */
static double measure_peak(const cli_session *s) {
    int threads = graft_model_threads(s->model);
    graft_ctx cx = {.options = &graft_default_options, .cpu = *graft_model_cpu(s->model)};
    cx.pool = graft_pool_create(&cx, threads);
    peak_probe probe = {GRAFT_KERNELS(&cx, peak), 0};
    double fastest = 1e9;
    for (int i = 0; i < PEAK_TRIES; i++) {
        double start = graft_now();
        graft_parallel_for(&cx, (size_t)threads, 1, multiply, &probe);
        double seconds = graft_now() - start;
        fastest = GRAFT_MIN(fastest, seconds);
    }
    graft_pool_free(cx.pool);
    return (double)threads * PEAK_ROUNDS * probe.kernels->flops_a_round / fastest;
}

static json_t *segment_json(cli *app, const cli_segment *segment) {
    json_t *steps = json_array(), *tensors = json_array();
    for (size_t i = 0; i < segment->n_steps; i++)
        json_array_append_new(steps, cli_json_text(app, segment->steps[i].node->name));
    for (size_t i = 0; i < segment->n_placements; i++) {
        const graft_placement *p = &segment->placements[i];
        json_array_append_new(
            tensors, json_pack("{so sI sI si si}", "name", cli_json_text(app, p->value->name),
                               "offset", (json_int_t)p->offset, "bytes", (json_int_t)p->bytes,
                               "first", p->first_step, "last", p->last_step));
    }
    return json_pack("{sI sI so so}", "arena_bytes", (json_int_t)segment->arena_bytes, "live_bytes",
                     (json_int_t)segment->live_bytes, "steps", steps, "tensors", tensors);
}

/* With no '<' in it, no name can end the script element that holds the JSON. */
static void write_page(FILE *out, const char *json) {
    static const char slot[] = "{\"data\": null}";
    const char *at = strstr(report_page, slot);
    fwrite(report_page, 1, (size_t)(at - report_page), out);
    for (; *json; json++) fprintf(out, *json == '<' ? "\\u%04x" : "%c", *json);
    fputs(at + strlen(slot), out);
}

graft_status cli_write_report(cli_session *s, json_t *timing, const cli_profile *profile,
                              const char *path) {
    cli *app = s->app;
    cli_plan plan;
    cli_make_plan(s, CLI_RUN_IF_NEEDED, &plan);
    json_t *segments = json_array(), *data = cli_profile_json(app, profile);
    for (size_t i = 0; i < plan.segments.len; i++)
        json_array_append_new(segments, segment_json(app, &plan.segments.at[i]));
    json_object_update_new(data, json_pack("{so ss so sf so}", "model",
                                           cli_json_text(app, app->operands[0]), "version",
                                           graft_version(), "timing", timing, "peak_gflops",
                                           measure_peak(s) / 1e9, "segments", segments));
    char *json = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(6));
    json_decref(data);
    if (!json) return graft_fail(app->cx, GRAFT_NO_MEMORY, "out of memory");
    FILE *out = cli_create_file(app, path);
    if (out) write_page(out, json);
    free(json);
    return out ? cli_close_file(app, out, path) : app->cx->status;
}
