/* A classifier's answer. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include "support/files.h"

/* Reads one label a line, or JSON: a list, an object by index, or a Hugging Face config.json. */
graft_status cli_read_labels(cli *app, const char *path, cli_names *labels);

/* Prints the `count` highest scores of each row. `labels` may be empty. */
graft_status cli_print_top(cli *app, const graft_tensor *scores, size_t count,
                           const cli_names *labels);

#endif
