/* The last step of planning: selects the defaults that fit, and computes the placement. */
#pragma once

#include "daemon/plan/plan.h"

[[nodiscard]] int selection_place_events(struct plan *plan, const struct plan_request *request,
					 struct error *error);
