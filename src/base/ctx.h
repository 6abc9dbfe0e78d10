/* The context: what one thread carries through opening or running a model. */
#ifndef GRAFT_BASE_CTX_H
#define GRAFT_BASE_CTX_H

#include "base/memory.h"
#include "base/options.h"
#include "base/os/cpu.h"
#include "base/os/stop.h"

typedef struct graft_pool graft_pool;

/* Zero, with `options` set, is a context with no threads and no memory cap. */
struct graft_ctx {
    const graft_options *options;
    graft_heap *heap;
    graft_pool *pool;
    graft_cpu cpu;

    graft_arena scratch;  /* graft_scratch; whoever calls a step rewinds it */
    graft_arena *results; /* graft_result_memory */

    graft_stop stop;

    const char *node_name; /* that warnings carry; may be NULL */
    graft_status status;   /* the first error */
    graft_error error;
};

/* Puts where it happened in front of the recorded message, and returns the recorded status. */
graft_status graft_annotate(graft_ctx *cx, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The recorded error, else `returned`, which is then recorded. */
graft_status graft_first_error(graft_ctx *cx, graft_status returned);

/* Hands the recorded error, if any, to the caller of the public API, and forgets it. */
graft_status graft_take_error(graft_ctx *cx, graft_error *error);

/* Forgets an error that only means "this cannot be done here". Lack of memory and cancellation
 * stay recorded; the result is what stays. */
graft_status graft_forgive(graft_ctx *cx);

/* graft_check_cancel for a task, on any thread: it records nothing. Once it is true it stays so to
 * the end of the run, which fails, so a task may leave its work undone. */
bool graft_should_stop(const graft_ctx *cx);

/* Frees the scratch memory. */
void graft_ctx_release(graft_ctx *cx);

#endif
