/* Teaching graft an operator, from C or C++. Built-in operators are made of the same rows and
 * steps, but may also use what is not public: symbolic shapes, shared memory and the fast kernels.
 *
 * A plugin (graft_plugin) turns an ONNX node into IR: its parse step reads the attributes, and its
 * optional expand step builds a subgraph. An IR operator (graft_op) infers shapes and computes.
 *
 * Readers, setters and builders record their first error in the context, accept the NULL that a
 * failed call returns, and graft checks the context after each step. So a step is straight-line
 * code. Every pointer handed to a step is borrowed for that step; setters copy what they are given,
 * except for graphs.
 */
#ifndef GRAFT_PLUGIN_H
#define GRAFT_PLUGIN_H

#include <graft/graft.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct graft_ctx graft_ctx;             /* one thread's errors, scratch and thread pool */
typedef struct graft_onnx_node graft_onnx_node; /* a node of the source model */
typedef struct graft_node graft_node;           /* an IR node */
typedef struct graft_graph graft_graph;         /* an IR graph, such as the body of a loop */
typedef struct graft_builder graft_builder;     /* makes the nodes of an expansion */
typedef struct graft_value_record *graft_value; /* a tensor in an IR graph; NULL is "absent" */

/* clang-format off */
typedef struct graft_ints { const int64_t *data; size_t len; } graft_ints;
typedef struct graft_floats { const float *data; size_t len; } graft_floats;
typedef struct graft_strings { const graft_string *data; size_t len; } graft_strings;
/* clang-format on */

#define GRAFT_LEN(array) (sizeof(array) / sizeof *(array))
#define GRAFT_INTS(...) \
    ((graft_ints){(const int64_t[]){__VA_ARGS__}, GRAFT_LEN(((const int64_t[]){__VA_ARGS__}))})

typedef enum graft_attr_kind {
    GRAFT_ATTR_NONE,
    GRAFT_ATTR_INT,
    GRAFT_ATTR_FLOAT,
    GRAFT_ATTR_BOOL,
    GRAFT_ATTR_STRING,
    GRAFT_ATTR_DTYPE,
    GRAFT_ATTR_INTS,
    GRAFT_ATTR_FLOATS,
    GRAFT_ATTR_STRINGS,
    GRAFT_ATTR_TENSOR,
    GRAFT_ATTR_GRAPH
} graft_attr_kind;

/* ---- Diagnostics: say what went wrong; graft adds the node's name ---- */

