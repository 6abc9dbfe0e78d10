/* ONNX asks for RE2's syntax, of which PCRE2's is nearly a superset. PCRE2 backtracks, so a match
 * that takes too many steps ends in an error. */
#include "text.h"
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Making machine code takes about as long as interpreting this many short matches. */
enum { WORTH_JIT = 64 };

typedef struct {
    const char *pattern;
} attrs;
const graft_field regex_fields[] = {GRAFT_FIELD(attrs, pattern), {0}};

graft_status regex_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "pattern", graft_onnx_string(src, "pattern", ""));
    return GRAFT_OK;
}

graft_status regex_fail(graft_ctx *cx, const char *what, int code) {
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return graft_fail(cx, GRAFT_INVALID, "%s: %s", what, (const char *)cause);
}

static pcre2_code *compile(graft_call *c) {
    const uint32_t options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_UTF |
                             PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    const char *pattern = ((const attrs *)c->attrs)->pattern;
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(pattern ? pattern : ""), PCRE2_ZERO_TERMINATED,
                                     options, &error, &offset, NULL);
    if (!code) regex_fail(c->cx, "the pattern is not valid", error);
    return code;
}

graft_status regex_infer(graft_call *c) {
    pcre2_code_free(compile(c));
    return graft_declare_output(c, 0, GRAFT_BOOL, c->in[0].shape);
}

static graft_status match_all(graft_call *c, const pcre2_code *code, pcre2_match_data *match) {
    const graft_string *x = c->in[0].data;
    bool *y = c->out[0].data;
    for (size_t i = 0, count = graft_tensor_count(&c->in[0]); i < count; i++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        PCRE2_SPTR text = (PCRE2_SPTR)(x[i].len ? x[i].data : "");
        int result = pcre2_match(code, text, x[i].len, 0, 0, match, NULL);
        if (result == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter backtracks on the heap */
            result = pcre2_match(code, text, x[i].len, 0, PCRE2_NO_JIT, match, NULL);
        if (result < 0 && result != PCRE2_ERROR_NOMATCH)
            return regex_fail(c->cx, "matching failed", result);
        /* Bytes that are not UTF-8 cut the text into parts, and a part is not the whole. */
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
        y[i] = result >= 0 && span[1] - span[0] == x[i].len;
    }
    return GRAFT_OK;
}

graft_status regex_run(graft_call *c) {
    pcre2_code *code = compile(c);
    if (code && graft_tensor_count(&c->in[0]) >= WORTH_JIT)
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* if it fails, the interpreter runs */
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    graft_status status = code && match ? match_all(c, code, match)
                                        : graft_fail(c->cx, GRAFT_NO_MEMORY, "out of memory");
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return status;
}
