#include "api/compiled.h"
#include "api/tools.h"
#include "build_id.h"
#include "onnx/model.h"
#include "passes/passes.h"
#include "store/graph_codec.h"
#include <string.h>

/* The row that serves an operator at the model's opset, or NULL. */
static const graft_row *serving_row(const graft_model *model, const char *domain,
                                    const char *op_type) {
    const graft_onnx_opset_import *opset =
        graft_table_get(&model->source->opsets.by_domain, domain);
    return graft_find_row(&model->env->registry, domain, op_type,
                          opset ? opset->version : INT64_MAX);
}

/* ---- The tag ---- */

/* A digest of the rows from outside that could have served the model's nodes. */
static uint64_t plugins_used(const graft_model *model) {
    const graft_onnx_model *source = model->source;
    uint64_t digest = 0;
    for (size_t b = 0; b < source->bodies.len; b++) {
        for (size_t n = 0; n < source->bodies.at[b]->nodes.len; n++) {
            const graft_onnx_op *op = source->bodies.at[b]->nodes.at[n];
            for (const graft_row *row =
                     graft_find_row(&model->env->registry, op->domain, op->op_type, INT64_MAX);
                 row; row = row->older)
                if (row->provider != GRAFT_BUILT_IN)
                    digest = graft_hash(row->plugin.key, strlen(row->plugin.key), digest);
        }
    }
    return digest;
}

const char *graft_compiled_tag(graft_ctx *cx, const graft_model *model) {
    const graft_cpu *cpu = &model->cpu;
    const char *precision = model->options.precision;
    return graft_arena_printf(cx, &cx->scratch, "graft %s+%s %s l1=%zu l2=%zu%s plugins=%llx",
                              GRAFT_VERSION, GRAFT_BUILD_ID, graft_features_text(cpu).text, cpu->l1,
                              cpu->l2,
                              precision && !strcmp(precision, "bf16") ? " precision=bf16" : "",
                              (unsigned long long)plugins_used(model));
}

/* ---- Reading ---- */

/* The next of the strings in a section, each of which ends with a zero byte; NULL past the last. */
static const char *next_text(const graft_section *section, size_t *at) {
    const char *zero = section && *at < section->size
                           ? memchr(section->data + *at, '\0', section->size - *at)
                           : NULL;
    if (!zero) return NULL;
    const char *text = section->data + *at;
    *at = (size_t)(zero + 1 - section->data);
    return text;
}

static graft_status adopt_options(graft_ctx *cx, graft_model *model) {
    const graft_section *section = graft_find_section(&model->container, GRAFT_SECTION_OPTIONS);
    graft_options stored = graft_default_options;
    size_t at = 0;
    for (const char *name; (name = next_text(section, &at));) {
        GRAFT_REQUIRE(cx, graft_option_is_stored(name),
                      "the compiled model has the unknown option '%s'", name);
        GRAFT_TRY(graft_set_option(cx, &model->arena, &stored, name, next_text(section, &at)));
    }
    model->overrides_stored = graft_adopt_options(&model->options, &stored);
    return GRAFT_OK;
}

static graft_status find_data_files(graft_ctx *cx, graft_model *model) {
    const graft_container *c = &model->container;
    const graft_section *names = graft_find_section(c, GRAFT_SECTION_DATA_NAMES);
    graft_table *files = GRAFT_NEW(cx, &model->arena, graft_table, 1);
    if (!files) return cx->status;
    model->bytes.embedded = files;
    size_t at = 0;
    for (const graft_section *s = c->sections; s < c->sections + c->count; s++) {
        if (s->kind != GRAFT_SECTION_DATA) continue;
        graft_onnx_file *file = GRAFT_NEW(cx, &model->arena, graft_onnx_file, 1);
        if (!file) return cx->status;
        file->mapping = (graft_mapping){(const uint8_t *)s->data, s->size};
        for (const char *name; (name = next_text(names, &at)) && *name;) {
            file->location = name;
            GRAFT_TRY(graft_table_put(cx, &model->arena, files, name, file));
        }
    }
    return GRAFT_OK;
}

