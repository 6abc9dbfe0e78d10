#define _CRT_RAND_S
#include "base/os/process.h"
#include "base/os/windows/system.h"
#include <locale.h>
#include <stdlib.h>

double graft_now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

uint64_t graft_process_id(void) { return GetCurrentProcessId(); }

graft_status graft_random_seed(graft_ctx *cx, uint64_t *seed) {
    unsigned high, low;
    if (rand_s(&high) != 0 || rand_s(&low) != 0)
        return graft_fail(cx, GRAFT_IO, "the system gave no random seed");
    *seed = (uint64_t)high << 32 | low;
    return GRAFT_OK;
}

typedef struct saved_locale {
    int scope; /* the thread's own, or the process's */
    wchar_t name[];
} saved_locale;

void *graft_locale_enter(void) {
    const wchar_t *name = _wsetlocale(LC_NUMERIC, NULL);
    saved_locale *saved = malloc(sizeof *saved + (wcslen(name) + 1) * sizeof *name);
    if (!saved) return NULL;
    wcscpy(saved->name, name);
    saved->scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    _wsetlocale(LC_NUMERIC, L"C");
    return saved;
}

void graft_locale_leave(void *callers) {
    saved_locale *saved = callers;
    _wsetlocale(LC_NUMERIC, saved->name);
    _configthreadlocale(saved->scope);
    free(saved);
}
