#include "text.h"

typedef struct {
    const char *delimiter; /* empty: any run of white space */
    int64_t maxsplit;      /* negative: no limit */
} attrs;
const graft_field split_fields[] = {
    GRAFT_FIELD(attrs, delimiter), GRAFT_FIELD_OR(attrs, maxsplit, -1), {0}};

graft_status split_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "delimiter", graft_onnx_string(src, "delimiter", ""));
    graft_set_int(dst, "maxsplit", graft_onnx_int(src, "maxsplit", -1));
    return GRAFT_OK;
}

graft_status split_infer(graft_call *c) {
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, shape.rank < GRAFT_MAX_RANK, "the output would have too many axes");
    GRAFT_TRY(graft_declare_output(c, 1, GRAFT_I64, shape));
    shape.dims[shape.rank++] = GRAFT_UNKNOWN;
    return graft_declare_output(c, 0, GRAFT_STRING, shape);
}

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* These count the pieces, and store them unless `pieces` is NULL. */
static int64_t split_words(graft_string text, int64_t limit, graft_string *pieces) {
    while (text.len && is_space(text.data[text.len - 1])) text.len--;
    int64_t count = 0;
    for (size_t at = 0; at < text.len; count++) {
        while (is_space(text.data[at])) at++;
        size_t start = at;
        while (at < text.len && (count == limit || !is_space(text.data[at]))) at++;
        if (pieces) pieces[count] = (graft_string){text.data + start, at - start};
    }
    return count;
}

static const char *find(graft_string text, const char *delimiter, size_t width) {
    for (size_t i = 0; i + width <= text.len; i++)
        if (text.data[i] == *delimiter && !memcmp(text.data + i, delimiter, width))
            return text.data + i;
    return NULL;
}

static int64_t split_at(graft_string text, const char *delimiter, int64_t limit,
                        graft_string *pieces) {
    size_t width = strlen(delimiter);
    for (int64_t count = 0;; count++) {
        const char *end = count == limit ? NULL : find(text, delimiter, width);
        size_t len = end ? (size_t)(end - text.data) : text.len;
        if (pieces) pieces[count] = (graft_string){text.data, len};
        if (!end) return count + 1;
        text = (graft_string){end + width, text.len - len - width};
    }
}

static int64_t split(const attrs *a, graft_string text, graft_string *pieces) {
    return a->delimiter && *a->delimiter ? split_at(text, a->delimiter, a->maxsplit, pieces)
                                         : split_words(text, a->maxsplit, pieces);
}

graft_status split_run(graft_call *c) {
    const graft_string *x = c->in[0].data;
    size_t count = graft_tensor_count(&c->in[0]);
    int64_t *lengths = c->out[1].data, longest = 0;
    for (size_t i = 0; i < count; i++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        lengths[i] = split(c->attrs, x[i], NULL);
        if (lengths[i] > longest) longest = lengths[i];
    }
    graft_shape shape = c->in[0].shape;
    shape.dims[shape.rank++] = longest;
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_STRING, shape));
    for (size_t i = 0; i < count && longest; i++) {
        graft_string *row = (graft_string *)c->out[0].data + i * (size_t)longest;
        graft_string text = keep_text(c->cx, x[i], (graft_string){0});
        GRAFT_TRY(graft_ctx_status(c->cx));
        for (int64_t k = split(c->attrs, text, row); k < longest; k++)
            row[k] = (graft_string){"", 0};
    }
    return GRAFT_OK;
}
