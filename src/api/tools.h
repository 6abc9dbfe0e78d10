/* What the command and the tests may use beyond the public headers. Not installed. */
#ifndef GRAFT_API_TOOLS_H
#define GRAFT_API_TOOLS_H

#include "ir/registry.h"
#include "onnx/onnx.h"
#include "runtime/step.h"

const graft_registry *graft_env_registry(const graft_env *env);

/* Reports how far opening or compiling has come. */
void graft_env_on_progress(graft_env *env,
                           void (*callback)(void *user, const char *stage, size_t done,
                                            size_t total),
                           void *user);

/* Checks every byte of a compiled model, weights included. An ONNX model passes. */
graft_status graft_model_verify(const graft_model *model, graft_error *error);

const graft_onnx_model *graft_model_source(const graft_model *model);
const graft_options *graft_model_options(const graft_model *model); /* with the stored ones */
const graft_cpu *graft_model_cpu(const graft_model *model);
int graft_model_threads(const graft_model *model);

/* The graph that runs. With the option "optimize" at 0, that is the lowered graph. */
const graft_graph *graft_model_graph(const graft_model *model);

/* Goes through an ONNX file as opening it would, but past its faults, and reports each: missing
 * data files, nodes that cannot be lowered, and conflicts of type or shape. It fails only on a
 * fault that it cannot go past. */
graft_status graft_model_survey(graft_env *env, const char *path, graft_onnx_reporter reporter,
                                graft_error *error);

/* Reports later runs to `observer`, which is borrowed; NULL ends that. */
void graft_runner_observe(graft_runner *runner, const graft_observer *observer);

/* Prepares the first segment for the inputs that are set, and shows it to the observer, without
 * running it. */
graft_status graft_runner_prepare(graft_runner *runner, graft_error *error);

/* Loads all the bundled plugins, or those that a model needs, as opening it does. The env is not
 * changed: `*env` becomes a new one, which takes over the caller's hold on the old. */
graft_status graft_load_bundled(graft_ctx *cx, graft_env **env);
graft_status graft_load_bundled_for(graft_ctx *cx, graft_env **env, const graft_onnx_model *model);

#endif
