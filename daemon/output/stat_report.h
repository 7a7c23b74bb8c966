/* A window as the JSON of a stat reply. */
#pragma once

#include "daemon/output/report.h"

struct stat_options {
	enum grouping by;
	uint64_t entity_id;
	visibility_mask visibility;
	/* Empty for all persistent events and metrics. */
	const struct event_list *names;
	/* It merges records, so levels also have a minimum and a maximum. */
	bool is_history;
	/* The requested range starts before the history does. */
	bool is_clipped;
};

struct report *stat_report_new(struct window *window, const struct stat_options *options);