graft_status graft_open_portable_part(graft_ctx *cx, graft_model *model) {
    model->container.mapped = model->bytes.mapped;
    GRAFT_TRY(graft_container_open(cx, &model->arena, model->bytes.bytes, model->bytes.size,
                                   &model->container));
    const graft_section *source = graft_find_section(&model->container, GRAFT_SECTION_SOURCE);
    GRAFT_REQUIRE(cx, source, "the compiled model is damaged: it holds no source model");
    model->bytes.bytes = source->data;
    model->bytes.size = source->size;
    GRAFT_TRY(adopt_options(cx, model));
    return find_data_files(cx, model);
}

/* Whether the graph takes every input that the runner will let through. */
static bool serves(const graft_graph *graph, const graft_interface *io) {
    if (graph->inputs.len != io->n_inputs || graph->outputs.len != io->n_outputs) return false;
    for (size_t i = 0; i < io->n_inputs; i++) {
        const graft_tensor *taken = &graph->inputs.at[i]->tensor;
        const graft_info *given = &io->inputs[i];
        if (graft_dtype_in(taken->dtype, GRAFT_ANY) && taken->dtype != given->dtype) return false;
        if (taken->shape.rank < 0 || graft_dtype_in(taken->dtype, GRAFT_CONTAINER)) continue;
        if (taken->shape.rank != given->shape.rank) return false;
        for (int d = 0; d < taken->shape.rank; d++)
            if (taken->shape.dims[d] >= 0 && taken->shape.dims[d] != given->shape.dims[d])
                return false;
    }
    return true;
}

/* NULL, with no error, if it was compiled for other input shapes. */
static graft_module *decode(graft_ctx *cx, const graft_model *model, const graft_section *section) {
    graft_module *module = graft_module_create(cx, &model->env->registry);
    if (!module) return NULL;
    bool usable = graft_decode_graph(module, &model->container, section) == GRAFT_OK &&
                  serves(module->main, &model->io) && graft_make_ready(module) == GRAFT_OK &&
                  graft_infer_graph(module->main) == GRAFT_OK;
    module->cx = NULL;
    if (usable) return module;
    graft_module_free(module);
    return NULL;
}

/* A built-in operator, perhaps of a later release, must not stand in for a plugin's. */
static graft_status check_plugins(graft_ctx *cx, const graft_model *model) {
    const graft_section *section = graft_find_section(&model->container, GRAFT_SECTION_PLUGINS);
    size_t at = 0;
    for (const char *domain, *op_type;
         (domain = next_text(section, &at)) && (op_type = next_text(section, &at));) {
        const graft_row *row = serving_row(model, domain, op_type);
        if (row && row->provider == GRAFT_BUILT_IN)
            return graft_fail(cx, GRAFT_UNSUPPORTED,
                              "it was compiled with a plugin for %s in the domain '%s', and the "
                              "built-in operator may mean something else; load that plugin",
                              op_type, domain);
    }
    return GRAFT_OK;
}

graft_status graft_open_prepared_part(graft_ctx *cx, graft_model *model) {
    GRAFT_TRY(check_plugins(cx, model));
    const graft_container *c = &model->container;
    const graft_section *graph = graft_find_section(c, GRAFT_SECTION_GRAPH);
    const char *ours = graft_compiled_tag(cx, model),
               *theirs = next_text(graft_find_section(c, GRAFT_SECTION_TAG), &(size_t){0});
    if (!ours) return cx->status;
    bool same_tag = graph && theirs && strcmp(ours, theirs) == 0;
    if (same_tag && !model->overrides_stored) {
        model->module = decode(cx, model, graph);
        if (model->module || cx->status != GRAFT_OK)
            return graft_annotate(cx, "the compiled model is not valid");
    }
    GRAFT_TRY(graft_container_verify(cx, c, GRAFT_SECTION_DATA));
    model->module = graft_build_module(cx, model, model->io.inputs, model->io.n_inputs);
    if (model->module && !same_tag)
        graft_warn(cx,
                   "the compiled model was prepared for '%.200s', but this is '%s'; it was "
                   "compiled again from the source that it holds. "
                   "Run 'graft compile' on it to start at once",
                   theirs ? theirs : "nothing", ours);
    return cx->status;
}

graft_status graft_model_verify(const graft_model *model, graft_error *error) {
    graft_ctx cx = {.options = &model->options};
    if (model->container.count)
        graft_container_verify(&cx, &model->container, (graft_section_kind)INT32_MAX);
    return graft_take_error(&cx, error);
}

