#include "formats/npy.h"
#include "base/walk.h"
#include "support/text.h"
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};

static const struct {
    const char *code;
    graft_dtype dtype;
} types[] = {{"f2", GRAFT_F16}, {"f4", GRAFT_F32},  {"f8", GRAFT_F64}, {"i1", GRAFT_I8},
             {"i2", GRAFT_I16}, {"i4", GRAFT_I32},  {"i8", GRAFT_I64}, {"u1", GRAFT_U8},
             {"u2", GRAFT_U16}, {"u4", GRAFT_U32},  {"u8", GRAFT_U64}, {"b1", GRAFT_BOOL},
             {"c8", GRAFT_C64}, {"c16", GRAFT_C128}};

/* How the elements lie in a file. */
typedef struct layout {
    size_t item_size;
    size_t word_size; /* the unit that byte order applies to */
    bool big_endian, fortran_order;
} layout;

bool cli_is_npy(graft_string bytes) {
    return bytes.len >= sizeof magic && memcmp(bytes.data, magic, sizeof magic) == 0;
}

/* The header is a Python dictionary. This gives the text after a key's colon, or "". */
static const char *field(const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + strspn(at, ": ") : "";
}

static graft_status parse_type(cli *app, const char *text, graft_dtype *dtype, layout *l) {
    GRAFT_REQUIRE(app->cx, *text != '[', "holds records; save one plain array");
    GRAFT_REQUIRE(app->cx, *text == '\'' || *text == '"', "its header gives no element type");
    l->big_endian = text[1] == '>';
    text += 1 + strspn(text + 1, "<>|=");
    const char *code = cli_format(app, "%.*s", (int)strcspn(text, "'\""), text);
    GRAFT_REQUIRE(app->cx, *code != 'O',
                  "holds pickled Python objects; save it with a numeric or str type");
    for (size_t i = 0; i < GRAFT_LEN(types); i++) {
        if (strcmp(code, types[i].code) != 0) continue;
        *dtype = types[i].dtype;
        l->item_size = graft_dtype_size(*dtype);
        l->word_size = l->item_size / (*code == 'c' ? 2 : 1);
        return GRAFT_OK;
    }
    long long length = *code == 'U' || *code == 'S' ? strtoll(code + 1, NULL, 10) : 0;
    GRAFT_REQUIRE(app->cx, length > 0 && length < INT32_MAX,
                  "has the numpy type '%s', which ONNX lacks", code);
    *dtype = GRAFT_STRING;
    l->word_size = *code == 'U' ? 4 : 1;
    l->item_size = (size_t)length * l->word_size;
    return GRAFT_OK;
}

static graft_status parse_shape(graft_ctx *cx, const char *text, graft_shape *shape) {
    GRAFT_REQUIRE(cx, *text == '(', "its header gives no shape");
    for (text += strspn(text, "( "); isdigit((uint8_t)*text);) {
        char *end;
        graft_shape_append(cx, shape, strtoll(text, &end, 10));
        text = end + strspn(end, "L, "); /* Python 2 wrote 3L */
    }
    GRAFT_REQUIRE(cx, *text == ')', "the shape in its header is damaged");
    return cx->status;
}

/* Leaves `bytes` holding the elements. */
static graft_status parse_header(cli *app, graft_string *bytes, graft_tensor *tensor, layout *l) {
    const uint8_t *file = (const uint8_t *)bytes->data;
    GRAFT_REQUIRE(app->cx, cli_is_npy(*bytes), "is not a .npy file");
    GRAFT_REQUIRE(app->cx, bytes->len >= 12, "ends within its header");
    GRAFT_REQUIRE(app->cx, file[6] >= 1 && file[6] <= 3, "has the unknown version %d", file[6]);
    size_t start = file[6] == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i-- > 8;) length = length << 8 | file[i];
    GRAFT_REQUIRE(app->cx, length <= bytes->len - start, "ends within its header");
    const char *header = graft_arena_copy(app->cx, &app->arena, file + start, length);
    if (!header) return GRAFT_NO_MEMORY;
    *bytes = (graft_string){bytes->data + start + length, bytes->len - start - length};
    l->fortran_order = *field(header, "fortran_order") == 'T';
    GRAFT_TRY(parse_type(app, field(header, "descr"), &tensor->dtype, l));
    return parse_shape(app->cx, field(header, "shape"), &tensor->shape);
}

static void copy_in_row_order(char *to, const char *from, const graft_shape *shape,
                              const layout *l) {
    int64_t strides[GRAFT_MAX_RANK];
    graft_strides(shape, strides);
    for (int axis = 0; l->fortran_order && axis < shape->rank; axis++)
        strides[axis] = graft_shape_product(shape, 0, axis);
    graft_walk w = graft_walk_strided(shape, (const int64_t *[]){strides}, 1);
    for (graft_cursor at = graft_walk_seek(&w, 0); at.row < w.rows; graft_walk_next(&w, &at))
        for (int64_t i = 0; i < w.length; i++, to += l->item_size)
            memcpy(to, from + (size_t)(at.offset[0] + i * w.step[0]) * l->item_size, l->item_size);
}

static void swap_bytes(char *data, size_t size, size_t word_size) {
    for (char *word = data; word < data + size; word += word_size)
        for (size_t i = 0; i < word_size / 2; i++) {
            char first = word[i];
            word[i] = word[word_size - 1 - i];
            word[word_size - 1 - i] = first;
        }
}

