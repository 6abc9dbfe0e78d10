/* graft check: all that stops a model from running, and what will run slowly. */
#include "report/nodes.h"
#include "report/plan.h"
#include "support/inputs.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

#define PLUGIN_GUIDE "docs/plugins.md"

/* One cause, with the nodes that share it. */
typedef struct finding {
    const char *kind;
    const char *subject; /* the key of an unknown operator, or a slow one's name; else NULL */
    const char *message;
    const char *nearest; /* the known operator that is most like an unknown one, or NULL */
    GRAFT_LIST(const char *) nodes;
    double bytes; /* that slow steps read and write */
} finding;

typedef struct findings {
    GRAFT_LIST(finding *) list;
    graft_table by_subject;
} findings;

typedef struct checker {
    cli *app;
    const graft_registry *registry;
    findings obstacles, slow;
    bool could_skip_padding;
    const char *unchecked; /* why a part of the model could not be planned, or NULL */
} checker;

/* NULL on failure. */
static finding *note(cli *app, findings *all, finding like, const char *node) {
    finding *f = like.subject ? graft_table_get(&all->by_subject, like.subject) : NULL;
    if (!f) {
        f = graft_arena_copy(app->cx, &app->arena, &like, sizeof like);
        if (!f || CLI_PUSH(app, all->list, f) != GRAFT_OK) return NULL;
        if (f->subject) graft_table_put(app->cx, &app->arena, &all->by_subject, f->subject, f);
    }
    if (node) (void)CLI_PUSH(app, f->nodes, cli_format(app, "%s", node));
    return f;
}

/* The first row of the operator whose name is nearest, in whichever domain. */
static const char *nearest_key(const checker *c, const char *key) {
    cli_guess guess = {.typed = cli_origin_operator(&(graft_origin){.type = key})};
    const graft_row *best = NULL;
    for (size_t i = 0; i < c->registry->row_list.len; i++) {
        const graft_row *row = c->registry->row_list.at[i];
        const char *before = guess.best;
        if (!row->older) cli_consider(&guess, row->op_type);
        if (guess.best != before) best = row;
    }
    return best ? cli_format(c->app, "%s::%d::%s", best->domain, best->version, best->op_type)
                : NULL;
}

static void take_fault(void *user, const graft_onnx_fault *fault) {
    checker *c = user;
    finding like = {.kind = fault->node ? "bad_node" : "missing_file",
                    .message = cli_format(c->app, "%s", fault->message)};
    if (fault->unknown_operator) {
        like.kind = "unknown_operator";
        like.subject = cli_format(c->app, "%s", fault->key);
        like.message = cli_format(c->app, "no plugin for %s", fault->key);
    }
    finding *f = note(c->app, &c->obstacles, like, fault->node);
    if (f && fault->unknown_operator && f->nodes.len == 1) f->nearest = nearest_key(c, fault->key);
}

/* Opening stops at the first obstacle, so this looks for the others. */
static graft_status list_obstacles(checker *c) {
    cli *app = c->app;
    const char *first = cli_take_error(app);
    graft_env *env = cli_create_env(app, NULL);
    if (!env) return app->cx->status;
    graft_env_on_warning(env, NULL, NULL); /* opening has given them */
    c->registry = graft_env_registry(env);
    graft_error error;
    graft_status status =
        graft_model_survey(env, app->operands[0], (graft_onnx_reporter){take_fault, c}, &error);
    graft_env_free(env);
    if (c->obstacles.list.len == 0 || status != GRAFT_OK) {
        const char *message = c->obstacles.list.len ? cli_format(app, "%s", error.message) : first;
        note(app, &c->obstacles, (finding){.kind = "bad_model", .message = message}, NULL);
    }
    return app->cx->status;
}

static int most_bytes_first(const void *left, const void *right) {
    const finding *a = *(finding *const *)left, *b = *(finding *const *)right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : strcmp(a->subject, b->subject);
}

static void list_slow_steps(checker *c, const cli_plan *plan) {
    for (size_t i = 0; i < plan->segments.len; i++) {
        for (size_t k = 0; k < plan->segments.at[i].n_steps; k++) {
            const cli_step *step = &plan->segments.at[i].steps[k];
            if (!cli_is_plain(step)) continue;
            finding like = {.subject = cli_format(c->app, "%s", step->node->op->name)};
            finding *f = note(c->app, &c->slow, like, step->node->name);
            if (f) f->bytes += step->bytes;
        }
    }
    if (c->slow.list.len)
        qsort((void *)c->slow.list.at, c->slow.list.len, sizeof(finding *), most_bytes_first);
}

