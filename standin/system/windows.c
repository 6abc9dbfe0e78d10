/* What the layer asks of Windows. */
#include "../layer.h"
#include <errno.h>
#include <process.h>
#include <windows.h>

OrtStatus *ort_path_text(const ORTCHAR_T *path, char **out) {
    int size = WideCharToMultiByte(CP_UTF8, 0, path, -1, NULL, 0, NULL, NULL);
    TRY(KEEP(*out, calloc((size_t)size + 1, 1)));
    WideCharToMultiByte(CP_UTF8, 0, path, -1, *out, size, NULL, NULL);
    return NULL;
}

OrtStatus *ort_read_options(char **out) {
    const wchar_t *list = _wgetenv(L"GRAFT_OPTIONS");
    return ort_path_text(list ? list : L"", out);
}

FILE *ort_open_mark(void) {
    const wchar_t *path = _wgetenv(L"GRAFT_EXEC_MARK");
    return path ? _wfopen(path, L"a") : NULL;
}

/* They lie beside graft.dll, and are linked to it. */
OrtStatus *ort_offer_plugins(graft_env *env) {
    enum { LONGEST_PATH = 32768 };
    wchar_t *path;
    TRY(KEEP(path, calloc(LONGEST_PATH, sizeof *path)));
    GetModuleFileNameW(GetModuleHandleW(L"graft.dll"), path, LONGEST_PATH);
    wchar_t *name = wcsrchr(path, L'\\');
    if (name) *name = L'\0';
    char *folder = NULL;
    graft_error error;
    OrtStatus *status = ort_path_text(path, &folder);
    if (!status) status = ort_adopt(graft_env_set(env, "bundled_plugins", folder, &error), &error);
    free(folder);
    free(path);
    return status;
}

/* The library is pinned, since the thread may still be in it after the client has let it go. */
OrtStatus *ort_spawn(void *(*function)(void *), void *argument) {
    HMODULE own;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const wchar_t *)&ort_allocator, &own);
    if (_beginthread((_beginthread_proc_type)(void (*)(void))function, 0, argument) != UINTPTR_MAX)
        return NULL;
    return ort_fail(ORT_FAIL, "a thread cannot be started: %s", strerror(errno));
}

void ort_pause(void) { Sleep(1); }
