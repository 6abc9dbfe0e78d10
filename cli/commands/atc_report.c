/* The report of `graft compile --mode=3`, with the keys of atc's check_result.json. */
#include "commands/atc.h"
#include "formats/json.h"
#include "support/session.h"
#include "support/text.h"

typedef struct report {
    cli *app;
    json_t *causes; /* lists, by node name; under "" for the model as a whole */
} report;

static void add_cause(void *user, const graft_onnx_fault *fault) {
    report *r = user;
    const char *node = cli_utf8(r->app, fault->node ? fault->node : "");
    if (!json_object_get(r->causes, node)) json_object_set_new(r->causes, node, json_array());
    json_array_append_new(json_object_get(r->causes, node),
                          json_pack("{si so}", "code", (int)fault->status, "message",
                                    cli_json_text(r->app, fault->message)));
    cli_note("%s", fault->message);
}

/* Takes the node's causes out of the report. */
static json_t *node_row(report *r, const char *name, const char *type) {
    json_t *causes = json_object_get(r->causes, name);
    json_t *row = json_pack("{ss ss ss sO*}", "name", name, "type", type, "result",
                            causes ? "failed" : "success", "cause", causes);
    json_object_del(r->causes, name);
    return row;
}

graft_status cli_write_check_report(cli *app, graft_env *env, cli_source *source,
                                    const char *path) {
    report r = {app, json_object()};
    graft_error error;
    graft_status status =
        graft_model_survey(env, source->path, (graft_onnx_reporter){add_cause, &r}, &error);
    if (status != GRAFT_OK)
        add_cause(&r, &(graft_onnx_fault){.status = status, .message = error.message});
    json_int_t failed = (json_int_t)json_object_size(r.causes);

    json_t *rows = json_array();
    const graft_onnx_model *model =
        json_object_get(r.causes, "") ? NULL : cli_read_source(app, source);
    for (size_t b = 0; model && b < model->bodies.len; b++) {
        for (size_t n = 0; n < model->bodies.at[b]->nodes.len; n++) {
            const graft_onnx_op *node = model->bodies.at[b]->nodes.at[n];
            json_array_append_new(
                rows, node_row(&r, cli_utf8(app, node->name), cli_utf8(app, node->op_type)));
        }
    }
    for (void *rest; (rest = json_object_iter(r.causes));)
        json_array_append_new(rows,
                              node_row(&r, cli_format(app, "%s", json_object_iter_key(rest)), ""));
    json_decref(r.causes);

    json_int_t total = (json_int_t)json_array_size(rows);
    app->check_failed = failed > 0;
    printf("%s: %lld of %lld nodes pass; the report is in %s\n", source->path, total - failed,
           total, path);
    return cli_write_json(app,
                          json_pack("{so ss sI sI sI so}", "name", cli_json_text(app, source->path),
                                    "result", failed ? "failed" : "success", "total", total, "pass",
                                    total - failed, "fail", failed, "op", rows),
                          path);
}
