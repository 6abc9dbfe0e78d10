#include "base/os/program.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/windows/system.h"
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <psapi.h>
#include <shellapi.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_TEXT = 32768 }; /* of a path or a variable, with its zero */

static UINT callers_code_page;
static void restore_console(void) {
    fflush(NULL);
    SetConsoleOutputCP(callers_code_page);
}

static void set_up_streams(void) {
    for (int fd = 0; fd < 3; fd++) _setmode(fd, _O_BINARY);
    callers_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8)) atexit(restore_console);
    DWORD mode;
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    if (GetConsoleMode(console, &mode))
        SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

bool graft_program_start(int *argc, char ***argv) {
    set_up_streams();
    wchar_t **words = CommandLineToArgvW(GetCommandLineW(), argc);
    bool whole = words && (*argv = calloc((size_t)*argc + 1, sizeof **argv));
    for (int i = 0; whole && i < *argc; i++) whole = ((*argv)[i] = graft_narrow_text(words[i]));
    LocalFree(words);
    return whole;
}

static wchar_t *text_buffer(graft_ctx *cx) {
    return GRAFT_NEW(cx, &cx->scratch, wchar_t, LONGEST_TEXT);
}

char *graft_program_path(graft_ctx *cx) {
    wchar_t *path = text_buffer(cx);
    if (!path || !GetModuleFileNameW(NULL, path, LONGEST_TEXT)) return NULL;
    return graft_real_path(cx, graft_scratch_text(cx, path));
}

size_t graft_peak_memory(void) {
    PROCESS_MEMORY_COUNTERS counters;
    bool known = GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    return known ? counters.PeakWorkingSetSize : 0;
}

bool graft_is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode((HANDLE)_get_osfhandle(_fileno(stream)), &mode);
}

void graft_survive_size_limit(void) {} /* Windows has no such limit */

/* A program splits its own command line. Backslashes are special only before a quote. */
static wchar_t *quote(const char *word) {
    if (*word && !strpbrk(word, " \t\"&|<>^")) return graft_wide_text(word);
    char *text = malloc(2 * strlen(word) + sizeof "\"\""), *end = text;
    if (!text) return NULL;
    *end++ = '"';
    for (; *word; word++) {
        char next = word[strspn(word, "\\")];
        if (next == '"' || !next) *end++ = '\\';
        *end++ = *word;
    }
    strcpy(end, "\"");
    wchar_t *wide = graft_wide_text(text);
    free(text);
    return wide;
}

static int spawn(char *const words[], int *exit_status) {
    size_t count = 0, done = 0;
    while (words[count]) count++;
    wchar_t **quoted = calloc(count + 1, sizeof *quoted), *program = graft_wide_text(words[0]);
    while (quoted && done < count && (quoted[done] = quote(words[done]))) done++;
    intptr_t child = program && done == count
                         ? _wspawnvp(_P_NOWAIT, program, (const wchar_t *const *)quoted)
                         : -1;
    int error = child != -1 && _cwait(exit_status, child, 0) != -1 ? 0 : errno;
    while (done) free(quoted[--done]);
    free(quoted);
    free(program);
    return error;
}

int graft_run_filter(char *const words[], FILE *in, FILE *out) {
    int own[] = {_dup(0), _dup(1)}, given[] = {_fileno(in), _fileno(out)}, exit_status;
    for (int fd = 0; fd < 2; fd++) _dup2(given[fd], fd);
    int error = spawn(words, &exit_status);
    for (int fd = 0; fd < 2; fd++) _dup2(own[fd], fd), _close(own[fd]);
    return error ? error : exit_status ? -1 : 0;
}

/* Ctrl-C reaches the child by itself, and it decides. */
static BOOL WINAPI keep_waiting(DWORD event) { return event <= CTRL_BREAK_EVENT; }

int graft_run_program(char *const words[], int *exit_status) {
    SetConsoleCtrlHandler(keep_waiting, TRUE);
    return spawn(words, exit_status);
}

const char *graft_get_variable(graft_ctx *cx, const char *name) {
    wchar_t *wide = graft_wide_text(name);
    const wchar_t *value = wide ? _wgetenv(wide) : NULL;
    free(wide);
    return value ? graft_scratch_text(cx, value) : NULL;
}

void graft_set_variable(const char *name, const char *value) {
    wchar_t *wide_name = graft_wide_text(name), *wide_value = graft_wide_text(value);
    if (wide_name && wide_value) _wputenv_s(wide_name, wide_value);
    free(wide_name);
    free(wide_value);
}

/* A child inherits the DLL folder, which it searches after its own and before System32, where
 * Windows keeps an onnxruntime.dll. graft.dll is beside the command. */
bool graft_offer_stand_in(graft_ctx *cx, const char *folder) {
    const char *library = graft_arena_printf(cx, &cx->scratch, "%s/onnxruntime.dll", folder);
    const char *real = graft_real_folder(cx, library);
    const char *home = graft_real_folder(cx, graft_program_path(cx));
    if (!real || !home || graft_file_size(library) < 0) return false;
    graft_prepend_path(cx, "PATH", home);
    graft_prepend_path(cx, "PATH", real);
    wchar_t *wide = graft_wide_path(real);
    if (wide) SetDllDirectoryW(wide);
    free(wide);
    return true;
}

const char *graft_make_temporary_folder(graft_ctx *cx) {
    uint64_t name;
    wchar_t *wide = text_buffer(cx);
    if (!wide || graft_random_seed(cx, &name) != GRAFT_OK) return NULL;
    GetTempPathW(LONGEST_TEXT, wide);
    const char *base = graft_scratch_text(cx, wide);
    const char *folder =
        graft_arena_printf(cx, &cx->scratch, "%sgraft-%llx", base ? base : "", name);
    if (!folder || graft_make_folder(folder)) return folder;
    graft_fail(cx, GRAFT_IO, "%s: %s", folder, strerror(errno));
    return NULL;
}
