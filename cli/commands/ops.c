/* graft ops: the registry. */
#include "formats/json.h"
#include "support/session.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

static int by_key(const void *left, const void *right) {
    const graft_row *a = *(const graft_row *const *)left, *b = *(const graft_row *const *)right;
    int order = strcmp(a->domain, b->domain);
    if (order == 0) order = strcmp(a->op_type, b->op_type);
    return order ? order : (a->version > b->version) - (a->version < b->version);
}

static bool same_operator(const graft_row *a, const graft_row *b) {
    return strcmp(a->domain, b->domain) == 0 && strcmp(a->op_type, b->op_type) == 0;
}

static const char *lowering(const graft_row *row) {
    return row->plugin.op ? row->plugin.op : "(expands)";
}

/* The rows of one operator, oldest first. */
static void print_operator(cli *app, const graft_row *const *rows, size_t count) {
    const char *versions = "", *ops = "";
    for (size_t i = 0; i < count; i++) {
        versions = cli_join(app, versions, ",", cli_format(app, "%d", rows[i]->version));
        if (i == 0 || strcmp(lowering(rows[i]), lowering(rows[i - 1])) != 0)
            ops = cli_join(app, ops, ", ", lowering(rows[i]));
    }
    printf("%-26s %-30s %-16s %s\n", rows[0]->domain, rows[0]->op_type, versions, ops);
}

static json_t *operator_json(cli *app, const graft_row *const *rows, size_t count) {
    json_t *versions = json_array(), *ops = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(versions, json_integer(rows[i]->version));
        json_array_append_new(ops, cli_json_text(app, rows[i]->plugin.op));
    }
    return json_pack("{so so so so}", "domain", cli_json_text(app, rows[0]->domain), "operator",
                     cli_json_text(app, rows[0]->op_type), "versions", versions, "ir_operators",
                     ops);
}

static graft_status list_registry(cli *app, const graft_registry *registry) {
    size_t count = registry->row_list.len;
    const graft_row **rows = CLI_NEW(app, const graft_row *, count);
    if (!rows) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i < count; i++) rows[i] = registry->row_list.at[i];
    qsort((void *)rows, count, sizeof(const graft_row *), by_key);

    json_t *list = cli_flag(app, "json") ? json_array() : NULL;
    if (!list) printf("%-26s %-30s %-16s %s\n", "domain", "operator", "versions", "IR operator");
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && same_operator(rows[begin], rows[end])) end++;
        if (list)
            json_array_append_new(list, operator_json(app, rows + begin, end - begin));
        else
            print_operator(app, rows + begin, end - begin);
    }
    return list ? cli_write_json(app, json_pack("{so}", "operators", list), "-") : GRAFT_OK;
}

static graft_status ops(cli *app) {
    graft_env *env = cli_create_env(app, NULL);
    if (!env) return app->cx->status;
    graft_status status = graft_load_bundled(app->cx, &env);
    if (status == GRAFT_OK) status = list_registry(app, graft_env_registry(env));
    graft_env_free(env);
    return status;
}

static const cli_option options[] = {{"json", .help = "print JSON"}, {0}};

const cli_command cli_command_ops = {
    .name = "ops",
    .operands = "",
    .summary = "List the operators, each with the opsets at which its handling changes",
    .example = "graft ops --plugin ./libmine.so",
    .options = CLI_OPTIONS(options, cli_env_options),
    .run = ops};
