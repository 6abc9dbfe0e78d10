#include "onnx/reader/reader.h"
#include <string.h>

graft_status graft_reader_descend(graft_reader *r, const char *what) {
    if (r->depth++ <= r->cx->options->max_depth) return r->cx->status;
    return graft_fail(r->cx, GRAFT_LIMIT, "%s nest past the limit max_depth (%lld)", what,
                      (long long)r->cx->options->max_depth);
}

const char *graft_read_name(graft_reader *r, const graft_wire *w) {
    const char *name = graft_wire_text(w, r->arena);
    if (strlen(name) != graft_wire_bytes(w).len)
        graft_fail(r->cx, GRAFT_INVALID, "damaged or not ONNX: a name holds a zero byte");
    return name;
}

graft_string graft_read_string(graft_reader *r, const graft_wire *w) {
    const char *copy = graft_wire_text(w, r->arena);
    return (graft_string){copy, r->cx->status == GRAFT_OK ? graft_wire_bytes(w).len : 0};
}

const char *graft_read_domain(graft_reader *r, const graft_wire *w) {
    return graft_wire_bytes(w).len ? graft_read_name(r, w) : GRAFT_ONNX_DOMAIN;
}

graft_pair graft_read_pair(graft_reader *r, graft_string message) {
    graft_pair pair = {"", ""};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == PAIR_KEY) pair.key = graft_wire_text(&w, r->arena);
        if (w.field == PAIR_VALUE) pair.value = graft_wire_text(&w, r->arena);
    }
    return pair;
}

graft_status graft_reader_add_dim(graft_reader *r, graft_shape *shape, int64_t dim) {
    int limit = (int)GRAFT_MIN(r->cx->options->max_rank, GRAFT_MAX_RANK);
    if (shape->rank >= limit)
        return graft_fail(r->cx, GRAFT_LIMIT, "its rank is past the limit max_rank (%d)", limit);
    shape->dims[shape->rank++] = dim;
    return GRAFT_OK;
}
