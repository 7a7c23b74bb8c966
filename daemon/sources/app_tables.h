/* Fills a window from readings of the applications: a table for each. */
#pragma once

#include "collectors/apps/app.h"
#include "daemon/model/window.h"

/* `before` may be nullptr. An application that it lacks has totals, but no deltas or duration. */
void app_tables_add(struct window *window, const struct app_reading *before,
		    const struct app_reading *after, double ns_per_tick);
