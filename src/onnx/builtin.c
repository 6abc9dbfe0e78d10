/* The plugins that every env has. */
#include "ir/registry.h"
#include "onnx/importer.h"
#include <string.h>

#define PLUGIN(name) extern const graft_plugin graft_onnx_##name[];
#include "onnx/plugins/plugins.def"
#undef PLUGIN

graft_status graft_register_builtin_plugins(graft_ctx *cx, graft_registry *registry) {
    static const graft_plugin *const tables[] = {
        graft_onnx_constant,
#define PLUGIN(name) graft_onnx_##name,
#include "onnx/plugins/plugins.def"
    };
    for (size_t i = 0; i < GRAFT_LEN(tables); i++) {
        graft_library library = GRAFT_LIBRARY(tables[i], NULL);
        GRAFT_TRY(graft_registry_add(cx, registry, &library, GRAFT_BUILT_IN));
    }
    return GRAFT_OK;
}

int graft_onnx_newest_opset(const char *domain) {
    static const graft_onnx_opset_import newest[] = {/* as of onnx 1.24 */
                                                     {GRAFT_ONNX_DOMAIN, 29},
                                                     {"ai.onnx.ml", 5},
                                                     {"ai.onnx.preview", 1},
                                                     {"ai.onnx.preview.training", 1},
                                                     {"com.microsoft", 1}};
    for (size_t i = 0; i < GRAFT_LEN(newest); i++)
        if (strcmp(domain, newest[i].domain) == 0) return newest[i].version;
    return 0;
}
