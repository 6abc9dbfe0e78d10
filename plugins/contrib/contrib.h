/* The rarer operators of ONNX Runtime's domain that need kernels of their own. Each file defines an
 * operator's parse step and its IR operator. */
#ifndef GRAFT_CONTRIB_H
#define GRAFT_CONTRIB_H

#include <graft/plugin.h>
#include <math.h>
#include <string.h>

/* Declares what OPERATOR in plugin.c joins into the library's tables. */
#define DECLARE_OPERATOR(name)                                              \
    extern const graft_field name##_fields[];                               \
    graft_status name##_parse(const graft_onnx_node *src, graft_node *dst); \
    graft_kernel_fn name##_infer, name##_run

DECLARE_OPERATOR(bnb4);
DECLARE_OPERATOR(crop);
DECLARE_OPERATOR(murmur);
DECLARE_OPERATOR(ngram_hash);
DECLARE_OPERATOR(repeat_block);
graft_status bnb4_expand(const graft_node *node, graft_builder *b);
graft_status ngram_hash_expand_ragged(const graft_node *node, graft_builder *b);
graft_kernel_fn inverse_infer, inverse_run, warping_infer, warping_run;

#endif
