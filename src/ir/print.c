#include "ir/print.h"
#include <inttypes.h>
#include <string.h>

#define MAX_SHOWN 16 /* elements of a list or constant */

const char *graft_format_name(graft_format format) {
    static const char *const names[] = {"ND", "NCHW", "NHWC", "NCDHW", "NDHWC"};
    return names[format];
}

static void print_text(FILE *out, const char *text, size_t len) {
    for (size_t i = 0; i < len; i++) {
        unsigned char c = (unsigned char)text[i];
        fprintf(out, c < ' ' || c == 0x7f ? "\\x%02x" : "%c", c);
    }
}

static void print_name(FILE *out, const char *name) { print_text(out, name, strlen(name)); }

static void print_elements(FILE *out, graft_dtype dtype, const void *data, size_t count) {
    const graft_tensor tensor = {.dtype = dtype, .data = (void *)data};
    for (size_t i = 0; i < count && i < MAX_SHOWN; i++) {
        if (i) fputc(',', out);
        if (dtype == GRAFT_STRING) {
            const graft_string *text = (const graft_string *)data + i;
            fputc('"', out);
            print_text(out, text->data, text->len);
            fputc('"', out);
        } else if (graft_dtype_is_float(dtype) || dtype == GRAFT_U64) {
            fprintf(out, "%g", graft_load(&tensor, i));
        } else {
            fprintf(out, "%" PRId64, graft_load_int(&tensor, i));
        }
    }
    if (count > MAX_SHOWN) fputs(",...", out);
}

static void print_list(FILE *out, graft_dtype dtype, const void *data, size_t count) {
    fputc('[', out);
    print_elements(out, dtype, data, count);
    fputc(']', out);
}

static void print_tensor(FILE *out, const graft_tensor *tensor) {
    if (tensor->dtype == GRAFT_UNDEFINED) {
        fputc('?', out);
        return;
    }
    fprintf(out, "%s%s", graft_dtype_name(tensor->dtype), graft_shape_text(&tensor->shape).text);
    if (!tensor->data || graft_tensor_count(tensor) > 4) return;
    fputc('{', out);
    print_elements(out, tensor->dtype, tensor->data, graft_tensor_count(tensor));
    fputc('}', out);
}

static void print_value(FILE *out, graft_value value, bool with_type) {
    if (!value) {
        fputc('_', out);
        return;
    }
    if (graft_is_const(value)) {
        fputs("Const ", out);
        print_tensor(out, &value->tensor);
        return;
    }
    fputc('%', out);
    if (value->named)
        print_name(out, value->name);
    else
        fprintf(out, "%d", value->id);
    if (!with_type) return;
    fputs(": ", out);
    print_tensor(out, &value->tensor);
    if (value->format != GRAFT_ND) fprintf(out, " %s", graft_format_name(value->format));
}

static void print_attr(FILE *out, const graft_attr *attr) {
    const graft_attr_value *as = &attr->as;
    fprintf(out, " %s=", attr->name);
    switch (attr->source ? GRAFT_ATTR_NONE : attr->kind) {
    case GRAFT_ATTR_NONE: print_value(out, attr->source->value, false); break;
    case GRAFT_ATTR_INT: fprintf(out, "%" PRId64, as->i); break;
    case GRAFT_ATTR_FLOAT: fprintf(out, "%g", as->f); break;
    case GRAFT_ATTR_BOOL: fputs(as->b ? "true" : "false", out); break;
    case GRAFT_ATTR_STRING:
        print_elements(out, GRAFT_STRING, &(graft_string){as->s, strlen(as->s)}, 1);
        break;
    case GRAFT_ATTR_DTYPE: fputs(graft_dtype_name(as->dtype), out); break;
    case GRAFT_ATTR_INTS: print_list(out, GRAFT_I64, as->ints.data, as->ints.len); break;
    case GRAFT_ATTR_FLOATS: print_list(out, GRAFT_F32, as->floats.data, as->floats.len); break;
    case GRAFT_ATTR_STRINGS:
        print_list(out, GRAFT_STRING, as->strings.data, as->strings.len);
        break;
    case GRAFT_ATTR_TENSOR: print_tensor(out, as->tensor); break;
    case GRAFT_ATTR_GRAPH: fputs("graph", out); break;
    }
}

static void print_node(FILE *out, const graft_node *node) {
    for (int i = 0; i < node->n_out; i++) {
        if (i) fputs(", ", out);
        print_value(out, node->out[i], true);
    }
    fprintf(out, " = %s(", node->op->name);
    for (int i = 0; i < node->n_in; i++) {
        if (i) fputs(", ", out);
        print_value(out, graft_input(node, i), false);
    }
    fputc(')', out);
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) print_attr(out, attr);
    fputs("  # ", out);
    print_name(out, node->name);
    if (node->origin) {
        fputc(' ', out);
        print_name(out, node->origin->type);
    }
    int fused = 0;
    for (const graft_origin *o = node->origin ? node->origin->next : NULL; o; o = o->next) fused++;
    if (fused) fprintf(out, " +%d fused", fused);
    fputc('\n', out);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
static void print_graph(FILE *out, const graft_graph *graph, int indent) {
    for (size_t i = 0; i < graph->inputs.len; i++) {
        fprintf(out, "%*s%s ", indent, "", graph->inputs.at[i]->capture ? "capture" : "input");
        print_value(out, graph->inputs.at[i], true);
        fputc('\n', out);
    }
    GRAFT_EACH_NODE (node, graph) {
        fprintf(out, "%*s", indent, "");
        print_node(out, node);
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
            if (attr->kind != GRAFT_ATTR_GRAPH) continue;
            fprintf(out, "%*s%s:\n", indent + 2, "", attr->name);
            print_graph(out, attr->as.graph, indent + 4);
        }
    }
    for (size_t i = 0; i < graph->outputs.len; i++) {
        fprintf(out, "%*soutput ", indent, "");
        print_value(out, graph->outputs.at[i]->value, true);
        fputc('\n', out);
    }
}

void graft_print_graph(FILE *out, const graft_graph *graph) { print_graph(out, graph, 0); }
