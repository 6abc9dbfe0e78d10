#include "ops/elementwise/cast_text.h"
#include "base/ctx.h"
#include "base/dtype.h"
#include "base/os/process.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST 32 /* "-1.2345678901234567e-308" and its zero fit */

/* The fewest digits that read back as the same float, or the same double. */
static int print_real(char *text, double x, bool is_double) {
    if (!isfinite(x))
        return snprintf(text, LONGEST, "%s", isnan(x) ? "NaN" : x > 0 ? "INF" : "-INF");
    for (int digits = is_double ? 15 : 6;; digits++) {
        int len = snprintf(text, LONGEST, "%.*g", digits, x);
        if (digits == 17 || (is_double ? strtod(text, NULL) : strtof(text, NULL)) == x) return len;
    }
}

static int print_number(char *text, const graft_tensor *from, size_t i) {
    if (graft_dtype_is_float(from->dtype))
        return print_real(text, graft_load(from, i), from->dtype == GRAFT_F64);
    int64_t x = graft_load_int(from, i);
    if (from->dtype == GRAFT_U64) return snprintf(text, LONGEST, "%" PRIu64, (uint64_t)x);
    return snprintf(text, LONGEST, "%" PRId64, x);
}

static graft_status print_all(graft_ctx *cx, const graft_tensor *to, const graft_tensor *from) {
    size_t count = graft_tensor_count(from);
    char *text = graft_result_memory(cx, count * LONGEST);
    if (!text) return graft_ctx_status(cx);
    for (size_t i = 0; i < count; i++) {
        size_t len = (size_t)print_number(text, from, i);
        ((graft_string *)to->data)[i] = (graft_string){text, len};
        text += len;
    }
    return GRAFT_OK;
}

/* A whole number stays exact on its way to an integer type. */
static bool scan_number(const graft_tensor *to, size_t i, const char *text, size_t len) {
    char *end;
    if (!graft_dtype_is_float(to->dtype)) {
        errno = 0;
        uint64_t whole = strtoull(text, &end, 10);
        graft_store_int(to, i, (int64_t)whole);
        if (end == text + len && !errno) return true;
    }
    graft_store(to, i, to->dtype == GRAFT_F32 ? strtof(text, &end) : strtod(text, &end));
    return end == text + len;
}

static graft_status scan_all(graft_ctx *cx, const graft_tensor *to, const graft_tensor *from) {
    const graft_string *strings = from->data;
    size_t count = graft_tensor_count(from), longest = 0;
    for (size_t i = 0; i < count; i++) longest = GRAFT_MAX(longest, strings[i].len);
    char *text = graft_scratch(cx, longest + 1, 1);
    if (!text) return graft_ctx_status(cx);
    for (size_t i = 0; i < count; i++) {
        size_t len = strings[i].len;
        GRAFT_REQUIRE(cx, len > 0, "element %zu is empty, not a number", i);
        memcpy(text, strings[i].data, len);
        text[len] = '\0';
        GRAFT_REQUIRE(cx, scan_number(to, i, text, len), "element %zu, '%.40s', is not a number", i,
                      text);
    }
    return GRAFT_OK;
}

graft_status graft_cast_text(graft_ctx *cx, const graft_tensor *to, const graft_tensor *from) {
    void *locale = graft_locale_enter();
    if (!locale) return graft_fail(cx, GRAFT_NO_MEMORY, "out of memory");
    graft_status status =
        to->dtype == GRAFT_STRING ? print_all(cx, to, from) : scan_all(cx, to, from);
    graft_locale_leave(locale);
    return status;
}
