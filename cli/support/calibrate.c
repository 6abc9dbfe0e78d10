#include "support/calibrate.h"
#include "base/items.h"
#include "cpu/kernels/quant/quantize.h"
#include "support/files.h"
#include "support/inputs.h"
#include "support/progress.h"
#include "support/text.h"
#include "support/watch.h"
#include <math.h>
#include <string.h>

const cli_option cli_calibrate_options[] = {
    {"calibrate", "DIR", .help = "quantise convolutions to int8 too, by the sample inputs in DIR"},
    {0}};

typedef struct range {
    const char *name; /* as an item of an option */
    float bounds[2];
    size_t channels; /* 0 once their number has varied */
    float *greatest; /* of each */
} range;

typedef struct calibration {
    graft_ctx *cx;
    graft_arena arena; /* the command's is rewound after each sample */
    graft_table by_name;
    GRAFT_LIST(range *) ranges;
} calibration;

/* Only tensors that a convolution could read are of interest. */
static void widen_range(calibration *c, const char *name, const graft_tensor *tensor) {
    if (!name || tensor->dtype != GRAFT_F32 || tensor->shape.rank < 3) return;
    size_t channels = (size_t)tensor->shape.dims[1], count = graft_tensor_count(tensor),
           area = (size_t)graft_shape_product(&tensor->shape, 2, tensor->shape.rank);
    range *r = graft_table_get(&c->by_name, name);
    if (!r) {
        const char *key = graft_arena_copy(c->cx, &c->arena, name, strlen(name));
        if (!key || !(r = GRAFT_NEW(c->cx, &c->arena, range, 1))) return;
        r->name = graft_escape_item(c->cx, &c->arena, name);
        graft_table_put(c->cx, &c->arena, &c->by_name, key, r);
        (void)GRAFT_PUSH(c->cx, &c->arena, c->ranges, r);
        r->channels = channels;
        r->greatest = GRAFT_NEW(c->cx, &c->arena, float, channels);
    }
    if (r->channels != channels) r->channels = 0;
    for (size_t at = 0; at < count && c->cx->status == GRAFT_OK; at += area) {
        float seen[2] = {0, 0};
        GRAFT_KERNELS(c->cx, quantize)->range((const float *)tensor->data + at, area, seen);
        r->bounds[0] = fminf(r->bounds[0], seen[0]);
        r->bounds[1] = fmaxf(r->bounds[1], seen[1]);
        size_t channel = at / area % channels;
        if (r->channels) r->greatest[channel] = fmaxf(r->greatest[channel], seen[1]);
    }
}

static void see(void *user, const cli_sighting *sighting) {
    widen_range(user, sighting->name, &sighting->tensor);
}

static graft_status run_sample(calibration *c, cli_session *s, const char *path) {
    cli_tensors inputs = {0};
    GRAFT_TRY(cli_read_sample(s, path, &inputs));
    for (size_t i = 0; i < inputs.len; i++) widen_range(c, inputs.at[i].name, &inputs.at[i].tensor);
    if (cli_set_inputs(s, &inputs) == GRAFT_OK) cli_watch(s, see, c);
    return graft_annotate(c->cx, "%s", path);
}

static bool is_sample(const char *name) {
    static const char *const kinds[] = {".npy", ".npz", ".pb", ".bin", ".jpg", ".jpeg", ".png"};
    for (size_t i = 0; i < GRAFT_LEN(kinds); i++)
        if (cli_has_extension(name, kinds[i])) return true;
    return false;
}

static graft_status run_samples(calibration *c, cli_session *s, const char *folder) {
    cli *app = s->app;
    cli_names files = {0};
    GRAFT_TRY(cli_list_folder(app, folder, "*", &files));
    cli_progress progress = cli_begin_progress();
    size_t samples = 0;
    for (size_t i = 0; i < files.len && app->cx->status == GRAFT_OK; i++) {
        if (!is_sample(files.at[i])) continue;
        cli_show_progress(&progress, "calibrating", i, files.len);
        graft_mark mark = graft_arena_mark(&app->arena);
        run_sample(c, s, cli_format(app, "%s/%s", folder, files.at[i]));
        graft_arena_rewind(&app->arena, mark);
        samples++;
    }
    cli_end_progress(&progress);
    GRAFT_REQUIRE(app->cx, samples, "%s: holds no .npy, .npz, .pb, .bin, JPEG or PNG file", folder);
    return app->cx->status;
}

/* A tensor that held an infinity gets no range, so its readers stay in float32. Only those
 * that were never negative can have their channels evened out. */
static const char *ranges_text(cli *app, const calibration *c) {
    const size_t number = sizeof ",-1.23456789e-38";
    size_t size = 1;
    for (size_t i = 0; i < c->ranges.len; i++)
        size += strlen(c->ranges.at[i]->name) + (2 + c->ranges.at[i]->channels) * number;
    char *text = CLI_NEW(app, char, size), *end = text;
    for (size_t i = 0; text && i < c->ranges.len; i++) {
        const range *r = c->ranges.at[i];
        if (!isfinite(r->bounds[1] - r->bounds[0])) continue;
        end += sprintf(end, "%s:%.9g,%.9g", r->name, r->bounds[0], r->bounds[1]);
        for (size_t k = 0; r->bounds[0] == 0 && k < r->channels; k++)
            end += sprintf(end, ",%.3g", r->greatest[k]);
        *end++ = ';';
    }
    return text;
}

graft_status cli_calibrate(cli *app, const char *path, cli_settings *settings) {
    const char *folder = cli_value(app, "calibrate"), *precision = cli_value(app, "precision");
    if (!folder) return GRAFT_OK;
    if (precision && strcmp(precision, "int8") != 0)
        return cli_misuse(app, "--calibrate is for --precision int8, not %s", precision);
    size_t given = settings->len;
    GRAFT_TRY(CLI_PUSH(app, *settings, (graft_pair){"precision", "f32"}));
    /* That fusion would hide the tensors between convolutions. */
    GRAFT_TRY(CLI_PUSH(app, *settings, (graft_pair){"disable_passes", "fuse_separable"}));
    GRAFT_TRY(CLI_PUSH(app, *settings, (graft_pair){0}));
    calibration c = {.cx = app->cx};
    cli_session s;
    if (cli_open(app, path, settings->at, &s) == GRAFT_OK) run_samples(&c, &s, folder);
    cli_close(&s);
    const char *ranges = ranges_text(app, &c);
    graft_arena_free(&c.arena);
    settings->len = given;
    GRAFT_TRY(app->cx->status);
    GRAFT_TRY(CLI_PUSH(app, *settings, (graft_pair){"precision", "int8"}));
    return CLI_PUSH(app, *settings, (graft_pair){"ranges", ranges});
}
