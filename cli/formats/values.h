/* Values in files. They live in the command's arena, and errors name the file. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "support/command.h"

typedef struct cli_named {
    const char *name;
    graft_tensor tensor;
} cli_named;

typedef GRAFT_LIST(cli_named) cli_tensors;

/* Reads a file of any format. `info` tells what a .pb file holds and what shape raw bytes have; if
 * it is NULL they must be a tensor. The name is the one inside a .pb file, else "". */
graft_status cli_read_value(cli *app, const char *path, const graft_info *info, cli_named *value);

/* Adds the members of a .npz archive. */
graft_status cli_read_archive(cli *app, const char *path, cli_tensors *values);

bool cli_is_raw_file(const char *path);

/* Writes a .pb or .npy file, by the path's extension. */
graft_status cli_write_value(cli *app, const char *path, const char *name,
                             const graft_tensor *tensor);

#endif
