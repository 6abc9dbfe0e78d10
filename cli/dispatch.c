/* The graft command: finds the command that is asked for, and turns its end into an exit status. */
#include "dispatch.h"
#include "base/os/program.h"
#include "support/command.h"
#include "support/text.h"
#include <errno.h>
#include <string.h>

#define COMMAND(name) extern const cli_command cli_command_##name;
#include "commands/commands.def"
#undef COMMAND

static const cli_command *const commands[] = {
#define COMMAND(name) &cli_command_##name,
#include "commands/commands.def"
#undef COMMAND
};

enum { EXIT_DONE, EXIT_FAULT, EXIT_USAGE };

static void print_overview(FILE *out) {
    fputs("graft compiles ONNX models and runs them on the CPU.\n\n"
          "Usage: graft COMMAND [ARGUMENTS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < GRAFT_LEN(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'graft COMMAND --help' lists a command's options; 'graft --version' prints the "
          "version.\n'graft --isas' lists the variants of the kernels that run here.\n"
          "Exit status: 0 done, 1 a fault in the model or data or a failed check, "
          "2 wrong usage.\n",
          out);
}

static const cli_command *find_command(cli *app, const char *name) {
    cli_guess guess = {.typed = name};
    for (size_t i = 0; i < GRAFT_LEN(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) return commands[i];
        cli_consider(&guess, commands[i]->name);
    }
    if (cli_has_extension(name, ".onnx") || cli_has_extension(name, ".graft"))
        cli_misuse(app, "a command comes before the model, as in 'graft run %s'", name);
    else
        cli_misuse(app, "unknown command '%s'%s", name, cli_suggestion(app, &guess));
    return NULL;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* Returns the command that was meant, if one was. */
static const cli_command *dispatch(cli *app, int argc, char **argv) {
    bool help = asks_for_help(argv[0]);
    if (help && argc == 1) {
        print_overview(stdout);
        return NULL;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("graft %s\n", graft_version());
        return NULL;
    }
    if (strcmp(argv[0], "--isas") == 0) {
        graft_variants variants = graft_cpu_variants();
        for (size_t i = 0; i < variants.len; i++) puts(variants.at[i].text);
        return NULL;
    }
    const cli_command *command = find_command(app, argv[help]);
    if (!command || (!help && cli_parse(app, command, argc, argv) != GRAFT_OK)) return command;
    if (help || cli_flag(app, "help"))
        cli_print_help(command);
    else
        graft_first_error(app->cx, command->run(app));
    return command;
}

int graft_main(int argc, char **argv) {
    if (!graft_program_start(&argc, &argv)) return EXIT_FAULT;
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    graft_ctx cx = {.options = &graft_default_options};
    cli app = {.cx = &cx};
    const cli_command *command = dispatch(&app, argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        graft_fail(&cx, GRAFT_IO, "standard output: %s", strerror(errno));

    bool faulted = cx.status != GRAFT_OK;
    bool may_be_more = cx.status == GRAFT_UNSUPPORTED && strstr(cx.error.message, "no plugin for");
    if (faulted)
        fprintf(stderr, "graft: %s%s\n", cx.error.message,
                may_be_more ? "; 'graft check' lists all obstacles" : "");
    if (app.misused)
        fprintf(stderr, "See 'graft %s%s--help'.\n", command ? command->name : "",
                command ? " " : "");
    graft_arena_free(&app.arena);
    graft_ctx_release(&cx);
    if (app.exit_status) return app.exit_status;
    if (app.misused) return EXIT_USAGE;
    return faulted || app.check_failed ? EXIT_FAULT : EXIT_DONE;
}
