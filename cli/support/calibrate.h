/* --calibrate: finding the ranges of a model's tensors on a folder of sample inputs. */
#ifndef CLI_CALIBRATE_H
#define CLI_CALIBRATE_H

#include "support/session.h"

extern const cli_option cli_calibrate_options[];

/* If --calibrate is given, runs the model at `path` in float32 with `settings`, and then adds to
 * them the options that quantise it. The list has no {0} at its end yet. */
graft_status cli_calibrate(cli *app, const char *path, cli_settings *settings);

#endif