/* numpy's strings are UTF-32. */
static graft_status to_utf8(cli *app, graft_string *text) {
    char *start = CLI_NEW(app, char, text->len), *out = start;
    if (!start) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i + sizeof(uint32_t) <= text->len; i += sizeof(uint32_t)) {
        uint32_t point;
        memcpy(&point, text->data + i, sizeof point);
        GRAFT_REQUIRE(app->cx, point <= 0x10ffff && (point < 0xd800 || point > 0xdfff),
                      "a string is not valid UTF-32");
        int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        *out++ = (char)(trailing ? 0xff80U >> trailing | point >> 6 * trailing : point);
        while (trailing--) *out++ = (char)(0x80 | (point >> 6 * trailing & 0x3f));
    }
    *text = (graft_string){start, (size_t)(out - start)};
    return GRAFT_OK;
}

static graft_status to_utf32(cli *app, graft_string *text) {
    GRAFT_REQUIRE(app->cx, cli_is_utf8(*text), "a string is not valid UTF-8");
    uint32_t *points = CLI_NEW(app, uint32_t, text->len);
    if (!points) return GRAFT_NO_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < text->len; count++) {
        uint8_t lead = (uint8_t)text->data[i++];
        int trailing = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        points[count] = lead & 0x7fU >> trailing;
        while (trailing--) points[count] = points[count] << 6 | (text->data[i++] & 0x3f);
    }
    *text = (graft_string){(const char *)points, count * sizeof *points};
    return GRAFT_OK;
}

/* Turns fixed-width, zero-padded items into strings. */
static graft_status unpad_strings(cli *app, graft_tensor *tensor, const layout *l) {
    size_t count = graft_tensor_count(tensor);
    graft_string *strings = CLI_NEW(app, graft_string, count);
    if (!strings) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        graft_string *s = &strings[i];
        *s = (graft_string){(const char *)tensor->data + i * l->item_size, l->item_size};
        if (l->word_size > 1) GRAFT_TRY(to_utf8(app, s));
        while (s->len && s->data[s->len - 1] == '\0') s->len--;
    }
    tensor->data = strings;
    return GRAFT_OK;
}

graft_status cli_decode_npy(cli *app, graft_string bytes, graft_tensor *tensor) {
    layout l = {0};
    size_t size;
    *tensor = (graft_tensor){0};
    GRAFT_TRY(parse_header(app, &bytes, tensor, &l));
    GRAFT_TRY(graft_shape_bytes(app->cx, tensor->dtype, &tensor->shape, &size));
    size_t count = graft_tensor_count(tensor);
    GRAFT_REQUIRE(app->cx, count <= bytes.len / l.item_size,
                  "is cut short: %zu bytes are too few for %s", bytes.len,
                  cli_type_text(app, tensor));
    char *data = graft_arena_block(app->cx, &app->arena, count, l.item_size);
    if (!data) return GRAFT_NO_MEMORY;
    copy_in_row_order(data, bytes.data, &tensor->shape, &l);
    if (l.big_endian) swap_bytes(data, count * l.item_size, l.word_size);
    for (size_t i = 0; tensor->dtype == GRAFT_BOOL && i < count; i++)
        data[i] = (char)(data[i] != 0);
    tensor->data = data;
    return tensor->dtype == GRAFT_STRING ? unpad_strings(app, tensor, &l) : GRAFT_OK;
}

graft_dtype cli_npy_dtype(graft_dtype dtype) {
    if (graft_dtype_in(dtype, GRAFT_NARROW_FLOAT | GRAFT_TYPE(GRAFT_BF16))) return GRAFT_F32;
    if (!graft_dtype_in(dtype, GRAFT_NARROW_INTEGER)) return dtype;
    return graft_dtype_lowest(dtype) < 0 ? GRAFT_I8 : GRAFT_U8;
}

static void write_header(cli *app, FILE *out, const char *code, const graft_shape *shape) {
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    const char *dims = "";
    for (int i = 0; i < shape->rank; i++)
        dims = cli_format(app, "%s%" PRId64 ",", dims, shape->dims[i]);
    const char *header =
        cli_format(app, "{'descr': '<%s', 'fortran_order': False, 'shape': (%s)}", code, dims);
    int length = (int)graft_round_up(PREAMBLE + strlen(header) + 1, ALIGNMENT) - PREAMBLE;
    fwrite(magic, 1, sizeof magic, out);
    fprintf(out, "%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, header);
}

static graft_status write_strings(cli *app, FILE *out, const graft_tensor *tensor) {
    size_t count = graft_tensor_count(tensor), width = 4;
    graft_string *wide =
        graft_arena_copy(app->cx, &app->arena, tensor->data, graft_tensor_bytes(tensor));
    if (!wide) return GRAFT_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        GRAFT_TRY(to_utf32(app, &wide[i]));
        width = GRAFT_MAX(width, wide[i].len);
    }
    write_header(app, out, cli_format(app, "U%zu", width / 4), &tensor->shape);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++) fputc(k < wide[i].len ? wide[i].data[k] : 0, out);
    return GRAFT_OK;
}

graft_status cli_write_npy(cli *app, FILE *out, const graft_tensor *tensor) {
    if (tensor->dtype == GRAFT_STRING) return write_strings(app, out, tensor);
    size_t type = 0, count = graft_tensor_count(tensor);
    graft_dtype dtype = cli_npy_dtype(tensor->dtype);
    while (types[type].dtype != dtype) type++;
    const void *data = count ? graft_widen(app->cx, tensor, dtype) : "";
    if (!data) return app->cx->status;
    write_header(app, out, types[type].code, &tensor->shape);
    fwrite(data, graft_dtype_size(dtype), count, out);
    return GRAFT_OK;
}
