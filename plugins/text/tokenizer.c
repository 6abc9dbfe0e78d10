/* ONNX Runtime's Tokenizer. Its expressions are RE2's, and take the longest of the leftmost
 * matches, which is what PCRE2's DFA matcher finds. */
#include "text.h"
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

enum {
    WORTH_JIT = 1024, /* bytes of text that repay making machine code */
    DFA_WORKSPACE = 4096
};

typedef struct {
    graft_strings patterns; /* none: each character is a token */
    bool separates;         /* the patterns match between tokens, and apply in turn */
    bool mark;
    int64_t mincharnum;
    const char *pad_value;
} attrs;
const graft_field tokenizer_fields[] = {
    GRAFT_FIELD(attrs, patterns),   GRAFT_FIELD(attrs, separates), GRAFT_FIELD(attrs, mark),
    GRAFT_FIELD(attrs, mincharnum), GRAFT_FIELD(attrs, pad_value), {0}};

graft_status tokenizer_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "mark");
    graft_onnx_require(src, "mincharnum");
    graft_onnx_require(src, "pad_value");
    graft_set_bool(dst, "mark", graft_onnx_int(src, "mark", 0));
    graft_set_int(dst, "mincharnum", graft_onnx_int(src, "mincharnum", 1));
    graft_set_string(dst, "pad_value", graft_onnx_string(src, "pad_value", ""));
    graft_strings separators = graft_onnx_strings(src, "separators");
    const char *token = graft_onnx_string(src, "tokenexp", "");
    GRAFT_REQUIRE(graft_onnx_ctx(src), separators.len || *token,
                  "it needs the attribute 'separators' or 'tokenexp'");
    graft_set_bool(dst, "separates", separators.len);
    if (separators.len > 1 || (separators.len && separators.data[0].len))
        graft_set_strings(dst, "patterns", separators);
    else if (!separators.len && strcmp(token, ".") != 0)
        graft_set_strings(dst, "patterns",
                          (graft_strings){&(graft_string){token, strlen(token)}, 1});
    return GRAFT_OK;
}

static pcre2_code *compile(graft_ctx *cx, graft_string pattern) {
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(pattern.len ? pattern.data : ""), pattern.len,
                                     PCRE2_DOLLAR_ENDONLY | PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C,
                                     &error, &offset, NULL);
    if (!code) regex_fail(cx, "a pattern is not valid", error);
    return code;
}

graft_status tokenizer_infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, shape.rank == 1 || shape.rank == 2, "the input has rank %d, not 1 or 2",
                  shape.rank);
    GRAFT_REQUIRE(c->cx, a->mincharnum == 1 || (a->mincharnum > 1 && a->patterns.len),
                  "attribute 'mincharnum' must be positive, and 1 if tokens are characters");
    for (size_t i = 0; i < a->patterns.len; i++)
        pcre2_code_free(compile(c->cx, a->patterns.data[i]));
    shape.dims[shape.rank++] = GRAFT_UNKNOWN;
    return graft_declare_output(c, 0, GRAFT_STRING, shape);
}

/* The tokens of all rows, in order. */
typedef struct tokens {
    graft_string *at;
    size_t count, capacity;
    size_t *ends; /* of each row */
} tokens;

typedef struct cutter {
    graft_ctx *cx;
    const attrs *a;
    pcre2_code *code;
    pcre2_match_data *match;
    bool backtracks;
    tokens out;
} cutter;

static size_t next_character(graft_string text, size_t at) {
    do at++;
    while (at < text.len && ((unsigned char)text.data[at] & 0xc0) == 0x80);
    return at;
}

/* Adds the bytes [begin, end) if they are enough characters. */
static bool add_token(cutter *k, graft_string text, size_t begin, size_t end) {
    int64_t length = 0;
    for (size_t at = begin; at < end && length < k->a->mincharnum; at = next_character(text, at))
        length++;
    if (length < k->a->mincharnum) return false;
    tokens *t = &k->out;
    if (t->count == t->capacity) {
        graft_string *more = graft_scratch(k->cx, 2 * t->count + 256, sizeof *more);
        if (!more) return false;
        if (t->count) memcpy(more, t->at, t->count * sizeof *more);
        t->at = more;
        t->capacity = 2 * t->count + 256;
    }
    t->at[t->count++] = (graft_string){text.data + begin, end - begin};
    return true;
}

/* With no alternatives and at most one repeat, the greedy match is the longest. */
static bool greedy_is_longest(graft_string pattern) {
    int repeats = 0;
    for (size_t i = 0; i < pattern.len && repeats < 2; i++)
        repeats += pattern.data[i] == '|' ? 2 : strchr("*+?{", pattern.data[i]) != NULL;
    return repeats < 2;
}

