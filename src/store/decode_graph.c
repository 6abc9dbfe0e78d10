/* After the first fault every read gives zero or empty text, so that loops end by themselves. */
#include "ir/edit.h"
#include "ir/registry.h"
#include "store/graph_codec.h"
#include <string.h>

typedef struct decoder {
    graft_ctx *cx;
    graft_module *module;
    const graft_container *container;
    const char *at, *end;
    int depth;
} decoder;

typedef struct scope {
    graft_graph *graph;
    GRAFT_LIST(graft_value) values;
} scope;

static bool expect(decoder *d, bool condition) {
    if (!condition) graft_fail(d->cx, GRAFT_INVALID, "its prepared graph is malformed");
    return d->cx->status == GRAFT_OK && condition;
}

static const char *take(decoder *d, size_t size) {
    if (!expect(d, size <= (size_t)(d->end - d->at))) return NULL;
    return (d->at += size) - size;
}

static uint64_t word(decoder *d) {
    uint64_t value = 0;
    const char *bytes = take(d, sizeof value);
    if (bytes) memcpy(&value, bytes, sizeof value);
    return value;
}

/* Each item takes a word at least, so the file's size bounds what a count can make. */
static size_t checked_count(decoder *d, uint64_t n) {
    return expect(d, n <= INT32_MAX / 4 && n <= (size_t)(d->end - d->at) / sizeof(uint64_t)) ? n
                                                                                             : 0;
}

static size_t count(decoder *d) { return checked_count(d, word(d)); }

static graft_string string(decoder *d) {
    uint64_t len = word(d);
    const char *bytes = take(d, len), *zero = take(d, 1);
    return zero && expect(d, !*zero) ? (graft_string){bytes, len} : (graft_string){"", 0};
}

static graft_strings strings(decoder *d, size_t n) {
    graft_string *items = GRAFT_NEW(d->cx, &d->module->arena, graft_string, n);
    for (size_t i = 0; items && i < n; i++) items[i] = string(d);
    return (graft_strings){items, items ? n : 0};
}

static graft_dtype dtype(decoder *d) {
    uint64_t code = word(d);
    return expect(d, code <= GRAFT_MAP && (code == 0 || graft_dtype_size((graft_dtype)code)))
               ? (graft_dtype)code
               : GRAFT_UNDEFINED;
}

static graft_tensor type(decoder *d) {
    graft_tensor tensor = {.dtype = dtype(d)};
    int64_t rank = (int64_t)word(d);
    if (expect(d, rank >= GRAFT_UNKNOWN && rank <= GRAFT_MAX_RANK)) tensor.shape.rank = (int)rank;
    for (int i = 0; i < tensor.shape.rank; i++) {
        int64_t dim = (int64_t)word(d);
        if (expect(d, dim >= GRAFT_UNKNOWN && dim <= GRAFT_MAX_SIZE)) tensor.shape.dims[i] = dim;
    }
    return tensor;
}

/* Its data is NULL on failure, and may be misaligned. */
static graft_tensor tensor(decoder *d) {
    graft_tensor t = type(d);
    size_t size;
    if (!expect(d, graft_dtype_in(t.dtype, GRAFT_ANY_TENSOR)) ||
        graft_shape_bytes(d->cx, t.dtype, &t.shape, &size) != GRAFT_OK)
        return t;
    if (t.dtype == GRAFT_STRING) {
        t.data = (void *)strings(d, checked_count(d, graft_tensor_count(&t))).data;
    } else {
        uint64_t index = word(d), offset = index == GRAFT_CODEC_NONE ? 0 : word(d);
        const graft_section *s =
            index < d->container->count ? &d->container->sections[index] : NULL;
        if (index == GRAFT_CODEC_NONE)
            t.data = (void *)take(d, size);
        else if (expect(d, s && offset <= s->size && size <= s->size - offset))
            t.data = (void *)(s->data + offset);
    }
    if (d->cx->status != GRAFT_OK) t.data = NULL;
    return t;
}

/* Only what is already defined can be named, so the graph has no cycle. */
static graft_value reference(decoder *d, const scope *s, bool may_omit) {
    uint64_t id = word(d);
    if (may_omit && id == GRAFT_CODEC_NONE) return NULL;
    return expect(d, s && id < s->values.len) ? s->values.at[id] : NULL;
}

static void define(decoder *d, scope *s, graft_value value) {
    const char *name = string(d).data;
    uint64_t flags = word(d), format = flags >> 8 & 0xff, origin_format = flags >> 16;
    if (!expect(d, value && format <= GRAFT_NDHWC && origin_format <= GRAFT_NDHWC)) return;
    value->name = name;
    value->named = flags & 1;
    value->format = (graft_format)format;
    value->origin_format = (graft_format)origin_format;
    (void)GRAFT_PUSH(d->cx, &d->cx->scratch, s->values, value);
}

static graft_graph *read_graph(decoder *d, const scope *outer);

