/* What a program needs of the system, and the library does not. */
#ifndef GRAFT_BASE_OS_PROGRAM_H
#define GRAFT_BASE_OS_PROGRAM_H

#include <graft/plugin.h>
#include <stdio.h>

/* Comes first in main. Afterwards the arguments are UTF-8, and the standard streams carry bytes
 * unchanged. False if memory ran out. */
bool graft_program_start(int *argc, char ***argv);

/* The program's own file, as graft_real_path gives it. */
char *graft_program_path(graft_ctx *cx);

/* The most memory that has been resident since the program began; 0 if that is not known. */
size_t graft_peak_memory(void);

bool graft_is_terminal(FILE *stream);

/* Makes a write past the limit on file size fail, instead of ending the process. */
void graft_survive_size_limit(void);

/* Runs a program that is on PATH, with these as its standard input and output, until it ends. Gives
 * errno's code if it could not start, -1 if it failed, and else 0. The words hold no spaces. */
int graft_run_filter(char *const words[], FILE *in, FILE *out);

/* Runs one on this program's streams. Gives errno's code if it could not, and else 0 and its exit
 * status as a shell would. Signals that are sent to this process go on to it. */
int graft_run_program(char *const words[], int *exit_status);

/* The environment, which the programs that this one runs inherit. NULL if a variable is not set. */
const char *graft_get_variable(graft_ctx *cx, const char *name);
void graft_set_variable(const char *name, const char *value);

/* Puts a folder or a file first in a list such as PATH. */
void graft_prepend_path(graft_ctx *cx, const char *variable, const char *path);

/* Makes those programs load ONNX Runtime from the stand-in's folder. False if it is not there. */
bool graft_offer_stand_in(graft_ctx *cx, const char *folder);

/* A new folder among the user's temporary files; NULL on failure. */
const char *graft_make_temporary_folder(graft_ctx *cx);

#endif
