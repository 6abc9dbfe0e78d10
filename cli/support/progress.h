/* A progress bar on stderr. It shows only on a terminal, and only once the work has taken a while.
 */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct cli_progress {
    double start;
    bool shown;
} cli_progress;

cli_progress cli_begin_progress(void);
/* Fits graft_env_on_progress. */
void cli_show_progress(void *progress, const char *stage, size_t done, size_t total);
void cli_end_progress(cli_progress *progress);

#endif
