#include "base/os/new_file.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/windows/system.h"
#include <stdlib.h>

/* A doomed file is deleted when it is closed, even if the process is killed. */
static bool set_doomed(const graft_new_file *file, bool doomed) {
    FILE_DISPOSITION_INFO info = {doomed};
    return graft_checked(
        SetFileInformationByHandle((HANDLE)file->handle, FileDispositionInfo, &info, sizeof info));
}

static bool is_folder(const char *path) {
    wchar_t *wide = graft_wide_path(path);
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    free(wide);
    return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

graft_status graft_new_file_open(graft_ctx *cx, const char *path, graft_new_file *file) {
    *file = (graft_new_file){.handle = -1, .path = path};
    if (is_folder(path)) return graft_fail(cx, GRAFT_IO, "is a folder");
    file->temporary = graft_arena_printf(cx, &cx->scratch, "%s.%lx-%.0f.tmp", path,
                                         GetCurrentThreadId(), graft_now() * 1e9);
    GRAFT_TRY(cx->status);
    file->handle =
        (intptr_t)graft_open_handle(file->temporary, GENERIC_WRITE | DELETE, CREATE_NEW, 0);
    file->named = file->handle >= 0;
    return file->named && set_doomed(file, true) ? GRAFT_OK : graft_system_error(cx);
}

static bool seek(const graft_new_file *file, size_t offset) {
    LARGE_INTEGER place = {.QuadPart = (LONGLONG)offset};
    return graft_checked(SetFilePointerEx((HANDLE)file->handle, place, NULL, FILE_BEGIN));
}

graft_status graft_new_file_write(graft_ctx *cx, graft_new_file *file, const void *bytes,
                                  size_t size, size_t offset) {
    if (!seek(file, offset)) return graft_system_error(cx);
    DWORD written;
    for (size_t done = 0; done < size; done += written)
        if (!graft_checked(WriteFile((HANDLE)file->handle, (const char *)bytes + done,
                                     (DWORD)GRAFT_MIN(size - done, (size_t)1 << 30), &written,
                                     NULL)))
            return graft_system_error(cx);
    return GRAFT_OK;
}

static bool move(const char *from, const char *to) {
    wchar_t *source = graft_wide_path(from), *target = graft_wide_path(to);
    bool moved =
        source && target && graft_checked(MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING));
    free(source);
    free(target);
    return moved;
}

/* A file that a process has mapped cannot be replaced, but it can be moved aside. */
static bool replace(graft_ctx *cx, const graft_new_file *file) {
    if (move(file->temporary, file->path)) return true;
    const char *aside = graft_arena_printf(cx, &cx->scratch, "%s.old", file->temporary);
    if (!aside || graft_file_size(file->path) < 0 || !move(file->path, aside)) return false;
    if (!move(file->temporary, file->path)) return move(aside, file->path), false;
    HANDLE old = graft_open_handle(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
    if (old != INVALID_HANDLE_VALUE) CloseHandle(old);
    return true;
}

graft_status graft_new_file_commit(graft_ctx *cx, graft_new_file *file, size_t size) {
    HANDLE handle = (HANDLE)file->handle;
    if (!seek(file, size) || !graft_checked(SetEndOfFile(handle) && FlushFileBuffers(handle)) ||
        !set_doomed(file, false))
        return graft_system_error(cx);
    CloseHandle(handle);
    file->handle = -1;
    file->named = !replace(cx, file);
    return file->named ? graft_system_error(cx) : GRAFT_OK;
}

void graft_new_file_close(graft_new_file *file) {
    if (file->handle >= 0) CloseHandle((HANDLE)file->handle);
    if (file->named) graft_remove(file->temporary);
}
