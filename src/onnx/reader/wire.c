#include "onnx/reader/wire.h"
#include <pb_decode.h>
#include <pb_encode.h>
#include <string.h>

static bool damaged(graft_ctx *cx, const char *why) {
    graft_fail(cx, GRAFT_INVALID, "truncated, damaged or not ONNX: %s", why);
    return false;
}

static graft_string split_off(graft_string *from, size_t size) {
    graft_string front = {from->data, size};
    *from = (graft_string){from->data + size, from->len - size};
    return front;
}

static bool decode_number(graft_ctx *cx, graft_string *from, pb_wire_type_t type, uint64_t *value) {
    pb_istream_t stream = pb_istream_from_buffer((const pb_byte_t *)from->data, from->len);
    uint32_t narrow = 0;
    bool ok = type == PB_WT_32BIT   ? pb_decode_fixed32(&stream, &narrow)
              : type == PB_WT_64BIT ? pb_decode_fixed64(&stream, value)
                                    : pb_decode_varint(&stream, value);
    if (!ok) return damaged(cx, "a number is cut short or too long");
    if (type == PB_WT_32BIT) *value = narrow;
    split_off(from, from->len - stream.bytes_left);
    return true;
}

/* Tags, and most of the millions of numbers in a forest's attributes, have one byte. */
static inline bool take_number(graft_ctx *cx, graft_string *from, pb_wire_type_t type,
                               uint64_t *value) {
    if (type == PB_WT_32BIT || type == PB_WT_64BIT || !from->len || from->data[0] & 0x80)
        return decode_number(cx, from, type, value);
    *value = (uint8_t)*split_off(from, 1).data;
    return true;
}

/* Groups are an old form of message. ONNX has none, so one is an unknown field, and is skipped. */
enum { START_GROUP = 3, END_GROUP = 4 };

static inline bool next_field(graft_wire *w) {
    uint64_t tag;
    if (w->rest.len == 0 || w->cx->status != GRAFT_OK) return false;
    if (!take_number(w->cx, &w->rest, PB_WT_VARINT, &tag)) return false;
    w->field = (uint32_t)(tag >> 3);
    w->type = (pb_wire_type_t)(tag & 7);
    if (w->field == 0 || tag > UINT32_MAX || w->type > PB_WT_32BIT)
        return damaged(w->cx, "a field has an invalid tag");
    if ((tag & 7) == START_GROUP || (tag & 7) == END_GROUP) return true;
    if (!take_number(w->cx, &w->rest, w->type, &w->number)) return false;
    if (w->type != PB_WT_STRING) return true;
    if (w->number > w->rest.len) return damaged(w->cx, "a field runs past the end");
    w->bytes = split_off(&w->rest, (size_t)w->number);
    return true;
}

bool graft_wire_next(graft_wire *w) {
    size_t depth = 0;
    while (next_field(w)) {
        if ((int)w->type == END_GROUP && depth-- == 0)
            return damaged(w->cx, "a field has an invalid tag");
        if ((int)w->type == START_GROUP) depth++;
        if (!depth && (int)w->type != END_GROUP) return true;
    }
    return depth && damaged(w->cx, "a field runs past the end");
}

static bool has_type(const graft_wire *w, pb_wire_type_t type) {
    return w->type == type || damaged(w->cx, "a field has the wrong wire type");
}

int64_t graft_wire_int(const graft_wire *w) {
    return has_type(w, PB_WT_VARINT) ? (int64_t)w->number : 0;
}

float graft_wire_float(const graft_wire *w) {
    uint32_t bits = has_type(w, PB_WT_32BIT) ? (uint32_t)w->number : 0;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

graft_string graft_wire_bytes(const graft_wire *w) {
    return has_type(w, PB_WT_STRING) ? w->bytes : (graft_string){"", 0};
}

const char *graft_wire_text(const graft_wire *w, graft_arena *arena) {
    graft_string bytes = graft_wire_bytes(w);
    const char *text = graft_arena_copy(w->cx, arena, bytes.data, bytes.len);
    return text ? text : "";
}

bool graft_wire_take(graft_wire *w, pb_wire_type_t type, uint64_t *value) {
    if (w->cx->status != GRAFT_OK) return false;
    if (w->type == PB_WT_STRING) return w->bytes.len && take_number(w->cx, &w->bytes, type, value);
    if (!has_type(w, type)) return false;
    *value = w->number;
    w->type = PB_WT_STRING; /* what is left is an empty packed run */
    w->bytes.len = 0;
    return true;
}

/* Writes a tag and a number, and leaves `reserved` bytes after them. */
static uint8_t *put(graft_message *m, uint32_t field, pb_wire_type_t type, uint64_t number,
                    size_t reserved) {
    enum { LONGEST_HEAD = 5 + 10 };
    if (graft_buffer_extend(m->cx, &m->buffer, m->size + LONGEST_HEAD + reserved) != GRAFT_OK)
        return NULL;
    uint8_t *head = (uint8_t *)m->buffer.data + m->size;
    pb_ostream_t stream = pb_ostream_from_buffer(head, LONGEST_HEAD);
    pb_encode_tag(&stream, type, field);
    if (type == PB_WT_32BIT)
        pb_encode_fixed32(&stream, &(uint32_t){(uint32_t)number});
    else
        pb_encode_varint(&stream, number);
    m->size += stream.bytes_written + reserved;
    return head + stream.bytes_written;
}

void graft_put_int(graft_message *m, uint32_t field, int64_t value) {
    put(m, field, PB_WT_VARINT, (uint64_t)value, 0);
}

void graft_put_float(graft_message *m, uint32_t field, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    put(m, field, PB_WT_32BIT, bits, 0);
}

uint8_t *graft_put_reserved(graft_message *m, uint32_t field, size_t size) {
    return put(m, field, PB_WT_STRING, size, size);
}

void graft_put_bytes(graft_message *m, uint32_t field, const void *bytes, size_t size) {
    uint8_t *reserved = graft_put_reserved(m, field, size);
    if (reserved && size) memcpy(reserved, bytes, size);
}

void graft_put_text(graft_message *m, uint32_t field, const char *text) {
    graft_put_bytes(m, field, text, strlen(text));
}

void graft_put_message(graft_message *m, uint32_t field, graft_message *inner) {
    graft_put_bytes(m, field, inner->buffer.data, inner->size);
    graft_buffer_free(&inner->buffer);
    inner->size = 0;
}
