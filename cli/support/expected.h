/* The tensors that a run is compared with. */
#ifndef CLI_EXPECTED_H
#define CLI_EXPECTED_H

#include "formats/values.h"
#include "support/watch.h"

/* Beside the outputs that it saves, `run --tensors` lists their names in this file. */
#define CLI_NAMES_FILE "names.json"

typedef struct cli_expected {
    cli *app;
    graft_table by_name; /* under the tensor's own name */
    graft_table by_file; /* under a name made fit for a file */
    size_t count;
} cli_expected;

/* Keeps every named tensor of a run. */
graft_status cli_expect_run(cli_session *s, cli_expected *expected);

/* Takes them from a folder or a .npz archive. `s` tells whose output an output_N file is. */
graft_status cli_expect_files(const cli_session *s, const char *path, cli_expected *expected);

/* NULL if nothing is expected of it, or on failure. */
const graft_tensor *cli_find_expected(cli_expected *expected, const cli_sighting *sighting);

#endif
