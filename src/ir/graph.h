/* The IR: a list of nodes in an order that can run, joined by values.
 *
 * A module owns a graph, its subgraphs and all that they point to. Everything that a node reads is
 * a use: its inputs, the values that its attributes come from, and what its subgraphs capture. So
 * is a graph output. Functions here accept NULL for a node or value, and record failures in the
 * module's context. */
#ifndef GRAFT_IR_GRAPH_H
#define GRAFT_IR_GRAPH_H

#include "base/ctx.h"
#include "base/dtype.h"
#include "base/shape.h"

typedef struct graft_registry graft_registry;

typedef struct graft_module {
    graft_ctx *cx; /* of whoever builds it; NULL once it is shared */
    const graft_registry *registry;
    graft_graph *main;
    graft_arena arena;
    struct graft_blob *blobs; /* the data of large constants */
    graft_buffer weights;     /* what is left of the latest block of packed weights */
    size_t node_count, names;
    size_t changes; /* counts edits, so that a pass need not report them */
    size_t borrowed_bytes, packed_bytes, folded_bytes;
    bool folds_all; /* else only what does not outgrow its inputs, so narrow weights stay narrow */
    bool could_skip_padding; /* if the option allowed it */
    int64_t symbols;
} graft_module;

typedef struct graft_use {
    graft_value value; /* NULL for an omitted input */
    graft_node *node;  /* NULL for a graph output */
    int index;         /* in node->uses, or among the graph's outputs */
    struct graft_use *prev, *next;
} graft_use;

typedef enum graft_storage {
    GRAFT_COMPUTED, /* not a constant */
    GRAFT_BORROWED, /* memory that outlives the module */
    GRAFT_MAPPED,   /* the same, in a file that graft mapped: its pages can be released */
    GRAFT_OWNED     /* a blob */
} graft_storage;

struct graft_value_record {
    graft_graph *graph;
    const char *name; /* ONNX's if `named`: the value then holds that tensor, in `format` */
    bool named;
    /* The type and shape as far as they are inferred. A constant has data, which is misaligned
     * only if it is large; graft_value_constant gives it aligned. */
    graft_tensor tensor;
    graft_storage storage;
    struct graft_blob *blob;
    const int64_t *symbolic; /* the contents of a small int64 tensor, with symbols; or NULL */
    graft_format format, origin_format;
    graft_node *node;                  /* its producer; NULL for a constant or graph input */
    int index;                         /* among the producer's outputs or the graph's inputs */
    const struct graft_origin *origin; /* of a constant that a node made */
    graft_use *uses;
    graft_use *capture; /* for a subgraph's captured input: the use in the graph around it */
    graft_value next_constant;
    int id;     /* graft_graph_number */
    void *mark; /* free for the pass that is running; holds garbage at its start */
};

/* An ONNX node that an IR node came from. */
typedef struct graft_origin {
    const char *name;
    const char *type;                /* "ai.onnx::13::Gemm", at the model's own opset */
    const struct graft_origin *next; /* others that were fused in */
} graft_origin;

typedef union graft_attr_value {
    int64_t i;
    double f;
    bool b;
    const char *s;
    graft_dtype dtype;
    graft_ints ints;
    graft_floats floats;
    graft_strings strings;
    const graft_tensor *tensor;
    graft_graph *graph;
} graft_attr_value;

typedef struct graft_attr {
    const char *name;
    graft_attr_kind kind;
    graft_attr_value as;
    graft_use *source; /* while it waits for a value that is not constant */
    struct graft_attr *next;
} graft_attr;

struct graft_node {
    graft_graph *graph;
    graft_node *prev, *next;
    const graft_op *op; /* NULL for the placeholder of an expansion */
    const char *name;
    const graft_origin *origin;
    graft_use **uses; /* the n_in inputs, then attribute sources and captures */
    int n_in, n_uses, uses_capacity;
    graft_value *out;
    int n_out;
    graft_attr *attr_list; /* those that are set */
    void *attrs;           /* the same in the operator's struct, always current */
    bool *taken;           /* while it is lowered: the inputs that were asked for */
    bool removed;
    int id;     /* graft_graph_number */
    void *mark; /* as a value's */
};

struct graft_graph {
    graft_module *module;
    graft_graph *parent;
    graft_node *owner; /* the node whose attribute it is */
    graft_node *first, *last;
    GRAFT_LIST(graft_value) inputs; /* captured ones come last */
    int n_captures;
    GRAFT_LIST(graft_use *) outputs;
    graft_value constants;
    bool inferred;         /* by its owner's infer step */
    int n_nodes, n_values; /* graft_graph_number */
};

