#include "text.h"

static const graft_plugin plugins[] = {
    {"ai.onnx::10::StringNormalizer", .op = "StringNormalizer", .parse = normalizer_parse},
    {"ai.onnx::20::RegexFullMatch", .op = "RegexFullMatch", .parse = regex_parse},
    {"ai.onnx::20::StringConcat", .op = "StringConcat"},
    {"ai.onnx::20::StringSplit", .op = "StringSplit", .parse = split_parse},
    {"ai.onnx::9::TfIdfVectorizer", .op = "TfIdfVectorizer", .parse = tfidf_parse},
    {"com.microsoft::1::Tokenizer", .op = "Tokenizer", .parse = tokenizer_parse},
    {0}};

#define TEXT_OPERATOR(name) .fields = name##_fields, .infer = name##_infer, .reference = name##_run

static const graft_op ops[] = {
    {"StringNormalizer", GRAFT_PORTS({"x", STRINGS}), GRAFT_PORTS({"y", STRINGS}),
     TEXT_OPERATOR(normalizer), .flags = GRAFT_OP_DYNAMIC},
    {"RegexFullMatch", GRAFT_PORTS({"x", STRINGS}), GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_BOOL)}),
     TEXT_OPERATOR(regex)},
    {"StringConcat", GRAFT_PORTS({"x", STRINGS}, {"y", STRINGS}), GRAFT_PORTS({"z", STRINGS}),
     .infer = concat_infer, .reference = concat_run},
    {"StringSplit", GRAFT_PORTS({"x", STRINGS}),
     GRAFT_PORTS({"y", STRINGS}, {"z", GRAFT_TYPE(GRAFT_I64)}), TEXT_OPERATOR(split),
     .flags = GRAFT_OP_DYNAMIC},
    {"TfIdfVectorizer", GRAFT_PORTS({"x", STRINGS | GRAFT_INDEX}),
     GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_F32)}), TEXT_OPERATOR(tfidf), .prepare = tfidf_prepare},
    {"Tokenizer", GRAFT_PORTS({"x", STRINGS}), GRAFT_PORTS({"y", STRINGS}),
     TEXT_OPERATOR(tokenizer), .flags = GRAFT_OP_DYNAMIC},
    {0}};

GRAFT_EXPORT_LIBRARY(plugins, ops)
