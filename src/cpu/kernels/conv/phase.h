/* A transposed convolution is a set of ordinary ones, its phases: the outputs at one place within
 * the stride all use the same taps. An ordinary convolution is its own only phase. */
#ifndef GRAFT_CPU_KERNELS_CONV_PHASE_H
#define GRAFT_CPU_KERNELS_CONV_PHASE_H

#include "cpu/kernels/window/window.h"

/* More would not be worth the fast kernels' bookkeeping. */
#define GRAFT_MAX_PHASES 4096

/* Output o of the phase is output first_out + o * out_step of the whole, and likewise its taps. */
typedef struct graft_phase_axis {
    int64_t first_out, out_step, first_tap, tap_step;
} graft_phase_axis;

typedef struct graft_phase {
    graft_window_axis axis[GRAFT_SPATIAL_AXES]; /* `before` may be negative, and `kernel` 0 */
    graft_phase_axis place[GRAFT_SPATIAL_AXES];
    int64_t taps, outputs;
    int64_t earlier_taps; /* of the phases before it */
} graft_phase;

/* For a widened window. 0 if it has more axes, or more phases than GRAFT_MAX_PHASES. */
size_t graft_phase_count(const graft_window *w);

/* All the phases, in scratch memory, or NULL. With open sizes, only their taps are right. */
graft_phase *graft_phases(graft_ctx *cx, const graft_window *w);

/* A phase's tap, or output position, as the whole window counts them. */
int64_t graft_phase_tap(const graft_window *w, const graft_phase *phase, int64_t tap);
int64_t graft_phase_output(const graft_window *w, const graft_phase *phase, int64_t output);

#endif
