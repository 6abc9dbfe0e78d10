/* What GroupQueryAttention shares with SparseAttention. */
#ifndef GRAFT_ONNX_PLUGINS_MICROSOFT_GROUPED_QUERY_H
#define GRAFT_ONNX_PLUGINS_MICROSOFT_GROUPED_QUERY_H

#include "heads.h"

/* GroupQueryAttention's inputs, but that the lengths are an int64 for each sample, and whole. */
enum {
    GRAFT_GQA_QUERY,
    GRAFT_GQA_KEY,
    GRAFT_GQA_VALUE,
    GRAFT_GQA_PAST_KEY,
    GRAFT_GQA_PAST_VALUE,
    GRAFT_GQA_LENGTHS,
    GRAFT_GQA_TOTAL,
    GRAFT_GQA_COS,
    GRAFT_GQA_SIN,
    GRAFT_GQA_POSITIONS,
    GRAFT_GQA_BIAS,
    GRAFT_GQA_SINKS,
    GRAFT_GQA_INPUTS
};

/* The heads, the scale and the rotation. */
graft_status graft_ms_parse_grouped(const graft_onnx_node *src, graft_node *dst);

/* Yields every output. */
graft_status graft_ms_attend_grouped(const graft_node *node, graft_builder *b,
                                     const graft_value *in);

#endif
