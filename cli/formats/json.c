#include "formats/json.h"
#include "support/files.h"
#include "support/text.h"
#include <math.h>

json_t *cli_json_text(cli *app, const char *text) {
    return text ? json_string(cli_utf8(app, text)) : json_null();
}

json_t *cli_json_number(double number) {
    if (isnan(number)) return json_string("nan");
    return isinf(number) ? json_string(number > 0 ? "inf" : "-inf") : json_real(number);
}

json_t *cli_read_json(cli *app, const char *path) {
    const char *text = cli_read_text(app, path);
    json_error_t error;
    json_t *document = text ? json_loads(text, 0, &error) : NULL;
    if (text && !document)
        graft_fail(app->cx, GRAFT_INVALID, "%s: line %d: %s", path, error.line, error.text);
    return document;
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
