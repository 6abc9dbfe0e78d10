/* Seeing the tensors inside a run. The graph is not changed for it, so they are those of a real
 * run.
 */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include "support/session.h"

/* It lasts for the callback. */
typedef struct cli_sighting {
    const char *name;       /* ONNX's, or NULL if the tensor has none */
    const char *key;        /* the name, told apart from equal ones in other subgraphs; or NULL */
    const graft_node *node; /* that made it; NULL for an output that no node makes */
    const char *kernel;     /* NULL if the node has no step */
    graft_tensor tensor;    /* with its axes in ONNX's order */
} cli_sighting;

/* Runs the model and shows each tensor that it computes, in order. A named one in a loop is shown
 * for the first iteration only. Tensors that fusion has removed are not shown. */
graft_status cli_watch(cli_session *s, void (*see)(void *user, const cli_sighting *sighting),
                       void *user);

#endif
