#include "support/notation.h"
#include "onnx/model.h"
#include "onnx/reader/fields.h"
#include "onnx/reader/tensor_file.h"
#include <stdlib.h>
#include <string.h>

typedef struct parser {
    graft_ctx *cx;
    const char *at;
} parser;

static bool more(parser *p) {
    p->at += strspn(p->at, " ");
    return *p->at && p->cx->status == GRAFT_OK;
}

static bool accept(parser *p, char c) {
    if (!more(p) || *p->at != c) return false;
    p->at++;
    return true;
}

static void reject(parser *p, const char *wanted) {
    graft_fail(p->cx, GRAFT_INVALID, "the row needs %s before '%s'", wanted, p->at);
}

static void expect(parser *p, char c) {
    if (!accept(p, c)) reject(p, (char[]){c, 0});
}

typedef struct token {
    const char *text;
    bool quoted;
} token;

static token next_token(parser *p) {
    bool quoted = accept(p, '"');
    size_t len = strcspn(p->at, quoted ? "\"" : " ,;=[](){}");
    if (!len && !quoted) reject(p, "a value");
    const char *text = graft_arena_copy(p->cx, &p->cx->scratch, p->at, len);
    p->at += len;
    if (quoted) expect(p, '"');
    return (token){text ? text : "", quoted};
}

/* The narrowest attribute type that holds the token. */
static graft_onnx_attr_type type_of(token t) {
    char *int_end, *float_end;
    (void)strtoll(t.text, &int_end, 10);
    (void)strtod(t.text, &float_end);
    return t.quoted || *float_end ? GRAFT_ONNX_STRING
           : *int_end             ? GRAFT_ONNX_FLOAT
                                  : GRAFT_ONNX_INT;
}

static graft_dtype dtype_named(const char *name) {
    static const char *const brief[] = {
        [GRAFT_F16] = "f16",     [GRAFT_BF16] = "bf16", [GRAFT_F32] = "f32",
        [GRAFT_F64] = "f64",     [GRAFT_I2] = "i2",     [GRAFT_I4] = "i4",
        [GRAFT_I8] = "i8",       [GRAFT_I16] = "i16",   [GRAFT_I32] = "i32",
        [GRAFT_I64] = "i64",     [GRAFT_U2] = "u2",     [GRAFT_U4] = "u4",
        [GRAFT_U8] = "u8",       [GRAFT_U16] = "u16",   [GRAFT_U32] = "u32",
        [GRAFT_U64] = "u64",     [GRAFT_C64] = "c64",   [GRAFT_C128] = "c128",
        [GRAFT_STRING] = "str",  [GRAFT_MAP] = "map",   [GRAFT_SEQUENCE] = "seq",
        [GRAFT_OPTIONAL] = "opt"};
    for (size_t i = 0; i < GRAFT_LEN(brief); i++)
        if (brief[i] && strcmp(name, brief[i]) == 0) return (graft_dtype)i;
    return graft_dtype_by_name(name);
}

graft_tensor graft_as_reals(const graft_tensor *t) {
    if (!graft_dtype_in(t->dtype, GRAFT_COMPLEX)) return *t;
    return (graft_tensor){t->dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64,
                          GRAFT_SHAPE(2 * (int64_t)graft_tensor_count(t)), t->data};
}

static void parse_element(parser *p, const graft_tensor *t, size_t i) {
    token word = next_token(p);
    if (t->dtype == GRAFT_STRING)
        ((graft_string *)t->data)[i] = (graft_string){word.text, strlen(word.text)};
    else if (strcmp(word.text, "true") == 0 || strcmp(word.text, "false") == 0)
        graft_store_int(t, i, *word.text == 't');
    else if (type_of(word) == GRAFT_ONNX_STRING)
        reject(p, "a number");
    else if (graft_dtype_is_float(t->dtype))
        graft_store(t, i, strtod(word.text, NULL));
    else
        graft_store_int(t, i, (int64_t)strtoull(word.text, NULL, 10));
}