/* The body may remove any nodes and add any. Nodes added after the current one are visited. */
#define GRAFT_EACH_NODE(node, graph) \
    for (graft_node *node = (graph)->first; node; node = graft_node_next(node))
graft_node *graft_node_next(const graft_node *node);

/* The body must leave the value's uses as they are. */
#define GRAFT_EACH_USE(use, value) for (graft_use *use = (value)->uses; use; use = use->next)

/* ---- Modules and graphs ---- */

graft_module *graft_module_create(graft_ctx *cx, const graft_registry *registry);
void graft_module_free(graft_module *module);

/* The module's main graph if `parent` is NULL. */
graft_graph *graft_graph_create(graft_module *module, graft_graph *parent);
/* Add all inputs before the first capture. The name is copied, here and below. */
graft_value graft_graph_add_input(graft_graph *graph, const char *name, graft_dtype dtype,
                                  graft_shape shape);
void graft_graph_add_output(graft_graph *graph, graft_value value);

/* Makes a value of an enclosing graph, however far out, readable in `graph`: as a constant that
 * shares its data, or as a captured input. Each call makes a new value. */
graft_value graft_graph_capture(graft_graph *graph, graft_value outer);
/* Ends the captures that nothing reads. */
void graft_graph_prune_captures(graft_graph *graph);

/* Calls `visit` on a graph and then on every graph inside it, until the context has an error. */
graft_status graft_graph_visit(graft_graph *graph, graft_status (*visit)(graft_graph *, void *),
                               void *arg);

/* Gives nodes and values consecutive ids, in subgraphs too. */
void graft_graph_number(graft_graph *graph);

/* ---- Nodes ---- */

/* A node before `before`, or last if that is NULL. `name` and `origin` are borrowed. */
graft_node *graft_node_create(graft_graph *graph, graft_node *before, const graft_op *op,
                              const char *name, const graft_origin *origin, int n_out);
/* Nothing may use its outputs. */
void graft_node_remove(graft_node *node);
/* Removes a node if nothing uses its outputs, then likewise the nodes that fed it. */
void graft_node_prune(graft_node *node);
void graft_node_move_before(graft_node *node, graft_node *before);

/* NULL if it is omitted or past the last. */
graft_value graft_input(const graft_node *node, int index);
/* An index past the last input adds inputs. */
void graft_set_input(graft_node *node, int index, graft_value value);
void graft_remove_input(graft_node *node, int index); /* those after it move up */

/* Records that `other` was fused into `node`. */
void graft_node_absorb(graft_node *node, const graft_node *other);

bool graft_node_is(const graft_node *node, const char *op);
/* Whether an attribute still waits for a value. Until then node->attrs holds its default. */
bool graft_node_has_pending(const graft_node *node);
/* Whether it, or a node in its subgraphs, is GRAFT_OP_RANDOM. */
bool graft_node_is_random(const graft_node *node);
/* Puts "node 'name' (OpType)" in front of the recorded error. */
graft_status graft_blame(graft_ctx *cx, const graft_node *node);

/* ---- Values ---- */

void graft_value_set_name(graft_value value, const char *name); /* makes it `named` */

/* Moves every use, graph outputs and captures too, from `from` to `to`, which holds the same
 * tensor and takes its name. */
void graft_value_replace(graft_value from, graft_value to);

/* The question that a rewrite asks before it removes a value: the node whose input is the value's
 * one use, or NULL if it is a graph output, used elsewhere, or captured. */
graft_node *graft_sole_consumer(graft_value value);

/* The value's producer if that is an `op`, else NULL. */
graft_node *graft_produced_by(graft_value value, const char *op);

static inline bool graft_is_const(graft_value value) {
    return value && value->storage != GRAFT_COMPUTED;
}

/* ---- Constants. They never change once a node uses them ---- */

/* With uninitialised, aligned data for the caller to fill. */
graft_value graft_const_create(graft_graph *graph, graft_dtype dtype, graft_shape shape);
/* The same for data that is sure to stay, such as packed weights: these share huge pages. */
graft_value graft_const_create_packed(graft_graph *graph, graft_dtype dtype, graft_shape shape);
/* Over data that is GRAFT_BORROWED or GRAFT_MAPPED, at any alignment. */
graft_value graft_const_borrow(graft_graph *graph, const graft_tensor *tensor,
                               graft_storage storage);
/* Over the data of another constant, in a shape with as many elements. */
graft_value graft_const_share(graft_graph *graph, graft_value source, graft_shape shape);
/* Gives back a constant's memory if nothing uses it. It must not be used afterwards. */
void graft_const_release(graft_value value);
/* Whether it is a constant number with one element, of any rank; gives that number. */
bool graft_const_scalar(graft_value value, double *number);

#endif
