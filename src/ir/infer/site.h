/* The private side of a graft_call: one node at one set of shapes, for those who infer, fold, plan
 * or run it. */
#ifndef GRAFT_IR_INFER_SITE_H
#define GRAFT_IR_INFER_SITE_H

#include "ir/call.h"

typedef struct graft_site graft_site;

/* What a kernel may ask of whoever runs it. A constant folder has only `allocate`. */
typedef struct graft_host {
    void *(*allocate)(graft_site *site, int output, size_t bytes);
    graft_status (*run_graph)(graft_site *site, const graft_graph *graph,
                              const graft_tensor *inputs, const graft_tensor **outputs);
    uint64_t (*next_draw)(graft_site *site);
    uint64_t (*default_seed)(const graft_site *site);
    graft_buffer *(*node_memory)(graft_site *site);
} graft_host;

/* In a kernel: buffers that last from run to run, until the runner is trimmed. They start empty.
 * NULL outside a runner. */
#define GRAFT_NODE_BUFFERS 2
graft_buffer *graft_node_memory(graft_call *c);

typedef enum graft_hint_kind {
    GRAFT_HINT_ALIAS,
    GRAFT_HINT_PLACE,
    GRAFT_HINT_IN_PLACE
} graft_hint_kind;

/* What a prepare step said about memory; see ir/call.h. */
typedef struct graft_hint {
    graft_hint_kind kind;
    int output, input;
    size_t offset;
    struct graft_hint *next;
} graft_hint;

struct graft_site {
    graft_call call;
    const graft_node *node;
    graft_arena *arena;
    graft_tensor *in; /* call.in, writable */
    bool *dynamic;    /* by output: the kernel allocates it. NULL if there is none such */
    bool symbolic;    /* the graph is being optimised, so shapes may be open */
    graft_kernel_fn *kernel;
    const char *kernel_name;
    double flops;
    graft_hint *hints;
    const graft_host *host;
    void *user; /* the host's */
};

/* Leaves the inputs absent, for the caller to describe. */
graft_status graft_site_init(graft_site *site, graft_ctx *cx, graft_arena *arena,
                             const graft_node *node);

/* Gives an attribute that waits for a value the contents of `tensor`, for this site alone. */
graft_status graft_site_bind(graft_site *site, const graft_attr *attr, const graft_tensor *tensor);

/* Checks the inputs' types and runs the operator's infer step. */
graft_status graft_site_infer(graft_site *site);

/* Lets the operator choose a faster kernel and give hints. */
graft_status graft_site_prepare(graft_site *site);

/* Whether there is nothing for the kernel to write. */
bool graft_site_is_idle(const graft_site *site);

/* Runs the kernel, checks that it allocated what it had to, and rewinds its scratch memory. */
graft_status graft_site_run(graft_site *site);

#endif
