#include "base/os/file.h"
#include "base/os/windows/system.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A file or a folder, to ask about. */
static HANDLE look_at(const char *path, DWORD flags) {
    return graft_open_handle(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
}

static bool describe(const char *path, DWORD flags, BY_HANDLE_FILE_INFORMATION *info) {
    HANDLE handle = look_at(path, flags);
    if (handle == INVALID_HANDLE_VALUE) return false;
    bool known = graft_checked(GetFileInformationByHandle(handle, info));
    CloseHandle(handle);
    return known;
}

/* Takes off the prefix that lifts the limit on length, and turns the slashes. */
static char *plain_path(graft_ctx *cx, const wchar_t *wide) {
    char *path = graft_scratch_text(cx, wide);
    if (!path) return NULL;
    for (char *c = path; (c = strchr(c, '\\'));) *c = '/';
    if (strncmp(path, "//?/UNC/", 8) == 0) return memcpy(path + 6, "/", 1);
    return strncmp(path, "//?/", 4) == 0 ? path + 4 : path;
}

char *graft_real_path(graft_ctx *cx, const char *path) {
    HANDLE handle = path ? look_at(path, 0) : INVALID_HANDLE_VALUE;
    if (handle == INVALID_HANDLE_VALUE) return NULL;
    DWORD size = GetFinalPathNameByHandleW(handle, NULL, 0, 0);
    wchar_t *real = graft_checked(size) ? GRAFT_NEW(cx, &cx->scratch, wchar_t, size + 1) : NULL;
    if (real) GetFinalPathNameByHandleW(handle, real, size + 1, 0);
    CloseHandle(handle);
    return real ? plain_path(cx, real) : NULL;
}

char *graft_real_folder(graft_ctx *cx, const char *path) {
    wchar_t *wide = path ? graft_wide_path(path) : NULL;
    char *full = wide ? plain_path(cx, wide) : NULL, *slash = full ? strrchr(full, '/') : NULL;
    free(wide);
    if (slash) slash[1] = '\0';
    return graft_real_path(cx, full);
}

bool graft_same_file(const char *path, const char *target) {
    BY_HANDLE_FILE_INFORMATION x, y;
    return path && describe(path, 0, &x) && describe(target, FILE_FLAG_OPEN_REPARSE_POINT, &y) &&
           x.dwVolumeSerialNumber == y.dwVolumeSerialNumber &&
           x.nFileIndexHigh == y.nFileIndexHigh && x.nFileIndexLow == y.nFileIndexLow;
}

FILE *graft_open_stream(const char *path, const char *mode) {
    wchar_t *wide = graft_wide_path(path), *wide_mode = graft_wide_text(mode);
    FILE *file = wide && wide_mode ? _wfopen(wide, wide_mode) : NULL;
    free(wide_mode);
    free(wide);
    return file;
}

int64_t graft_file_size(const char *path) {
    BY_HANDLE_FILE_INFORMATION info;
    return describe(path, 0, &info) ? (int64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow : -1;
}

bool graft_make_folder(const char *path) {
    wchar_t *wide = graft_wide_path(path);
    bool made = wide && graft_checked(CreateDirectoryW(wide, NULL));
    free(wide);
    return made;
}

bool graft_remove(const char *path) {
    wchar_t *wide = graft_wide_path(path);
    bool removed = wide && graft_checked(DeleteFileW(wide) || RemoveDirectoryW(wide));
    free(wide);
    return removed;
}

static HANDLE find_first(const char *folder, WIN32_FIND_DATAW *entry) {
    char *all = malloc(strlen(folder) + sizeof "/*");
    wchar_t *pattern = all ? graft_wide_path(strcat(strcpy(all, folder), "/*")) : NULL;
    HANDLE search = pattern ? FindFirstFileW(pattern, entry) : INVALID_HANDLE_VALUE;
    if (pattern) graft_checked(search != INVALID_HANDLE_VALUE);
    free(pattern);
    free(all);
    return search;
}

bool graft_list_folder(const char *path, void (*visit)(void *arg, const char *name), void *arg) {
    WIN32_FIND_DATAW entry;
    HANDLE search = find_first(path, &entry);
    if (search == INVALID_HANDLE_VALUE) return false;
    bool whole = true;
    do {
        char *name = graft_narrow_text(entry.cFileName);
        if (name) visit(arg, name);
        whole = name != NULL;
        free(name);
    } while (whole && FindNextFileW(search, &entry));
    whole = whole && graft_checked(GetLastError() == ERROR_NO_MORE_FILES);
    FindClose(search);
    return whole;
}

static graft_status map_handle(graft_ctx *cx, HANDLE file, graft_mapping *mapping) {
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return graft_fail(cx, GRAFT_IO, "is not a regular file");
    if (!graft_checked(GetFileInformationByHandle(file, &info))) return graft_system_error(cx);
    if (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return graft_fail(cx, GRAFT_IO, "is a folder, not a file");
    size_t size = (size_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    if (size == 0) return GRAFT_OK;
    HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *data = section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, size) : NULL;
    if (graft_checked(data)) *mapping = (graft_mapping){data, size};
    if (section) CloseHandle(section);
    return data ? GRAFT_OK : graft_system_error(cx);
}

graft_status graft_map_file(graft_ctx *cx, const char *path, graft_mapping *mapping) {
    *mapping = (graft_mapping){0};
    HANDLE file = graft_open_handle(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (file == INVALID_HANDLE_VALUE) return graft_system_error(cx);
    graft_status status = map_handle(cx, file, mapping);
    CloseHandle(file);
    return status;
}

void graft_unmap(graft_mapping *mapping) {
    if (mapping->data) UnmapViewOfFile(mapping->data);
    *mapping = (graft_mapping){0};
}

/* Unlocking pages that are not locked takes them out of the working set. */
void graft_release_pages(const void *data, size_t size) {
    if (size) VirtualUnlock((void *)data, size);
}
