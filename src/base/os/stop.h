/* What ends a run early: a request to cancel it, or its deadline. */
#ifndef GRAFT_BASE_OS_STOP_H
#define GRAFT_BASE_OS_STOP_H

#include <graft/graft.h>
#include <stdatomic.h>

struct graft_flag {
    atomic_bool is_set;
};

/* Zero never stops. */
typedef struct graft_stop {
    atomic_bool requested, cancelled; /* a request counts once `confirm`, if any, agrees */
    double deadline;                  /* by graft_now; 0: none */
    const graft_flag *flag;
    graft_confirm_fn *confirm;
    void *user;
    atomic_bool heeded; /* a task has left work undone */
    uintptr_t thread;   /* the run's own, which alone calls `confirm` */
} graft_stop;

/* Starts a run on this thread, which may take `seconds`, or any time if that is 0. */
void graft_stop_reset(graft_stop *stop, double seconds);

/* Why the run must end, or NULL. Any of its threads may ask. */
const char *graft_stop_reason(graft_stop *stop);

#endif
