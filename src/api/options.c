/* Options by name. */
#include "api/env.h"
#include "passes/passes.h"
#include "passes/quant/choices.h"
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum role {
    LOCAL,  /* belongs to the process, never to a file */
    STORED, /* kept in a compiled model */
    SHAPING /* kept, and the prepared graph holds only for its value */
} role;

typedef struct option {
    role role;
    const char *name;
    size_t offset;
    int64_t least, most; /* both 0 for text */
    graft_status (*check)(graft_ctx *cx, const char *text);
} option;

static graft_status check_isa(graft_ctx *cx, const char *text) {
    return graft_cpu_detect(cx, text, &(graft_cpu){0});
}

static graft_status check_precision(graft_ctx *cx, const char *text) {
    static const char *const known[] = {"f32", "bf16", "int8", "int4"};
    for (size_t i = 0; i < GRAFT_LEN(known); i++)
        if (strcmp(text, known[i]) == 0) return GRAFT_OK;
    return graft_fail(cx, GRAFT_INVALID, "expected f32, bf16, int8 or int4, not '%s'", text);
}

#define NUMBER(role, name, least, most) \
    { role, #name, offsetof(graft_options, name), least, most, NULL }
#define TEXT(role, name, check) \
    { role, #name, offsetof(graft_options, name), 0, 0, check }

static const option table[] = {
    NUMBER(LOCAL, threads, 0, 1024),
    NUMBER(LOCAL, share_threads, 0, 1),
    NUMBER(SHAPING, optimize, 0, 1),
    NUMBER(STORED, seed, -1, INT64_MAX),
    NUMBER(SHAPING, winograd, 0, 1),
    NUMBER(SHAPING, own_cache, 0, 1),
    NUMBER(LOCAL, plan_cache, 1, 65536),
    TEXT(LOCAL, isa, check_isa),
    TEXT(SHAPING, precision, check_precision),
    TEXT(SHAPING, keep_float, NULL),
    TEXT(SHAPING, ranges, graft_check_ranges),
    TEXT(SHAPING, disable_passes, graft_check_pass_names),
    TEXT(STORED, input_shape, NULL),
    TEXT(SHAPING, outputs, NULL),
    TEXT(SHAPING, input_types, NULL),
    TEXT(SHAPING, output_types, NULL),
    TEXT(SHAPING, output_slices, NULL),
    NUMBER(SHAPING, skip_padding, 0, 1),
    TEXT(STORED, prepare_shapes, NULL),
    NUMBER(LOCAL, keep_mapped, 0, 1),
    NUMBER(SHAPING, nchwc_block, 0, 64),
    TEXT(LOCAL, data_folder, NULL),
    TEXT(LOCAL, bundled_plugins, NULL),
    NUMBER(LOCAL, max_rank, 1, GRAFT_MAX_RANK),
    NUMBER(LOCAL, max_depth, 1, 1024),
    NUMBER(LOCAL, max_nodes, 1, INT32_MAX / 8),
    NUMBER(LOCAL, max_fold_bytes, 0, GRAFT_MAX_SIZE),
    NUMBER(LOCAL, max_memory, 0, GRAFT_MAX_SIZE),
};

static bool is_text(const option *o) { return o->least == o->most; }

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
        if (is_text(o))
            set_text(cx, arena, o, field, value);
        else
            set_number(cx, o, field, value);
        return graft_annotate(cx, "option '%s'", name);
    }
    return graft_fail(cx, GRAFT_INVALID, "there is no option '%s'", name);
}

bool graft_option_is_stored(const char *name) {
    for (const option *o = table; o < table + GRAFT_LEN(table); o++)
        if (strcmp(o->name, name) == 0) return o->role != LOCAL;
    return false;
}

static const void *field_of(const option *o, const graft_options *options) {
    return (const char *)options + o->offset;
}

static bool agree(const option *o, const graft_options *a, const graft_options *b) {
    if (!is_text(o)) return *(const int64_t *)field_of(o, a) == *(const int64_t *)field_of(o, b);
    const char *x = *(const char *const *)field_of(o, a), *y = *(const char *const *)field_of(o, b);
    return x && y ? strcmp(x, y) == 0 : x == y;
}

bool graft_next_stored_option(graft_ctx *cx, const graft_options *options, size_t *at,
                              graft_pair *pair) {
    while (*at < GRAFT_LEN(table)) {
        const option *o = &table[(*at)++];
        if (o->role == LOCAL || agree(o, options, &graft_default_options)) continue;
        const void *field = field_of(o, options);
        pair->key = o->name;
        pair->value =
            is_text(o) ? *(const char *const *)field
                       : graft_arena_printf(cx, &cx->scratch, "%" PRId64, *(const int64_t *)field);
        return true;
    }
    return false;
}

bool graft_adopt_options(graft_options *options, const graft_options *stored) {
    bool reshaped = false;
    for (const option *o = table; o < table + GRAFT_LEN(table); o++) {
        if (o->role == LOCAL) continue;
        if (agree(o, options, &graft_default_options))
            memcpy((void *)field_of(o, options), field_of(o, stored),
                   is_text(o) ? sizeof(char *) : sizeof(int64_t));
        reshaped |= o->role == SHAPING && !agree(o, options, stored);
    }
    return reshaped;
}
