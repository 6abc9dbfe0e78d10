/* JSON output, over jansson. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "support/command.h"
#include <jansson.h>

json_t *cli_json_text(cli *app, const char *text); /* any bytes; null for NULL */
json_t *cli_json_number(double number);            /* "nan", "inf" and "-inf" are strings */

/* NULL on failure. A byte order mark is ignored. */
json_t *cli_read_json(cli *app, const char *path);
/* The same for a file whose numbers do not matter: it may hold NaN and Infinity. */
json_t *cli_read_python_json(cli *app, const char *path);

/* Writes a document to a file, or to standard output for "-", and frees it. */
graft_status cli_write_json(cli *app, json_t *document, const char *path);

#endif
