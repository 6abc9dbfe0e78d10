#include "base/ctx.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const graft_options graft_default_options = {
    .optimize = 1,
    .seed = -1,
    .winograd = 1,
    .plan_cache = 16,
    .max_rank = GRAFT_MAX_RANK,
    .max_depth = 32,
    .max_nodes = 2000000,
    .max_fold_bytes = INT64_C(1) << 30,
};

/* Names come from models, and a message must stay one line that is safe on a terminal. */
static void format_line(graft_error *line, const char *format, va_list args) {
    vsnprintf(line->message, sizeof line->message, format, args);
    for (char *c = line->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f) *c = '?';
}

__attribute__((format(printf, 2, 3))) static void print_line(graft_error *line, const char *format,
                                                             ...) {
    va_list args;
    va_start(args, format);
    format_line(line, format, args);
    va_end(args);
}

graft_status graft_fail(graft_ctx *cx, graft_status status, const char *format, ...) {
    if (cx->status != GRAFT_OK) return cx->status;
    va_list args;
    va_start(args, format);
    format_line(&cx->error, format, args);
    va_end(args);
    return cx->status = status == GRAFT_OK ? GRAFT_INVALID : status;
}

graft_status graft_annotate(graft_ctx *cx, const char *format, ...) {
    if (cx->status == GRAFT_OK) return GRAFT_OK;
    graft_error place, cause = cx->error;
    va_list args;
    va_start(args, format);
    format_line(&place, format, args);
    va_end(args);
    /* However long the names and deep the nesting, the cause is what must survive. */
    int capacity = (int)(sizeof cause.message - strlen(cause.message)) - 3;
    if (capacity > 16)
        print_line(&cx->error, "%.*s: %s", GRAFT_MIN(capacity, 400), place.message, cause.message);
    return cx->status;
}

void graft_warn(graft_ctx *cx, const char *format, ...) {
    if (!cx->options->warn) return;
    graft_error text, line;
    va_list args;
    va_start(args, format);
    format_line(&text, format, args);
    va_end(args);
    if (cx->node_name) print_line(&line, "node '%.300s': %s", cx->node_name, text.message);
    cx->options->warn(cx->options->warn_user, cx->node_name ? line.message : text.message);
}

graft_status graft_ctx_status(const graft_ctx *cx) { return cx->status; }

graft_status graft_first_error(graft_ctx *cx, graft_status returned) {
    if (returned == GRAFT_OK) return cx->status;
    return graft_fail(cx, returned, "failed, and gave no reason");
}

graft_status graft_take_error(graft_ctx *cx, graft_error *error) {
    graft_status status = cx->status;
    if (error && status != GRAFT_OK) *error = cx->error;
    cx->status = GRAFT_OK;
    return status;
}

graft_status graft_forgive(graft_ctx *cx) {
    if (cx->status == GRAFT_INVALID || cx->status == GRAFT_UNSUPPORTED) cx->status = GRAFT_OK;
    return cx->status;
}

graft_status graft_check_cancel(graft_ctx *cx) {
    const char *reason = graft_stop_reason(&cx->stop);
    return reason ? graft_fail(cx, GRAFT_CANCELLED, "%s", reason) : GRAFT_OK;
}

bool graft_should_stop(const graft_ctx *cx) {
    graft_stop *stop = (graft_stop *)&cx->stop;
    if (!graft_stop_reason(stop)) return false;
    atomic_store(&stop->heeded, true);
    return true;
}

void *graft_scratch(graft_ctx *cx, size_t count, size_t size) {
    return graft_arena_block(cx, &cx->scratch, count, size);
}

void *graft_result_memory(graft_ctx *cx, size_t size) {
    return graft_arena_alloc(cx, cx->results ? cx->results : &cx->scratch, size, 1);
}

void graft_ctx_release(graft_ctx *cx) { graft_arena_free(&cx->scratch); }
