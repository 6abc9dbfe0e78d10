#include "report/profile.h"
#include "base/os/process.h"
#include "report/nodes.h"
#include "support/text.h"
#include <stdlib.h>

enum { MOST_RUNS = 101, MOST_EVENTS = 200000 };

typedef struct record {
    cli_timed_step total;
    double samples[MOST_RUNS];
} record;

typedef struct profiler {
    cli *app;
    cli_profile *profile;
    graft_table by_node;
    GRAFT_LIST(record *) records;
    size_t run;
    double start;
} profiler;

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double cli_median(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, ascending);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static record *record_of(profiler *p, const graft_node *node) {
    record *r = graft_table_find(&p->by_node, (const void *)&node, sizeof(void *));
    if (r || !(r = CLI_NEW(p->app, record, 1))) return r;
    r->total.step.node = node;
    graft_table_insert(p->app->cx, &p->app->arena, &p->by_node, (const void *)&r->total.step.node,
                       sizeof(void *), r);
    return CLI_PUSH(p->app, p->records, r) == GRAFT_OK ? r : NULL;
}

static void time_step(void *user, const graft_step_view *view, double start, double end) {
    profiler *p = user;
    const graft_node *owner = view->node->graph->owner;
    record *outer = owner ? record_of(p, owner) : NULL, *r = record_of(p, view->node);
    if (!r) return;
    if (outer) outer->samples[p->run] -= end - start;
    r->samples[p->run] += end - start;
    if (!r->total.step.kernel) {
        r->total.step = cli_copy_step(p->app, view);
        r->total.calls = 1;
    } else if (p->run == 0) {
        r->total.step.flops += view->flops;
        r->total.step.bytes += r->total.step.bytes / (double)r->total.calls++;
    }
    if (p->profile->events.len < MOST_EVENTS)
        (void)CLI_PUSH(p->app, p->profile->events,
                       (cli_event){&r->total.step, start - p->start, end - p->start});
}

static int slowest_first(const void *left, const void *right) {
    return ascending(&((const cli_kernel_total *)right)->seconds,
                     &((const cli_kernel_total *)left)->seconds);
}

static graft_status total_kernels(cli *app, cli_profile *profile) {
    graft_table by_name = {0};
    cli_kernel_total *totals = CLI_NEW(app, cli_kernel_total, profile->steps.len);
    if (!totals) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i < profile->steps.len; i++) {
        const cli_timed_step *t = &profile->steps.at[i];
        const char *name = cli_is_reference(&t->step)
                               ? cli_format(app, "reference %s", t->step.node->op->name)
                               : t->step.kernel;
        cli_kernel_total *total = graft_table_get(&by_name, name);
        if (!total) total = &totals[profile->kernels.len++];
        GRAFT_TRY(graft_table_put(app->cx, &app->arena, &by_name, name, total));
        *total = (cli_kernel_total){name, total->steps + 1, total->seconds + t->seconds,
                                    total->flops + t->step.flops};
        profile->seconds += t->seconds;
    }
    profile->kernels.at = totals;
    qsort(totals, profile->kernels.len, sizeof *totals, slowest_first);
    return GRAFT_OK;
}

graft_status cli_take_profile(cli_session *s, double seconds, cli_profile *profile) {
    *profile = (cli_profile){0};
    profiler p = {s->app, profile, .run = 0};
    graft_observer observer = {.step = time_step, .user = &p};
    double deadline = graft_now() + seconds;
    do {
        profile->events.len = 0;
        p.start = graft_now();
        GRAFT_TRY(cli_run(s, &observer));
    } while (++p.run < MOST_RUNS && graft_now() < deadline);

    for (size_t i = 0; i < p.records.len; i++) {
        record *r = p.records.at[i];
        r->total.seconds = cli_median(r->samples, p.run);
        r->total.least = r->samples[0];
        if (r->total.step.kernel) GRAFT_TRY(CLI_PUSH(s->app, profile->steps, r->total));
    }
    return total_kernels(s->app, profile);
}

