/* graft's own ImageDecoder and Resize do the work, each in a model of one node. */
#include "formats/image.h"
#include "base/split.h"
#include "base/tensor.h"
#include "onnx/model.h"
#include "onnx/reader/fields.h"
#include "onnx/reader/wire.h"
#include "support/inputs.h"
#include "support/text.h"
#include <math.h>
#include <string.h>

enum { COLOURS = 3, IR_VERSION = 9, OPSET = 20 };

const cli_option cli_image_options[] = {
    {"mean", "R,G,B", .help = "subtract from a picture's pixels, which lie in 0..1"},
    {"std", "R,G,B", .help = "then divide by this; either may be one number"},
    {"bgr", .help = "put a picture's channels in the order blue, green, red"},
    {0}};

bool cli_is_image(graft_string bytes) {
    return bytes.len >= 4 &&
           (memcmp(bytes.data, "\x89PNG", 4) == 0 || memcmp(bytes.data, "\xff\xd8\xff", 3) == 0);
}

/* An attribute is the int 1 if `text` is NULL. */
static void put_attribute(graft_message *node, const char *name, const char *text) {
    graft_message attr = {.cx = node->cx};
    graft_put_text(&attr, ATTR_NAME, name);
    graft_put_int(&attr, ATTR_TYPE, text ? GRAFT_ONNX_STRING : GRAFT_ONNX_INT);
    if (text)
        graft_put_text(&attr, ATTR_STRING, text);
    else
        graft_put_int(&attr, ATTR_INT, 1);
    graft_put_message(node, NODE_ATTRIBUTE, &attr);
}

static void put_port(graft_message *graph, uint32_t field, const char *name, graft_dtype dtype) {
    graft_message info = {.cx = graph->cx}, type = info, tensor = info;
    graft_put_int(&tensor, TYPE_ELEMENT, dtype);
    graft_put_message(&type, TYPE_TENSOR, &tensor);
    graft_put_text(&info, INFO_NAME, name);
    graft_put_message(&info, INFO_TYPE, &type);
    graft_put_message(graph, field, &info);
}

/* Runs a node that lacks only its output. Returns those pixels, or NULL. */
static const graft_tensor *run_node(cli *app, graft_message *node, cli_named *inputs,
                                    size_t count) {
    graft_message model = {.cx = app->cx}, graph = model, opset = model;
    graft_put_text(node, NODE_OUTPUT, "result");
    graft_put_message(&graph, GRAPH_NODE, node);
    for (size_t i = 0; i < count; i++)
        put_port(&graph, GRAPH_INPUT, inputs[i].name, inputs[i].tensor.dtype);
    put_port(&graph, GRAPH_OUTPUT, "result", GRAFT_U8);
    graft_put_int(&opset, OPSET_VERSION, OPSET);
    graft_put_int(&model, MODEL_IR_VERSION, IR_VERSION);
    graft_put_message(&model, MODEL_OPSET, &opset);
    graft_put_message(&model, MODEL_GRAPH, &graph);

    const graft_tensor *result = NULL;
    cli_session s = {.app = app};
    if (app->cx->status == GRAFT_OK &&
        cli_open_memory(app, model.buffer.data, model.size, &s) == GRAFT_OK &&
        cli_set_inputs(&s, &(cli_tensors){inputs, count, count}) == GRAFT_OK &&
        cli_run(&s, NULL) == GRAFT_OK)
        result = graft_tensor_clone(app->cx, &app->arena, graft_runner_output(s.runner, 0));
    cli_close(&s);
    graft_buffer_free(&model.buffer);
    return result;
}

static const graft_tensor *decode(cli *app, graft_string bytes, int64_t channels) {
    graft_message node = {.cx = app->cx};
    graft_put_text(&node, NODE_OP_TYPE, "ImageDecoder");
    graft_put_text(&node, NODE_INPUT, "file");
    put_attribute(&node, "pixel_format",
                  channels == 1          ? "Grayscale"
                  : cli_flag(app, "bgr") ? "BGR"
                                         : "RGB");
    cli_named file = {"file", {GRAFT_U8, GRAFT_SHAPE((int64_t)bytes.len), (void *)bytes.data}};
    return run_node(app, &node, &file, 1);
}

/* Bilinear with antialiasing, as Pillow and torchvision resize. */
static const graft_tensor *resize(cli *app, const graft_tensor *pixels, graft_shape size) {
    if (graft_shape_equal(&pixels->shape, &size)) return pixels;
    graft_message node = {.cx = app->cx};
    graft_put_text(&node, NODE_OP_TYPE, "Resize");
    const char *const ports[] = {"pixels", "", "", "sizes"};
    for (size_t i = 0; i < GRAFT_LEN(ports); i++) graft_put_text(&node, NODE_INPUT, ports[i]);
    put_attribute(&node, "mode", "linear");
    put_attribute(&node, "antialias", NULL);
    put_attribute(&node, "exclude_outside", NULL);
    cli_named inputs[] = {{"pixels", *pixels}, {"sizes", {GRAFT_I64, GRAFT_SHAPE(3), size.dims}}};
    return run_node(app, &node, inputs, GRAFT_LEN(inputs));
}

