/* The columns of the samplers' totals under one plan, and what each CPU counts. */
#pragma once

#include "daemon/model/domain.h"
#include "daemon/plan/plan.h"

/* One event on one CPU. */
struct presence {
	/* The counters that should be counting it: one, one for each box, or none. */
	uint16_t counter_count;
	/* Why they are not, or why there are none. */
	reason_mask reasons;
};

/* Immutable once its groups have been opened. */
struct perf_layout {
	unsigned references;
	struct domain_map *domains;
	struct idset online;
	struct idset sampled;
	enum scaling scaling;
	/* One for each of the plan's entities. Their columns are consecutive in the totals. */
	struct layout_entity {
		struct schema *schema;
		size_t first_column;
	} *entities;
	size_t entity_count;
	size_t column_count;
	/* By column. It is equal in two layouts only if the totals carried over between them. */
	uint64_t *serials;
	uint64_t last_serial;
	struct presence *presence;
	/* The column of each included event of the plan. */
	size_t *event_columns;
};

/* The schemas are not finished yet. */
struct perf_layout *perf_layout_new(const struct plan *plan, const struct perf_layout *previous);
void perf_layout_unref(struct perf_layout *layout);
/* For each column, the one in `earlier` whose totals it continues, or -1. In new memory. */
int *perf_layout_map_columns(const struct perf_layout *layout, const struct perf_layout *earlier);
/* Whether `next` lacks a column that the history records. */
bool perf_layout_loses_columns(const struct perf_layout *layout, const struct perf_layout *next);

static inline struct presence *perf_layout_get_presence(const struct perf_layout *layout, int cpu)
{
	return layout->presence + (size_t)cpu * layout->column_count;
}
