/* Case follows Unicode's simple mappings, whatever locale the node names. */
#include "text.h"
#include <stdlib.h>
#include <utf8proc.h>

typedef struct {
    graft_strings stopwords;
    bool is_case_sensitive, lower, upper;
} attrs;
const graft_field normalizer_fields[] = {GRAFT_FIELD(attrs, stopwords),
                                         GRAFT_FIELD(attrs, is_case_sensitive),
                                         GRAFT_FIELD(attrs, lower),
                                         GRAFT_FIELD(attrs, upper),
                                         {0}};

graft_status normalizer_parse(const graft_onnx_node *src, graft_node *dst) {
    int action = graft_onnx_choice(src, "case_change_action",
                                   (const char *const[]){"NONE", "LOWER", "UPPER", NULL});
    graft_set_bool(dst, "lower", action == 1);
    graft_set_bool(dst, "upper", action == 2);
    graft_set_bool(dst, "is_case_sensitive", graft_onnx_int(src, "is_case_sensitive", 0));
    graft_set_strings(dst, "stopwords", graft_onnx_strings(src, "stopwords"));
    graft_onnx_has(src, "locale");
    return GRAFT_OK;
}

graft_status normalizer_infer(graft_call *c) {
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, shape.rank == 1 || shape.rank == 2, "the input has rank %d, not 1 or 2",
                  shape.rank);
    if (shape.rank == 2) shape.dims[0] = 1;
    shape.dims[shape.rank - 1] = GRAFT_UNKNOWN;
    return graft_declare_output(c, 0, GRAFT_STRING, shape);
}

typedef utf8proc_int32_t case_fn(utf8proc_int32_t);

/* In scratch memory; as it is if `change` is NULL. On failure it is empty, with the error recorded.
 */
static graft_string in_case(graft_ctx *cx, graft_string text, case_fn *change) {
    if (!change || !text.len) return text;
    utf8proc_uint8_t *bytes = graft_scratch(cx, text.len, 4);
    size_t len = 0;
    for (size_t at = 0; bytes && at < text.len;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t used = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.len - at), &point);
        if (used < 0) {
            graft_fail(cx, GRAFT_INVALID, "a string is not valid UTF-8");
            return (graft_string){0};
        }
        at += (size_t)used;
        len += (size_t)utf8proc_encode_char(change(point), bytes + len);
    }
    return (graft_string){(const char *)bytes, len};
}

graft_status normalizer_run(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, shape.rank == 1 || shape.dims[0] == 1, "the input has more than one row");
    case_fn *change = a->lower ? utf8proc_tolower : a->upper ? utf8proc_toupper : NULL;
    case_fn *fold = a->is_case_sensitive || !a->stopwords.len ? NULL : utf8proc_tolower;
    size_t count = graft_tensor_count(&c->in[0]), stops = a->stopwords.len, len = 0;
    graft_string *stop = graft_scratch(c->cx, stops + count + 1, sizeof *stop);
    if (!stop) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < stops; i++) stop[i] = in_case(c->cx, a->stopwords.data[i], fold);
    qsort(stop, stops, sizeof *stop, order_text);

    graft_string *kept = stop + stops;
    for (size_t i = 0; i < count; i++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        graft_string word = ((const graft_string *)c->in[0].data)[i],
                     folded = in_case(c->cx, word, fold);
        if (!bsearch(&folded, stop, stops, sizeof *stop, order_text))
            kept[len++] = keep_text(c->cx, in_case(c->cx, word, change), (graft_string){0});
        GRAFT_TRY(graft_ctx_status(c->cx));
    }
    if (len == 0) kept[len++] = (graft_string){"", 0};
    shape.dims[shape.rank - 1] = (int64_t)len;
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_STRING, shape));
    memcpy(c->out[0].data, kept, len * sizeof *kept);
    return GRAFT_OK;
}
