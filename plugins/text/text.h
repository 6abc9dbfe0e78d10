/* The text operators. Each file defines an operator's parse step and its IR operator. */
#ifndef GRAFT_TEXT_H
#define GRAFT_TEXT_H

#include <graft/plugin.h>
#include <string.h>

#define STRINGS GRAFT_TYPE(GRAFT_STRING)

/* Declares what TEXT_OPERATOR in plugin.c joins into the library's tables. */
#define DECLARE_OPERATOR(name)                                              \
    extern const graft_field name##_fields[];                               \
    graft_status name##_parse(const graft_onnx_node *src, graft_node *dst); \
    graft_kernel_fn name##_infer, name##_run

DECLARE_OPERATOR(normalizer);
DECLARE_OPERATOR(regex);
DECLARE_OPERATOR(split);
DECLARE_OPERATOR(tfidf);
DECLARE_OPERATOR(tokenizer);
graft_kernel_fn concat_infer, concat_run, tfidf_prepare;

/* Records an error of PCRE2's. */
graft_status regex_fail(graft_ctx *cx, const char *what, int code);

/* `a` and then `b`, in memory that outlasts the step. The data is NULL on failure. */
static inline graft_string keep_text(graft_ctx *cx, graft_string a, graft_string b) {
    char *bytes = graft_result_memory(cx, a.len + b.len);
    if (bytes && a.len) memcpy(bytes, a.data, a.len);
    if (bytes && b.len) memcpy(bytes + a.len, b.data, b.len);
    return (graft_string){bytes, a.len + b.len};
}

/* Any total order, for qsort and bsearch over graft_string. */
static inline int order_text(const void *left, const void *right) {
    const graft_string *a = left, *b = right;
    if (a->len != b->len) return a->len < b->len ? -1 : 1;
    return a->len ? memcmp(a->data, b->data, a->len) : 0;
}

#endif
