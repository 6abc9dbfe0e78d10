#include "report/draw.h"
#include "base/os/program.h"
#include "ir/call.h"
#include "report/nodes.h"
#include "support/text.h"
#include <errno.h>
#include <string.h>

typedef struct drawing {
    cli *app;
    FILE *out;
    const cli_plan *plan;
    graft_table steps; /* by node */
    graft_table ids;   /* by address */
} drawing;

/* Identifiers count up, so the text depends on neither names nor addresses. */
static size_t id_of(drawing *d, const void *thing) {
    struct entry {
        const void *thing;
        size_t id;
    } *entry = graft_table_find(&d->ids, (const void *)&thing, sizeof thing);
    if (entry || !(entry = CLI_NEW(d->app, struct entry, 1))) return entry ? entry->id : 0;
    *entry = (struct entry){thing, d->ids.len};
    graft_table_insert(d->app->cx, &d->app->arena, &d->ids, entry, sizeof thing, entry);
    return entry->id;
}

/* One line of a quoted label. */
static void put_line(drawing *d, const char *text) {
    enum { LONGEST = 80 };
    text = cli_printable(d->app, text);
    size_t len = strlen(text);
    if (len > LONGEST) { /* exporters put what tells names apart at the end */
        for (text += len - LONGEST; ((uint8_t)*text & 0xc0) == 0x80;) text++;
        fputs("...", d->out);
    }
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') fputc('\\', d->out);
        fputc(*text, d->out);
        if (*text == '&') fputs("amp;", d->out); /* dot reads entities */
    }
    fputs("\\n", d->out);
}

static void put_origin(drawing *d, const graft_origin *origin) {
    put_line(d, cli_format(d->app, "%s: %s", cli_origin_operator(origin), origin->name));
}

static void draw_terminal(drawing *d, const void *thing, graft_value value) {
    fprintf(d->out, "n%zu [shape=ellipse fillcolor=\"#e8f1dc\" label=\"", id_of(d, thing));
    put_line(d, value->name);
    fputs("\"]\n", d->out);
}

static void draw_node(drawing *d, const graft_node *node, bool with_origins) {
    enum { MOST_ORIGINS = 6, LEAST_WEIGHT = 16 };
    const cli_step *step = graft_table_find(&d->steps, (const void *)&node, sizeof(void *));
    bool fused = node->origin && node->origin->next;
    fprintf(d->out, "n%zu [%s label=\"", id_of(d, node),
            d->plan && !step ? "style=\"rounded,dashed\""
            : fused          ? "fillcolor=\"#fbe7c6\""
                             : "");
    put_line(d, node->op->name);
    if (d->plan) put_line(d, step ? cli_format(d->app, "kernel %s", step->kernel) : "no step");
    size_t count = 0;
    for (const graft_origin *o = node->origin; o && with_origins; o = o->next)
        if (count++ < MOST_ORIGINS) put_origin(d, o);
    if (count > MOST_ORIGINS) put_line(d, cli_format(d->app, "and %zu more", count - MOST_ORIGINS));
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (graft_is_const(in) && graft_tensor_count(&in->tensor) >= LEAST_WEIGHT)
            put_line(d, cli_format(d->app, "constant %s", cli_type_text(d->app, &in->tensor)));
    }
    fputs("\"]\n", d->out);
}

static void draw_edge(drawing *d, graft_value value, const void *to) {
    while (value && value->capture) value = value->capture->value;
    if (!value || graft_is_const(value)) return;
    size_t from = id_of(d, value->node ? (const void *)value->node : value);
    fprintf(d->out, "n%zu -> n%zu [label=\" ", from, id_of(d, to));
    put_line(d, graft_present(&value->tensor) ? cli_type_text(d->app, &value->tensor) : "");
    fputs("\"]\n", d->out);
}

/* Whether they are parts of one ONNX node, and of that alone. */
static bool are_siblings(const graft_node *a, const graft_node *b) {
    return a && b && a->origin && a->origin == b->origin && !a->origin->next;
}

