/* What the process can ask about itself. */
#ifndef GRAFT_BASE_OS_PROCESS_H
#define GRAFT_BASE_OS_PROCESS_H

#include <graft/plugin.h>

/* Seconds on a monotonic clock. */
double graft_now(void);

uint64_t graft_process_id(void);
graft_status graft_random_seed(graft_ctx *cx, uint64_t *seed);

/* Makes this thread print and read numbers as the C locale does, until graft_locale_leave is given
 * the result. NULL if memory ran out. */
void *graft_locale_enter(void);
void graft_locale_leave(void *callers);

#endif
