/* Reading the values and attributes of a row. They lie in the context's scratch memory, and a fault
 * in the text is recorded there. */
#ifndef GRAFT_TESTS_NOTATION_H
#define GRAFT_TESTS_NOTATION_H

#include "onnx/reader/wire.h"

typedef struct graft_written {
    graft_tensor tensor; /* GRAFT_UNDEFINED if it is omitted */
    bool any;            /* its contents */
} graft_written;
typedef GRAFT_LIST(graft_written) graft_written_list;

graft_written_list graft_parse_values(graft_ctx *cx, const char *text);

/* A complex tensor as twice as many reals; any other as it is. */
graft_tensor graft_as_reals(const graft_tensor *t);

/* Adds the attributes to a NodeProto. */
void graft_parse_attrs(graft_message *node, const char *text);

/* Adds a TensorProto as a field. */
void graft_put_tensor(graft_message *m, uint32_t field, const char *name, const graft_tensor *t);

#endif
