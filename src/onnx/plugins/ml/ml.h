/* What the plugins of ai.onnx.ml share. */
#ifndef GRAFT_ONNX_PLUGINS_ML_ML_H
#define GRAFT_ONNX_PLUGINS_ML_ML_H

#include "../copy.h"

#define GRAFT_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* This domain spells one table as several attributes, one for each type. Sets the tensor attribute
 * `name` from the first of `spellings` that the node has, and gives its type; else GRAFT_UNDEFINED.
 */
graft_dtype graft_ml_table(const graft_onnx_node *src, graft_node *dst, const char *name,
                           const char *const *spellings);

/* A tensor attribute as a constant of rank 1; NULL if it is unset. */
graft_value graft_ml_constant(graft_builder *b, const graft_node *node, const char *name);

graft_value graft_ml_cast(graft_builder *b, graft_value x, graft_dtype dtype);

/* A single sample of rank 1 becomes one row. */
graft_value graft_ml_rows(graft_builder *b, graft_value x);

/* Reads post_transform, by name or by number; and applies it. */
void graft_ml_parse_transform(const graft_onnx_node *src, graft_node *dst);
graft_value graft_ml_transform(graft_builder *b, const graft_node *node, graft_value scores);

/* Ends a classifier, whose table "labels" names the columns of `scores`. */
graft_status graft_ml_classify(graft_builder *b, const graft_node *node, graft_value scores);

/* The two columns offset - s and s, from the single score s of a classifier with two labels. */
graft_value graft_ml_both_classes(graft_builder *b, graft_value score, double offset);

#endif