/* The start and end of the next match, or NULL. */
static const PCRE2_SIZE *find(const cutter *k, graft_string text, size_t from) {
    int workspace[DFA_WORKSPACE], result = PCRE2_ERROR_JIT_STACKLIMIT;
    PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
    if (k->backtracks)
        result = pcre2_match(k->code, subject, text.len, from, PCRE2_NO_UTF_CHECK, k->match, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_dfa_match(k->code, subject, text.len, from, PCRE2_NO_UTF_CHECK, k->match,
                                 NULL, workspace, DFA_WORKSPACE);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) regex_fail(k->cx, "matching failed", result);
    return result < 0 ? NULL : pcre2_get_ovector_pointer(k->match);
}

static void cut(cutter *k, graft_string text) {
    for (size_t at = 0; at < text.len;) {
        if (!k->code) {
            add_token(k, text, at, next_character(text, at));
            at = next_character(text, at);
            continue;
        }
        const PCRE2_SIZE *span = find(k, text, at);
        if (k->a->separates) add_token(k, text, at, span ? span[0] : text.len);
        if (!span) return;
        bool taken = k->a->separates ? span[1] > span[0] : add_token(k, text, span[0], span[1]);
        at = taken && span[1] > at ? span[1] : next_character(text, span[0] > at ? span[0] : at);
    }
}

/* Cuts each of the tokens into smaller ones. */
static graft_status cut_all(cutter *k, tokens *t, size_t rows) {
    k->out = (tokens){.ends = t->ends};
    for (size_t row = 0, i = 0; row < rows; row++) {
        for (; i < t->ends[row]; i++) cut(k, t->at[i]);
        t->ends[row] = k->out.count;
        GRAFT_TRY(graft_ctx_status(k->cx));
        GRAFT_TRY(graft_check_cancel(k->cx));
    }
    *t = k->out;
    return GRAFT_OK;
}

static graft_status cut_by(graft_call *c, graft_string pattern, tokens *t, size_t bytes) {
    cutter k = {c->cx, c->attrs, compile(c->cx, pattern), pcre2_match_data_create(1, NULL),
                .backtracks = greedy_is_longest(pattern)};
    if (k.code && k.backtracks && bytes >= WORTH_JIT) pcre2_jit_compile(k.code, PCRE2_JIT_COMPLETE);
    graft_status status = k.code && k.match ? cut_all(&k, t, graft_tensor_count(&c->in[0]))
                                            : graft_fail(c->cx, GRAFT_NO_MEMORY, "out of memory");
    pcre2_match_data_free(k.match);
    pcre2_code_free(k.code);
    return status;
}

static bool is_utf8(graft_string text) {
    utf8proc_int32_t point;
    for (size_t at = 0; at < text.len;) {
        const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text.data + at;
        utf8proc_ssize_t used =
            *bytes < 0x80 ? 1 : utf8proc_iterate(bytes, (utf8proc_ssize_t)(text.len - at), &point);
        if (used <= 0) return false;
        at += (size_t)used;
    }
    return true;
}

static graft_status write_rows(graft_call *c, const tokens *t, size_t rows) {
    const attrs *a = c->attrs;
    size_t width = 0;
    for (size_t row = 0, begin = 0; row < rows; begin = t->ends[row++])
        if (t->ends[row] - begin > width) width = t->ends[row] - begin;
    if (width && a->mark) width += 2;
    graft_shape shape = c->in[0].shape;
    shape.dims[shape.rank++] = (int64_t)width;
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_STRING, shape));
    graft_string pad = {a->pad_value, a->pad_value ? strlen(a->pad_value) : 0};
    pad = keep_text(c->cx, pad, (graft_string){0});
    graft_string *y = c->out[0].data;
    for (size_t row = 0, i = 0; row < rows && width; row++) {
        const graft_string *end = y + width;
        if (a->mark) *y++ = (graft_string){"\2", 1};
        while (i < t->ends[row]) *y++ = t->at[i++];
        if (a->mark) *y++ = (graft_string){"\3", 1};
        while (y < end) *y++ = pad;
    }
    return graft_ctx_status(c->cx);
}

graft_status tokenizer_run(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_string *x = c->in[0].data;
    size_t rows = graft_tensor_count(&c->in[0]), bytes = 0;
    tokens t = {graft_scratch(c->cx, rows, sizeof *t.at), rows, rows,
                graft_scratch(c->cx, rows, sizeof *t.ends)};
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t i = 0; i < rows; i++) {
        GRAFT_REQUIRE(c->cx, is_utf8(x[i]), "string %zu is not UTF-8", i);
        t.at[i] = keep_text(c->cx, x[i], (graft_string){0});
        t.ends[i] = i + 1;
        bytes += x[i].len;
    }
    GRAFT_TRY(graft_ctx_status(c->cx));
    if (!a->patterns.len) GRAFT_TRY(cut_all(&(cutter){c->cx, .a = a}, &t, rows));
    for (size_t i = 0; i < a->patterns.len; i++)
        GRAFT_TRY(cut_by(c, a->patterns.data[i], &t, bytes));
    return write_rows(c, &t, rows);
}
