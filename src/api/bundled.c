/* Loading the bundled plugins on demand. Only this table names their files; a model never does. */
#include "api/env.h"
#include "api/tools.h"
#include "base/os/library.h"
#include "onnx/model.h"
#include <string.h>

#define MICROSOFT "com.microsoft"

static const struct bundled {
    const char *domain, *op_type, *file;
} table[] = {{GRAFT_ONNX_DOMAIN, "ImageDecoder", "libgraft_image"},
             {GRAFT_ONNX_DOMAIN, "RegexFullMatch", "libgraft_text"},
             {GRAFT_ONNX_DOMAIN, "StringConcat", "libgraft_text"},
             {GRAFT_ONNX_DOMAIN, "StringNormalizer", "libgraft_text"},
             {GRAFT_ONNX_DOMAIN, "StringSplit", "libgraft_text"},
             {GRAFT_ONNX_DOMAIN, "TfIdfVectorizer", "libgraft_text"},
             {GRAFT_ONNX_DOMAIN, "NMSRotated", "libgraft_ascend"},
             {GRAFT_ONNX_DOMAIN, "RoiAlignRotated", "libgraft_ascend"},
             {"mmdeploy", "NMSRotated", "libgraft_ascend"},
             {"mmdeploy", "RoiAlignRotated", "libgraft_ascend"},
             {MICROSOFT, "Tokenizer", "libgraft_text"},
             {MICROSOFT, "CropAndResize", "libgraft_contrib"},
             {MICROSOFT, "DynamicTimeWarping", "libgraft_contrib"},
             {MICROSOFT, "Inverse", "libgraft_contrib"},
             {MICROSOFT, "MatMulBnb4", "libgraft_contrib"},
             {MICROSOFT, "MurmurHash3", "libgraft_contrib"},
             {MICROSOFT, "NGramHashMapping", "libgraft_contrib"},
             {MICROSOFT, "NGramRepeatBlock", "libgraft_contrib"},
             {MICROSOFT, "VarlenNGramHashMapping", "libgraft_contrib"},
             {MICROSOFT, "BeamSearch", "libgraft_search"},
             {MICROSOFT, "GreedySearch", "libgraft_search"},
             {MICROSOFT, "Sampling", "libgraft_search"},
             {MICROSOFT, "WhisperBeamSearch", "libgraft_search"}};

/* Other threads may be using the caller's env, so a model that needs more gets one of its own. */
static graft_status make_private(graft_ctx *cx, graft_env **env) {
    if ((*env)->parent) return GRAFT_OK;
    graft_env *own = graft_alloc_zeroed(cx, 1, sizeof *own);
    if (!own) return cx->status;
    own->owners = 1;
    own->parent = *env;
    own->options = (*env)->options;
    own->registry = (*env)->registry; /* borrowed until a library is added, which copies it */
    own->registry.arena = (graft_arena){0};
    *env = own;
    return GRAFT_OK;
}

static graft_status load(graft_ctx *cx, graft_env **env, const struct bundled *b) {
    const char *folder = (*env)->options.bundled_plugins;
    const graft_registry *known = &(*env)->registry;
    if (!folder || graft_find_row(known, b->domain, b->op_type, INT32_MAX)) return GRAFT_OK;
    GRAFT_TRY(make_private(cx, env));
    const char *path =
        graft_arena_printf(cx, &(*env)->arena, "%s/%s" GRAFT_LIBRARY_SUFFIX, folder, b->file);
    if (!path) return cx->status;
    graft_load_plugin(cx, *env, path, GRAFT_BUNDLED);
    return graft_annotate(cx, "%s needs the plugin %s", b->op_type, path);
}

/* NULL stands for every operator. */
static graft_status load_for_operator(graft_ctx *cx, graft_env **env, const graft_onnx_op *op) {
    for (const struct bundled *b = table; b < table + GRAFT_LEN(table); b++)
        if (!op || (strcmp(op->op_type, b->op_type) == 0 && strcmp(op->domain, b->domain) == 0))
            GRAFT_TRY(load(cx, env, b));
    return GRAFT_OK;
}

graft_status graft_load_bundled(graft_ctx *cx, graft_env **env) {
    return load_for_operator(cx, env, NULL);
}

graft_status graft_load_bundled_for(graft_ctx *cx, graft_env **env, const graft_onnx_model *model) {
    for (size_t i = 0; (*env)->options.bundled_plugins && i < model->bodies.len; i++) {
        const graft_onnx_body *body = model->bodies.at[i];
        for (size_t k = 0; k < body->nodes.len; k++)
            GRAFT_TRY(load_for_operator(cx, env, body->nodes.at[k]));
    }
    return GRAFT_OK;
}
