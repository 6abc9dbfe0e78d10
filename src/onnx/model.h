/* An ONNX model as read: for the importer, and for tools that list its nodes and files. */
#ifndef GRAFT_ONNX_MODEL_H
#define GRAFT_ONNX_MODEL_H

#include "base/os/file.h"
#include "base/table.h"
#include "onnx/onnx.h"

#define GRAFT_ONNX_DOMAIN "ai.onnx" /* what the empty domain is read as */

typedef struct graft_onnx_body graft_onnx_body;

/* A tensor in the model. Its data may be misaligned. */
typedef struct graft_onnx_data {
    const char *name;
    graft_tensor tensor;
    graft_storage storage;
    bool missing; /* a reporter was told that its file cannot be read; it has no data */
} graft_onnx_data;

/* AttributeProto.AttributeType */
typedef enum graft_onnx_attr_type {
    GRAFT_ONNX_UNTYPED, /* only an empty list from before IR version 2 */
    GRAFT_ONNX_FLOAT,
    GRAFT_ONNX_INT,
    GRAFT_ONNX_STRING,
    GRAFT_ONNX_TENSOR,
    GRAFT_ONNX_GRAPH,
    GRAFT_ONNX_FLOATS,
    GRAFT_ONNX_INTS,
    GRAFT_ONNX_STRINGS,
    GRAFT_ONNX_TENSORS,
    GRAFT_ONNX_GRAPHS,
    GRAFT_ONNX_SPARSE, /* read as a dense GRAFT_ONNX_TENSOR */
    GRAFT_ONNX_SPARSES,
    GRAFT_ONNX_TYPE, /* read as a GRAFT_ONNX_STRING, spelled as in graft_info */
    GRAFT_ONNX_TYPES
} graft_onnx_attr_type;

typedef struct graft_onnx_attr {
    const char *name;
    const char *ref; /* the attribute of the enclosing function that it stands for, or NULL */
    size_t size;     /* in the file */
    graft_onnx_attr_type type;
    union {
        int64_t i;
        float f;
        const char *s;
        graft_ints ints;
        graft_floats floats;
        graft_strings strings;
        const graft_onnx_data *data;
        const graft_onnx_body *body;
    } as;
} graft_onnx_attr;

/* The name of a tensor, in one body. */
typedef struct graft_onnx_symbol {
    const char *name;
    size_t id;       /* below the body's symbols.len */
    size_t producer; /* if `computed`: its place among the body's nodes, as the file has them */
    bool computed, input;
    const graft_onnx_data *initializer;
} graft_onnx_symbol;
typedef GRAFT_LIST(graft_onnx_symbol *) graft_onnx_symbols; /* NULL for an empty name */

/* A symbol that its body does not define belongs to a body around it. */
static inline bool graft_onnx_is_outer(const graft_onnx_symbol *symbol) {
    return !symbol->computed && !symbol->input && !symbol->initializer;
}

/* A node. */
typedef struct graft_onnx_op {
    const char *name; /* made up, and unique, if the file has none */
    const char *domain, *op_type, *overload;
    graft_onnx_symbols reads; /* the n_in inputs, then what its subgraphs capture */
    size_t n_in;
    graft_onnx_symbols outputs;
    GRAFT_LIST(graft_onnx_attr) attrs;
} graft_onnx_op;

/* The contents of a graph or function. */
struct graft_onnx_body {
    GRAFT_LIST(graft_onnx_op *) nodes; /* in an order that can run; the file's, if that is one */
    graft_onnx_symbols inputs, outputs, symbols;
    graft_table by_name;
    GRAFT_LIST(graft_info) input_types, output_types; /* a function has none */
};

typedef struct graft_onnx_opset_import {
    const char *domain;
    int version;
} graft_onnx_opset_import;

typedef struct graft_onnx_opsets {
    GRAFT_LIST(graft_onnx_opset_import *) list;
    graft_table by_domain;
} graft_onnx_opsets;

typedef struct graft_onnx_function {
    const char *domain, *name, *overload;
    graft_onnx_body *body;
    graft_onnx_opsets opsets;
    graft_table defaults; /* graft_onnx_attr, by name */
    size_t size;          /* in the file */
} graft_onnx_function;

typedef struct graft_onnx_file {
    const char *location; /* as the model first spells it */
    GRAFT_LIST(const char *) spellings;
    graft_mapping mapping;
    bool missing, embedded;
} graft_onnx_file;

struct graft_onnx_model {
    graft_arena arena;
    size_t size; /* of the file and its external data */
    int64_t ir_version;
    const char *producer, *producer_version;
    GRAFT_LIST(graft_pair) properties; /* as graft_model_property names them */
    graft_onnx_opsets opsets;
    graft_onnx_body *main;
    GRAFT_LIST(graft_onnx_body *) bodies; /* every graph and function */
    graft_table functions;                /* by graft_onnx_function_key */
    GRAFT_LIST(graft_onnx_file *) files;  /* of external data */
    GRAFT_LIST(graft_onnx_data *) mapped; /* the tensors that are GRAFT_MAPPED */
    graft_interface interface;
};

/* The three names with a zero byte between them. Its data is NULL on failure. */
graft_string graft_onnx_function_key(graft_ctx *cx, graft_arena *arena, const char *domain,
                                     const char *name, const char *overload);

/* The newest opset that the built-in plugins were written for; 0 if the domain is not theirs. */
int graft_onnx_newest_opset(const char *domain);

#endif
