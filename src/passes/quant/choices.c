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

/* From ":least,greatest". */
static bool parse_range(const char *text, size_t len, float range[2]) {
    char copy[64] = {0};
    if (*text != ':' || len >= sizeof copy) return false;
    char *comma = strchr(memcpy(copy, text, len), ',');
    if (comma) *comma = '\0';
    return comma && graft_parse_float(copy + 1, &range[0]) &&
           graft_parse_float(comma + 1, &range[1]) && range[0] <= range[1] && isfinite(range[0]) &&
           isfinite(range[1]);
}

bool graft_calibrated_range(graft_value value, float range[2]) {
    size_t len;
    EACH_ITEM (item, len, value->named ? graft_graph_ctx(value->graph)->options->ranges : NULL) {
        size_t name = name_length(item, len);
        if (spells(item, name, value->name)) return parse_range(item + name, len - name, range);
    }
    return false;
}

graft_status graft_check_ranges(graft_ctx *cx, const char *list) {
    size_t len;
    EACH_ITEM (item, len, list) {
        size_t name = name_length(item, len);
        GRAFT_REQUIRE(cx, name && parse_range(item + name, len - name, (float[2]){0}),
                      "expected TENSOR:LEAST,GREATEST, not '%.*s'", (int)GRAFT_MIN(len, 300), item);
    }
    return GRAFT_OK;
}
