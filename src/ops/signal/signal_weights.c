/* The weights around a spectrogram: windows, and the mel filter bank. */
#include "ops/ops.h"

/* w[n] = a0 - a1 cos(t) + a2 cos(2 t), as t goes once round the circle. */
typedef struct {
    int64_t size;
    bool periodic;
    double a0, a1, a2;
    graft_dtype output_datatype;
} window_attrs;
static const graft_field window_fields[] = {
    GRAFT_FIELD(window_attrs, size),
    GRAFT_FIELD(window_attrs, periodic),
    GRAFT_FIELD(window_attrs, a0),
    GRAFT_FIELD(window_attrs, a1),
    GRAFT_FIELD(window_attrs, a2),
    GRAFT_FIELD_OR(window_attrs, output_datatype, GRAFT_F32),
    {0}};

static int64_t read_size(graft_ctx *cx, const char *name, int64_t size) {
    if (size >= 0 && size < GRAFT_MAX_SIZE) return size;
    if (!graft_is_symbol(size))
        graft_fail(cx, GRAFT_INVALID, "%s %lld is out of range", name, (long long)size);
    return GRAFT_UNKNOWN;
}

static graft_status infer_window(graft_call *c) {
    const window_attrs *a = c->attrs;
    return graft_declare_output(c, 0, a->output_datatype,
                                GRAFT_SHAPE(read_size(c->cx, "size", a->size)));
}

static graft_status reference_window(graft_call *c) {
    const window_attrs *a = c->attrs;
    double period = (double)(a->periodic ? a->size : a->size - 1);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    if (!y) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < (size_t)a->size; i++) {
        double cosine = cos(2 * M_PI * (double)i / period);
        y[i] = a->a0 - a->a1 * cosine + a->a2 * (2 * cosine * cosine - 1);
    }
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

typedef struct {
    int64_t num_mel_bins, dft_length;
    graft_dtype output_datatype;
} mel_attrs;
static const graft_field mel_fields[] = {GRAFT_FIELD(mel_attrs, num_mel_bins),
                                         GRAFT_FIELD(mel_attrs, dft_length),
                                         GRAFT_FIELD_OR(mel_attrs, output_datatype, GRAFT_F32),
                                         {0}};

static graft_status infer_mel(graft_call *c) {
    const mel_attrs *a = c->attrs;
    int64_t n = read_size(c->cx, "dft_length", a->dft_length);
    graft_shape y =
        GRAFT_SHAPE(n < 0 ? n : n / 2 + 1, read_size(c->cx, "num_mel_bins", a->num_mel_bins));
    return graft_declare_output(c, 0, a->output_datatype, y);
}

/* O'Shaughnessy's mel scale, as the specification gives it. */
static double to_mel(double hertz) { return 2595 * log10(1 + hertz / 700); }
static double to_hertz(double mel) { return 700 * (pow(10, mel / 2595) - 1); }

static double triangle(double at, const double *corners) {
    if (at == corners[1]) return 1;
    if (at <= corners[0] || at >= corners[2]) return 0;
    double foot = corners[at < corners[1] ? 0 : 2];
    return (at - foot) / (corners[1] - foot);
}

static graft_status reference_mel(graft_call *c) {
    const mel_attrs *a = c->attrs;
    for (int i = 0; i < 3; i++)
        GRAFT_REQUIRE(c->cx, graft_tensor_count(&c->in[i]) == 1,
                      "the rate and the edges must be single numbers");
    double rate = graft_load(&c->in[0], 0);
    double low = to_mel(graft_load(&c->in[1], 0)), high = to_mel(graft_load(&c->in[2], 0));
    GRAFT_REQUIRE(c->cx, rate > 0, "sample_rate %g is not positive", rate);
    size_t rows = (size_t)c->out[0].shape.dims[0], filters = (size_t)a->num_mel_bins;
    double step = (high - low) / (double)(filters + 2), corners[3] = {0};
    memset(c->out[0].data, 0, graft_tensor_bytes(&c->out[0]));
    for (size_t i = 0; i < filters + 2; i++) {
        memmove(corners, corners + 1, 2 * sizeof *corners);
        corners[2] = floor((double)(a->dft_length + 1) * to_hertz(low + (double)i * step) / rate);
        GRAFT_REQUIRE(c->cx, corners[2] >= 0 && corners[2] <= (double)rows,
                      "the edges lie outside the spectrum");
        size_t first = (size_t)fmin(corners[0], corners[1]),
               last = (size_t)fmax(corners[1], corners[2]);
        for (size_t row = first; i >= 2 && row < rows && row <= last; row++)
            graft_store(&c->out[0], row * filters + i - 2, triangle((double)row, corners));
    }
    return GRAFT_OK;
}

const graft_op graft_ops_signal_weights[] = {
    {"CosineWindow", .outputs = GRAFT_PORTS({"y", GRAFT_NUMERIC}), .fields = window_fields,
     .infer = infer_window, .reference = reference_window, .flags = GRAFT_OP_SYMBOLIC},
    {"MelWeightMatrix",
     .inputs = GRAFT_PORTS({"sample_rate", GRAFT_INDEX}, {"lower_edge_hertz", GRAFT_FLOAT},
                           {"upper_edge_hertz", GRAFT_FLOAT}),
     .outputs = GRAFT_PORTS({"y", GRAFT_NUMERIC}), .fields = mel_fields, .infer = infer_mel,
     .reference = reference_mel, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
