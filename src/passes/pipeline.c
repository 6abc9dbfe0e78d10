#include "base/os/pool.h"
#include "ir/call.h"
#include "ir/edit.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "passes/quant/choices.h"
#include "passes/settle.h"
#include <string.h>

typedef struct pass {
    const char *name;
    graft_status (*run)(graft_graph *graph);
    bool required;
} pass;

static const pass passes[] = {
#define PASS(name) {#name, graft_pass_##name, false},
#define REQUIRED_PASS(name) {#name, graft_pass_##name, true},
#include "passes/passes.def"
#undef PASS
#undef REQUIRED_PASS
};

/* Programs and compiled files name passes in the option "disable_passes", so a name stays valid for
 * ever. Add {"former", "current"} for a pass that is renamed or merged, one such row for each part
 * of one that is split, and {"former", ""} for one that is gone. */
static const struct former_name {
    const char *former, *current;
} former_names[] = {{"fuse_add_codes", "fuse_quantized_add"}, {0}};

const char *graft_pass_name(size_t index) {
    for (size_t i = 0; i < GRAFT_LEN(passes); i++) {
        bool listed = passes[i].required;
        for (size_t k = 0; k < i; k++) listed |= passes[k].run == passes[i].run;
        if (!listed && index-- == 0) return passes[i].name;
    }
    return NULL;
}

static bool spells(const char *text, size_t len, const char *name) {
    return len == strlen(name) && strncmp(text, name, len) == 0;
}

static bool is_known(const char *text, size_t len) {
    for (const pass *p = passes; p < passes + GRAFT_LEN(passes); p++)
        if (!p->required && spells(text, len, p->name)) return true;
    for (const struct former_name *row = former_names; row->former; row++)
        if (spells(text, len, row->former)) return true;
    return false;
}

graft_status graft_check_pass_names(graft_ctx *cx, const char *list) {
    for (size_t len; *list; list += len + (list[len] == ',')) {
        len = strcspn(list, ",");
        GRAFT_REQUIRE(cx, is_known(list, len), "there is no pass '%.*s'", (int)len, list);
    }
    return GRAFT_OK;
}

static bool is_listed(const char *list, const char *name) {
    for (size_t len; list && *list; list += len + (list[len] == ',')) {
        len = strcspn(list, ",");
        if (spells(list, len, name)) return true;
        for (const struct former_name *row = former_names; row->former; row++)
            if (spells(list, len, row->former) && strcmp(row->current, name) == 0) return true;
    }
    return false;
}

static graft_status run_on(graft_graph *graph, void *arg) {
    graft_ctx *cx = graft_graph_ctx(graph);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    graft_status status = ((const pass *)arg)->run(graph);
    graft_arena_rewind(&cx->scratch, mark);
    return status;
}

static graft_status run_pass(graft_module *module, const pass *p) {
    graft_ctx *cx = module->cx;
    size_t before = module->changes;
    GRAFT_TRY(graft_graph_visit(module->main, run_on, (void *)p));
    if (module->changes == before) return GRAFT_OK;
    if (graft_verify(module->main) != GRAFT_OK)
        return graft_annotate(cx, "pass %s left a broken graph", p->name);
    return graft_settle(module, cx->options->optimize);
}

static bool needs_alignment(graft_value constant) {
    GRAFT_EACH_USE (use, constant) {
        if (!use->node || use->index >= use->node->n_in) return true;
        const graft_port *port = graft_port_at(use->node->op->inputs, use->index);
        if (!(port->mask & (GRAFT_UNALIGNED | GRAFT_SHAPE_ONLY))) return true;
    }
    return false;
}

static graft_status align_constants(graft_graph *graph, void *arg) {
    (void)arg;
    for (graft_value c = graph->constants; c; c = c->next_constant)
        if (needs_alignment(c)) graft_value_constant(c);
    return GRAFT_OK;
}

graft_status graft_make_ready(graft_module *module) {
    GRAFT_TRY(graft_verify(module->main));
    return graft_graph_visit(module->main, align_constants, NULL);
}

graft_status graft_optimize(graft_module *module) {
    const graft_options *options = module->cx->options;
    size_t total = GRAFT_LEN(passes);
    GRAFT_TRY(graft_check_kept_nodes(module->main));
    GRAFT_TRY(graft_settle(module, options->optimize));
    for (size_t i = 0; i < total; i++) {
        const pass *p = &passes[i];
        if (options->progress) options->progress(options->progress_user, p->name, i, total);
        if (p->required || (options->optimize && !is_listed(options->disable_passes, p->name)))
            GRAFT_TRY(run_pass(module, p));
    }
    return graft_make_ready(module);
}