/* ---- Writing ---- */

typedef struct writer {
    graft_ctx *cx;
    GRAFT_LIST(graft_draft) drafts;
    GRAFT_LIST(char) text; /* of the section under way */
} writer;

static void add_section(writer *w, graft_section_kind kind, const void *bytes, size_t size) {
    graft_string *piece =
        graft_arena_copy(w->cx, &w->cx->scratch, &(graft_string){bytes, size}, sizeof *piece);
    if (piece) (void)GRAFT_PUSH(w->cx, &w->cx->scratch, w->drafts, (graft_draft){kind, piece, 1});
}

static void add_text(writer *w, const char *text) {
    for (size_t i = 0, len = text ? strlen(text) + 1 : 0; i < len; i++)
        (void)GRAFT_PUSH(w->cx, &w->cx->scratch, w->text, text[i]);
}

static void end_text(writer *w, graft_section_kind kind) {
    add_section(w, kind, w->text.at, w->text.len);
    memset(&w->text, 0, sizeof w->text);
}

/* A row that overrides knows of the built-in one, and is taken to be another way to compute it. */
static void add_plugins(writer *w, const graft_model *model) {
    const graft_onnx_model *source = model->source;
    graft_table seen = {0};
    for (size_t b = 0; b < source->bodies.len; b++) {
        for (size_t n = 0; n < source->bodies.at[b]->nodes.len; n++) {
            const graft_onnx_op *op = source->bodies.at[b]->nodes.at[n];
            const graft_row *row = serving_row(model, op->domain, op->op_type);
            if (!row || row->provider != GRAFT_OUTSIDE || row->plugin.override ||
                graft_table_get(&seen, row->plugin.key))
                continue;
            graft_table_put(w->cx, &w->cx->scratch, &seen, row->plugin.key, row);
            add_text(w, row->domain);
            add_text(w, row->op_type);
        }
    }
    if (seen.len) end_text(w, GRAFT_SECTION_PLUGINS);
}

static void add_portable_part(writer *w, const graft_model *model) {
    const graft_onnx_model *source = model->source;
    graft_pair option;
    for (size_t at = 0; graft_next_stored_option(w->cx, &model->options, &at, &option);) {
        add_text(w, option.key);
        add_text(w, option.value);
    }
    end_text(w, GRAFT_SECTION_OPTIONS);
    add_section(w, GRAFT_SECTION_SOURCE, model->bytes.bytes, model->bytes.size);
    for (size_t f = 0; f < source->files.len; f++) {
        const graft_onnx_file *file = source->files.at[f];
        for (size_t i = 0; i < file->spellings.len; i++) add_text(w, file->spellings.at[i]);
        add_text(w, "");
    }
    end_text(w, GRAFT_SECTION_DATA_NAMES);
    for (size_t f = 0; f < source->files.len; f++)
        add_section(w, GRAFT_SECTION_DATA, source->files.at[f]->mapping.data,
                    source->files.at[f]->mapping.size);
    add_plugins(w, model);
}

graft_status graft_write_compiled(graft_ctx *cx, const graft_model *model, const char *path) {
    GRAFT_REQUIRE(cx, model->container.count || !graft_same_file(model->bytes.path, path),
                  "is the source model; choose another name");
    writer w = {.cx = cx};
    graft_encoded graph = {0};
    add_portable_part(&w, model);
    add_text(&w, graft_compiled_tag(cx, model));
    end_text(&w, GRAFT_SECTION_TAG);
    if (cx->status == GRAFT_OK && graft_encode_graph(cx, model->module->main, w.drafts.at,
                                                     w.drafts.len, &graph) == GRAFT_OK) {
        (void)GRAFT_PUSH(cx, &cx->scratch, w.drafts,
                         (graft_draft){GRAFT_SECTION_WEIGHTS, graph.weights.at, graph.weights.len});
        add_section(&w, GRAFT_SECTION_GRAPH, graph.stream.data, graph.size);
    }
    if (cx->status == GRAFT_OK) graft_container_write(cx, path, w.drafts.at, w.drafts.len);
    graft_buffer_free(&graph.stream);
    return cx->status;
}
