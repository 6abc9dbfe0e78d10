/* A topological sort that leaves a sorted body as it is: each node in turn, after what it reads. */
#include "onnx/reader/reader.h"
#include <string.h>

typedef struct visit {
    enum { UNSEEN, OPEN, PLACED } state;
    size_t next_read;
    size_t waiting; /* the node that needs this one: the stack of a depth-first search */
} visit;

static graft_status sort(graft_ctx *cx, graft_onnx_body *body, visit *visits,
                         graft_onnx_op **sorted) {
    size_t count = body->nodes.len, placed = 0;
    for (size_t root = 0; root < count; root++) {
        if (visits[root].state == PLACED) continue;
        visits[root] = (visit){.state = OPEN, .waiting = count};
        for (size_t at = root; at < count;) {
            graft_onnx_op *op = body->nodes.at[at];
            if (visits[at].next_read == op->reads.len) {
                sorted[placed++] = op;
                visits[at].state = PLACED;
                at = visits[at].waiting;
                continue;
            }
            const graft_onnx_symbol *read = op->reads.at[visits[at].next_read++];
            if (!read || !read->computed || visits[read->producer].state == PLACED) continue;
            GRAFT_REQUIRE(cx, visits[read->producer].state == UNSEEN,
                          "node '%s' (%s): the graph has a cycle through tensor '%s'", op->name,
                          op->op_type, read->name);
            visits[read->producer] = (visit){.state = OPEN, .waiting = at};
            at = read->producer;
        }
    }
    if (count) memcpy(body->nodes.at, sorted, count * sizeof(graft_onnx_op *));
    return GRAFT_OK;
}

graft_status graft_onnx_sort(graft_ctx *cx, graft_onnx_body *body) {
    graft_mark mark = graft_arena_mark(&cx->scratch);
    visit *visits = GRAFT_NEW(cx, &cx->scratch, visit, body->nodes.len);
    graft_onnx_op **sorted = GRAFT_NEW(cx, &cx->scratch, graft_onnx_op *, body->nodes.len);
    if (visits && sorted) sort(cx, body, visits, sorted);
    graft_arena_rewind(&cx->scratch, mark);
    return cx->status;
}
