/* DFT, STFT, the windows and MelWeightMatrix. */
#include "../copy.h"
#include "../inputs.h"

static graft_status parse_dft(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "inverse");
    graft_onnx_copy_bool(src, dst, "onesided");
    graft_set_from_input(dst, "dft_length", 1);
    if (graft_onnx_opset(src) < 20)
        graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    else
        graft_set_from_input(dst, "axis", 2);
    return GRAFT_OK;
}

static graft_status parse_stft(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "onesided", graft_onnx_int(src, "onesided", 1));
    graft_set_from_input(dst, "frame_length", 3);
    return graft_onnx_take_input(src, dst, "frame_step", 1);
}

static void parse_datatype(const graft_onnx_node *src, graft_node *dst) {
    graft_set_dtype(dst, "output_datatype", graft_onnx_dtype(src, "output_datatype", GRAFT_F32));
}

static graft_status parse_cosines(const graft_onnx_node *src, graft_node *dst, const double *a) {
    graft_set_float(dst, "a0", a[0]);
    graft_set_float(dst, "a1", a[1]);
    graft_set_float(dst, "a2", a[2]);
    graft_set_bool(dst, "periodic", graft_onnx_int(src, "periodic", 1));
    parse_datatype(src, dst);
    return graft_onnx_take_input(src, dst, "size", 0);
}

static graft_status parse_window(const graft_onnx_node *src, graft_node *dst) {
    return parse_cosines(src, dst, graft_onnx_variant(src));
}

static graft_status parse_hamming_v29(const graft_onnx_node *src, graft_node *dst) {
    const double a[3] = {graft_onnx_float(src, "alpha", 0.54f),
                         graft_onnx_float(src, "beta", 0.46f)};
    return parse_cosines(src, dst, a);
}

static graft_status parse_mel(const graft_onnx_node *src, graft_node *dst) {
    parse_datatype(src, dst);
    GRAFT_TRY(graft_onnx_take_input(src, dst, "num_mel_bins", 0));
    return graft_onnx_take_input(src, dst, "dft_length", 1);
}

#define WINDOW(...) \
    .op = "CosineWindow", .parse = parse_window, .variant = (const double[3]) { __VA_ARGS__ }

const graft_plugin graft_onnx_signal[] = {
    {"ai.onnx::17::DFT", .op = "DFT", .parse = parse_dft},
    {"ai.onnx::17::STFT", .op = "STFT", .parse = parse_stft},
    {"ai.onnx::17::HannWindow", WINDOW(0.5, 0.5)},
    {"ai.onnx::17::BlackmanWindow", WINDOW(0.42, 0.5, 0.08)},
    {"ai.onnx::17::HammingWindow", WINDOW(25.0 / 46, 21.0 / 46)},
    {"ai.onnx::29::HammingWindow", .op = "CosineWindow", .parse = parse_hamming_v29},
    {"ai.onnx::17::MelWeightMatrix", .op = "MelWeightMatrix", .parse = parse_mel},
    {0}};
