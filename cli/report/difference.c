#include "report/difference.h"
#include "base/tensor.h"
#include "support/text.h"
#include <math.h>
#include <string.h>

static bool is_close(double got, double want, cli_tolerance t) {
    if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
    if (isinf(got) || isinf(want)) return got == want;
    return fabs(got - want) <= t.absolute + t.relative * fabs(want);
}

static bool element_matches(const graft_tensor *got, const graft_tensor *want, size_t i,
                            cli_tolerance t) {
    if (got->dtype == GRAFT_STRING) {
        graft_string a = ((graft_string *)got->data)[i], b = ((graft_string *)want->data)[i];
        return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
    }
    if (graft_dtype_in(got->dtype, GRAFT_COMPLEX)) {
        graft_dtype part = got->dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64;
        graft_tensor a = {part, .data = got->data}, b = {part, .data = want->data};
        return is_close(graft_load(&a, 2 * i), graft_load(&b, 2 * i), t) &&
               is_close(graft_load(&a, 2 * i + 1), graft_load(&b, 2 * i + 1), t);
    }
    if (!graft_dtype_is_float(got->dtype)) return graft_load_int(got, i) == graft_load_int(want, i);
    return is_close(graft_load(got, i), graft_load(want, i), t);
}

/* NOLINTNEXTLINE(misc-no-recursion): containers nest no deeper than max_depth */
graft_status cli_match(cli *app, const graft_tensor *got, const graft_tensor *want,
                       cli_tolerance t) {
    GRAFT_REQUIRE(app->cx,
                  got->dtype == want->dtype && graft_shape_equal(&got->shape, &want->shape),
                  "expected %s, got %s", cli_type_text(app, want), cli_type_text(app, got));
    size_t count = graft_tensor_count(got), wrong = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        if (!graft_dtype_in(got->dtype, GRAFT_CONTAINER)) {
            if (!element_matches(got, want, i, t) && wrong++ == 0) first = i;
        } else if (cli_match(app, graft_items(got)[i], graft_items(want)[i], t) != GRAFT_OK) {
            return graft_annotate(app->cx, "item %zu", i);
        }
    }
    GRAFT_REQUIRE(app->cx, wrong == 0, "%zu of %zu values differ; at %s expected %s, got %s", wrong,
                  count, cli_position_text(app, &got->shape, first),
                  cli_element_text(app, want, first), cli_element_text(app, got, first));
    return GRAFT_OK;
}

cli_difference cli_measure(const graft_tensor *got, const graft_tensor *want) {
    cli_difference d = {0};
    double product = 0, got_squares = 0, want_squares = 0;
    for (size_t i = 0, count = graft_tensor_count(want); i < count; i++) {
        double a = graft_load(got, i), b = graft_load(want, i);
        bool finite = isfinite(a) && isfinite(b);
        double error = finite ? fabs(a - b) : is_close(a, b, (cli_tolerance){0}) ? 0 : INFINITY;
        if (error > d.error) {
            d.error = error;
            d.at = i;
        }
        if (!finite) continue;
        d.scale = fmax(d.scale, fabs(b));
        product += a * b;
        got_squares += a * a;
        want_squares += b * b;
    }
    double norms = sqrt(got_squares) * sqrt(want_squares);
    d.cosine = norms > 0 ? product / norms : d.error == 0;
    return d;
}