/* Records an error, unless one is recorded already, and returns the recorded status. */
graft_status graft_fail(graft_ctx *cx, graft_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void graft_warn(graft_ctx *cx, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The recorded status. */
graft_status graft_ctx_status(const graft_ctx *cx);

#define GRAFT_TRY(call)                                  \
    do {                                                 \
        graft_status graft_tried = (call);               \
        if (graft_tried != GRAFT_OK) return graft_tried; \
    } while (0)

/* Returns GRAFT_INVALID, with a printf-style message, unless `condition` holds. */
#define GRAFT_REQUIRE(cx, condition, ...)               \
    do {                                                \
        if (!(condition)) {                             \
            graft_fail(cx, GRAFT_INVALID, __VA_ARGS__); \
            return GRAFT_INVALID;                       \
        }                                               \
    } while (0)

/* ---- Reading an ONNX node. An attribute of another type is an error, never the fallback ---- */

graft_ctx *graft_onnx_ctx(const graft_onnx_node *src);
const char *graft_onnx_name(const graft_onnx_node *src); /* made up if the node has none */
int graft_onnx_opset(const graft_onnx_node *src);        /* the model's, in the node's domain */
int graft_onnx_input_count(const graft_onnx_node *src);
int graft_onnx_output_count(const graft_onnx_node *src);
bool graft_onnx_has_input(const graft_onnx_node *src, int index);
bool graft_onnx_has_output(const graft_onnx_node *src, int index);
const void *graft_onnx_variant(const graft_onnx_node *src); /* of the row that serves the node */

/* GRAFT_ATTR_NONE if it is absent. Asking, like reading, marks an attribute as one you know. */
graft_attr_kind graft_onnx_kind(const graft_onnx_node *src, const char *name);
bool graft_onnx_has(const graft_onnx_node *src, const char *name);
void graft_onnx_require(const graft_onnx_node *src, const char *name); /* an error if absent */

int64_t graft_onnx_int(const graft_onnx_node *src, const char *name, int64_t fallback);
float graft_onnx_float(const graft_onnx_node *src, const char *name, float fallback);
const char *graft_onnx_string(const graft_onnx_node *src, const char *name, const char *fallback);
graft_dtype graft_onnx_dtype(const graft_onnx_node *src, const char *name, graft_dtype fallback);
/* The index of a string attribute in the NULL-terminated `choices`; 0 if it is absent. */
int graft_onnx_choice(const graft_onnx_node *src, const char *name, const char *const *choices);
/* These are empty, or NULL, if the attribute is absent. */
graft_ints graft_onnx_ints(const graft_onnx_node *src, const char *name);
graft_floats graft_onnx_floats(const graft_onnx_node *src, const char *name);
graft_strings graft_onnx_strings(const graft_onnx_node *src, const char *name);
const graft_tensor *graft_onnx_tensor(const graft_onnx_node *src, const char *name);
graft_graph *graft_onnx_graph(const graft_onnx_node *src, const char *name); /* lowered */

/* The type and shape that the model declares for an input or output of the attribute `graph`;
 * GRAFT_UNDEFINED and GRAFT_UNKNOWN where it does not say. A NULL `graph` asks about an output of
 * the node itself, which is declared if it is one of its graph's. Nothing has checked them. */
graft_tensor graft_onnx_declared_input(const graft_onnx_node *src, const char *graph, int index);
graft_tensor graft_onnx_declared_output(const graft_onnx_node *src, const char *graph, int index);

/* ONNX's code for an element type, as ours. An unknown code is an error. */
graft_dtype graft_dtype_from_onnx(graft_ctx *cx, int64_t code);

/* Fails on empty text, trailing characters and values out of range. The locale has no effect. */
bool graft_parse_float(const char *text, float *value);

/* ---- An IR node's attributes and ports ---- */

graft_ctx *graft_node_ctx(const graft_node *node);
const char *graft_node_name(const graft_node *node);
int graft_input_count(const graft_node *node);
int graft_output_count(const graft_node *node);

/* The node's operator must declare the attribute, with this type. A node that is about to be
 * expanded has no operator and takes any attribute. */
void graft_set_int(graft_node *node, const char *name, int64_t value);
void graft_set_float(graft_node *node, const char *name, double value);
void graft_set_bool(graft_node *node, const char *name, bool value);
void graft_set_string(graft_node *node, const char *name, const char *value);
void graft_set_dtype(graft_node *node, const char *name, graft_dtype value);
void graft_set_ints(graft_node *node, const char *name, graft_ints value);
void graft_set_floats(graft_node *node, const char *name, graft_floats value);
void graft_set_strings(graft_node *node, const char *name, graft_strings value);
void graft_set_tensor(graft_node *node, const char *name, const graft_tensor *value); /* or NULL */
void graft_set_graph(graft_node *node, const char *name, graft_graph *value);

/* Takes a number, list or tensor attribute from a value: now if that is constant, else before
 * shapes are inferred. This is how a shape depends on the contents of a tensor. An absent value
 * leaves the attribute unset. */
void graft_set_from_value(graft_node *node, const char *name, graft_value value);

/* The same, in a parse step, from an input of the ONNX node. The IR operator does not see that
 * input: those after it move up. An expand step's graft_data keeps ONNX's numbering. */
void graft_set_from_input(graft_node *node, const char *name, int input);

/* Reading an attribute that is unset gives its default: zero, empty or NULL unless declared. */
bool graft_has_attr(const graft_node *node, const char *name);
int64_t graft_get_int(const graft_node *node, const char *name);
double graft_get_float(const graft_node *node, const char *name);
bool graft_get_bool(const graft_node *node, const char *name);
const char *graft_get_string(const graft_node *node, const char *name);
graft_dtype graft_get_dtype(const graft_node *node, const char *name);
graft_ints graft_get_ints(const graft_node *node, const char *name);
graft_floats graft_get_floats(const graft_node *node, const char *name);
graft_strings graft_get_strings(const graft_node *node, const char *name);
const graft_tensor *graft_get_tensor(const graft_node *node, const char *name);

/* Copies those attributes of `from` that the operator of `to` declares. */
void graft_inherit_attrs(graft_node *to, const graft_node *from);

typedef enum graft_format {
    GRAFT_ND,
    GRAFT_NCHW,
    GRAFT_NHWC,
    GRAFT_NCDHW,
    GRAFT_NDHWC
} graft_format;

/* Sets both the format and the origin format of a tensor. It describes; it moves no data. */
void graft_set_input_format(graft_node *node, int index, graft_format format);
void graft_set_output_format(graft_node *node, int index, graft_format format);

int graft_graph_input_count(const graft_graph *graph); /* not counting what it captures */
int graft_graph_output_count(const graft_graph *graph);

/* ---- Expanding. New nodes are spliced in only if the step succeeds ---- */

/* The node's input, or NULL if it is absent. An input that the step never asks for is an error. */
graft_value graft_data(graft_builder *b, int index);
const void *graft_builder_variant(const graft_builder *b);

/* Constants. `values` are in the tensor's own element type. */
graft_value graft_const(graft_builder *b, graft_dtype dtype, graft_ints dims, const void *values);
graft_value graft_const_int(graft_builder *b, graft_dtype dtype, int64_t value);  /* rank 0 */
graft_value graft_const_float(graft_builder *b, graft_dtype dtype, double value); /* rank 0 */
graft_value graft_const_ints(graft_builder *b, graft_ints values);              /* int64, rank 1 */
graft_value graft_const_like(graft_builder *b, graft_value like, double value); /* rank 0 */

/* The contents of a value that is constant, else NULL. */
const graft_tensor *graft_value_constant(graft_value value);

/* Adds a node with all the outputs that its operator declares. Where the operator ends in a run of
 * outputs, graft_set_output_count gives their number. */
graft_node *graft_emit(graft_builder *b, const char *op, const graft_value *inputs, size_t count);
void graft_set_output_count(graft_node *node, int count);
graft_value graft_output(const graft_node *node, int index);

#define GRAFT_EMIT(b, op, ...)                            \
    graft_emit(b, op, (const graft_value[]){__VA_ARGS__}, \
               sizeof((const graft_value[]){__VA_ARGS__}) / sizeof(graft_value))
/* The first output of a new node that needs no attributes. */
#define GRAFT_APPLY(b, op, ...) graft_output(GRAFT_EMIT(b, op, __VA_ARGS__), 0)

/* Makes `value` the node's output. Yielding an output that the node lacks does nothing. */
graft_status graft_yield(graft_builder *b, int index, graft_value value);

/* One row serves from its version up to the next row of the same operator. A row names an IR
 * operator, whose ports are the node's in order, or has an expand step. With both, the operator
 * only tells listings what the expansion comes to. */
typedef struct graft_plugin {
    const char *key; /* "domain::version::OpType"; ONNX's empty domain is "ai.onnx" */
    const char *op;
    graft_status (*parse)(const graft_onnx_node *src, graft_node *dst);
    graft_status (*expand)(const graft_node *node, graft_builder *b);
    const void *variant; /* tells the rows of a family apart */
    /* Replace the row that has this key, and no other. Without this, a built-in row of that key
     * gives way along with its later versions, and another plugin's is an error. */
    bool override;
} graft_plugin;

/* ---- IR operators ---- */

/* A port's mask: the element types that it takes, and flags. */
#define GRAFT_TYPE(dtype) (UINT64_C(1) << (dtype))
#define GRAFT_FLOAT \
    (GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_BF16) | GRAFT_TYPE(GRAFT_F32) | GRAFT_TYPE(GRAFT_F64))
#define GRAFT_INDEX (GRAFT_TYPE(GRAFT_I32) | GRAFT_TYPE(GRAFT_I64))
#define GRAFT_SIGNED (GRAFT_TYPE(GRAFT_I8) | GRAFT_TYPE(GRAFT_I16) | GRAFT_INDEX)
#define GRAFT_UNSIGNED \
    (GRAFT_TYPE(GRAFT_U8) | GRAFT_TYPE(GRAFT_U16) | GRAFT_TYPE(GRAFT_U32) | GRAFT_TYPE(GRAFT_U64))
#define GRAFT_INTEGER (GRAFT_SIGNED | GRAFT_UNSIGNED)
#define GRAFT_NUMERIC (GRAFT_FLOAT | GRAFT_INTEGER)
#define GRAFT_ANY_TENSOR (GRAFT_TYPE(GRAFT_SEQUENCE) - 2)
#define GRAFT_ANY (GRAFT_TYPE(GRAFT_MAP + 1) - 2) /* containers too */
#define GRAFT_MAY_OMIT (UINT64_C(1) << 56)
#define GRAFT_VARIADIC (UINT64_C(1) << 57)  /* the last port: a run whose length the node gives */
#define GRAFT_SAME_TYPE (UINT64_C(1) << 58) /* an input with the element type of input 0 */

typedef struct graft_port {
    const char *name;
    uint64_t mask;
} graft_port;
#define GRAFT_PORTS(...) ((const graft_port[]){__VA_ARGS__, {NULL, 0}})

/* Binds an attribute to the member of that name in the operator's own struct. A member is one of:
 * int64_t, double, bool, const char *, graft_dtype, graft_ints, graft_floats, graft_strings,
 * const graft_tensor *, const graft_graph *. A table of fields ends with {0}. */
typedef struct graft_field {
    const char *name;
    graft_attr_kind kind;
    size_t offset;
    double fallback; /* for a number, bool or element type that is unset */
} graft_field;

/* clang-format off */
#define GRAFT_FIELD_OR(type, member, fallback) {#member, _Generic(((type *)0)->member,            \
    int64_t: GRAFT_ATTR_INT, double: GRAFT_ATTR_FLOAT, bool: GRAFT_ATTR_BOOL,                     \
    const char *: GRAFT_ATTR_STRING, graft_dtype: GRAFT_ATTR_DTYPE, graft_ints: GRAFT_ATTR_INTS,  \
    graft_floats: GRAFT_ATTR_FLOATS, graft_strings: GRAFT_ATTR_STRINGS,                           \
    const graft_tensor *: GRAFT_ATTR_TENSOR, const graft_graph *: GRAFT_ATTR_GRAPH),              \
    offsetof(type, member), fallback}
