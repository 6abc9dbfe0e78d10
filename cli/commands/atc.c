#include "commands/atc.h"
#include "base/items.h"
#include "base/split.h"
#include "support/text.h"
#include <stdlib.h>
#include <string.h>

#define NPU_ONLY "atc: steers the NPU only; accepted with a note"
#define REFUSED "atc: refused"

const cli_option cli_atc_options[] = {
    {"model", "FILE", .help = "atc: the model"},
    {"framework", "5", .help = "atc: 5 is ONNX"},
    {"output", "STEM", .help = "atc: write STEM.graft"},
    {"input_shape", "SHAPES", "atc: as --input-shape; -1 and ranges stay open",
     .setting = "input_shape"},
    {"dynamic_batch_size", "N,N...", .help = "atc: batch sizes to prepare"},
    {"dynamic_image_size", "H,W;H,W...", .help = "atc: image sizes to prepare"},
    {"dynamic_dims", "N,N;N,N...", .help = "atc: values for each -1 of --input_shape, to prepare"},
    {"input_format", "FORMAT", .help = "atc: NCHW, NCDHW or ND; moves no data"},
    {"out_nodes", "NODES", .help = "atc: the outputs, as \"node:0;node:1\" or \"name;name\""},
    {"output_type", "TYPES", .help = "atc: FP16, or \"node:0:FP16;...\""},
    {"input_fp16_nodes", "NAMES", .help = "atc: inputs that will be given as float16"},
    {"log", "LEVEL", .help = "atc: \"error\" hides warnings"},
    {"mode", "0|3", .help = "atc: 3 only checks the model"},
    {"check_report", "FILE", .help = "atc: where --mode=3 writes (default: check_result.json)"},
    {"soc_version", "CHIP", .help = NPU_ONLY},
    {"precision_mode", "MODE", .help = NPU_ONLY},
    {"precision_mode_v2", "MODE", .help = NPU_ONLY},
    {"op_select_implmode", "MODE", .help = NPU_ONLY},
    {"fusion_switch_file", "FILE", .help = NPU_ONLY},
    {"insert_op_conf", "FILE",
     .help = REFUSED ", since graft has no AIPP: preprocess the images yourself"},
    {"om", "FILE",
     .help = REFUSED ", since graft reads no .om file: 'graft inspect' shows its own"},
    {0}};

const graft_onnx_model *cli_read_source(cli *app, cli_source *source) {
    graft_ctx *cx = app->cx;
    if (source->model || cx->status != GRAFT_OK) return source->model;
    if (graft_map_file(cx, source->path, &source->file) == GRAFT_OK) {
        graft_onnx_source bytes = {
            .bytes = source->file.data, .size = source->file.size, .path = source->path};
        graft_onnx_read(cx, &bytes, &source->model);
    }
    graft_annotate(cx, "%s", source->path);
    return source->model;
}

void cli_close_source(cli_source *source) {
    graft_onnx_free(source->model);
    graft_unmap(&source->file);
}

static char *editable(cli *app, const char *text) {
    return text ? graft_arena_copy(app->cx, &app->arena, text, strlen(text)) : NULL;
}

static graft_status check_flags(cli *app) {
    for (size_t i = 0; i < app->given.len; i++) {
        const cli_option *option = app->given.at[i].option;
        if (strncmp(option->help, REFUSED, strlen(REFUSED)) == 0)
            return cli_misuse(app, "--%s is %s", option->name, strchr(option->help, ' ') + 1);
        if (strcmp(option->help, NPU_ONLY) == 0)
            cli_note("--%s steers only the NPU and is ignored: graft computes on the CPU, in the "
                     "model's own types",
                     option->name);
    }
    const char *framework = cli_value(app, "framework"), *mode = cli_value(app, "mode");
    if (framework && strcmp(framework, "5") != 0)
        return cli_misuse(app, "--framework=%s is not ONNX, which is 5; convert the model to ONNX",
                          framework);
    if (mode && strcmp(mode, "0") != 0 && strcmp(mode, "3") != 0)
        return cli_misuse(
            app,
            "--mode takes 0 (compile) or 3 (check), not '%s'; 'graft inspect' describes a model",
            mode);
    cli_choice(app, "input_format", (const char *const[]){"NCHW", "NCDHW", "ND", NULL});
    cli_choice(app, "log",
               (const char *const[]){"null", "debug", "info", "warning", "error", NULL});
    return app->cx->status;
}

/* In atc's lists a semicolon within a name always needs its backslash. */
static bool is_unescaped(const void *arg, const char *item) {
    (void)arg;
    return !*item || item[strlen(item) - 1] != '\\';
}

static const char *escaped(cli *app, const char *name) {
    return graft_escape_item(app->cx, &app->arena, name);
}

/* ---- Gears: the shapes to prepare ---- */

/* --input_shape with its -1s filled from a gear. With `per_input`, each input starts the gear anew,
 * as a batch size or an image size does. */
