#include "rotated.h"

#define ROWS(name, ...) \
    {"mmdeploy::1::" name, __VA_ARGS__}, { "ai.onnx::11::" name, __VA_ARGS__ }

static const graft_plugin plugins[] = {
    ROWS("RoiAlignRotated", .op = "RoiAlignRotated", .parse = align_parse),
    ROWS("NMSRotated", .op = "RotatedNMS", .parse = suppress_parse),
    {0}};

static const graft_op ops[] = {
    {"RoiAlignRotated", GRAFT_PORTS({"x", GRAFT_FLOAT}, {"rois", GRAFT_FLOAT}),
     GRAFT_PORTS({"y", GRAFT_FLOAT}), .fields = align_fields, .infer = align_infer,
     .reference = align_run},
    {"RotatedNMS",
     GRAFT_PORTS({"boxes", GRAFT_FLOAT}, {"scores", GRAFT_FLOAT},
                 {"labels", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"kept", GRAFT_FLOAT}, {"indices", GRAFT_INDEX}), .fields = suppress_fields,
     .infer = suppress_infer, .reference = suppress_run, .flags = GRAFT_OP_DYNAMIC},
    {0}};

GRAFT_EXPORT_LIBRARY(plugins, ops)
