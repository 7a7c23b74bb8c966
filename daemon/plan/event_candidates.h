/* The first step of planning: lists the events and metrics that are requested or are defaults. */
#pragma once

#include "daemon/plan/plan.h"

[[nodiscard]] int event_candidates_collect(struct plan *plan, const struct plan_request *request,
					   struct error *error);
/* Fails, and suggests the nearest name, if `name` is neither an event nor a metric. */
[[nodiscard]] int event_candidates_check_name(const struct plan *plan, const struct sysroot *root,
					      const char *name, struct error *error);
