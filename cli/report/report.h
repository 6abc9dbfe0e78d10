/* A profile as one HTML page that needs nothing else. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "report/profile.h"

/* `timing` is what bench --json prints; this frees it. */
graft_status cli_write_report(cli_session *s, json_t *timing, const cli_profile *profile,
                              const char *path);

#endif
