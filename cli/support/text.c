#include "support/text.h"
#include "base/items.h"
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>

const char *cli_format(cli *app, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = CLI_NEW(app, char, size);
    if (!text) return "";
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

const char *cli_join(cli *app, const char *list, const char *separator, const char *item) {
    return *list ? cli_format(app, "%s%s%s", list, separator, item) : item;
}

bool cli_is_utf8(graft_string text) {
    json_t *string = json_stringn(text.len ? text.data : "", text.len);
    json_decref(string);
    return string != NULL;
}

static const char *escape(cli *app, const char *name, bool controls) {
    if (!name) return "";
    bool valid = cli_is_utf8((graft_string){name, strlen(name)});
    char *text = CLI_NEW(app, char, 4 * strlen(name) + 1), *end = text;
    if (!text) return "";
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (*c < 0x80 ? controls && iscntrl(*c) : !valid)
            end += sprintf(end, "\\x%02x", *c);
        else
            *end++ = (char)*c;
    }
    return text;
}

const char *cli_item(cli *app, const char *name) {
    return graft_escape_item(app->cx, &app->arena, name);
}

const char *cli_utf8(cli *app, const char *name) { return escape(app, name, false); }
const char *cli_printable(cli *app, const char *name) { return escape(app, name, true); }

const char *cli_plural(cli *app, size_t count, const char *noun) {
    return cli_format(app, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *scaled(cli *app, double number, double step, const char *const units[5]) {
    int unit = 0;
    for (; number >= step && unit < 4; unit++) number /= step;
    return cli_format(app, "%.*f%s", unit > 0, number, units[unit]);
}

const char *cli_bytes_text(cli *app, double bytes) {
    return scaled(app, bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB"});
}

const char *cli_amount_text(cli *app, double amount) {
    return scaled(app, amount, 1000, (const char *[]){"", " k", " M", " G", " T"});
}

const char *cli_type_text(cli *app, const graft_tensor *tensor) {
    return cli_format(app, "%s%s", graft_dtype_name(tensor->dtype),
                      tensor->shape.rank < 0 ? "" : graft_shape_text(&tensor->shape).text);
}

const char *cli_declared_text(cli *app, const graft_info *info) {
    if (graft_dtype_in(info->dtype, GRAFT_CONTAINER)) return info->type;
    if (info->shape.rank < 0)
        return cli_format(app, "%s of any shape", graft_dtype_name(info->dtype));
    const char *dims = "";
    for (int i = 0; i < info->shape.rank; i++) {
        const char *open = info->dim_names[i] ? cli_printable(app, info->dim_names[i]) : "?";
        int64_t dim = info->shape.dims[i];
        dims = cli_join(app, dims, ",", dim < 0 ? open : cli_format(app, "%" PRId64, dim));
    }
    return cli_format(app, "%s[%s]", graft_dtype_name(info->dtype), dims);
}

const char *cli_position_text(cli *app, const graft_shape *shape, size_t index) {
    graft_shape position = *shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)GRAFT_MAX(shape->dims[axis], 1);
        position.dims[axis] = (int64_t)(index % dim);
        index /= dim;
    }
    return cli_format(app, "%s", graft_shape_text(&position).text);
}

const char *cli_element_text(cli *app, const graft_tensor *tensor, size_t index) {
    enum { LONGEST_STRING = 60 };
    graft_dtype dtype = tensor->dtype;
    if (dtype == GRAFT_STRING) {
        graft_string s = ((const graft_string *)tensor->data)[index];
        int len = (int)GRAFT_MIN(s.len, LONGEST_STRING);
        const char *text = cli_printable(app, cli_format(app, "%.*s", len, len ? s.data : ""));
        return cli_format(app, "\"%s%s\"", text, s.len > LONGEST_STRING ? "..." : "");
    }
    if (graft_dtype_in(dtype, GRAFT_COMPLEX)) {
        graft_tensor parts = {dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64, .data = tensor->data};
        return cli_format(app, "%g%+gj", graft_load(&parts, 2 * index),
                          graft_load(&parts, 2 * index + 1));
    }
    if (graft_dtype_is_float(dtype)) return cli_format(app, "%g", graft_load(tensor, index));
    int64_t whole = graft_load_int(tensor, index);
    if (dtype == GRAFT_BOOL) return whole ? "true" : "false";
    if (dtype == GRAFT_U64) return cli_format(app, "%" PRIu64, (uint64_t)whole);
    return cli_format(app, "%" PRId64, whole);
}

bool cli_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

const char *cli_take_error(cli *app) {
    graft_error error = {""};
    graft_take_error(app->cx, &error);
    return cli_format(app, "%s", error.message);
}

void cli_note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("graft: note: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

enum { LONGEST_WORD = 255 };

/* Levenshtein's distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_WORD + 1], len = strlen(b);
    for (size_t j = 0; j <= len; j++) row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= len; j++) {
            size_t swap = diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]));
            diagonal = row[j];
            row[j] = GRAFT_MIN(swap, GRAFT_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[len];
}

void cli_consider(cli_guess *guess, const char *word) {
    size_t typed_len = strlen(guess->typed), word_len = strlen(word);
    if (typed_len > LONGEST_WORD || word_len > LONGEST_WORD) return;
    size_t distance = edit_distance(guess->typed, word), longer = GRAFT_MAX(typed_len, word_len);
    bool near = distance < longer && distance <= GRAFT_MAX(2, longer / 3);
    if (!near || (guess->best && distance >= guess->distance)) return;
    guess->best = word;
    guess->distance = distance;
}

const char *cli_suggestion(cli *app, const cli_guess *guess) {
    return guess->best ? cli_format(app, "; did you mean '%s'?", guess->best) : "";
}