/* clang-format on */
#define GRAFT_FIELD(type, member) GRAFT_FIELD_OR(type, member, 0)

/* One node at one set of shapes. graft makes it; later releases may add fields.
 *
 * `in` and `out` have an entry for every declared port, even past n_in and n_out. An input that is
 * omitted, or an omissible output that nothing reads, has the type GRAFT_UNDEFINED and no data.
 * Before the kernel runs, only constant inputs have data. */
typedef struct graft_call {
    graft_ctx *cx;
    const void *attrs;   /* the struct that the operator's fields describe */
    const void *variant; /* the operator's */
    const graft_tensor *in;
    graft_tensor *out;
    int n_in, n_out;
    void *state; /* what graft_use_kernel set aside */
} graft_call;

typedef graft_status graft_kernel_fn(graft_call *c);

enum {
    GRAFT_OP_RANDOM = 1, /* equal inputs may give different results: never folded or merged */
    GRAFT_OP_DYNAMIC = 2 /* an output's shape may depend on the data */
};

typedef struct graft_op {
    const char *name; /* may be a built-in one's, which it then hides from this library alone */
    const graft_port *inputs, *outputs; /* GRAFT_PORTS(...); graft checks types against them */
    const graft_field *fields;
    /* Checks shapes and attributes and declares every output. It sees whole shapes only. The type
     * and rank of an output must not depend on the sizes of the inputs. */
    graft_kernel_fn *infer;
    /* Computes, for every element type. Not called when all outputs are empty. */
    graft_kernel_fn *reference;
    /* Optional, once per set of shapes and never at -O0: may choose a faster kernel. */
    graft_kernel_fn *prepare;
    const void *variant; /* tells the operators of a family apart */
    unsigned flags;
} graft_op;

