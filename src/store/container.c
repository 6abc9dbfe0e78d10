#include "store/container.h"
#include "base/os/file.h"
#include "base/os/new_file.h"
#include "base/table.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structs below are the file's bytes");

#define PAGE ((size_t)4096)
#define HUGE_PAGE ((size_t)2 << 20)
#define BITE ((size_t)8 << 20) /* of a section, written between two reports of progress */

/* As in PNG's, the high bit and the line ending expose a transfer in text mode. */
static const char magic[8] = "\x89GRAFT\r\n";

typedef struct header {
    char magic[8];
    uint32_t version, count;
    uint64_t file_size;
    uint64_t checksum; /* of the table */
} header;

typedef struct row {
    uint64_t kind, offset, size, checksum;
} row;

bool graft_is_compiled(const void *bytes, size_t size) {
    return size >= 6 && memcmp(bytes, magic, 6) == 0;
}

static bool holds_weights(uint32_t kind) {
    return kind != GRAFT_SECTION_OPTIONS && kind != GRAFT_SECTION_DATA_NAMES &&
           kind != GRAFT_SECTION_PLUGINS && kind != GRAFT_SECTION_TAG &&
           kind != GRAFT_SECTION_GRAPH;
}

static graft_status verify_section(graft_ctx *cx, const graft_container *c, size_t index) {
    const graft_section *s = &c->sections[index];
    GRAFT_REQUIRE(cx, graft_hash(s->data, s->size, 0) == s->checksum,
                  "the compiled model is damaged: section %zu does not match its checksum", index);
    return GRAFT_OK;
}

static graft_status read_header(graft_ctx *cx, const char *bytes, size_t size, header *h) {
    GRAFT_REQUIRE(cx, size >= sizeof *h, "the compiled model is truncated: it has only %zu bytes",
                  size);
    memcpy(h, bytes, sizeof *h);
    GRAFT_REQUIRE(cx, memcmp(h->magic, magic, sizeof magic) == 0,
                  "the compiled model is damaged: it was copied as text");
    if (h->version > GRAFT_FORMAT_VERSION)
        return graft_fail(cx, GRAFT_UNSUPPORTED,
                          "the compiled model has format version %u, but this graft reads only up "
                          "to %d; upgrade graft",
                          h->version, GRAFT_FORMAT_VERSION);
    GRAFT_REQUIRE(cx, h->file_size == size,
                  "the compiled model is %s: it has %zu bytes, and should have %llu",
                  size < h->file_size ? "truncated" : "damaged", size,
                  (unsigned long long)h->file_size);
    GRAFT_REQUIRE(cx,
                  h->version > 0 && h->count <= (size - sizeof *h) / sizeof(row) &&
                      graft_hash(bytes + sizeof *h, h->count * sizeof(row), 0) == h->checksum,
                  "the compiled model is damaged: its header does not match its section table");
    return GRAFT_OK;
}

graft_status graft_container_open(graft_ctx *cx, graft_arena *arena, const void *bytes, size_t size,
                                  graft_container *c) {
    header h;
    GRAFT_TRY(read_header(cx, bytes, size, &h));
    graft_section *sections = GRAFT_NEW(cx, arena, graft_section, h.count);
    if (!sections) return cx->status;
    *c = (graft_container){bytes, c->mapped, sections, h.count};
    size_t end = sizeof h + h.count * sizeof(row);
    for (size_t i = 0; i < h.count; i++) {
        row r;
        memcpy(&r, c->bytes + sizeof h + i * sizeof r, sizeof r);
        GRAFT_REQUIRE(cx,
                      r.kind <= UINT32_MAX && r.offset >= end && r.offset <= size &&
                          r.size <= size - r.offset,
                      "the compiled model is damaged: section %zu is out of place", i);
        sections[i] = (graft_section){(uint32_t)r.kind, c->bytes + r.offset, r.size, r.checksum};
        if (!holds_weights(sections[i].kind)) GRAFT_TRY(verify_section(cx, c, i));
        end = r.offset + r.size;
    }
    return GRAFT_OK;
}

