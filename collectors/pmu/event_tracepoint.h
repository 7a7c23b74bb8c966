/* The kernel's tracepoints, whose ids are in tracefs. */
#pragma once

#include "collectors/pmu/event_terms.h"

/*
 * `subsystem` must pass event_check_name(). Returns -ENOENT for a name that tracefs does not have,
 * and -EOPNOTSUPP, with the fix, if tracefs is unreadable.
 */
int tracepoint_encode(const struct event_encoder *encoder, const char *subsystem, const char *name);
void tracepoint_visit_names(const struct sysroot *root, event_visitor *visit, void *context);
