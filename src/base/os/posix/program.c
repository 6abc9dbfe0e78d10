#include "base/os/program.h"
#include "base/ctx.h"
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS's headers lack it */

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows replaces them */
bool graft_program_start(int *argc, char ***argv) {
    (void)argc, (void)argv;
    return true;
}

bool graft_is_terminal(FILE *stream) { return isatty(fileno(stream)); }
void graft_survive_size_limit(void) { signal(SIGXFSZ, SIG_IGN); }

int graft_run_filter(char *const words[], FILE *in, FILE *out) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    pid_t child;
    int status, error = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) return error;
    return waitpid(child, &status, 0) == child && status == 0 ? 0 : -1;
}

static volatile sig_atomic_t running;

/* What a terminal sends reaches the child by itself. */
static void pass_on(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_code == SI_USER) kill(running, number);
}

int graft_run_program(char *const words[], int *exit_status) {
    enum { EXIT_SIGNALLED = 128 };
    pid_t child;
    int end, error = posix_spawnp(&child, words[0], NULL, NULL, words, environ);
    if (error) return error;
    running = child;
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < GRAFT_LEN(passed); i++) sigaction(passed[i], &action, NULL);
    if (waitpid(child, &end, 0) < 0) return errno;
    *exit_status = WIFEXITED(end) ? WEXITSTATUS(end) : EXIT_SIGNALLED + WTERMSIG(end);
    return 0;
}

const char *graft_get_variable(graft_ctx *cx, const char *name) {
    (void)cx;
    return getenv(name);
}

void graft_set_variable(const char *name, const char *value) { setenv(name, value, 1); }

/* The loader cuts its list at spaces and colons, and has no way to quote one. */
bool graft_offer_stand_in(graft_ctx *cx, const char *folder) {
    const char *redirect = graft_arena_printf(cx, &cx->scratch, "%s/libgraft_redirect.so", folder);
    if (!redirect || access(redirect, F_OK) != 0) return false;
    bool has_space = strchr(folder, ' ');
    if (has_space) graft_prepend_path(cx, "LD_LIBRARY_PATH", folder);
    graft_prepend_path(cx, "LD_PRELOAD", has_space ? "libgraft_redirect.so" : redirect);
    return true;
}

const char *graft_make_temporary_folder(graft_ctx *cx) {
    const char *base = getenv("TMPDIR");
    char *folder =
        graft_arena_printf(cx, &cx->scratch, "%s/graft-XXXXXX", base && *base ? base : "/tmp");
    if (!folder || mkdtemp(folder)) return folder;
    graft_fail(cx, GRAFT_IO, "%s: %s", folder, strerror(errno));
    return NULL;
}