/* Returns the largest of them. */
static float read_per_channel(cli *app, const char *name, float fallback, float values[COLOURS]) {
    const char *text = cli_value(app, name);
    int count = 0;
    bool valid = true;
    char *list = text ? graft_arena_copy(app->cx, &app->arena, text, strlen(text)) : NULL;
    for (char *number; valid && (number = graft_next_field(&list, ","));)
        valid =
            count < COLOURS && graft_parse_float(number + strspn(number, " "), &values[count++]);
    if (!valid || count == 2)
        cli_misuse(app, "--%s takes one number or three, not '%s'", name, text);
    for (int c = count; c < COLOURS; c++) values[c] = count ? values[0] : fallback;
    return fmaxf(values[0], fmaxf(values[1], values[2]));
}

static graft_status normalise(cli *app, const graft_tensor *pixels, bool channels_last,
                              const graft_tensor *tensor) {
    float mean[COLOURS] = {0}, std[COLOURS] = {0};
    float largest =
        fmaxf(read_per_channel(app, "mean", 0, mean), read_per_channel(app, "std", 1, std));
    GRAFT_TRY(app->cx->status);
    if (!(std[0] > 0 && std[1] > 0 && std[2] > 0)) return cli_misuse(app, "--std must be above 0");
    bool real = graft_dtype_is_float(tensor->dtype);
    if (real && largest > 1) cli_note("--mean or --std is above 1, so pixels are taken as 0..255");
    double unit = real && largest <= 1 ? 255 : 1;
    size_t channels = (size_t)pixels->shape.dims[2], area = graft_tensor_count(pixels) / channels;
    for (size_t i = 0; i < area * channels; i++) {
        size_t c = i % channels;
        graft_store(tensor, channels_last ? i : c * area + i / channels,
                    (graft_load(pixels, i) / unit - mean[c]) / std[c]);
    }
    return GRAFT_OK;
}

static bool counts_channels(int64_t dim) { return dim == 1 || dim == COLOURS; }

graft_status cli_decode_image(cli *app, graft_string bytes, const graft_info *info,
                              graft_tensor *tensor) {
    GRAFT_REQUIRE(app->cx, info, "a picture can only be an input");
    if (info->dtype == GRAFT_U8 && info->shape.rank == 1) { /* the model decodes it */
        *tensor = (graft_tensor){GRAFT_U8, GRAFT_SHAPE((int64_t)bytes.len), (void *)bytes.data};
        return GRAFT_OK;
    }
    graft_shape shape = info->shape;
    bool batched = shape.rank == 4;
    int64_t *dims = shape.dims + batched;
    bool last = !counts_channels(dims[0]) && counts_channels(dims[2]);
    int64_t *channels = &dims[last ? 2 : 0], *sides = &dims[last ? 0 : 1];
    if (batched && shape.dims[0] < 0) shape.dims[0] = 1;
    if (*channels < 0) *channels = COLOURS;
    GRAFT_REQUIRE(app->cx,
                  (batched ? shape.dims[0] == 1 : shape.rank == 3) && counts_channels(*channels) &&
                      graft_dtype_in(info->dtype, GRAFT_NUMERIC),
                  "is a picture, but input '%s' is %s, not one picture of 1 or 3 channels",
                  info->name, cli_declared_text(app, info));

    const graft_tensor *pixels = decode(app, bytes, *channels);
    if (!pixels) return app->cx->status;
    GRAFT_REQUIRE(app->cx, graft_tensor_count(pixels), "is a picture that is damaged or cut short");
    if (sides[0] < 0 || sides[1] < 0)
        cli_note("input '%s' has an open size, so the picture keeps its own; --input-shape "
                 "resizes it",
                 cli_printable(app, info->name));
    for (int i = 0; i < 2; i++)
        if (sides[i] < 0) sides[i] = pixels->shape.dims[i];
    if (!(pixels = resize(app, pixels, GRAFT_SHAPE(sides[0], sides[1], *channels))))
        return app->cx->status;
    *tensor = (graft_tensor){info->dtype, shape, NULL};
    tensor->data = graft_arena_block(app->cx, &app->arena, graft_tensor_bytes(tensor), 1);
    return tensor->data ? normalise(app, pixels, last, tensor) : GRAFT_NO_MEMORY;
}
