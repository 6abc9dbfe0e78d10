/* How a fused operator carries an activation: as three attributes.
 *
 *     typedef struct { ...; GRAFT_ACTIVATION_ATTRS; } attrs;
 *     static const graft_field fields[] = {..., GRAFT_ACTIVATION_FIELDS(attrs), {0}};
 *     graft_activation activation = GRAFT_ACTIVATION_OF(c->cx, a);
 */
#ifndef GRAFT_OPS_ACTIVATION_H
#define GRAFT_OPS_ACTIVATION_H

#include "cpu/kernels/elementwise/activation.h"

#define GRAFT_ACTIVATION_ATTRS \
    const char *activation;    \
    double activation_alpha, activation_beta
#define GRAFT_ACTIVATION_FIELDS(type)                                   \
    GRAFT_FIELD(type, activation), GRAFT_FIELD(type, activation_alpha), \
        GRAFT_FIELD(type, activation_beta)

/* An unknown name is an error, so infer should ask too. */
#define GRAFT_ACTIVATION_OF(cx, attrs)                                         \
    graft_activation_named(cx, (attrs)->activation, (attrs)->activation_alpha, \
                           (attrs)->activation_beta)
graft_activation graft_activation_named(graft_ctx *cx, const char *name, double alpha, double beta);
const char *graft_activation_name(graft_activation_kind kind);

/* For passes. */
void graft_set_activation(graft_node *node, const graft_activation *activation);
graft_activation graft_get_activation(const graft_node *node);

/* Whether an IR operator with these attributes is an activation of its one input, and which. */
bool graft_op_activation(const graft_op *op, const void *attrs, graft_activation *activation);

#endif
