/* What a command is, and what it is given. A command is one file and a row in commands.def.
 *
 * Commands report faults as the library does, through a context, and allocate from one arena that
 * lasts until the program ends. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "api/tools.h"

typedef struct cli_option {
    const char *name;
    const char *value; /* what --help calls its argument; NULL for a flag */
    const char *help;
    char letter;
    const char *setting; /* the library's option that it sets, if it is no more than that */
} cli_option;

typedef struct cli_given {
    const cli_option *option;
    const char *value;
} cli_given;

typedef struct cli {
    graft_ctx *cx;
    graft_arena arena;
    GRAFT_LIST(cli_given) given;
    char **operands;
    int n_operands;
    bool misused;      /* the recorded error is one of usage */
    bool check_failed; /* the command has printed a verdict that is bad */
    int exit_status;   /* unless 0, it stands whatever else happened */
} cli;

typedef struct cli_command {
    const char *name;
    const char *operands; /* "MODEL", "[MODEL]", "DIR..." or "" */
    const char *summary;
    const char *example;
    const cli_option *const *options; /* CLI_OPTIONS of tables that end with {0} */
    bool passes_options_on;           /* its own end at the first operand */
    graft_status (*run)(cli *app);
} cli_command;

#define CLI_OPTIONS(...) ((const cli_option *const[]){__VA_ARGS__, NULL})

#define CLI_NEW(app, type, count) GRAFT_NEW((app)->cx, &(app)->arena, type, count)
#define CLI_PUSH(app, list, ...) GRAFT_PUSH((app)->cx, &(app)->arena, list, __VA_ARGS__)

/* Fills `app` from the arguments that follow the command's name, which is argv[0]. */
graft_status cli_parse(cli *app, const cli_command *command, int argc, char **argv);
void cli_print_help(const cli_command *command);

/* Records a fault of usage, for which the exit status is 2. */
graft_status cli_misuse(cli *app, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The arguments of an option that may be repeated, in order; NULL past the last. */
const char *cli_nth_value(const cli *app, const char *name, size_t index);

/* The readers take the last one. Those that can fail record the fault and give the fallback. */
const char *cli_value(const cli *app, const char *name);
bool cli_flag(const cli *app, const char *name);
double cli_number(cli *app, const char *name, double fallback);  /* finite and not negative */
int64_t cli_count(cli *app, const char *name, int64_t fallback); /* whole and not negative */
/* The index among the NULL-terminated `choices`; 0 if the option is not given. */
int cli_choice(cli *app, const char *name, const char *const *choices);

#endif
