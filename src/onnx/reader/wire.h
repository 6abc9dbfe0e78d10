/* Protobuf's wire format, one field at a time. Faults are recorded in the context. */
#ifndef GRAFT_ONNX_READER_WIRE_H
#define GRAFT_ONNX_READER_WIRE_H

#include "base/ctx.h"
#include <pb.h>

/* A place in a message, whose bytes it borrows, and the field that was read last. */
typedef struct graft_wire {
    graft_ctx *cx;
    graft_string rest;
    uint32_t field;
    pb_wire_type_t type;
    uint64_t number;    /* of a varint or fixed field */
    graft_string bytes; /* of any other */
} graft_wire;

/* Ends early once the context has an error. */
#define GRAFT_EACH_FIELD(w, context, message) \
    for (graft_wire w = {.cx = (context), .rest = (message)}; graft_wire_next(&w);)
bool graft_wire_next(graft_wire *w);

/* The field's value. One of another wire type is an error, and gives zero. */
int64_t graft_wire_int(const graft_wire *w);
float graft_wire_float(const graft_wire *w);
graft_string graft_wire_bytes(const graft_wire *w);
/* A copy with a terminating zero; "" on failure. */
const char *graft_wire_text(const graft_wire *w, graft_arena *arena);

/* Takes the next value of a repeated field, packed or not, whose values have the wire type `type`.
 */
bool graft_wire_take(graft_wire *w, pb_wire_type_t type, uint64_t *value);

/* A message being written. Its owner frees the buffer. */
typedef struct graft_message {
    graft_ctx *cx;
    graft_buffer buffer;
    size_t size;
} graft_message;

void graft_put_int(graft_message *m, uint32_t field, int64_t value);
void graft_put_float(graft_message *m, uint32_t field, float value);
void graft_put_bytes(graft_message *m, uint32_t field, const void *bytes, size_t size);
void graft_put_text(graft_message *m, uint32_t field, const char *text);
/* Empties `inner` and frees its buffer. */
void graft_put_message(graft_message *m, uint32_t field, graft_message *inner);
/* Space for the caller to fill, or NULL. */
uint8_t *graft_put_reserved(graft_message *m, uint32_t field, size_t size);

#endif