const graft_section *graft_find_section(const graft_container *c, graft_section_kind kind) {
    for (size_t i = 0; i < c->count; i++)
        if (c->sections[i].kind == kind) return &c->sections[i];
    return NULL;
}

graft_status graft_container_verify(graft_ctx *cx, const graft_container *c,
                                    graft_section_kind last) {
    const char *end = c->bytes + sizeof(header) + c->count * sizeof(row);
    for (size_t i = 0; i < c->count && c->sections[i].kind <= last; i++) {
        const graft_section *s = &c->sections[i];
        for (; end < s->data; end++)
            GRAFT_REQUIRE(cx, !*end, "the compiled model is damaged before section %zu", i);
        GRAFT_TRY(verify_section(cx, c, i));
        if (c->mapped) graft_release_pages(s->data, s->size);
        end += s->size;
    }
    return GRAFT_OK;
}

/* ---- Writing ---- */

static size_t draft_size(const graft_draft *draft) {
    size_t size = 0;
    for (size_t i = 0; i < draft->count; i++)
        size = graft_round_up(size, GRAFT_ALIGN) + draft->pieces[i].len;
    return size;
}

static graft_status write_section(graft_ctx *cx, graft_new_file *file, const graft_draft *draft,
                                  row *r, size_t file_size) {
    static const char zeros[GRAFT_ALIGN];
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    size_t at = r->offset;
    for (const graft_string *piece = draft->pieces; piece < draft->pieces + draft->count; piece++) {
        XXH3_64bits_update(&state, zeros, -at % GRAFT_ALIGN);
        at = graft_round_up(at, GRAFT_ALIGN);
        for (size_t done = 0, size; done < piece->len; done += size, at += size) {
            size = GRAFT_MIN(piece->len - done, BITE);
            XXH3_64bits_update(&state, piece->data + done, size);
            GRAFT_TRY(graft_new_file_write(cx, file, piece->data + done, size, at));
            if (cx->options->progress)
                cx->options->progress(cx->options->progress_user, "write", at, file_size);
        }
    }
    r->checksum = XXH3_64bits_digest(&state);
    return GRAFT_OK;
}

static graft_status write_all(graft_ctx *cx, graft_new_file *file, const graft_draft *drafts,
                              size_t count) {
    row *table = GRAFT_NEW(cx, &cx->scratch, row, count);
    if (!table) return cx->status;
    header h = {.version = GRAFT_FORMAT_VERSION,
                .count = (uint32_t)count,
                .file_size = sizeof h + count * sizeof(row)};
    for (size_t i = 0; i < count; i++) {
        size_t size = draft_size(&drafts[i]), alignment = GRAFT_ALIGN;
        if (drafts[i].kind == GRAFT_SECTION_WEIGHTS)
            alignment = size >= 8 * HUGE_PAGE ? HUGE_PAGE : PAGE;
        table[i] = (row){drafts[i].kind, graft_round_up(h.file_size, alignment), size, 0};
        h.file_size = table[i].offset + size;
    }
    for (size_t i = 0; i < count; i++)
        GRAFT_TRY(write_section(cx, file, &drafts[i], &table[i], h.file_size));
    memcpy(h.magic, magic, sizeof magic);
    h.checksum = graft_hash(table, count * sizeof(row), 0);
    GRAFT_TRY(graft_new_file_write(cx, file, &h, sizeof h, 0));
    GRAFT_TRY(graft_new_file_write(cx, file, table, count * sizeof(row), sizeof h));
    return graft_new_file_commit(cx, file, h.file_size);
}

graft_status graft_container_write(graft_ctx *cx, const char *path, const graft_draft *drafts,
                                   size_t count) {
    graft_new_file file;
    if (graft_new_file_open(cx, path, &file) == GRAFT_OK) write_all(cx, &file, drafts, count);
    graft_new_file_close(&file);
    return cx->status;
}
