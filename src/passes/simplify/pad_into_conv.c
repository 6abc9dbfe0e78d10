/* Adds a Pad's borders of zeros to the padding of the Conv that follows. Pools are left alone:
 * their own padding does not count as zeros. */
#include "passes/passes.h"
#include <string.h>

static bool is_unset_or(const char *text, const char *word) {
    return !text || !*text || strcmp(text, word) == 0;
}

static bool writes_zeros(const graft_node *pad) {
    double value = 0;
    if (graft_input(pad, 1) && !graft_const_scalar(graft_input(pad, 1), &value)) return false;
    return value == 0 && is_unset_or(graft_get_string(pad, "mode"), "constant");
}

/* Adds the Pad's borders to `pads`, which is in Conv's order. False if it crops, or pads the batch
 * or the channels. */
static bool add_borders(const graft_node *pad, int rank, int64_t *pads) {
    graft_ints borders = graft_get_ints(pad, "pads"), axes = graft_get_ints(pad, "axes");
    size_t count = borders.len / 2;
    for (size_t i = 0; i < borders.len; i++) {
        int64_t border = borders.data[i];
        int64_t axis = axes.len ? (axes.data[i % count] + rank) % rank : (int64_t)(i % count);
        if (border == 0) continue;
        if (border < 0 || border > INT16_MAX || axis < 2) return false;
        pads[(i < count ? 0 : rank - 2) + axis - 2] += border;
    }
    return true;
}

static void absorb_pad(graft_node *conv, graft_node *pad) {
    int rank = pad->out[0]->tensor.shape.rank;
    bool inferred = rank >= 3 && conv->out[0]->tensor.shape.rank == rank; /* so both are checked */
    if (!inferred || graft_node_has_pending(pad) || graft_node_has_pending(conv)) return;
    const char *auto_pad = graft_get_string(conv, "auto_pad");
    bool stated = is_unset_or(auto_pad, "NOTSET");
    if (!writes_zeros(pad) || graft_get_bool(conv, "channels_last")) return;
    if (!stated && strcmp(auto_pad, "VALID") != 0) return;

    int64_t pads[2 * GRAFT_MAX_RANK] = {0};
    graft_ints own = graft_get_ints(conv, "pads");
    for (size_t i = 0; stated && i < own.len; i++) pads[i] = own.data[i];
    if (!add_borders(pad, rank, pads)) return;
    graft_set_ints(conv, "pads", (graft_ints){pads, 2 * (size_t)(rank - 2)});
    graft_set_string(conv, "auto_pad", "NOTSET");
    graft_set_input(conv, 0, graft_input(pad, 0));
    graft_node_absorb(conv, pad);
    graft_node_prune(pad);
}

graft_status graft_pass_pad_into_conv(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Conv")) continue;
        graft_node *pad = graft_produced_by(graft_input(node, 0), "Pad");
        if (pad) absorb_pad(node, pad);
    }
    return graph->module->cx->status;
}
