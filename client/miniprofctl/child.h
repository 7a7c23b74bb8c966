/* Runs the user's command as a child process, forwarding signals and its exit status. */
#pragma once

#include "common/error.h"

/*
 * Waits for the command and returns its exit status as a shell does: 128 + N after signal N, 127 if
 * it was not found and 126 if exec failed otherwise; `has_run` is false in those two cases. Returns
 * a negative errno if no process was created. Termination and reload signals are forwarded. They
 * and SIGPIPE stay blocked on return, so that none can replace the command's status.
 */
[[nodiscard]] int child_run_command(char *const *argv, bool *has_run, struct error *error);
