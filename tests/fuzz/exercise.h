/* Opening and running a model of unknown quality, within limits that keep each try short. */
#ifndef GRAFT_FUZZ_EXERCISE_H
#define GRAFT_FUZZ_EXERCISE_H

#include "api/model.h"
#include "tree.h"

/* The one env, with the text plugin. */
graft_env *fuzz_env(void);

/* Sets its options as the seed's settings say: instruction set, threads, precision and so on. */
graft_env *fuzz_configure(const fuzz_field *seed, bool optimize);

/* Sets the inputs, like the seed's, with `growth` added to the first open dimension of each. */
void fuzz_feed(fuzz *f, const graft_model *model, graft_runner *runner, const fuzz_field *seed,
               int64_t growth);

/* Runs it on inputs like the seed's, then on other sizes, and reads every byte of the results. */
void fuzz_exercise(fuzz *f, graft_model *model, const fuzz_field *seed);

/* Aborts if a call has failed without a message. Gives whether it succeeded. */
bool fuzz_succeeded(graft_status status, const graft_error *error);

#endif
