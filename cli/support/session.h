/* A model, open as the command line says, with its runner. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "support/command.h"

extern const cli_option cli_env_options[];   /* those that add operators */
extern const cli_option cli_model_options[]; /* those that decide how a model is compiled */

typedef struct cli_session {
    cli *app;
    graft_model *model;
    graft_runner *runner;
} cli_session;

/* Library options that a command sets over the user's. The list ends with {0}; it may be NULL. */
#define CLI_SETTINGS(...) ((const graft_pair[]){__VA_ARGS__, {NULL, NULL}})

typedef GRAFT_LIST(graft_pair) cli_settings; /* such a list, as it is built */

/* NULL on failure. */
graft_env *cli_create_env(cli *app, const graft_pair *settings);

/* Close the session whether or not this succeeds. */
graft_status cli_open(cli *app, const char *path, const graft_pair *settings, cli_session *s);
/* With the default options, whatever the command line says. */
graft_status cli_open_memory(cli *app, const void *bytes, size_t size, cli_session *s);
void cli_close(cli_session *s);

/* Opens the command's MODEL, calls `use` and closes it. */
graft_status cli_with_model(cli *app, const graft_pair *settings,
                            graft_status (*use)(cli_session *s));

/* `observer` may be NULL. */
graft_status cli_run(cli_session *s, const graft_observer *observer);
graft_status cli_prepare(cli_session *s, const graft_observer *observer);

/* Records the outcome of a call of the public API. */
graft_status cli_adopt(cli *app, graft_status status, const graft_error *error);

/* NULL if the command cannot tell where it is. The plugins are beside it in a build tree, and among
 * the libraries once it is installed. */
const char *cli_own_folder(cli *app);
const char *cli_plugin_folder(cli *app);

#endif