/* A dimension, or a rank, that only the kernel can tell. */
#define GRAFT_UNKNOWN (-1)

/* In infer. A GRAFT_OP_DYNAMIC operator may put GRAFT_UNKNOWN in the shape; its kernel then calls
 * graft_allocate_output. */
graft_status graft_declare_output(graft_call *c, int index, graft_dtype dtype, graft_shape shape);

/* In the infer step of a GRAFT_OP_DYNAMIC operator: promises that a graph attribute will only be
 * given inputs like `inputs`, so that it can be optimised for them. A type may be GRAFT_UNDEFINED,
 * and a rank or a dimension GRAFT_UNKNOWN. Returns what is known of the graph's outputs, in the
 * same terms, or NULL on failure. When a plan is prepared nothing is known of them, so such an
 * operator always allocates its outputs as it runs. */
const graft_tensor *graft_infer_subgraph(graft_call *c, const graft_graph *graph,
                                         const graft_tensor *inputs);

/* In a kernel: gives c->out[index] its final shape and its memory. */
graft_status graft_allocate_output(graft_call *c, int index, graft_dtype dtype, graft_shape shape);

/* In prepare: runs `kernel` in place of the reference one; profiles show `name`, which must be a
 * literal. Returns c->state, `state_size` zeroed bytes that last as long as the plan, or NULL. */
