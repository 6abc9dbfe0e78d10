#include "onnx/reader/near_miss.h"
#include <string.h>

#define LFS_POINTER "version https://git-lfs"
#define LFS_ADVICE "a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'"
#define PYTORCH_ADVICE "load it in PyTorch and export it with torch.onnx.export"
#define INPUT_ADVICE ", which may be an input; give the .onnx file as the model"

static const struct signature {
    size_t offset;
    const char *bytes, *what;
} signatures[] = {
    {0, LFS_POINTER, LFS_ADVICE},
    {0, "\x80\x02", "a PyTorch checkpoint or another Python pickle; " PYTORCH_ADVICE},
    {0, "\x80\x03", "a Python pickle; export the model that it holds to ONNX"},
    {0, "\x80\x04", "a Python pickle; export the model that it holds to ONNX"},
    {0, "\x80\x05", "a Python pickle; export the model that it holds to ONNX"},
    {0, "IMOD",
     "an Ascend offline model (.om), which holds code for the NPU; give the ONNX file that atc "
     "compiled"},
    {0, "GGUF", "a GGUF model for llama.cpp; export the original model to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model; convert it with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; give the ONNX file that it was made from"},
    {0, "\x89HDF", "an HDF5 file, perhaps a Keras model; convert that with tf2onnx"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x93NUMPY", "a numpy array" INPUT_ADVICE},
    {0, "\x89PNG", "a PNG picture" INPUT_ADVICE},
    {0, "\xff\xd8\xff", "a JPEG picture" INPUT_ADVICE},
    {7, "\0{\"", "a safetensors file, which holds weights but no graph; " PYTORCH_ADVICE},
};

static bool holds_at(graft_string file, size_t offset, const char *bytes) {
    size_t len = 1 + strlen(bytes + 1); /* the first byte may be zero */
    return file.len >= offset + len && memcmp(file.data + offset, bytes, len) == 0;
}

static bool mentions(graft_string file, const char *word) {
    for (size_t offset = 0; offset < file.len; offset++)
        if (file.data[offset] == *word && holds_at(file, offset, word)) return true;
    return false;
}

static const char *describe_text(graft_string head) {
    for (size_t i = 0; i < head.len; i++)
        if ((uint8_t)head.data[i] < '\t') return NULL;
    size_t start = holds_at(head, 0, "\xef\xbb\xbf") ? 3 : 0;
    while (start < head.len && (uint8_t)head.data[start] <= ' ') start++;
    if (holds_at(head, start, "<"))
        return "an HTML page, or XML; a download may have saved an error page or a viewer's page, "
               "so "
               "fetch the raw file (on Hugging Face, /resolve/ in place of /blob/)";
    if (holds_at(head, start, "{"))
        return "JSON, perhaps a server's error message or a model's configuration; fetch the .onnx "
               "file";
    return "plain text, perhaps a server's error message; fetch the binary .onnx file";
}

static const char *describe(graft_string file) {
    graft_string head = {file.data, GRAFT_MIN(file.len, 512)};
    if (file.len == 0) return "empty; a download or copy may have failed";
    for (size_t i = 0; i < GRAFT_LEN(signatures); i++)
        if (holds_at(file, signatures[i].offset, signatures[i].bytes)) return signatures[i].what;
    if (!holds_at(file, 0, "PK\3\4")) return describe_text(head);
    if (mentions(head, ".pkl") || mentions(head, "/data/"))
        return "a PyTorch checkpoint; " PYTORCH_ADVICE;
    if (mentions(head, ".npy")) return "a .npz archive" INPUT_ADVICE;
    return "a zip archive; unpack it, or if it is a PyTorch checkpoint, " PYTORCH_ADVICE;
}

graft_status graft_check_downloaded(graft_ctx *cx, graft_string file) {
    GRAFT_REQUIRE(cx, !holds_at(file, 0, LFS_POINTER), "is " LFS_ADVICE);
    return GRAFT_OK;
}

graft_status graft_explain_near_miss(graft_ctx *cx, graft_string file) {
    const char *what = cx->status == GRAFT_INVALID ? describe(file) : NULL;
    if (!what) return cx->status;
    graft_take_error(cx, NULL);
    return graft_fail(cx, GRAFT_INVALID, "not an ONNX model: the file is %s", what);
}
