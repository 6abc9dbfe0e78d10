#include "support/cut.h"
#include "base/items.h"
#include "onnx/model.h"
#include "support/files.h"
#include "support/inputs.h"
#include "support/pattern.h"
#include "support/text.h"
#include <string.h>

/* Adds the tensors that a name or pattern picks, in the order that they are computed. */
static graft_status pick(cli *app, const graft_onnx_body *graph, const char *word,
                         cli_names *names) {
    if (!graph || graft_table_get(&graph->by_name, word)) return CLI_PUSH(app, *names, word);
    size_t before = names->len;
    cli_guess guess = {.typed = word};
    const char *hint = NULL;
    for (size_t i = 0; i < graph->nodes.len; i++) {
        const graft_onnx_op *op = graph->nodes.at[i];
        for (size_t k = 0; k < op->outputs.len; k++) {
            if (!op->outputs.at[k]) continue;
            const char *name = op->outputs.at[k]->name;
            cli_consider(&guess, name);
            if (!hint && strcmp(op->name, word) == 0)
                hint = cli_format(app, "; that is a node, whose output is '%s'", name);
            if (cli_matches(word, name))
                GRAFT_TRY(CLI_PUSH(app, *names, cli_format(app, "%s", name)));
        }
    }
    GRAFT_REQUIRE(app->cx, names->len > before, "the model has no tensor '%s'%s", word,
                  hint ? hint : cli_suggestion(app, &guess));
    return GRAFT_OK;
}

static bool is_name_or_pattern(const void *arg, const char *word) {
    const graft_onnx_body *graph = arg;
    if (graph && graft_table_get(&graph->by_name, word)) return true;
    return *word && word[strlen(word) - 1] != '\\' && (!graph || strpbrk(word, "*?["));
}

/* Gives them as the library's option "outputs". Without a graph, names are taken on trust. */
static const char *pick_all(cli *app, const graft_onnx_body *graph) {
    cli_names names = {0};
    const char *argument;
    for (size_t i = 0; (argument = cli_nth_value(app, "tensors", i)); i++) {
        bool whole = graph && graft_table_get(&graph->by_name, argument); /* commas and all */
        graft_items items = {argument, whole ? "" : ",;", .fits = is_name_or_pattern, .arg = graph};
        for (const char *word; (word = graft_next_item(app->cx, &app->arena, &items));)
            if (*word) pick(app, graph, word, &names);
    }
    if (names.len == 0) cli_misuse(app, "--tensors names no tensor");
    size_t size = 1;
    for (size_t i = 0; i < names.len; i++) {
        names.at[i] = graft_escape_item(app->cx, &app->arena, names.at[i]);
        size += strlen(names.at[i]) + 1;
    }
    char *option = CLI_NEW(app, char, size), *end = option;
    for (size_t i = 0; option && i < names.len; i++) end += sprintf(end, "%s;", names.at[i]);
    return option;
}

/* The cut model may have fewer inputs, so the whole one says which file feeds which. If that cannot
 * be opened, the fault may lie past the cut, and the cut model has the last word. */
static graft_status open_through(const cli_session *whole, cli_session *s) {
    cli *app = whole->app;
    const char *outputs =
        pick_all(app, whole->runner ? graft_model_source(whole->model)->main : NULL);
    GRAFT_TRY(app->cx->status);
    GRAFT_TRY(cli_open(app, app->operands[0], CLI_SETTINGS({"outputs", outputs}), s));
    cli_tensors all = {0}, needed = {0};
    GRAFT_TRY(cli_gather_inputs(whole->runner ? whole : s, CLI_REFUSE_MISSING, &all));
    for (size_t i = 0; i < all.len; i++)
        if (cli_find_input(s->model, all.at[i].name)) GRAFT_TRY(CLI_PUSH(app, needed, all.at[i]));
    return cli_set_inputs(s, &needed);
}

graft_status cli_open_cut(cli *app, cli_session *s) {
    *s = (cli_session){.app = app};
    cli_session whole;
    cli_open(app, app->operands[0], CLI_SETTINGS({"optimize", "0"}), &whole);
    if (!app->misused && graft_forgive(app->cx) == GRAFT_OK) open_through(&whole, s);
    cli_close(&whole);
    return app->cx->status;
}