static const void *aligned(decoder *d, size_t element_size, size_t *len) {
    graft_string bytes = string(d);
    *len = bytes.len / element_size;
    return graft_arena_copy(d->cx, &d->module->arena, bytes.data, bytes.len);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static void read_attr(decoder *d, const scope *s, graft_node *node) {
    const graft_field *field = graft_find_field(node->op, string(d).data);
    graft_value source = reference(d, s, true);
    if (!expect(d, field && !graft_has_attr(node, field->name))) return;
    graft_attr_value as = {0};
    graft_tensor data;
    switch (source ? GRAFT_ATTR_NONE : field->kind) {
    case GRAFT_ATTR_NONE: graft_set_from_value(node, field->name, source); return;
    case GRAFT_ATTR_INT:
    case GRAFT_ATTR_FLOAT: as.i = (int64_t)word(d); break;
    case GRAFT_ATTR_BOOL: as.b = word(d); break;
    case GRAFT_ATTR_DTYPE: as.dtype = dtype(d); break;
    case GRAFT_ATTR_STRING: as.s = string(d).data; break;
    case GRAFT_ATTR_INTS: as.ints.data = aligned(d, sizeof(int64_t), &as.ints.len); break;
    case GRAFT_ATTR_FLOATS: as.floats.data = aligned(d, sizeof(float), &as.floats.len); break;
    case GRAFT_ATTR_STRINGS: as.strings = strings(d, count(d)); break;
    case GRAFT_ATTR_GRAPH: as.graph = read_graph(d, s); break;
    case GRAFT_ATTR_TENSOR:
        data = tensor(d);
        graft_set_tensor(node, field->name, data.data ? &data : NULL);
        return;
    }
    graft_set_attr(node, field->name, field->kind, as);
}

static const graft_origin *read_origins(decoder *d) {
    const graft_origin *first = NULL, **link = &first;
    for (graft_origin *origin;
         word(d) && (origin = GRAFT_NEW(d->cx, &d->module->arena, graft_origin, 1));) {
        origin->name = string(d).data;
        origin->type = string(d).data;
        *link = origin;
        link = &origin->next;
    }
    return first;
}

static void read_node(decoder *d, scope *s) {
    const char *op_name = string(d).data, *name = string(d).data;
    const graft_op *op = graft_find_op(d->module->registry, op_name);
    if (!op)
        graft_fail(d->cx, GRAFT_UNSUPPORTED, "it needs the IR operator '%s', from a plugin",
                   op_name);
    const graft_origin *origin = read_origins(d);
    int n_out = (int)count(d), n_in = (int)count(d);
    graft_node *node =
        expect(d, origin) ? graft_node_create(s->graph, NULL, op, name, origin, n_out) : NULL;
    if (!node) return;
    for (int i = 0; i < n_in; i++) graft_set_input(node, i, reference(d, s, true));
    while (word(d)) read_attr(d, s, node);
    for (int i = 0; i < n_out; i++) define(d, s, node->out[i]);
}

static void read_values(decoder *d, scope *s, const scope *outer) {
    size_t n_inputs = count(d), n_captures = count(d);
    for (size_t i = 0; i < n_inputs && d->cx->status == GRAFT_OK; i++) {
        graft_tensor declared = type(d);
        define(d, s, graft_graph_add_input(s->graph, NULL, declared.dtype, declared.shape));
    }
    for (size_t i = 0; i < n_captures; i++)
        define(d, s, graft_graph_capture(s->graph, reference(d, outer, false)));
    while (word(d)) {
        graft_tensor data = tensor(d);
        bool mapped = d->container->mapped && data.dtype != GRAFT_STRING;
        define(d, s,
               graft_const_borrow(s->graph, data.data ? &data : NULL,
                                  mapped ? GRAFT_MAPPED : GRAFT_BORROWED));
    }
    /* Each constant went to the front. Their old order makes writing the graph again the same. */
    graft_value rest = s->graph->constants;
    for (s->graph->constants = NULL; rest;) {
        graft_value moved = rest;
        rest = moved->next_constant;
        moved->next_constant = s->graph->constants;
        s->graph->constants = moved;
    }
}

static graft_graph *read_graph(decoder *d, const scope *outer) {
    if (d->depth > d->cx->options->max_depth)
        graft_fail(d->cx, GRAFT_LIMIT, "its graphs nest past the limit max_depth");
    scope s = {.graph = d->cx->status == GRAFT_OK
                            ? graft_graph_create(d->module, outer ? outer->graph : NULL)
                            : NULL};
    if (!s.graph) return NULL;
    d->depth++;
    read_values(d, &s, outer);
    for (size_t n = count(d); n > 0; n--) read_node(d, &s);
    for (size_t n = count(d); n > 0; n--) graft_graph_add_output(s.graph, reference(d, &s, false));
    d->depth--;
    return s.graph;
}
/* NOLINTEND(misc-no-recursion) */

graft_status graft_decode_graph(graft_module *module, const graft_container *container,
                                const graft_section *section) {
    decoder d = {module->cx, module, container, section->data, section->data + section->size, 0};
    read_graph(&d, NULL);
    expect(&d, d.at == d.end);
    return d.cx->status;
}
