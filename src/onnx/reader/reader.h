/* What the parts of the reader share. All of them record faults in the context. */
#ifndef GRAFT_ONNX_READER_READER_H
#define GRAFT_ONNX_READER_READER_H

#include "onnx/model.h"
#include "onnx/reader/fields.h"
#include "onnx/reader/wire.h"

typedef struct graft_reader {
    graft_ctx *cx;
    graft_arena *arena;
    graft_onnx_model *model; /* NULL for a value file */
    graft_onnx_source source;
    int depth;
    size_t dense_bytes;               /* made from sparse tensors so far */
    graft_table by_location, by_path; /* the files of external data */
} graft_reader;

/* Counts one more level of nesting. The caller takes it off `depth` again. */
graft_status graft_reader_descend(graft_reader *r, const char *what);

/* A string field in which a zero byte is an error; "" on failure. */
const char *graft_read_name(graft_reader *r, const graft_wire *w);
graft_string graft_read_string(graft_reader *r, const graft_wire *w); /* a copy */
const char *graft_read_domain(graft_reader *r, const graft_wire *w);
graft_pair graft_read_pair(graft_reader *r, graft_string message);
/* Adds a dimension, within the limit max_rank. */
graft_status graft_reader_add_dim(graft_reader *r, graft_shape *shape, int64_t dim);

/* These are NULL on failure. */
graft_onnx_data *graft_read_tensor(graft_reader *r, graft_string message);
graft_onnx_data *graft_read_sparse(graft_reader *r, graft_string message);
graft_onnx_body *graft_read_graph(graft_reader *r, graft_string message);

/* The `size` bytes that a TensorProto's external_data names; NULL, with no error, if a reporter has
 * been told that the file cannot be read. */
graft_status graft_read_external(graft_reader *r, graft_string tensor, size_t size,
                                 const char **bytes);

/* Fills in all but the name. */
graft_status graft_read_type(graft_reader *r, graft_string message, graft_info *info);
graft_status graft_read_attr(graft_reader *r, graft_string message, graft_onnx_attr *attr);
graft_status graft_read_function(graft_reader *r, graft_string message);
graft_status graft_read_opset(graft_reader *r, graft_string message, graft_onnx_opsets *opsets);

/* Puts a body's nodes in an order that can run. A cycle is an error. */
graft_status graft_onnx_sort(graft_ctx *cx, graft_onnx_body *body);

#endif
