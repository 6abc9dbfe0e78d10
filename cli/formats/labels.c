#include "formats/labels.h"
#include "formats/json.h"
#include "support/text.h"
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static graft_status read_json_labels(cli *app, const json_t *document, cli_names *labels) {
    const json_t *table = json_object_get(document, "id2label");
    if (!table) table = document;
    for (size_t i = 0; i < json_array_size(table) + json_object_size(table); i++) {
        const json_t *label = json_is_array(table)
                                  ? json_array_get(table, i)
                                  : json_object_get(table, cli_format(app, "%zu", i));
        GRAFT_REQUIRE(app->cx, json_is_string(label),
                      "has no label %zu; expected a list of strings, or strings by index, perhaps "
                      "under \"id2label\"",
                      i);
        GRAFT_TRY(CLI_PUSH(app, *labels, cli_format(app, "%s", json_string_value(label))));
    }
    return GRAFT_OK;
}

/* A blank line keeps its place, since a label's place is its class; those at the end do not. */
static graft_status read_lines(cli *app, const char *text, cli_names *labels) {
    while (*text) {
        text += strspn(text, " \t");
        size_t len = strcspn(text, "\r\n"), kept = len;
        while (kept && isblank((uint8_t)text[kept - 1])) kept--;
        GRAFT_TRY(CLI_PUSH(app, *labels, cli_format(app, "%.*s", (int)kept, text)));
        text += len + (text[len] == '\r');
        text += *text == '\n';
    }
    while (labels->len && !*labels->at[labels->len - 1]) labels->len--;
    return GRAFT_OK;
}

graft_status cli_read_labels(cli *app, const char *path, cli_names *labels) {
    bool is_json = cli_has_extension(path, ".json");
    json_t *document = is_json ? cli_read_python_json(app, path) : NULL;
    const char *text = is_json ? NULL : cli_read_text(app, path);
    if (!document && !text) return app->cx->status;
    if (text)
        read_lines(app, text, labels);
    else
        read_json_labels(app, document, labels);
    json_decref(document);
    if (labels->len == 0) graft_fail(app->cx, GRAFT_INVALID, "holds no labels");
    return graft_annotate(app->cx, "%s", path);
}

typedef struct score {
    size_t index;
    double value;
} score;

/* NaN comes first, where it will be seen. */
static int highest_first(const void *left, const void *right) {
    const score *a = left, *b = right;
    double x = isnan(a->value) ? INFINITY : a->value, y = isnan(b->value) ? INFINITY : b->value;
    return x != y ? (x < y) - (x > y) : (a->index > b->index) - (a->index < b->index);
}

/* Scores that are not probabilities already are taken as logits. */
static void print_row(cli *app, score *row, size_t classes, size_t count, const cli_names *labels) {
    qsort(row, classes, sizeof *row, highest_first);
    double sum = 0, exp_sum = 0;
    for (size_t i = 0; i < classes; i++) {
        sum += row[i].value;
        exp_sum += exp(row[i].value - row[0].value);
    }
    bool logits = row[classes - 1].value < 0 || fabs(sum - 1) > 0.01;
    for (size_t i = 0; i < GRAFT_MIN(count, classes); i++) {
        double share = logits ? exp(row[i].value - row[0].value) / exp_sum : row[i].value;
        printf("  %5.1f%%  %-11.6g %5zu%s%s\n", 100 * share, row[i].value, row[i].index,
               labels->len ? "  " : "",
               labels->len ? cli_printable(app, labels->at[row[i].index]) : "");
    }
}

graft_status cli_print_top(cli *app, const graft_tensor *scores, size_t count,
                           const cli_names *labels) {
    enum { MOST_ROWS = 64 };
    size_t total = graft_tensor_count(scores);
    GRAFT_REQUIRE(app->cx, total && graft_dtype_in(scores->dtype, GRAFT_NUMERIC),
                  "--top needs scores, but the output is %s", cli_type_text(app, scores));
    int axis = scores->shape.rank - 1;
    while (axis > 1 && scores->shape.dims[axis] == 1) axis--; /* [N,classes,1,1] */
    size_t classes = axis < 0 ? 1 : (size_t)scores->shape.dims[axis], rows = total / classes;
    GRAFT_REQUIRE(app->cx, !labels->len || labels->len == classes,
                  "--labels has %s, but the output %s has %zu classes",
                  cli_plural(app, labels->len, "label"), cli_type_text(app, scores), classes);
    score *row = CLI_NEW(app, score, classes);
    for (size_t r = 0; row && r < GRAFT_MIN(rows, MOST_ROWS); r++) {
        if (rows > 1) printf(" row %zu\n", r);
        for (size_t i = 0; i < classes; i++)
            row[i] = (score){i, graft_load(scores, r * classes + i)};
        print_row(app, row, classes, count, labels);
    }
    if (rows > MOST_ROWS) printf(" and %s more\n", cli_plural(app, rows - MOST_ROWS, "row"));
    return app->cx->status;
}
