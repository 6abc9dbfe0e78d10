/* A model that ends at the inner tensors that --tensors names. */
#ifndef CLI_CUT_H
#define CLI_CUT_H

#include "support/session.h"

/* Opens the command's MODEL so, and sets its inputs. Close the session in any case. */
graft_status cli_open_cut(cli *app, cli_session *s);

#endif
