/* The spellings of CANN's atc, which `graft compile` takes beside its own. */
#ifndef CLI_ATC_H
#define CLI_ATC_H

#include "onnx/model.h"
#include "support/session.h"

extern const cli_option cli_atc_options[];

/* The model as read, for flags that speak of its nodes. It is read on first use. */
typedef struct cli_source {
    const char *path;
    graft_mapping file;
    graft_onnx_model *model;
} cli_source;

const graft_onnx_model *cli_read_source(cli *app, cli_source *source); /* NULL on failure */
void cli_close_source(cli_source *source);

/* Checks atc's flags, and adds the library options that they stand for. */
graft_status cli_translate_atc(cli *app, cli_source *source, cli_settings *settings);

/* Writes atc's report on which nodes can be compiled. */
graft_status cli_write_check_report(cli *app, graft_env *env, cli_source *source, const char *path);

#endif
