/* What the precision int8 or int4 costs: the error against float32, and the layers that cause it.
 */
#ifndef CLI_PRECISION_H
#define CLI_PRECISION_H

#include "support/session.h"

/* `s` was opened with `settings`, which have no {0} at their end. Each quantised layer is tried
 * alone, in a model that is opened for it. */
graft_status cli_report_precision(cli_session *s, cli_settings settings);

#endif