/* A failure on the user's inputs is an obstacle. One on made-up inputs may be theirs alone. */
static graft_status try_model(checker *c, cli_session *s) {
    cli *app = c->app;
    bool given = cli_flag(app, "input") || graft_model_input_count(s->model) == 0;
    cli_plan plan = {0};
    graft_error error;
    if (graft_model_verify(s->model, &error) != GRAFT_OK) {
        note(app, &c->obstacles,
             (finding){.kind = "bad_model", .message = cli_format(app, "%s", error.message)}, NULL);
        return app->cx->status;
    }
    if (cli_feed(s, given ? CLI_REFUSE_MISSING : CLI_MAKE_UP_MISSING) == GRAFT_OK &&
        (!given || cli_run(s, NULL) == GRAFT_OK))
        cli_make_plan(s, CLI_RUN_IF_NEEDED, &plan);
    if (app->misused) return app->cx->status;
    if (app->cx->status == GRAFT_OK)
        c->unchecked = plan.stopped;
    else if (given)
        note(app, &c->obstacles, (finding){.kind = "run", .message = cli_take_error(app)}, NULL);
    else
        c->unchecked = cli_take_error(app);
    list_slow_steps(c, &plan);
    c->could_skip_padding = graft_model_graph(s->model)->module->could_skip_padding;
    return app->cx->status;
}

static const char *nodes_text(cli *app, const finding *f) {
    enum { MOST = 3 };
    const char *names = "";
    for (size_t i = 0; i < GRAFT_MIN(f->nodes.len, MOST); i++)
        names =
            cli_join(app, names, ", ", cli_format(app, "'%s'", cli_printable(app, f->nodes.at[i])));
    return cli_format(app, "%s: %s%s", cli_plural(app, f->nodes.len, "node"), names,
                      f->nodes.len > MOST ? ", ..." : "");
}

static void print_report(const checker *c) {
    cli *app = c->app;
    size_t count = c->obstacles.list.len;
    printf("%s: %s\n", app->operands[0],
           count ? cli_plural(app, count, "obstacle") : "no obstacles");
    for (size_t i = 0; i < count; i++) {
        const finding *f = c->obstacles.list.at[i];
        printf("  %s\n", cli_printable(app, f->message));
        if (f->subject) printf("    %s\n", nodes_text(app, f));
        if (f->nearest) printf("    the nearest known operator is %s\n", f->nearest);
    }
    if (c->obstacles.by_subject.len)
        puts("An unknown operator needs a plugin: " PLUGIN_GUIDE " shows how to write one, and "
             "--plugin LIB loads it.");
    if (c->unchecked)
        printf("Not all of it could be planned on made-up inputs; -i or --input-shape gives real "
               "ones.\n  %s\n",
               cli_printable(app, c->unchecked));
    if (c->could_skip_padding)
        puts("Padded batches would run faster with --set skip_padding=1. Outputs are then 0 at "
             "padded positions.");
    if (c->slow.list.len)
        puts("These run on plain reference kernels, which are slow on large tensors:");
    for (size_t i = 0; i < c->slow.list.len; i++) {
        const finding *f = c->slow.list.at[i];
        printf("  %-24s %10s  %s\n", f->subject, cli_bytes_text(app, f->bytes), nodes_text(app, f));
    }
}

static json_t *nodes_json(cli *app, const finding *f) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < f->nodes.len; i++)
        json_array_append_new(nodes, cli_json_text(app, f->nodes.at[i]));
    return nodes;
}

static json_t *report_json(const checker *c) {
    cli *app = c->app;
    json_t *obstacles = json_array(), *slow = json_array();
    for (size_t i = 0; i < c->obstacles.list.len; i++) {
        const finding *f = c->obstacles.list.at[i];
        json_t *json = json_pack("{ss so so}", "kind", f->kind, "message",
                                 cli_json_text(app, f->message), "nodes", nodes_json(app, f));
        if (f->subject)
            json_object_update_new(
                json, json_pack("{so sI so ss}", "key", cli_json_text(app, f->subject), "count",
                                (json_int_t)f->nodes.len, "nearest", cli_json_text(app, f->nearest),
                                "guide", PLUGIN_GUIDE));
        json_array_append_new(obstacles, json);
    }
    for (size_t i = 0; i < c->slow.list.len; i++) {
        const finding *f = c->slow.list.at[i];
        json_array_append_new(slow, json_pack("{so sI so}", "type", cli_json_text(app, f->subject),
                                              "bytes", (json_int_t)f->bytes, "nodes",
                                              nodes_json(app, f)));
    }
    return json_pack("{sb so so sb so}", "ok", c->obstacles.list.len == 0, "obstacles", obstacles,
                     "reference_kernels", slow, "could_skip_padding", c->could_skip_padding,
                     "unchecked", cli_json_text(app, c->unchecked));
}

static graft_status check(cli *app) {
    checker c = {.app = app};
    cli_session s;
    if (cli_open(app, app->operands[0], NULL, &s) == GRAFT_OK)
        try_model(&c, &s);
    else if (!app->misused)
        list_obstacles(&c);
    cli_close(&s);
    GRAFT_TRY(app->cx->status);
    app->check_failed = c.obstacles.list.len > 0;
    if (cli_flag(app, "json")) return cli_write_json(app, report_json(&c), "-");
    print_report(&c);
    return GRAFT_OK;
}

static const cli_option options[] = {{"json", .help = "print JSON"}, {0}};

const cli_command cli_command_check = {
    .name = "check",
    .operands = "MODEL",
    .summary = "List everything that stops a model from running, and its slow nodes",
    .example = "graft check model.onnx --input-shape images:1,3,640,640",
    .options = CLI_OPTIONS(options, CLI_INPUT_OPTIONS, cli_model_options, cli_env_options),
    .run = check};
