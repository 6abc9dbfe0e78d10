#include "passes/match/channel_affine.h"
#include <math.h>

/* A weight times a larger scale might overflow where the result does not. */
#define LARGEST_SCALE 0x1p32

/* Composes one node onto the affine map, in `next`. */
static bool compose(const graft_node *node, const graft_affine *so_far, graft_value source,
                    int axis, graft_affine *next) {
    bool mul = graft_node_is(node, "Mul"), div = graft_node_is(node, "Div");
    bool add = graft_node_is(node, "Add"), sub = graft_node_is(node, "Sub");
    if (!mul && !div && !add && !sub) return false;
    int side = graft_input(node, 0) == so_far->result ? 1 : 0;
    graft_value constant = graft_input(node, side);
    if (!graft_is_const(constant) || !graft_lies_along(constant, source, axis) ||
        (side == 0 && (div || sub)))
        return false;
    const graft_tensor *operand = &constant->tensor;
    size_t step = graft_tensor_count(operand) > 1;
    for (size_t i = 0; i < (size_t)source->tensor.shape.dims[axis]; i++) {
        float k = (float)graft_load(operand, i * step), scale = so_far->scale[i],
              shift = so_far->shift[i];
        if (div && k == 0) return false;
        next->scale[i] = mul ? scale * k : div ? scale / k : scale;
        next->shift[i] = mul ? shift * k : div ? shift / k : add ? shift + k : shift - k;
        bool cancels = (add || sub) && shift != 0 && next->shift[i] == 0; /* it is there to round */
        if (cancels || graft_is_large_offset(next->shift[i]) ||
            !(fabsf(next->scale[i]) <= LARGEST_SCALE))
            return false;
    }
    next->result = node->out[0];
    return true;
}

graft_status graft_follow_affine(graft_value value, int axis, graft_affine *affine) {
    graft_ctx *cx = value->graph->module->cx;
    size_t channels = (size_t)value->tensor.shape.dims[axis];
    float *buffer = graft_scratch(cx, channels, 4 * sizeof *buffer);
    if (!buffer) return GRAFT_NO_MEMORY;
    *affine = (graft_affine){value, buffer, buffer + channels};
    for (size_t i = 0; i < channels; i++) {
        affine->scale[i] = 1;
        affine->shift[i] = 0;
    }
    graft_affine next = {NULL, buffer + 2 * channels, buffer + 3 * channels};
    while (compose(graft_sole_consumer(affine->result), affine, value, axis, &next)) {
        graft_affine spare = *affine;
        *affine = next;
        next = spare;
    }
    return GRAFT_OK;
}
