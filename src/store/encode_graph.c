#include "base/table.h"
#include "store/graph_codec.h"
#include <string.h>

#define MAX_INLINE 256 /* so the constants that decide shapes are checked at each open */

typedef struct place {
    graft_string bytes;
    uint64_t section, offset;
} place;

typedef struct encoder {
    graft_ctx *cx;
    graft_encoded *out;
    const graft_draft *drafts;
    size_t n_drafts, weights_size;
    graft_table places; /* by their bytes' address and length, so that shared data is stored once */
} encoder;

static void put_bytes(encoder *e, const void *bytes, size_t size) {
    graft_encoded *out = e->out;
    if (size == 0 || graft_buffer_extend(e->cx, &out->stream, out->size + size) != GRAFT_OK) return;
    memcpy((char *)out->stream.data + out->size, bytes, size);
    out->size += size;
}

static void put(encoder *e, uint64_t word) { put_bytes(e, &word, sizeof word); }

static void put_string(encoder *e, const void *bytes, size_t size) {
    put(e, size);
    put_bytes(e, bytes, size);
    put_bytes(e, "", 1);
}

static void put_text(encoder *e, const char *text) { put_string(e, text, strlen(text)); }

static void put_strings(encoder *e, const graft_string *strings, size_t count) {
    for (size_t i = 0; i < count; i++) put_string(e, strings[i].data, strings[i].len);
}

static void put_type(encoder *e, const graft_tensor *tensor) {
    put(e, tensor->dtype);
    put(e, (uint64_t)tensor->shape.rank);
    for (int i = 0; i < tensor->shape.rank; i++)
        put(e, (uint64_t)GRAFT_MAX(tensor->shape.dims[i], GRAFT_UNKNOWN));
}

static const place *find_place(encoder *e, graft_string bytes) {
    place *p = graft_table_find(&e->places, &bytes, sizeof bytes);
    if (p || !(p = GRAFT_NEW(e->cx, &e->cx->scratch, place, 1))) return p;
    p->bytes = bytes;
    graft_table_insert(e->cx, &e->cx->scratch, &e->places, &p->bytes, sizeof bytes, p);
    for (; p->section < e->n_drafts; p->section++) {
        const graft_string *whole = e->drafts[p->section].pieces;
        p->offset = (uintptr_t)bytes.data - (uintptr_t)whole->data;
        /* Sections start aligned, so this is as aligned in the file as it is in memory. */
        if (p->offset < whole->len && (uintptr_t)whole->data % sizeof(int64_t) == 0) return p;
    }
    p->offset = graft_round_up(e->weights_size, GRAFT_ALIGN);
    e->weights_size = p->offset + bytes.len;
    (void)GRAFT_PUSH(e->cx, &e->cx->scratch, e->out->weights, bytes);
    return p;
}

static void put_tensor(encoder *e, const graft_tensor *tensor) {
    size_t size = graft_tensor_bytes(tensor);
    put_type(e, tensor);
    if (tensor->dtype == GRAFT_STRING) {
        put_strings(e, tensor->data, graft_tensor_count(tensor));
    } else if (size <= MAX_INLINE) {
        put(e, GRAFT_CODEC_NONE);
        put_bytes(e, tensor->data, size);
    } else {
        const place *p = find_place(e, (graft_string){tensor->data, size});
        put(e, p ? p->section : 0);
        put(e, p ? p->offset : 0);
    }
}

static void put_reference(encoder *e, graft_value value) {
    put(e, value ? (uint64_t)value->id : GRAFT_CODEC_NONE);
}

static void put_label(encoder *e, graft_value value) {
    put_text(e, value->name);
    put(e, value->named | value->format << 8 | value->origin_format << 16);
}

static void put_graph(encoder *e, const graft_graph *graph);

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static void put_attr(encoder *e, const graft_attr *attr) {
    const graft_attr_value *as = &attr->as;
    put_text(e, attr->name);
    put_reference(e, attr->source ? attr->source->value : NULL);
    switch (attr->source ? GRAFT_ATTR_NONE : attr->kind) {
    case GRAFT_ATTR_NONE: break;
    case GRAFT_ATTR_INT:
    case GRAFT_ATTR_FLOAT: put_bytes(e, as, sizeof as->i); break;
    case GRAFT_ATTR_BOOL: put(e, as->b); break;
    case GRAFT_ATTR_DTYPE: put(e, as->dtype); break;
    case GRAFT_ATTR_STRING: put_text(e, as->s); break;
    case GRAFT_ATTR_INTS: put_string(e, as->ints.data, as->ints.len * sizeof(int64_t)); break;
    case GRAFT_ATTR_FLOATS: put_string(e, as->floats.data, as->floats.len * sizeof(float)); break;
    case GRAFT_ATTR_STRINGS:
        put(e, as->strings.len);
        put_strings(e, as->strings.data, as->strings.len);
        break;
    case GRAFT_ATTR_TENSOR: put_tensor(e, as->tensor); break;
    case GRAFT_ATTR_GRAPH: put_graph(e, as->graph); break;
    }
}

/* Lists of unknown length have a 1 before each item and a 0 at the end. */
static void put_node(encoder *e, const graft_node *node) {
    put_text(e, node->op->name);
    put_text(e, node->name);
    for (const graft_origin *origin = node->origin; origin; origin = origin->next) {
        put(e, 1);
        put_text(e, origin->name);
        put_text(e, origin->type);
    }
    put(e, 0);
    put(e, (uint64_t)node->n_out);
    put(e, (uint64_t)node->n_in);
    for (int i = 0; i < node->n_in; i++) put_reference(e, graft_input(node, i));
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        put(e, 1);
        put_attr(e, attr);
    }
    put(e, 0);
    for (int i = 0; i < node->n_out; i++) put_label(e, node->out[i]);
}

static void put_graph(encoder *e, const graft_graph *graph) {
    put(e, (uint64_t)graft_graph_input_count(graph));
    put(e, (uint64_t)graph->n_captures);
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_value in = graph->inputs.at[i];
        if (in->capture)
            put_reference(e, in->capture->value);
        else
            put_type(e, &in->tensor);
        put_label(e, in);
    }
    for (graft_value c = graph->constants; c; c = c->next_constant) {
        put(e, 1);
        put_tensor(e, &c->tensor);
        put_label(e, c);
    }
    put(e, 0);
    put(e, (uint64_t)graph->n_nodes);
    GRAFT_EACH_NODE (node, graph) {
        put_node(e, node);
    }
    put(e, graph->outputs.len);
    for (size_t i = 0; i < graph->outputs.len; i++) put_reference(e, graph->outputs.at[i]->value);
}
/* NOLINTEND(misc-no-recursion) */

graft_status graft_encode_graph(graft_ctx *cx, const graft_graph *graph, const graft_draft *drafts,
                                size_t count, graft_encoded *out) {
    encoder e = {.cx = cx, .out = out, .drafts = drafts, .n_drafts = count};
    put_graph(&e, graph);
    return cx->status;
}
