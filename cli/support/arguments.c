/* Reading a command's arguments by its tables of options. */
#include "support/command.h"
#include "support/text.h"
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 256 }; /* getopt's codes for long options start past every letter */

static const cli_option help_option = {"help", NULL, "print this help", .letter = 'h'};

/* The index-th option of a command, with --help last; NULL past that. */
static const cli_option *option_at(const cli_command *command, size_t index) {
    for (const cli_option *const *table = command->options; *table; table++)
        for (const cli_option *option = *table; option->name; option++)
            if (index-- == 0) return option;
    return index == 0 ? &help_option : NULL;
}

static const cli_option *option_by_code(const cli_command *command, int code) {
    if (code >= FIRST_CODE) return option_at(command, (size_t)code - FIRST_CODE);
    const cli_option *option;
    for (size_t i = 0; code && (option = option_at(command, i)); i++)
        if (option->letter == code) return option;
    return NULL;
}

static graft_status refuse_option(cli *app, const cli_command *command, const char *word) {
    const cli_option *option = option_by_code(command, optopt);
    if (option && option->value)
        return cli_misuse(app, "--%s needs a value: %s", option->name, option->value);
    if (option) return cli_misuse(app, "--%s takes no value", option->name);
    if (optopt) return cli_misuse(app, "unknown option '-%c'", optopt);
    cli_guess guess = {.typed = cli_format(app, "%.*s", (int)strcspn(word, "="), word)};
    for (size_t i = 0; (option = option_at(command, i)); i++)
        cli_consider(&guess, cli_format(app, "--%s", option->name));
    return cli_misuse(app, "unknown option '%s'%s", guess.typed, cli_suggestion(app, &guess));
}

static graft_status check_operands(cli *app, const cli_command *command) {
    const char *wanted = command->operands;
    int most = *wanted != '\0', least = most && *wanted != '[';
    if (app->n_operands < least) return cli_misuse(app, "%s needs %s", command->name, wanted);
    if (app->n_operands > most && !strstr(wanted, "..."))
        return cli_misuse(app, "unexpected argument '%s'", app->operands[most]);
    return GRAFT_OK;
}

graft_status cli_parse(cli *app, const cli_command *command, int argc, char **argv) {
    size_t count = 0;
    while (option_at(command, count)) count++;
    struct option *longs = CLI_NEW(app, struct option, count + 1);
    if (!longs) return GRAFT_NO_MEMORY;
    const char *letters = command->passes_options_on ? "+" : "";
    for (size_t i = 0; i < count; i++) {
        const cli_option *option = option_at(command, i);
        longs[i] = (struct option){option->name, option->value ? required_argument : no_argument,
                                   NULL, FIRST_CODE + (int)i};
        if (option->letter)
            letters = cli_format(app, "%s%c%s", letters, option->letter, option->value ? ":" : "");
    }

    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        const cli_option *option = option_by_code(command, code);
        if (!option) return refuse_option(app, command, argv[optind - 1]);
        GRAFT_TRY(CLI_PUSH(app, app->given, (cli_given){option, optarg ? optarg : ""}));
    }
    app->operands = argv + optind;
    app->n_operands = argc - optind;
    return cli_flag(app, "help") ? GRAFT_OK : check_operands(app, command);
}

void cli_print_help(const cli_command *command) {
    size_t column = 0;
    const cli_option *option;
    for (size_t i = 0; (option = option_at(command, i)); i++)
        column =
            GRAFT_MAX(column, strlen(option->name) + (option->value ? strlen(option->value) : 0));
    printf("Usage: graft %s %s%s[OPTIONS]\n\n%s.\n\nOptions:\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        printf(option->letter ? "  -%c, " : "      ", option->letter);
        printf("--%s %-*s  %s\n", option->name, (int)(column - strlen(option->name)),
               option->value ? option->value : "", option->help);
    }
    printf("\nExample:\n  %s\n", command->example);
}

graft_status cli_misuse(cli *app, const char *format, ...) {
    graft_error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    if (app->cx->status == GRAFT_OK) app->misused = true;
    return graft_fail(app->cx, GRAFT_INVALID, "%s", text.message);
}

const char *cli_nth_value(const cli *app, const char *name, size_t index) {
    for (size_t i = 0; i < app->given.len; i++)
        if (strcmp(app->given.at[i].option->name, name) == 0 && index-- == 0)
            return app->given.at[i].value;
    return NULL;
}

const char *cli_value(const cli *app, const char *name) {
    for (size_t i = app->given.len; i-- > 0;)
        if (strcmp(app->given.at[i].option->name, name) == 0) return app->given.at[i].value;
    return NULL;
}

bool cli_flag(const cli *app, const char *name) { return cli_value(app, name) != NULL; }

double cli_number(cli *app, const char *name, double fallback) {
    const char *text = cli_value(app, name);
    if (!text) return fallback;
    char *end;
    double number = strtod(text, &end);
    if (end != text && !*end && isfinite(number) && number >= 0) return number;
    cli_misuse(app, "--%s takes a number that is not negative, not '%s'", name, text);
    return fallback;
}

int64_t cli_count(cli *app, const char *name, int64_t fallback) {
    const char *text = cli_value(app, name);
    if (!text) return fallback;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && number >= 0) return number;
    cli_misuse(app, "--%s takes a whole number that is not negative, not '%s'", name, text);
    return fallback;
}

int cli_choice(cli *app, const char *name, const char *const *choices) {
    const char *text = cli_value(app, name), *list = "";
    if (!text) return 0;
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) return i;
        list = cli_join(app, list, choices[i + 1] ? ", " : " or ", choices[i]);
    }
    cli_misuse(app, "--%s takes %s, not '%s'", name, list, text);
    return 0;
}