void *graft_use_kernel(graft_call *c, const char *name, graft_kernel_fn *kernel, size_t state_size);

/* In a kernel: runs a graph attribute. The results last until that graph runs again, and may be
 * the inputs of that run. */
graft_status graft_run_graph(graft_call *c, const graft_graph *graph, const graft_tensor *inputs,
                             const graft_tensor **outputs);

/* ---- Help for kernels ---- */

/* Uninitialised memory, aligned to 64 bytes, until the step returns. NULL, with the error recorded,
 * if there is none. Not for use inside a task: take graft_workers times as much beforehand. */
void *graft_scratch(graft_ctx *cx, size_t count, size_t size);

/* Memory that lasts as long as the results of the run: for the bytes of string elements. */
void *graft_result_memory(graft_ctx *cx, size_t size);

/* Covers [0, count) with calls of `task` on the thread pool, and returns when all have ended. A
 * range starts at a multiple of `grain`, the least work worth a thread. Calls that overlap in time
 * have different `worker` numbers, below graft_workers. A task must not use `cx`. */
typedef void graft_task_fn(void *arg, size_t begin, size_t end, int worker);
void graft_parallel_for(graft_ctx *cx, size_t count, size_t grain, graft_task_fn *task, void *arg);
int graft_workers(const graft_ctx *cx);

/* GRAFT_CANCELLED once the caller has cancelled the run or its deadline has passed. graft asks
 * between steps; a kernel that may run for long asks too. */
graft_status graft_check_cancel(graft_ctx *cx);

/* One element of any real, integer or bool type, by flat index. A store rounds to nearest even
 * into a float type, and truncates and wraps into an integer type. */
double graft_load(const graft_tensor *tensor, size_t index);
int64_t graft_load_int(const graft_tensor *tensor, size_t index);
void graft_store(const graft_tensor *tensor, size_t index, double value);
void graft_store_int(const graft_tensor *tensor, size_t index, int64_t value);

/* ---- Handing operators over ---- */

#define GRAFT_PLUGIN_INTERFACE 2

/* Either table may be NULL; each ends with {0}. The row sizes let later releases add fields. */
typedef struct graft_library {
    uint32_t interface_version, plugin_size, op_size;
    const graft_plugin *plugins;
    const graft_op *ops;
    uint32_t port_size, field_size; /* since interface 2 */
} graft_library;

#define GRAFT_LIBRARY(plugins, ops)                                                   \
    {                                                                                 \
        GRAFT_PLUGIN_INTERFACE, sizeof(graft_plugin), sizeof(graft_op), plugins, ops, \
            sizeof(graft_port), sizeof(graft_field)                                   \
    }

/* For a static link. What the tables point to must outlive the env and its models. On failure the
 * env is as it was. */
graft_status graft_register(graft_env *env, const graft_library *library, graft_error *error);

/* The one symbol that a plugin's shared library exports. GRAFT_EXPORT_LIBRARY defines it. */
#ifdef _WIN32
#define GRAFT_PLUGIN_API __declspec(dllexport)
#else
#define GRAFT_PLUGIN_API
#endif
GRAFT_PLUGIN_API const graft_library *graft_plugin_entry(void);

#define GRAFT_EXPORT_LIBRARY(plugins, ops)                                \
    const graft_library *graft_plugin_entry(void) {                       \
        static const graft_library library = GRAFT_LIBRARY(plugins, ops); \
        return &library;                                                  \
    }

#pragma GCC visibility pop
#ifdef __cplusplus
}
#include <graft/plugin_cxx.h>
#endif
#endif
