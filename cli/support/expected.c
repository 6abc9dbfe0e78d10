#include "support/expected.h"
#include "base/tensor.h"
#include "formats/json.h"
#include "support/files.h"
#include "support/text.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    graft_tensor tensor;
    const char *raw_path; /* raw bytes are read once their type and shape are known */
    const char *claimed;  /* the tensor that it has been compared with */
} entry;

static graft_status add(cli_expected *e, graft_table *table, const char *name, entry like) {
    cli *app = e->app;
    entry *copy = graft_arena_copy(app->cx, &app->arena, &like, sizeof like);
    if (!copy) return GRAFT_NO_MEMORY;
    e->count += !graft_table_get(table, name);
    return graft_table_put(app->cx, &app->arena, table, name, copy);
}

static void keep(void *user, const cli_sighting *sighting) {
    cli_expected *e = user;
    if (!sighting->key) return;
    const graft_tensor *copy = graft_tensor_clone(e->app->cx, &e->app->arena, &sighting->tensor);
    if (copy) add(e, &e->by_name, sighting->key, (entry){.tensor = *copy});
}

graft_status cli_expect_run(cli_session *s, cli_expected *expected) {
    *expected = (cli_expected){.app = s->app};
    return cli_watch(s, keep, expected);
}

/* Whoever saves tensors replaces the characters that a file's name cannot have, mostly with '_'. */
static const char *flatten(cli *app, const char *name, size_t len) {
    char *flat = graft_arena_copy(app->cx, &app->arena, name, len);
    for (size_t i = 0; flat && i < len; i++)
        if (!isalnum((uint8_t)flat[i])) flat[i] = '_';
    return flat ? flat + strspn(flat, "_") : "";
}

/* The tensor in a file called output_N, or NULL for any other file. */
static const char *output_name(const cli_session *s, const char *file, const json_t *names) {
    static const char prefix[] = "output_";
    if (strncmp(file, prefix, strlen(prefix)) != 0 || !isdigit((uint8_t)file[strlen(prefix)]))
        return NULL;
    char *end;
    size_t index = strtoull(file + strlen(prefix), &end, 10);
    if (end != strrchr(file, '.')) return NULL;
    const graft_info *output = graft_model_output(s->model, index);
    const char *name = names    ? json_string_value(json_array_get(names, index))
                       : output ? output->name
                                : NULL;
    return name ? cli_format(s->app, "%s", name) : NULL;
}

static graft_status add_file(const cli_session *s, cli_expected *e, const char *folder,
                             const char *file, const json_t *names) {
    cli *app = s->app;
    const char *path = cli_format(app, "%s/%s", folder, file), *name = output_name(s, file, names);
    cli_named value = {.name = ""};
    bool raw = cli_is_raw_file(file);
    if (!raw && !cli_has_extension(file, ".npy") && !cli_has_extension(file, ".pb"))
        return GRAFT_OK;
    if (!raw) GRAFT_TRY(cli_read_value(app, path, NULL, &value));
    entry like = {value.tensor, .raw_path = raw ? path : NULL};
    if (*value.name || name) return add(e, &e->by_name, *value.name ? value.name : name, like);
    return add(e, &e->by_file, flatten(app, file, (size_t)(strrchr(file, '.') - file)), like);
}

graft_status cli_expect_files(const cli_session *s, const char *path, cli_expected *expected) {
    cli *app = s->app;
    *expected = (cli_expected){.app = app};
    if (cli_has_extension(path, ".npz")) {
        cli_tensors members = {0};
        GRAFT_TRY(cli_read_archive(app, path, &members));
        for (size_t i = 0; i < members.len; i++)
            GRAFT_TRY(add(expected, &expected->by_name, members.at[i].name,
                          (entry){.tensor = members.at[i].tensor}));
        return GRAFT_OK;
    }
    cli_names files = {0};
    GRAFT_TRY(cli_list_folder(app, path, "*.*", &files));
    const char *list = cli_format(app, "%s/" CLI_NAMES_FILE, path);
    json_t *names = cli_exists(list) ? cli_read_json(app, list) : NULL;
    for (size_t i = 0; i < files.len && app->cx->status == GRAFT_OK; i++)
        add_file(s, expected, path, files.at[i], names);
    json_decref(names);
    return app->cx->status;
}

const graft_tensor *cli_find_expected(cli_expected *expected, const cli_sighting *sighting) {
    cli *app = expected->app;
    const char *name = sighting->key;
    if (!name) return NULL;
    entry *e = graft_table_get(&expected->by_name, name);
    if (!e && expected->by_file.len)
        e = graft_table_get(&expected->by_file, flatten(app, name, strlen(name)));
    if (!e) return NULL;
    if (e->claimed)
        graft_fail(app->cx, GRAFT_INVALID,
                   "one file's name fits both '%s' and '%s'; save the tensors in a .npz archive",
                   e->claimed, name);
    e->claimed = name;
    if (e->raw_path) {
        graft_info like = {name, .dtype = sighting->tensor.dtype, .shape = sighting->tensor.shape};
        cli_named value;
        if (cli_read_value(app, e->raw_path, &like, &value) == GRAFT_OK) e->tensor = value.tensor;
    }
    return app->cx->status == GRAFT_OK ? &e->tensor : NULL;
}
