/* Options by name. */
#include "api/env.h"
#include "passes/passes.h"
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct option {
    const char *name;
    size_t offset;
    int64_t least, most; /* both 0 for text */
    graft_status (*check)(graft_ctx *cx, const char *text);
} option;

static graft_status check_isa(graft_ctx *cx, const char *text) {
    return graft_cpu_detect(cx, text, &(graft_cpu){0});
}

static graft_status check_precision(graft_ctx *cx, const char *text) {
    GRAFT_REQUIRE(cx, strcmp(text, "f32") == 0 || strcmp(text, "bf16") == 0,
                  "expected f32 or bf16, not '%s'", text);
    return GRAFT_OK;
}

static graft_status check_passes(graft_ctx *cx, const char *text) {
    for (size_t len; *text; text += len + (text[len] == ',')) {
        len = strcspn(text, ",");
        const char *name;
        for (size_t i = 0;
             (name = graft_pass_name(i)) && (strlen(name) != len || strncmp(name, text, len) != 0);)
            i++;
        GRAFT_REQUIRE(cx, name, "there is no pass '%.*s'", (int)len, text);
    }
    return GRAFT_OK;
}

#define NUMBER(name, least, most) \
    { #name, offsetof(graft_options, name), least, most, NULL }
#define TEXT(name, check) \
    { #name, offsetof(graft_options, name), 0, 0, check }

static const option table[] = {
    NUMBER(threads, 0, 1024),
    NUMBER(optimize, 0, 1),
    NUMBER(seed, -1, INT64_MAX),
    NUMBER(winograd, 0, 1),
    NUMBER(plan_cache, 1, 65536),
    TEXT(isa, check_isa),
    TEXT(precision, check_precision),
    TEXT(disable_passes, check_passes),
    TEXT(input_shape, NULL),
    TEXT(outputs, NULL),
    TEXT(data_folder, NULL),
    NUMBER(max_rank, 1, GRAFT_MAX_RANK),
    NUMBER(max_depth, 1, 1024),
    NUMBER(max_nodes, 1, INT32_MAX / 8),
    NUMBER(max_fold_bytes, 0, GRAFT_MAX_SIZE),
    NUMBER(max_memory, 0, GRAFT_MAX_SIZE),
};

static graft_status set_number(graft_ctx *cx, const option *o, int64_t *field, const char *text) {
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    GRAFT_REQUIRE(cx, end != text && !*end && errno == 0 && number >= o->least && number <= o->most,
                  "expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'", o->least,
                  o->most, text);
    *field = number;
    return GRAFT_OK;
}

/* Empty text unsets the option. */
static graft_status set_text(graft_ctx *cx, graft_arena *arena, const option *o, const char **field,
                             const char *text) {
    if (*text && o->check) GRAFT_TRY(o->check(cx, text));
    const char *copy = *text ? graft_arena_copy(cx, arena, text, strlen(text)) : NULL;
    if (cx->status == GRAFT_OK) *field = copy;
    return cx->status;
}

graft_status graft_set_option(graft_ctx *cx, graft_arena *arena, graft_options *options,
                              const char *name, const char *value) {
    GRAFT_REQUIRE(cx, name && value, "an option needs a name and a value");
    for (const option *o = table; o < table + GRAFT_LEN(table); o++) {
        if (strcmp(o->name, name) != 0) continue;
        void *field = (char *)options + o->offset;
        if (o->least == o->most)
            set_text(cx, arena, o, field, value);
        else
            set_number(cx, o, field, value);
        return graft_annotate(cx, "option '%s'", name);
    }
    return graft_fail(cx, GRAFT_INVALID, "there is no option '%s'", name);
}
