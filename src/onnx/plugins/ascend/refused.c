#include "refused.h"
#include <string.h>

#define UNDEFINED "CANN publishes no definition, formula or kernel for it"

static const struct refusal {
    const char *op_type, *reason;
} refusals[] = {
    {"Corr", "CANN publishes no formula for it, so the filter may be flipped or the sum scaled"},
    {"RepeatWithPad", "CANN publishes no formula for it: neither which end is padded or cut, nor "
                      "what a scalar count repeats"},
    {"NPUDtypeCast", "nothing on the node gives the target type"},
    {"ResizeBicubic", UNDEFINED},
    {"SwinAttentionFFN", UNDEFINED},
    {"SwinAttentionScore", UNDEFINED},
    {"SwinTransformerLnQKV", UNDEFINED},
    {0}};

const char *graft_ascend_refusal(const char *domain, const char *op_type) {
    if (strcmp(domain, "ai.onnx") != 0 && strcmp(domain, "npu") != 0) return NULL;
    const struct refusal *r = refusals;
    while (r->op_type && strcmp(r->op_type, op_type) != 0) r++;
    return r->reason;
}
