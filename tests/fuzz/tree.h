/* An ONNX message as a tree of fields that can be edited and written back, in scratch memory. */
#ifndef GRAFT_FUZZ_TREE_H
#define GRAFT_FUZZ_TREE_H

#include "fuzz.h"
#include "onnx/reader/fields.h"
#include "onnx/reader/wire.h"
#include "support/seeds.h"

/* clang-format off */
typedef enum fuzz_kind {
    FUZZ_LEAF, FUZZ_MODEL, FUZZ_OPSET, FUZZ_PAIR, FUZZ_FUNCTION, FUZZ_GRAPH, FUZZ_NODE, FUZZ_ATTR,
    FUZZ_INFO, FUZZ_TYPE, FUZZ_TENSOR_TYPE, FUZZ_ITEM_TYPE, FUZZ_MAP_TYPE, FUZZ_SHAPE, FUZZ_DIM,
    FUZZ_TENSOR, FUZZ_SPARSE, FUZZ_ITEMS, FUZZ_MAP, FUZZ_KINDS
} fuzz_kind;
/* clang-format on */

typedef struct fuzz_field {
    uint32_t number;
    pb_wire_type_t type;
    fuzz_kind kind;     /* a leaf has a value or bytes, and a message has children */
    int64_t value;      /* of a fixed field, its bits */
    graft_string bytes; /* borrowed, and never written to */
    struct fuzz_field *parent, *first, *next;
} fuzz_field;

/* The children with a number, or all of them for 0. The body may remove the current one. */
#define FUZZ_EACH(child, message, number) \
    for (fuzz_field *child = fuzz_child(message, number); child; child = fuzz_after(child, number))

/* What does not parse stays a leaf. */
fuzz_field *fuzz_parse(fuzz *f, graft_string bytes, fuzz_kind kind);
graft_string fuzz_serialize(fuzz *f, const fuzz_field *message);

/* These take NULL for a message, and give NULL, 0 or "" for a field that is absent. */
fuzz_field *fuzz_child(const fuzz_field *message, uint32_t number);
fuzz_field *fuzz_after(const fuzz_field *field, uint32_t number);
int64_t fuzz_int_of(const fuzz_field *message, uint32_t number);
graft_string fuzz_bytes_of(const fuzz_field *message, uint32_t number);
/* The child with this number whose own field `key` holds `name`. */
fuzz_field *fuzz_named(const fuzz_field *message, uint32_t number, uint32_t key, graft_string name);

/* The fields with this number, or with any for 0, in all messages of a kind under `root`. */
typedef GRAFT_LIST(fuzz_field *) fuzz_fields;
fuzz_fields fuzz_collect(fuzz *f, fuzz_field *root, fuzz_kind kind, uint32_t number);
fuzz_field *fuzz_choose(fuzz *f, fuzz_field *root, fuzz_kind kind, uint32_t number); /* or NULL */

/* These append. Bytes become a message where the schema has one. */
fuzz_field *fuzz_add_int(fuzz *f, fuzz_field *message, uint32_t number, int64_t value);
fuzz_field *fuzz_add(fuzz *f, fuzz_field *message, uint32_t number, graft_string bytes);
fuzz_field *fuzz_add_message(fuzz *f, fuzz_field *message, uint32_t number);
fuzz_field *fuzz_add_copy(fuzz *f, fuzz_field *message, uint32_t number, const fuzz_field *field);
void fuzz_remove(fuzz_field *field);
void fuzz_clear(fuzz_field *message, uint32_t number);

/* A TensorProto. Reading gives its shape, and as a vector whatever elements it has. */
graft_tensor fuzz_read_tensor(fuzz *f, const fuzz_field *message, graft_shape *shape);
void fuzz_write_tensor(fuzz *f, fuzz_field *message, const graft_tensor *values, graft_shape shape);

/* Changes that suit any message: to one field, whatever it means, and to one TensorProto. */
void fuzz_mutate_field(fuzz *f, fuzz_field *root);
void fuzz_mutate_tensor(fuzz *f, fuzz_field *message);
/* Gives a TensorProto another type or shape, and data to match. */
void fuzz_refit_tensor(fuzz *f, fuzz_field *message, graft_dtype dtype, graft_shape shape);

#endif