static const char *fill_gear(cli *app, const char *flag, const char *gear, bool per_input) {
    const char *filled = "", *next = gear;
    graft_items shapes = {cli_value(app, "input_shape"), ";", .fits = is_unescaped};
    bool fits = true, used = false;
    for (char *item; (item = graft_next_item(app->cx, &app->arena, &shapes));) {
        char *colon = strrchr(item, ':'), *dims = colon ? colon + 1 : NULL;
        if (!colon) continue;
        const char *list = "";
        for (const char *dim; (dim = graft_next_field(&dims, ","));) {
            if (strtol(dim, NULL, 10) == -1) {
                int len = (int)strcspn(next, ",");
                fits &= strtol(next, NULL, 10) > 0 &&
                        (!*list || strcmp(flag, "dynamic_batch_size") != 0);
                dim = cli_format(app, "%.*s", len, next);
                next += len + (next[len] == ',');
                used = true;
            }
            list = cli_join(app, list, ",", dim);
        }
        *colon = '\0';
        filled = cli_join(app, filled, ";", cli_format(app, "%s:%s", escaped(app, item), list));
        if (per_input && !*next) next = gear;
    }
    if (!fits || !used || (per_input ? next != gear : *next != '\0'))
        cli_misuse(app, "--%s: '%s' does not fit the -1s of --input_shape", flag, gear);
    return filled;
}

static graft_status add_gears(cli *app, cli_settings *settings) {
    static const struct {
        const char *flag, *separator;
        bool per_input;
    } kinds[] = {{"dynamic_batch_size", ",", true},
                 {"dynamic_image_size", ";", true},
                 {"dynamic_dims", ";", false}};
    const char *shapes = "";
    for (size_t k = 0; k < GRAFT_LEN(kinds); k++) {
        char *gears = editable(app, cli_value(app, kinds[k].flag));
        if (!gears) continue;
        if (*shapes)
            return cli_misuse(
                app,
                "give only one of --dynamic_batch_size, --dynamic_image_size and --dynamic_dims");
        if (!cli_flag(app, "input_shape"))
            return cli_misuse(app, "--%s needs --input_shape", kinds[k].flag);
        for (const char *gear; (gear = graft_next_field(&gears, kinds[k].separator));)
            if (*gear)
                shapes = cli_join(app, shapes, "|",
                                  fill_gear(app, kinds[k].flag, gear, kinds[k].per_input));
    }
    return *shapes ? CLI_PUSH(app, *settings, (graft_pair){"prepare_shapes", shapes}) : GRAFT_OK;
}

/* ---- Outputs and types ---- */

/* The tensor that "node:0" stands for. Anything else is a tensor's own name. */
static const char *tensor_of(cli *app, cli_source *source, const char *item) {
    const graft_onnx_model *model = cli_read_source(app, source);
    const char *colon = strrchr(item, ':');
    for (size_t i = 0; model && colon && i < model->main->nodes.len; i++) {
        const graft_onnx_op *node = model->main->nodes.at[i];
        if (strncmp(node->name, item, (size_t)(colon - item)) != 0 || node->name[colon - item])
            continue;
        char *end;
        size_t index = strtoull(colon + 1, &end, 10);
        if (!*end && index < node->outputs.len && node->outputs.at[index])
            return node->outputs.at[index]->name;
    }
    if (model && !graft_table_get(&model->main->by_name, item))
        graft_fail(app->cx, GRAFT_INVALID, "%s: '%s' is neither a node's output nor a tensor",
                   source->path, item);
    return item;
}

static const char *type_of(cli *app, const char *word) {
    static const graft_pair types[] = {{"FP32", "float32"},          {"FP16", "float16"},
                                       {"DOUBLE", "float64"},        {"INT8", "int8"},
                                       {"INT16", "int16"},           {"INT32", "int32"},
                                       {"INT64", "int64"},           {"UINT8", "uint8"},
                                       {"UINT16", "uint16"},         {"UINT32", "uint32"},
                                       {"UINT64", "uint64"},         {"FP8E5M2", "float8e5m2"},
                                       {"FP8E4M3FN", "float8e4m3fn"}};
    for (size_t i = 0; i < GRAFT_LEN(types); i++)
        if (strcmp(word, types[i].key) == 0) return types[i].value;
    cli_misuse(app, "--output_type: '%s' is not a type that graft has, such as FP32, FP16 or INT32",
               word);
    return word;
}

static const char *output_type(cli *app, cli_source *source, const char *item) {
    const char *colon = strrchr(item, ':');
    if (!colon) return type_of(app, item);
    const char *tensor = tensor_of(app, source, cli_format(app, "%.*s", (int)(colon - item), item));
    return cli_format(app, "%s:%s", tensor, type_of(app, colon + 1));
}

static const char *half_input(cli *app, cli_source *source, const char *item) {
    (void)source;
    return cli_format(app, "%s:float16", item);
}

graft_status cli_translate_atc(cli *app, cli_source *source, cli_settings *settings) {
    static const struct {
        const char *flag, *option;
        const char *(*translate)(cli *app, cli_source *source, const char *item);
    } lists[] = {{"out_nodes", "outputs", tensor_of},
                 {"output_type", "output_types", output_type},
                 {"input_fp16_nodes", "input_types", half_input}};
    GRAFT_TRY(check_flags(app));
    for (size_t k = 0; k < GRAFT_LEN(lists); k++) {
        graft_items items = {cli_value(app, lists[k].flag), ";", .fits = is_unescaped};
        const char *value = "";
        for (const char *item; (item = graft_next_item(app->cx, &app->arena, &items));)
            if (*item)
                value =
                    cli_join(app, value, ";", escaped(app, lists[k].translate(app, source, item)));
        if (*value) GRAFT_TRY(CLI_PUSH(app, *settings, (graft_pair){lists[k].option, value}));
    }
    return graft_first_error(app->cx, add_gears(app, settings));
}