static void parse_tensor(parser *p, graft_written *value) {
    graft_tensor *t = &value->tensor;
    expect(p, '[');
    for (; more(p) && !accept(p, ']'); accept(p, ','))
        graft_shape_append(p->cx, &t->shape, strtoll(next_token(p).text, NULL, 10));
    t->data = graft_arena_alloc(p->cx, &p->cx->scratch, graft_tensor_bytes(t), 1);
    value->any = accept(p, '*');
    graft_tensor reals = graft_as_reals(t);
    for (size_t i = 0; !value->any && !p->cx->status && i < graft_tensor_count(&reals); i++)
        parse_element(p, &reals, i);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static graft_written parse_value(parser *p) {
    graft_ctx *cx = p->cx;
    if (accept(p, '_')) return (graft_written){0};
    graft_written value = {.tensor.dtype = dtype_named(next_token(p).text)};
    if (value.tensor.dtype == GRAFT_UNDEFINED) reject(p, "an element type");
    if (!graft_dtype_in(value.tensor.dtype, GRAFT_CONTAINER)) {
        parse_tensor(p, &value);
        return value;
    }
    GRAFT_LIST(const graft_tensor *) items = {0};
    for (expect(p, '('); more(p) && !accept(p, ')'); accept(p, ',')) {
        graft_tensor item = parse_value(p).tensor;
        const graft_tensor *kept = graft_arena_copy(cx, &cx->scratch, &item, sizeof item);
        (void)GRAFT_PUSH(cx, &cx->scratch, items, kept);
    }
    value.tensor.shape = GRAFT_SHAPE((int64_t)items.len);
    value.tensor.data = items.at;
    return value;
}

graft_written_list graft_parse_values(graft_ctx *cx, const char *text) {
    graft_written_list values = {0};
    for (parser p = {cx, text}; more(&p);) {
        graft_written value = parse_value(&p);
        (void)GRAFT_PUSH(cx, &cx->scratch, values, value);
        if (more(&p)) expect(&p, ';');
    }
    return values;
}

void graft_put_tensor(graft_message *m, uint32_t field, const char *name, const graft_tensor *t) {
    graft_message tensor = {.cx = m->cx};
    if (m->cx->status == GRAFT_OK)
        graft_onnx_encode_value(m->cx, name, t, &tensor.buffer, &tensor.size);
    graft_put_message(m, field, &tensor);
}

/* An attribute's field number is one more than its type. */
static void put_token(graft_message *attr, graft_onnx_attr_type type, token t) {
    if (type == GRAFT_ONNX_INT || type == GRAFT_ONNX_INTS)
        graft_put_int(attr, type + 1, strtoll(t.text, NULL, 10));
    else if (type == GRAFT_ONNX_FLOAT || type == GRAFT_ONNX_FLOATS)
        graft_put_float(attr, type + 1, strtof(t.text, NULL));
    else
        graft_put_text(attr, type + 1, t.text);
}

static graft_onnx_attr_type parse_list(parser *p, graft_message *attr) {
    graft_onnx_attr_type type = GRAFT_ONNX_INTS;
    for (parser ahead = *p; more(&ahead) && !accept(&ahead, ']'); accept(&ahead, ',')) {
        graft_onnx_attr_type one = type_of(next_token(&ahead));
        if (one == GRAFT_ONNX_STRING) type = GRAFT_ONNX_STRINGS;
        if (one == GRAFT_ONNX_FLOAT && type == GRAFT_ONNX_INTS) type = GRAFT_ONNX_FLOATS;
    }
    for (; more(p) && !accept(p, ']'); accept(p, ',')) put_token(attr, type, next_token(p));
    return type;
}

static graft_onnx_attr_type parse_attr_value(parser *p, graft_message *attr) {
    if (accept(p, '[')) return parse_list(p, attr);
    if (accept(p, '{')) {
        graft_written value = parse_value(p);
        expect(p, '}');
        graft_put_tensor(attr, ATTR_TENSOR, NULL, &value.tensor);
        return GRAFT_ONNX_TENSOR;
    }
    token t = next_token(p);
    put_token(attr, type_of(t), t);
    return type_of(t);
}

void graft_parse_attrs(graft_message *node, const char *text) {
    for (parser p = {node->cx, text}; more(&p); accept(&p, ',')) {
        graft_message attr = {.cx = node->cx};
        graft_put_text(&attr, ATTR_NAME, next_token(&p).text);
        expect(&p, '=');
        graft_put_int(&attr, ATTR_TYPE, parse_attr_value(&p, &attr));
        graft_put_message(node, NODE_ATTRIBUTE, &attr);
    }
}
