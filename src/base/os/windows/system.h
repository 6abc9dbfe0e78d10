/* What the files of this folder share. Windows takes text as UTF-16, and graft keeps it as UTF-8.
 */
#ifndef GRAFT_BASE_OS_WINDOWS_SYSTEM_H
#define GRAFT_BASE_OS_WINDOWS_SYSTEM_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/ctx.h"

/* The caller frees these three. They give NULL, with errno set, on failure. */
char *graft_narrow_text(const wchar_t *text);
wchar_t *graft_wide_text(const char *text);
wchar_t *graft_wide_path(const char *path); /* absolute, and of any length */

/* graft_narrow_text in scratch memory. */
char *graft_scratch_text(graft_ctx *cx, const wchar_t *text);

/* Gives `succeeded`, and if that is false sets errno from GetLastError. */
bool graft_checked(bool succeeded);

/* Fails with errno's text. */
graft_status graft_system_error(graft_ctx *cx);

/* CreateFile, which leaves others free to read, rename and delete. Sets errno when it fails. */
HANDLE graft_open_handle(const char *path, DWORD access, DWORD creation, DWORD flags);

#endif
