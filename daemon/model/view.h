/* The perf counts and metrics of one entity, summed for one row of a reply at a time. */
#pragma once

#include "daemon/model/window.h"

struct view {
	const struct window *window;
	/* nullptr if the entity was not counted in the window. */
	const struct table *table;
	struct diagnostics unavailable;
	/* The selected ones, as indexes into the table's schema. */
	size_t *columns;
	size_t column_count;
	size_t *metrics;
	size_t metric_count;
	/* The sums of the group that was loaded last, for every column of the schema. */
	struct perf_count *counts;
};

/* Selects the events and metrics in `names`, or all persistent ones if that is empty. */
void view_init(struct view *view, const struct window *window, const struct table *table,
	       const struct event_list *names);
void view_clear(struct view *view);
void view_load_group(struct view *view, const struct domain_group *group);
/* For the loaded group. NAN if any number would be false. */
double view_get_metric(const struct view *view, const struct metric *metric);
/* The busy share of the group's CPU time, rounded to four decimals, or NAN. */
double view_get_utilization(const struct window *window, const struct domain_group *group);
