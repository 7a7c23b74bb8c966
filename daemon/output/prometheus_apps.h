/* The applications' counters and regions as Prometheus series. */
#pragma once

#include "daemon/model/window.h"
#include "daemon/output/prometheus_text.h"

/* Starts zeroed. */
struct app_cursor {
	size_t table;
	size_t column;
	size_t omitted_count;
};

/* Adds the next part of the window, and returns whether it was the last. */
bool prometheus_apps_step(struct exposition *exposition, const struct window *window,
			  struct app_cursor *cursor);
