/* RNN, GRU and LSTM: one driver, and a cell for each. Time is the first axis. */
#ifndef GRAFT_OPS_RECURRENT_RECURRENT_H
#define GRAFT_OPS_RECURRENT_RECURRENT_H

#include "cpu/kernels/elementwise/activation.h"
#include "ops/ops.h"

typedef struct graft_recurrent_attrs {
    graft_strings activations;
    graft_floats activation_alpha, activation_beta;
    const char *direction;
    double clip;
    int64_t hidden_size; /* 0: as R has it */
    bool input_forget, linear_before_reset;
    bool allows_int8; /* in X and the state */
    bool has_int8,
        asymmetric; /* with `panel`: W and R are packed as cpu/ops/recurrent_int8.h says */
    int64_t panel;  /* not 0: W and R are packed by graft_recurrent_pack, in panels this wide */
} graft_recurrent_attrs;

enum {
    GRAFT_RNN_X,
    GRAFT_RNN_W,
    GRAFT_RNN_R,
    GRAFT_RNN_B,
    GRAFT_RNN_LENGTHS,
    GRAFT_RNN_H,
    GRAFT_RNN_C,
    GRAFT_RNN_P
};

/* An operator's variant points to one. Its value is the number of gates. */
typedef enum graft_cell { GRAFT_CELL_RNN = 1, GRAFT_CELL_GRU = 3, GRAFT_CELL_LSTM = 4 } graft_cell;

typedef struct graft_cell_activation {
    const struct graft_cell_function *function;
    float alpha, beta;
} graft_cell_activation;

/* What the attributes say. */
typedef struct graft_recurrence {
    graft_cell cell;
    const graft_recurrent_attrs *attrs;
    size_t directions;
    bool reverse;                            /* whether the last direction runs backwards */
    graft_cell_activation activations[2][3]; /* f, g and h of each direction */
} graft_recurrence;

graft_status graft_recurrence_read(graft_ctx *cx, const void *variant,
                                   const graft_recurrent_attrs *attrs, graft_recurrence *r);

static inline bool graft_runs_backwards(const graft_recurrence *r, size_t direction) {
    return r->reverse && direction + 1 == r->directions;
}

/* Whether a GRU's last gate multiplies the state only after the reset gate has. */
static inline bool graft_resets_first(const graft_recurrence *r) {
    return r->cell == GRAFT_CELL_GRU && !r->attrs->linear_before_reset;
}

/* ---- Activations ---- */

graft_status graft_cell_read_activations(graft_ctx *cx, graft_recurrence *r);
double graft_cell_activate(const graft_cell_activation *a, double x);
/* Its kind is GRAFT_ACT_NONE if the gate kernels lack it. */
graft_activation graft_cell_fast_activation(const graft_cell_activation *a);

/* ---- Kernels ---- */

/* An input that only some of the operators have; absent for the others. */
const graft_tensor *graft_recurrent_input(const graft_call *c, int port);

/* The steps of a row of the batch. */
static inline size_t graft_row_length(const graft_call *c, size_t row) {
    const int32_t *lengths = c->in[GRAFT_RNN_LENGTHS].data;
    return (size_t)(lengths ? lengths[row] : c->in[GRAFT_RNN_X].shape.dims[0]);
}

/* Checks the lengths, and gives the initial h and c, each [directions, batch, hidden] in `dtype`,
 * for a kernel to update. graft_recurrent_end stores them in the outputs. */
graft_status graft_recurrent_begin(graft_call *c, const graft_recurrence *r, size_t hidden,
                                   graft_dtype dtype, void *state[2]);
void graft_recurrent_end(graft_call *c, graft_dtype dtype, void *const state[2]);

graft_status graft_recurrent_reference(graft_call *c, const graft_recurrence *r, size_t hidden);

bool graft_recurrent_has_fast_gates(const graft_recurrence *r);
graft_status graft_recurrent_run_f32(graft_call *c, const graft_recurrence *r, size_t hidden);

/* Float32 W or R, [directions, gates * hidden, k] at any alignment, packs into the shape
 * [directions, k, graft_recurrent_packed_width]. */
size_t graft_recurrent_packed_width(const graft_ctx *cx, const graft_recurrence *r, int port,
                                    size_t k, size_t hidden);
void graft_recurrent_pack(graft_ctx *cx, const graft_recurrence *r, int port,
                          const graft_tensor *weights, float *packed);

#endif
