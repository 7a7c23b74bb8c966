#include "daemon/sources/kernel_source.h"

/* The kernel reports CPU time in ticks of 10 ms, and fewer than ten are too imprecise. */
constexpr uint64_t SHORTEST_CPU_TIME_NS = 100 * NS_PER_MS;

static struct schema *cpu_time_schema, *statistics_schema;

static void add_column(struct schema *schema, const char *name, enum series_type type,
		       enum scope scope)
{
	schema_add_column(schema,
			  &(struct series_descriptor){ hash_add_text(0, name), (char *)name,
						       .scale = 1, .type = type, .scope = scope });
}

static void build_schemas(void)
{
	cpu_time_schema = schema_new(SOURCE_CPU_TIME, &(struct entity){ .type = ENTITY_MACHINE });
	add_column(cpu_time_schema, "busy_ticks", SERIES_COUNTER, SCOPE_CPU);
	add_column(cpu_time_schema, "total_ticks", SERIES_COUNTER, SCOPE_CPU);
	schema_finish(cpu_time_schema);
	statistics_schema = schema_new(SOURCE_KERNEL, &(struct entity){ .type = ENTITY_MACHINE });
	ARRAY_FOREACH(statistic, kernel_statistics, kernel_statistic_count)
		add_column(statistics_schema, statistic->json_key,
			   statistic->type == KERNEL_GAUGE ? SERIES_GAUGE : SERIES_COUNTER,
			   statistic->lines[KERNEL_PROC_VMSTAT] ? SCOPE_SYSTEM : SCOPE_NODE);
	schema_finish(statistics_schema);
}

static void add_cpu_times(struct window *window, const struct kernel_reading *before,
			  const struct kernel_reading *after, uint64_t duration_ns)
{
	const struct table_rows *rows = &window->domains->rows[window->is_per_cpu];
	struct table *table = window_add_table(window, cpu_time_schema, &rows->list, duration_ns);

	IDSET_FOREACH(cpu, &window->domains->cpus) {
		struct counter *ticks = table_get(table, rows->index_of_cpu[cpu], 0);

		if (duration_ns < SHORTEST_CPU_TIME_NS ||
		    cpu >= MIN(before->cpu_limit, after->cpu_limit))
			break;
		struct cpu_time from = before->cpus[cpu], to = after->cpus[cpu];
		if (!from.total || to.total < from.total || to.busy < from.busy)
			continue;
		ticks[0].delta += MIN(to.busy - from.busy, to.total - from.total);
		ticks[1].delta += to.total - from.total;
	}
}

/*
 * Sets one data point to the sum over `count` nodes, if each has the statistic. Writing to
 * vm.numa_stat resets counters, so one that decreased has no delta.
 */
static void set_statistic(const struct window *window, struct table *table, size_t row,
			  size_t column, const struct kernel_values *const *before,
			  const struct kernel_values *after, size_t count)
{
	uint64_t total = 0, delta = 0;
	bool has_delta = true;

	for (size_t i = 0; i < count; i++) {
		uint64_t node_delta = 0;

		if (!(after[i].known_mask >> column & 1))
			return;
		total += after[i].values[column];
		has_delta &=
			before[i] && before[i]->known_mask >> column & 1 &&
			!ckd_sub(&node_delta, after[i].values[column], before[i]->values[column]);
		delta += node_delta;
	}
	if (kernel_statistics[column].type == KERNEL_GAUGE)
		*(struct gauge *)table_get(table, row, column) =
			(struct gauge){ total, total, total, window->end_ns };
	else
		*(struct counter *)table_get(table, row, column) =
			(struct counter){ has_delta ? delta : 0, total,
					  has_delta ? table->duration_ns : 0, true };
}

/* The extremes of the nodes' levels do not add up, so the system has a row of its own. */
static void add_statistics(struct window *window, const struct kernel_reading *before,
			   const struct kernel_reading *after, uint64_t duration_ns)
{
	size_t count = after->node_count;
	AUTO_FREE const struct kernel_values **old = xcalloc(count, sizeof(*old));
	const struct kernel_values *old_system = &before->system;
	AUTO(domain_list_clear) struct domain_list rows = {};

	for (size_t i = 0; i < count; i++) {
		domain_list_add(&rows, NODE_DOMAIN(after->nodes[i].node));
		for (size_t j = 0; j < before->node_count; j++)
			if (before->nodes[j].node == after->nodes[i].node)
				old[i] = &before->nodes[j];
	}
	domain_list_add(&rows, SYSTEM_DOMAIN);
	struct table *table = window_add_table(window, statistics_schema, &rows, duration_ns);
	for (size_t column = 0; column < kernel_statistic_count; column++) {
		if (statistics_schema->columns[column].scope == SCOPE_SYSTEM) {
			set_statistic(window, table, count, column, &old_system, &after->system, 1);
			continue;
		}
		for (size_t i = 0; i < count; i++)
			set_statistic(window, table, i, column, &old[i], &after->nodes[i], 1);
		set_statistic(window, table, count, column, old, after->nodes, count);
	}
}

void kernel_source_add_tables(struct window *window, const struct kernel_snapshot *before,
			      const struct kernel_snapshot *after)
{
	const struct kernel_reading *old = before ? &before->reading : &(struct kernel_reading){};
	uint64_t duration_ns = before ? after->time - before->time : 0;

	if (!statistics_schema)
		build_schemas();
	add_cpu_times(window, old, &after->reading, duration_ns);
	add_statistics(window, old, &after->reading, duration_ns);
}
