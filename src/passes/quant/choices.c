#include "passes/quant/choices.h"
#include "ir/edit.h"
#include <math.h>
#include <string.h>

/* Up to the first semicolon that has no backslash before it. */
static size_t item_length(const char *list) {
    size_t len = strcspn(list, ";");
    while (len && list[len] && list[len - 1] == '\\') len += 1 + strcspn(list + len + 1, ";");
    return len;
}

#define EACH_ITEM(item, len, list)                                                   \
    for (const char *item = (list); item && *item; item += len + (item[len] == ';')) \
        if ((len = item_length(item)))

/* Whether the text is the name, with or without a backslash before its separators. */
static bool spells(const char *text, size_t len, const char *name) {
    for (size_t i = 0; i < len; i++, name++) {
        i += text[i] == '\\' && *name != '\\' && i + 1 < len && strchr(";|", text[i + 1]);
        if (text[i] != *name) return false;
    }
    return !*name;
}

bool graft_wants_precision(const graft_node *node, const char *precision) {
    const graft_options *options = graft_node_ctx(node)->options;
    if (!options->precision || strcmp(options->precision, precision) != 0) return false;
    size_t len;
    EACH_ITEM (item, len, options->keep_float)
        if (node->origin && spells(item, len, node->origin->name)) return false;
    return true;
}

typedef struct search {
    const char *item;
    size_t len;
    bool found;
} search;

static graft_status look_for_node(graft_graph *graph, void *arg) {
    search *s = arg;
    for (const graft_node *node = graph->first; node && !s->found; node = node->next)
        s->found = node->origin && spells(s->item, s->len, node->origin->name);
    return GRAFT_OK;
}

graft_status graft_check_kept_nodes(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    size_t len;
    if (cx->options->outputs) return GRAFT_OK; /* the node may lie past the cut */
    EACH_ITEM (item, len, cx->options->keep_float) {
        search s = {item, len, false};
        GRAFT_TRY(graft_graph_visit(graph, look_for_node, &s));
        GRAFT_REQUIRE(cx, s.found, "option 'keep_float': the model has no node '%.*s'",
                      (int)GRAFT_MIN(len, 300), item);
    }
    return GRAFT_OK;
}

/* That of an item's name, which may hold colons too. */
static size_t name_length(const char *item, size_t len) {
    while (len && item[--len] != ':') {
    }
    return len;
}

/* From ":least,greatest,...". It is empty if that is malformed. */
static graft_floats parse_range(graft_ctx *cx, const char *text, size_t len) {
    char *word = graft_arena_copy(cx, &cx->scratch, text, len);
    float *numbers = graft_scratch(cx, len, sizeof *numbers);
    size_t count = 0;
    if (!word || !numbers || *word != ':') return (graft_floats){0};
    for (bool more = true; more; word += strlen(word), count++) {
        word++;
        char *end = word + strcspn(word, ",");
        more = *end == ',';
        *end = '\0';
        if (!graft_parse_float(word, &numbers[count]) || !isfinite(numbers[count]))
            return (graft_floats){0};
    }
    return (graft_floats){numbers, count >= 2 && numbers[0] <= numbers[1] ? count : 0};
}

graft_floats graft_calibrated_range(graft_value value) {
    graft_ctx *cx = graft_graph_ctx(value->graph);
    size_t len;
    EACH_ITEM (item, len, value->named ? cx->options->ranges : NULL) {
        size_t name = name_length(item, len);
        if (spells(item, name, value->name)) return parse_range(cx, item + name, len - name);
    }
    return (graft_floats){0};
}

graft_status graft_check_ranges(graft_ctx *cx, const char *list) {
    size_t len;
    EACH_ITEM (item, len, list) {
        size_t name = name_length(item, len);
        graft_mark mark = graft_arena_mark(&cx->scratch);
        bool valid = name && parse_range(cx, item + name, len - name).len;
        graft_arena_rewind(&cx->scratch, mark);
        GRAFT_REQUIRE(cx, valid, "expected TENSOR:LEAST,GREATEST, not '%.*s'",
                      (int)GRAFT_MIN(len, 300), item);
    }
    return GRAFT_OK;
}
