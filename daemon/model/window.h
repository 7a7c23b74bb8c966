/* A time range and the tables measured in it, which sources fill and outputs read. */
#pragma once

#include "common/duration.h"
#include "config/settings.h"
#include "daemon/model/table.h"

/* Immutable once shared. */
struct window {
	unsigned references;
	/* nullptr only while nothing has been merged into an empty window. */
	struct domain_map *domains;
	/* On the boot clock, which runs during suspend and is never set. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Added to those, it gives Unix time, modulo 2^64. */
	uint64_t unix_offset_ns;
	/* Excludes suspended_ns. */
	uint64_t duration_ns;
	uint64_t suspended_ns;
	enum scaling scaling;
	/* Tables measured on CPUs have a row for each CPU, instead of each node-socket pair. */
	bool is_per_cpu;
	struct idset offline_cpus;
	struct idset isolated_cpus;
	/* Why some entities have no table. */
	struct diagnostics skipped;

	struct table **tables;
	size_t table_count;
	/*
	 * Counts that were read late, each with its own time range and no duration. A merge adds
	 * those whose range it contains, which also removes their `late` gaps, and keeps the rest.
	 */
	struct window **late_deltas;
	size_t late_delta_count;
};

struct window *window_new(struct domain_map *domains);
void window_unref(struct window *window);
/* Adds a table of zeroed data points. Set the window's time range first. */
struct table *window_add_table(struct window *window, struct schema *schema,
			       const struct domain_list *rows, uint64_t duration_ns);
/* Extends `sum`, which may be empty, by the window that follows it. This is associative. */
void window_merge_tables(struct window *sum, const struct window *later);
/* nullptr if there is none. */
const struct table *window_find_table(const struct window *window, enum source source,
				      uint64_t entity_id);
/* Adds the CPUs that did not take part in the whole window for this reason. */
void window_get_missing_cpus(const struct window *window, enum reason reason, struct idset *cpus);

static inline uint64_t window_get_unix_ms(const struct window *window)
{
	return (window->end_ns + window->unix_offset_ns) / NS_PER_MS;
}
