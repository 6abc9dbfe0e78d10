#include "contrib.h"

static const graft_plugin plugins[] = {
    {"com.microsoft::1::CropAndResize", .op = "CropAndResize", .parse = crop_parse},
    {"com.microsoft::1::DynamicTimeWarping", .op = "DynamicTimeWarping"},
    {"com.microsoft::1::Inverse", .op = "Inverse"},
    {"com.microsoft::1::MatMulBnb4", .parse = bnb4_parse, .expand = bnb4_expand},
    {"com.microsoft::1::MurmurHash3", .op = "MurmurHash3", .parse = murmur_parse},
    {"com.microsoft::1::NGramHashMapping", .op = "NGramHashMapping", .parse = ngram_hash_parse},
    {"com.microsoft::1::NGramRepeatBlock", .op = "NGramRepeatBlock", .parse = repeat_block_parse},
    {"com.microsoft::1::VarlenNGramHashMapping", .parse = ngram_hash_parse,
     .expand = ngram_hash_expand_ragged},
    {0}};

#define OPERATOR(name) .fields = name##_fields, .infer = name##_infer, .reference = name##_run
#define F32 GRAFT_TYPE(GRAFT_F32)
#define INTS (GRAFT_INDEX | GRAFT_MAY_OMIT)
#define HASHES (GRAFT_TYPE(GRAFT_I32) | GRAFT_TYPE(GRAFT_U32))

static const graft_op ops[] = {
    {"CropAndResize", GRAFT_PORTS({"X", F32}, {"rois", F32}, {"batch_indices", GRAFT_INDEX}),
     GRAFT_PORTS({"Y", F32}), OPERATOR(crop)},
    {"DequantizeBnb4", GRAFT_PORTS({"B", GRAFT_TYPE(GRAFT_U8)}, {"absmax", F32}),
     GRAFT_PORTS({"weights", F32}), OPERATOR(bnb4)},
    {"DynamicTimeWarping", GRAFT_PORTS({"input", F32}),
     GRAFT_PORTS({"output", GRAFT_TYPE(GRAFT_I32)}), .infer = warping_infer,
     .reference = warping_run, .flags = GRAFT_OP_DYNAMIC},
    {"Inverse", GRAFT_PORTS({"X", GRAFT_FLOAT}), GRAFT_PORTS({"Y", GRAFT_FLOAT}),
     .infer = inverse_infer, .reference = inverse_run},
    {"MurmurHash3",
     GRAFT_PORTS({"X", HASHES | GRAFT_TYPE(GRAFT_I64) | GRAFT_TYPE(GRAFT_U64) | F32 |
                           GRAFT_TYPE(GRAFT_F64) | GRAFT_TYPE(GRAFT_STRING)}),
     GRAFT_PORTS({"Y", HASHES}), OPERATOR(murmur)},
    {"NGramHashMapping",
     GRAFT_PORTS({"input_ids", GRAFT_INDEX}, {"multipliers", GRAFT_INDEX},
                 {"vocab_sizes", GRAFT_INDEX}, {"past_ids", INTS}, {"head_offsets", INTS},
                 {"eos_token_id", INTS}, {"segment_ids", INTS},
                 {"cumulative_sequence_length", INTS}, {"past_segment_ids", INTS}),
     GRAFT_PORTS({"hash_ids", GRAFT_INDEX}, {"present_ids", INTS}, {"present_segment_ids", INTS}),
     OPERATOR(ngram_hash)},
    {"NGramRepeatBlock", GRAFT_PORTS({"input_ids", GRAFT_TYPE(GRAFT_I64)}, {"scores", F32}),
     GRAFT_PORTS({"scores_out", F32}), OPERATOR(repeat_block)},
    {0}};

GRAFT_EXPORT_LIBRARY(plugins, ops)
