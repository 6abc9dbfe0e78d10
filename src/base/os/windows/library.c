#include "base/os/library.h"
#include "base/os/file.h"
#include "base/os/windows/system.h"
#include <stdlib.h>

static const char *cause(DWORD error) {
    return error == ERROR_MOD_NOT_FOUND    ? "a DLL that it needs is missing"
           : error == ERROR_PROC_NOT_FOUND ? "it calls a function that is missing, as one that was "
                                             "built for a newer graft may"
                                           : "it is not a DLL for this processor";
}

graft_status graft_library_open(graft_ctx *cx, const char *path, void **handle) {
    wchar_t *wide = graft_file_size(path) >= 0 ? graft_wide_path(path) : NULL;
    if (!wide) return graft_system_error(cx);
    DWORD mode;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* no dialogue */
    *handle = LoadLibraryExW(wide, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    DWORD error = GetLastError();
    SetThreadErrorMode(mode, NULL);
    free(wide);
    GRAFT_REQUIRE(cx, *handle, "it is not a shared library that can be loaded: %s (error %lu)",
                  cause(error), error);
    return GRAFT_OK;
}

void *graft_library_symbol(void *handle, const char *name) {
    return (void *)GetProcAddress(handle, name);
}

void graft_library_close(void *handle) { FreeLibrary(handle); }
