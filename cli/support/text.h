/* Text for people. Results live in the command's arena. If memory runs out they are empty, with the
 * fault recorded, so they are never NULL. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "support/command.h"
#include <stdio.h>

const char *cli_format(cli *app, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* `list` with one more item. */
const char *cli_join(cli *app, const char *list, const char *separator, const char *item);
/* A name as an item of a list in one of the library's options. */
const char *cli_item(cli *app, const char *name);

bool cli_is_utf8(graft_string text);

/* Names come from models, as any bytes. The first makes one valid UTF-8, by writing \xNN where it
 * must; the second does so for control characters too, which a terminal would obey. */
const char *cli_utf8(cli *app, const char *name);
const char *cli_printable(cli *app, const char *name);

const char *cli_plural(cli *app, size_t count, const char *noun); /* "1 node", "2 nodes" */
const char *cli_bytes_text(cli *app, double bytes);               /* "97.5 MiB" */
const char *cli_amount_text(cli *app, double amount);             /* "25.6 M" */
const char *cli_type_text(cli *app, const graft_tensor *tensor);  /* "float32[1,?]" */
const char *cli_declared_text(cli *app, const graft_info *info);  /* "float32[batch,3]" */
/* "[0,2,1]": where the index-th element lies. */
const char *cli_position_text(cli *app, const graft_shape *shape, size_t index);
const char *cli_element_text(cli *app, const graft_tensor *tensor, size_t index);

bool cli_has_extension(const char *path, const char *extension); /* in either case */

/* Gives the message of the recorded error, and forgets the error. */
const char *cli_take_error(cli *app);

/* Something that the user should know, on stderr. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The search for the known word that was most likely meant. Set `typed`, then offer each word. */
typedef struct cli_guess {
    const char *typed, *best; /* `best` is NULL while no word is near */
    size_t distance;
} cli_guess;

void cli_consider(cli_guess *guess, const char *word);
const char *cli_suggestion(cli *app, const cli_guess *guess); /* "; did you mean 'x'?", or "" */

#endif
