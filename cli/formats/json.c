#include "formats/json.h"
#include "support/files.h"
#include "support/text.h"
#include <math.h>
#include <string.h>

json_t *cli_json_text(cli *app, const char *text) {
    return text ? json_string(cli_utf8(app, text)) : json_null();
}

json_t *cli_json_number(double number) {
    if (isnan(number)) return json_string("nan");
    return isinf(number) ? json_string(number > 0 ? "inf" : "-inf") : json_real(number);
}

/* Python writes NaN and Infinity, which JSON lacks and jansson refuses. Each becomes a zero. */
static const char *without_non_finite(cli *app, const char *source) {
    char *text = source ? graft_arena_copy(app->cx, &app->arena, source, strlen(source)) : NULL;
    bool quoted = false;
    for (char *at = text; at && *at; at++) {
        if (*at == '"') quoted = !quoted;
        if (*at == '\\' && at[1]) at++;
        size_t len = strncmp(at, "NaN", 3) == 0 ? 3 : strncmp(at, "Infinity", 8) == 0 ? 8 : 0;
        if (len && !quoted) *(char *)memset(at, ' ', len) = '0';
    }
    return text;
}

static json_t *parse(cli *app, const char *path, const char *text) {
    json_error_t error;
    json_t *document = text ? json_loads(text, 0, &error) : NULL;
    if (text && !document)
        graft_fail(app->cx, GRAFT_INVALID, "%s: line %d: %s", path, error.line, error.text);
    return document;
}

json_t *cli_read_json(cli *app, const char *path) {
    return parse(app, path, cli_read_text(app, path));
}

json_t *cli_read_python_json(cli *app, const char *path) {
    return parse(app, path, without_non_finite(app, cli_read_text(app, path)));
}

graft_status cli_write_json(cli *app, json_t *document, const char *path) {
    if (!document) return graft_fail(app->cx, GRAFT_NO_MEMORY, "out of memory");
    FILE *file = cli_create_file(app, path);
    if (file) {
        json_dumpf(document, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
        fputc('\n', file);
        cli_close_file(app, file, path);
    }
    json_decref(document);
    return app->cx->status;
}
