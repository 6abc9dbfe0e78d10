/* Files and folders. Errors name the path. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "support/command.h"
#include <stdio.h>

/* All of a file or pipe, in the command's arena and followed by a zero byte. */
graft_status cli_read_file(cli *app, const char *path, graft_string *contents);

/* The same for UTF-8, without its byte order mark. NULL on failure. */
const char *cli_read_text(cli *app, const char *path);

/* NULL on failure. "-" is standard output. */
FILE *cli_create_file(cli *app, const char *path);
/* Reports any write that failed since the file was created. */
graft_status cli_close_file(cli *app, FILE *file, const char *path);

graft_status cli_make_folder(cli *app, const char *path); /* and those above it */
bool cli_exists(const char *path);

typedef GRAFT_LIST(const char *) cli_names;

/* The names in a folder that match a shell pattern and start with no dot, with numbers in their
 * natural order. */
graft_status cli_list_folder(cli *app, const char *path, const char *pattern, cli_names *names);

#endif
