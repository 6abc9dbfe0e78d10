/* Batches of padded texts, computed without their padding.
 *
 * LiveRows looks at the masks, and gives two tensors. `live` is [batch, tokens], and false for
 * padding. `rows` lists the positions that must be computed, as indices into that grid: for each
 * text in turn one span, from the first such position to the last. PackRows puts those rows of a
 * tensor side by side, as one long text; RaggedAttention attends within each span; UnpackRows puts
 * the rows back.
 *
 *     live   1 1 1 0 0 | 0 0 1 1 1 | 1 0 1 0 0
 *     rows   0 1 2       7 8 9       10 11 12        [3, 5, ...] becomes [1, 9, ...]
 *
 * If no position can be left out nothing is packed, and all runs as it would without them. */
#ifndef GRAFT_OPS_ATTENTION_LIVE_ROWS_H
#define GRAFT_OPS_ATTENTION_LIVE_ROWS_H

#include "ops/ops.h"

/* A mask that lowers a score by this much hides its key. BERT's own code adds -10000. */
#define GRAFT_HIDING_SCORE (-9984.0) /* -10000 in bfloat16 */

/* What each further input of LiveRows is. */
typedef enum graft_row_evidence {
    GRAFT_ROWS_MASK,         /* of an attention whose queries are packed too */
    GRAFT_ROWS_LOCAL_MASK,   /* the same, where a query is sure to see only its own key */
    GRAFT_ROWS_FOREIGN_MASK, /* of one with other queries, which are all computed */
    GRAFT_ROWS_BIAS,         /* added to scores beside a mask, which it must not outweigh */
    GRAFT_ROWS_WANTED,       /* [batch, tokens, features]: a row is read where this is not 0 */
    GRAFT_ROWS_UNWANTED,     /* the same, where it is 0 */
    GRAFT_ROWS_EVIDENCE_COUNT
} graft_row_evidence;

/* The two ports for LiveRows' results. */
#define GRAFT_LIVE_PORT \
    { "live", GRAFT_TYPE(GRAFT_BOOL) }
#define GRAFT_ROWS_PORT \
    { "rows", GRAFT_TYPE(GRAFT_I64) }

typedef struct graft_row_grid {
    int64_t batch, tokens, rows;
    bool known;  /* all three are numbers */
    bool packed; /* and there are fewer rows than positions */
} graft_row_grid;

/* `live` is followed by `rows`, as among a call's inputs. */
graft_status graft_row_grid_of(graft_ctx *cx, const graft_tensor *live, graft_row_grid *grid);

typedef struct graft_row_span {
    int64_t token, row, count; /* where it starts in its text, and among the packed rows */
} graft_row_span;

/* In a kernel: one for each text, in scratch memory. NULL on failure. */
const graft_row_span *graft_row_spans(graft_ctx *cx, const graft_tensor *live);

#endif
