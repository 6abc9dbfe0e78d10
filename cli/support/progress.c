#include "support/progress.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include <math.h>
#include <stdio.h>

#define QUIET_SECONDS 0.3

cli_progress cli_begin_progress(void) {
    return (cli_progress){graft_is_terminal(stderr) ? graft_now() + QUIET_SECONDS : INFINITY,
                          false};
}

void cli_show_progress(void *progress, const char *stage, size_t done, size_t total) {
    static const char full[] = "########################";
    cli_progress *p = progress;
    if (graft_now() < p->start) return;
    size_t width = sizeof full - 1;
    fprintf(stderr, "\r\033[Kgraft: [%-*.*s] %3zu%% %s", (int)width, (int)(width * done / total),
            full, 100 * done / total, stage);
    p->shown = true;
}

void cli_end_progress(cli_progress *progress) {
    if (progress->shown) fputs("\r\033[K", stderr);
    progress->shown = false;
}
