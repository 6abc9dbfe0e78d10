#include "base/os/windows/system.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static int errno_of(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return EBUSY;
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS: return EEXIST;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    default: return EIO;
    }
}

bool graft_checked(bool succeeded) {
    if (!succeeded) errno = errno_of(GetLastError());
    return succeeded;
}

graft_status graft_system_error(graft_ctx *cx) {
    return graft_fail(cx, errno == ENOMEM ? GRAFT_NO_MEMORY : GRAFT_IO, "%s", strerror(errno));
}

char *graft_narrow_text(const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = graft_checked(size) ? malloc((size_t)size) : NULL;
    if (narrow) WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

wchar_t *graft_wide_text(const char *text) {
    int len = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = graft_checked(len) ? calloc((size_t)len, sizeof *wide) : NULL;
    if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, len);
    return wide;
}

char *graft_scratch_text(graft_ctx *cx, const wchar_t *text) {
    char *narrow = graft_narrow_text(text);
    char *copy = narrow ? graft_arena_copy(cx, &cx->scratch, narrow, strlen(narrow)) : NULL;
    free(narrow);
    return copy;
}

/* A long path needs a prefix: C:\a becomes \\?\C:\a, and \\server\a becomes \\?\UNC\server\a. */
static void lift_length_limit(wchar_t *path) {
    enum { SHORT_PATH = MAX_PATH - 12 }; /* the limit for a folder */
    if (wcslen(path) < SHORT_PATH || wcsncmp(path, L"\\\\?\\", 4) == 0) return;
    bool remote = *path == L'\\';
    const wchar_t *prefix = remote ? L"\\\\?\\UNC" : L"\\\\?\\";
    wmemmove(path + wcslen(prefix), path + remote, wcslen(path + remote) + 1);
    wmemcpy(path, prefix, wcslen(prefix));
}

wchar_t *graft_wide_path(const char *path) {
    enum { LONGEST_PREFIX = 8 };
    wchar_t *given = graft_wide_text(path);
    if (!given) return NULL;
    DWORD size = GetFullPathNameW(given, 0, NULL, NULL);
    wchar_t *full = graft_checked(size) ? calloc(size + LONGEST_PREFIX, sizeof *full) : NULL;
    if (full) GetFullPathNameW(given, size, full, NULL);
    if (full) lift_length_limit(full);
    free(given);
    return full;
}

HANDLE graft_open_handle(const char *path, DWORD access, DWORD creation, DWORD flags) {
    wchar_t *wide = graft_wide_path(path);
    if (!wide) return INVALID_HANDLE_VALUE;
    HANDLE handle =
        CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                    creation, flags, NULL);
    graft_checked(handle != INVALID_HANDLE_VALUE);
    free(wide);
    return handle;
}
