/* numpy's .npy format. Errors give the cause; the caller adds the file's name. */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "support/command.h"
#include <stdio.h>

bool cli_is_npy(graft_string bytes);

/* Reads any header version, byte order and axis order into the command's arena. */
graft_status cli_decode_npy(cli *app, graft_string bytes, graft_tensor *tensor);

/* The type that holds `dtype` in a file: a wider one where numpy lacks it. */
graft_dtype cli_npy_dtype(graft_dtype dtype);
/* Not for containers. */
graft_status cli_write_npy(cli *app, FILE *out, const graft_tensor *tensor);

#endif
