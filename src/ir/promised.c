#include "ir/promised.h"
#include <string.h>

/* This list never changes. */
static const char original[] =
    "Abs Acos Acosh AdaptiveAvgPool2d AdaptiveMaxPool2d Add AddCodes AffineGrid AlignAxis And "
    "ArgMax ArgMin AscendDequant AscendQuant Asin Asinh Atan Atanh Attention AveragePool "
    "BatchMultiClassNonMaxSuppression BatchNormalization BatchScan Bernoulli BitCast BitShift "
    "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike CausalConvWithState Ceil Celu "
    "CenterCropPad Chain Clip Col2Im Compress Concat ConcatFromSequence ConstantOfShape Conv "
    "ConvInteger ConvTranspose Cos Cosh CosineWindow CumProd CumSum DFT DeformColumns "
    "DeformableOffsets DepthToSpace DequantizeBlocks DequantizeLinear DequantizePacked Det Div "
    "Dropout DynamicQuant Einsum Elu Equal Erf Exp Expand Expect Expm1 EyeLike Flatten "
    "FlexAttention Floor GRU Gather GatherBlockQuantized GatherElements GatherND Gelu Gemm "
    "GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample "
    "GroupNormalization GroupedMatMul HardSigmoid HardSwish Hardmax Identity If "
    "InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual "
    "LinearAttention Log Log1p LogCumSumExp LogSoftmax Lookup Loop LpPool MatMul MatMulInteger "
    "Max MaxPool MaxRoiPool MaxUnpool MelWeightMatrix Min Mish Mod Mul Multinomial NarrowMatMul "
    "Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot Optional "
    "OptionalGetElement OptionalHasElement Or PRelu PackCodes PackedConv PackedConvInteger "
    "PackedMatMul PackedMatMulInteger Pad PaddingMask PhonyConcat PhonySplit Pow Probit "
    "QuantizeLinear QuantizeRange RNN RandomNormal RandomUniform Range Reciprocal ReduceL1 "
    "ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "Relu Reshape Resize ReverseSequence RoiAlign RotaryEmbedding RotaryMul RotateHalves Round "
    "STFT Scan ScatterElements ScatterND SeparableConv SequenceAt SequenceConstruct "
    "SequenceErase SequenceInsert SequenceLength SequenceMap Shape Shrink Sigmoid Sign "
    "SignBitsPack SignBitsUnpack Sin Sinh Size SizedSlice Slice Softmax SoftmaxZero Softplus "
    "Softsign SpaceToDepth Split SplitToSequence Sqrt SquareSumV1 Squeeze StridedSlice Sub "
    "Swish Tan Tanh TensorScatter ThresholdedRelu Tile TopK Transpose TreeEnsemble Trilu Unique "
    "UnpackCodes Unsqueeze Where Xor ZipMap ";

/* A row {"Former", "Current"} for each operator that was renamed, or merged into one that takes the
 * same ports and attributes. */
static const struct former_name {
    const char *former, *current;
} former_names[] = {{"AddCodes", "QuantizedAdd"}, {0}};

bool graft_op_is_original(const char *name) {
    for (const char *at = original, *end; (end = strchr(at, ' ')); at = end + 1)
        if (strlen(name) == (size_t)(end - at) && strncmp(at, name, strlen(name)) == 0) return true;
    return false;
}

const char *graft_op_current_name(const char *name) {
    for (const struct former_name *row = former_names; row->former; row++)
        if (strcmp(row->former, name) == 0) return row->current;
    return name;
}
