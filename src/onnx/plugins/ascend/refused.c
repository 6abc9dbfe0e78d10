#include "refused.h"
#include <stdbool.h>
#include <string.h>

static const struct refusal {
    const char *op_types, *reason; /* each name has a space on both sides */
} refusals[] = {
    {" Corr ", "CANN publishes no formula for it, so the filter may be flipped or the sum scaled"},
    {" RepeatWithPad ", "CANN publishes no formula for it: neither which end is padded or cut, nor "
                        "what a scalar count repeats"},
    {" NPUDtypeCast ", "nothing on the node gives the target type"},
    {" ResizeBicubic ", "CANN publishes no definition, formula or kernel for it"},
    {" SwinAttentionFFN ",
     "CANN's formula does not say where the rows go, which its kernel moves by shifts "
     "that the node does not give"},
    {" SwinTransformerLnQKV ",
     "CANN's formula leaves out its two permutations, and its plugin passes none of "
     "the head counts and sizes that the operator requires"},
    {" SwinAttentionScore ",
     "CANN publishes its prototype and kernels, but a formula for its int8 sibling only"},
    {" YoloPreDetection YoloV3DetectionOutputV2 YoloV5DetectionOutput YoloxBoundingBoxDecode "
     "NPUYoloBoxesEncode PSROIPooling NPUPsRoiPooling AscendRequant AscendRequantS16 "
     "AscendDequantS16 "
     "LSTMP BasicLSTMInplaceFillWindowCache BasicGRUInplaceFillWindowCache DynSeqOuter "
     "MovingSumWithSigmoid GroupNormRelu AdaCast TransArgb NPUScatter NPUGridAssignPositive "
     "NPURotatedIou NPURotatedOverlaps NPURotatedBoxEncode NPURotatedBoxDecode NPUNormalizeBatch "
     "NPUMaskedFillRange ",
     "the open sources of CANN and torch_npu name it, but no formula for it was found there"},
    {" NPUDropoutWithAddSoftmax ", "it draws the device's own random numbers"},
    {0}};

static bool lists(const char *names, const char *name) {
    size_t len = strlen(name);
    for (const char *at = names; len && (at = strstr(at, name)); at++)
        if (at > names && at[-1] == ' ' && at[len] == ' ') return true;
    return false;
}

const char *graft_ascend_refusal(const char *domain, const char *op_type) {
    if (strcmp(domain, "ai.onnx") != 0 && strcmp(domain, "npu") != 0) return NULL;
    const struct refusal *r = refusals;
    while (r->op_types && !lists(r->op_types, op_type)) r++;
    return r->reason;
}
