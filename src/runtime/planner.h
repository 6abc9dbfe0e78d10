/* What the stages of planning a segment share: shapes.c, sharing.c, packing.c, then planner.c. */
#ifndef GRAFT_RUNTIME_PLANNER_H
#define GRAFT_RUNTIME_PLANNER_H

#include "runtime/segment.h"

typedef enum graft_source {
    GRAFT_KNOWN,    /* a constant, or computed while planning */
    GRAFT_INCOMING, /* a graph input, or from an earlier segment */
    GRAFT_PLANNED,  /* a step writes it */
    GRAFT_LATE      /* a step allocates it */
} graft_source;

/* A value that the segment touches. Those that share memory form a tree; only its root has any. */
typedef struct graft_entry {
    graft_value value;
    graft_tensor tensor; /* with data if it is known, or a condition of the plan */
    graft_source source;
    struct graft_task *task; /* its producer, if that may have a step */
    bool cheap;              /* could be computed while planning, from small incoming values */
    bool read;               /* by a step */
    bool exported;           /* it, or something in its memory, outlives the segment */
    bool has_parts;          /* others are placed in it */
    int first, last;         /* tasks during which its memory is in use */
    struct graft_entry *parent;
    size_t bytes, offset; /* the offset is in the parent or, for a root, in the arena */
    int export_index;
    struct graft_entry *next;
} graft_entry;

/* A node that was not settled on sight. */
typedef struct graft_task {
    graft_step *step;
    bool runs; /* as a step */
    bool queued;
} graft_task;

typedef struct graft_planner {
    graft_ctx *cx;
    const graft_schedule *schedule;
    const graft_tensor *slots;
    graft_segment *segment;
    graft_entry *entries;
    GRAFT_LIST(graft_task *) tasks;
} graft_planner;

/* NULL for an omitted input or an output that is not wanted. */
static inline graft_entry *graft_entry_of(const graft_planner *p, graft_value value) {
    return value ? p->schedule->entries[value->id] : NULL;
}

/* Whether a node needs the data behind one of its uses when it runs. */
bool graft_use_reads_data(const graft_use *use);

/* Infers nodes from `start` on, computes what shapes depend on, and sets where the segment ends. */
graft_status graft_plan_shapes(graft_planner *p, int start);

/* Chooses kernels, and lets tensors share memory where that is safe. */
graft_status graft_plan_sharing(graft_planner *p);

/* The root of an entry's tree, and the entry's offset in it. */
graft_entry *graft_entry_root(graft_entry *entry, size_t *offset);

/* Gives each block an offset, such that no two that are alive at once overlap. The blocks come in
 * the order of their first steps. `live` is the most bytes alive at once. */
graft_status graft_pack_blocks(graft_ctx *cx, graft_placement *blocks, size_t count, size_t *total,
                               size_t *live);

#endif