/* NOLINTNEXTLINE(misc-no-recursion): graphs nest no deeper than max_depth */
static void draw_graph(drawing *d, const graft_graph *graph) {
    for (size_t i = 0; i < graph->inputs.len; i++)
        if (!graph->inputs.at[i]->capture)
            draw_terminal(d, graph->inputs.at[i], graph->inputs.at[i]);
    GRAFT_EACH_NODE (node, graph) {
        bool continues = are_siblings(node->prev, node), goes_on = are_siblings(node, node->next);
        if (goes_on && !continues) {
            fprintf(d->out, "subgraph cluster%zu {\nlabel=\"", id_of(d, node));
            put_origin(d, node->origin);
            fputs("\"\n", d->out);
        }
        draw_node(d, node, !continues && !goes_on);
        if (continues && !goes_on) fputs("}\n", d->out);
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
            if (attr->kind != GRAFT_ATTR_GRAPH) continue;
            fprintf(d->out, "subgraph cluster%zu {\nlabel=\"", id_of(d, attr));
            put_line(d, cli_format(d->app, "%s of %s", attr->name, node->name));
            fputs("\"\n", d->out);
            draw_graph(d, attr->as.graph);
            fputs("}\n", d->out);
        }
    }
    for (size_t i = 0; i < graph->outputs.len; i++)
        draw_terminal(d, graph->outputs.at[i], graph->outputs.at[i]->value);
}

/* NOLINTNEXTLINE(misc-no-recursion): graphs nest no deeper than max_depth */
static void connect_graph(drawing *d, const graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_uses; i++) draw_edge(d, node->uses[i]->value, node);
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
            if (attr->kind == GRAFT_ATTR_GRAPH) connect_graph(d, attr->as.graph);
    }
    for (size_t i = 0; i < graph->outputs.len; i++)
        draw_edge(d, graph->outputs.at[i]->value, graph->outputs.at[i]);
}

graft_status cli_write_dot(cli *app, FILE *out, const graft_graph *graph, const cli_plan *plan) {
    drawing d = {app, out, .plan = plan};
    for (size_t i = 0; plan && i < plan->segments.len; i++)
        for (size_t k = 0; k < plan->segments.at[i].n_steps; k++) {
            const cli_step *step = &plan->segments.at[i].steps[k];
            GRAFT_TRY(graft_table_insert(app->cx, &app->arena, &d.steps, (const void *)&step->node,
                                         sizeof(void *), step));
        }
    /* Without a limit on its passes, dot takes minutes to place a thousand nodes. */
    fputs("digraph model {\ngraph [nslimit=1]\n"
          "graph [fontname=sans fontsize=10 style=rounded color=gray60 labeljust=l ranksep=0.3]\n"
          "node [fontname=sans fontsize=10 shape=box style=\"rounded,filled\" "
          "fillcolor=\"#e3ecf7\"]\n"
          "edge [fontname=sans fontsize=9 fontcolor=gray35]\n",
          out);
    draw_graph(&d, graph);
    connect_graph(&d, graph);
    fputs("}\n", out);
    return app->cx->status;
}

static graft_status run_dot(graft_ctx *cx, FILE *in, FILE *out) {
    int error = graft_run_filter((char *[]){"dot", "-Tsvg", NULL}, in, out);
    GRAFT_REQUIRE(cx, error <= 0, "--svg runs Graphviz's dot: %s; install the package graphviz",
                  strerror(error));
    GRAFT_REQUIRE(cx, !error, "Graphviz's dot failed");
    return GRAFT_OK;
}

graft_status cli_write_svg(cli *app, FILE *out, const graft_graph *graph, const cli_plan *plan) {
    FILE *text = tmpfile();
    if (text && cli_write_dot(app, text, graph, plan) == GRAFT_OK && fseek(text, 0, SEEK_SET) == 0)
        run_dot(app->cx, text, out);
    else
        graft_fail(app->cx, GRAFT_IO, "a temporary file: %s", strerror(errno));
    if (text) fclose(text);
    return app->cx->status;
}