static double rate(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

/* The columns that a step and a kernel share. */
static void print_cost(double seconds, double flops, const cli_profile *profile) {
    printf("%9.4f %5.1f%% ", seconds * 1e3, 100 * rate(seconds, profile->seconds));
    if (flops > 0)
        printf("%8.1f", rate(flops, seconds) / 1e9);
    else
        printf("%8s", "-");
}

void cli_print_profile(cli *app, const cli_profile *profile) {
    printf("%9s %6s %8s %6s  %-24s %-24s %s\n", "ms", "share", "GFLOP/s", "GB/s", "kernel",
           "output", "ONNX node");
    bool marked = false;
    for (size_t i = 0; i < profile->steps.len; i++) {
        const cli_timed_step *t = &profile->steps.at[i];
        const graft_node *node = t->step.node;
        print_cost(t->seconds, t->step.flops, profile);
        bool plain = cli_is_plain(&t->step);
        marked |= plain;
        printf(" %6.1f %c%-24s %-24s %s (%s)%s\n", rate(t->step.bytes, t->seconds) / 1e9,
               plain ? '*' : ' ', t->step.kernel, t->step.output, cli_printable(app, node->name),
               node->origin ? cli_origin_text(app, node) : node->op->name,
               t->calls > 1 ? cli_format(app, " x%zu", t->calls) : "");
    }
    if (marked) puts("* ran on a reference kernel, which is plain rather than fast");
    printf("\n%9s %6s %8s %6s  %s\n", "ms", "share", "GFLOP/s", "steps", "kernel");
    double flops = 0;
    for (size_t i = 0; i < profile->kernels.len; i++) {
        const cli_kernel_total *k = &profile->kernels.at[i];
        print_cost(k->seconds, k->flops, profile);
        printf(" %6zu  %s\n", k->steps, k->name);
        flops += k->flops;
    }
    print_cost(profile->seconds, flops, profile);
    printf(" %6zu  all\n\n", profile->steps.len);
}

json_t *cli_profile_json(cli *app, const cli_profile *profile) {
    json_t *steps = json_array(), *kernels = json_array();
    for (size_t i = 0; i < profile->steps.len; i++) {
        const cli_timed_step *t = &profile->steps.at[i];
        json_t *step = cli_step_json(app, &t->step);
        json_object_update_new(step, json_pack("{sI sf sf sf}", "calls", (json_int_t)t->calls,
                                               "min_ms", t->least * 1e3, "ms", t->seconds * 1e3,
                                               "gflops", rate(t->step.flops, t->seconds) / 1e9));
        json_array_append_new(steps, step);
    }
    for (size_t i = 0; i < profile->kernels.len; i++) {
        const cli_kernel_total *k = &profile->kernels.at[i];
        json_array_append_new(kernels,
                              json_pack("{so sI sf sf}", "kernel", cli_json_text(app, k->name),
                                        "steps", (json_int_t)k->steps, "ms", k->seconds * 1e3,
                                        "gflops", rate(k->flops, k->seconds) / 1e9));
    }
    return json_pack("{so so}", "steps", steps, "kernels", kernels);
}

json_t *cli_trace_json(cli *app, const cli_profile *profile) {
    json_t *events = json_array();
    for (size_t i = 0; i < profile->events.len; i++) {
        const cli_event *e = &profile->events.at[i];
        json_array_append_new(events,
                              json_pack("{so so ss sf sf si si so}", "name",
                                        cli_json_text(app, e->step->node->name), "cat",
                                        cli_json_text(app, e->step->node->op->name), "ph", "X",
                                        "ts", e->start * 1e6, "dur", (e->end - e->start) * 1e6,
                                        "pid", 1, "tid", 1, "args", cli_step_json(app, e->step)));
    }
    return json_pack("{so ss}", "traceEvents", events, "displayTimeUnit", "ms");
}
