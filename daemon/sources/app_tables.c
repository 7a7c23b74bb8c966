#include "daemon/sources/app_tables.h"

/* A measure is a counter of samples and their sum, which its histogram follows, if it has one. */
static void add_columns(struct schema *schema, const struct series *series, double ns_per_tick)
{
	struct series_descriptor column = {
		.id = series_get_app_id(series->kind, series->name, series->event),
		.name = (char *)series->name,
		.scale = series->kind == SEGMENT_SUM && !series->event[0] ? ns_per_tick : 1,
		.type = series->kind == SEGMENT_GAUGE ? SERIES_GAUGE : SERIES_COUNTER,
		.scope = series->nodes ? SCOPE_NODE : SCOPE_SYSTEM,
		.extra_elements = series->kind == SEGMENT_SUM,
		.kind = series->kind,
		.event = series->event[0] ? (char *)series->event : nullptr,
		.share_of = series->share_of[0] ? (char *)series->share_of : nullptr,
	};

	schema_add_column(schema, &column);
	if (!series->buckets)
		return;
	column.kind = SEGMENT_HISTOGRAM;
	column.id = series_get_app_id(column.kind, series->name, series->event);
	column.scope = SCOPE_SYSTEM;
	column.extra_elements = SEGMENT_BUCKETS - 1;
	schema_add_column(schema, &column);
}

static struct schema *new_schema(const struct app_reading *reading, const struct app *app,
				 double ns_per_tick)
{
	struct app running = *app;
	struct entity entity = { ENTITY_APPLICATION, app->incarnation, (char *)app->name,
				 .is_gone = app->exited };

	running.exited = false;
	entity.application =
		(struct application){ app->pid, app->uid, app->is_pid_verified,
				      app->exited && app_reading_find(reading, &running),
				      app->dropped };
	struct schema *schema = schema_new(SOURCE_APPLICATION, &entity);
	for (size_t i = 0; i < app->series_count; i++)
		add_columns(schema, &app->series[i], ns_per_tick);
	return schema_finish(schema);
}

static struct counter make_counter(const uint64_t *before, uint64_t after, uint64_t duration_ns)
{
	if (!before || after < *before)
		return (struct counter){ .total = after, .has_total = true };
	return (struct counter){ after - *before, after, duration_ns, true };
}

static void set_cell(struct table *table, size_t row, size_t column,
		     const struct segment_cell *before, struct segment_cell after)
{
	struct counter *counters = table_get(table, row, column);

	counters[0] =
		make_counter(before ? &before->count : nullptr, after.count, table->duration_ns);
	if (table->schema->columns[column].extra_elements)
		counters[1] = make_counter(before ? &before->sum : nullptr, after.sum,
					   table->duration_ns);
}

static void fill_table(const struct window *window, struct table *table, const struct app *old_app,
		       const struct app *app, bool has_same_nodes)
{
	size_t system_row = table->row_count - 1;

	for (size_t i = 0, column = 0; i < app->series_count; i++, column++) {
		const struct series *series = &app->series[i],
				    *old = app_find_series(old_app, series);
		int64_t level = (int64_t)series->total.count;

		if (series->kind == SEGMENT_GAUGE)
			*(struct gauge *)table_get(table, system_row, column) =
				(struct gauge){ level, level, level, window->end_ns };
		else
			set_cell(table, system_row, column, old ? &old->total : nullptr,
				 series->total);
		for (size_t row = 0; series->nodes && row < system_row; row++)
			set_cell(table, row, column,
				 old && old->nodes && has_same_nodes ? &old->nodes[row] : nullptr,
				 series->nodes[row]);
		if (!series->buckets)
			continue;
		struct counter *buckets = table_get(table, system_row, ++column);
		for (size_t j = 0; j < SEGMENT_BUCKETS; j++)
			buckets[j] = make_counter(old && old->buckets ? &old->buckets[j] : nullptr,
						  series->buckets[j], table->duration_ns);
	}
}

void app_tables_add(struct window *window, const struct app_reading *before,
		    const struct app_reading *after, double ns_per_tick)
{
	AUTO(domain_list_clear) struct domain_list rows = {};

	IDSET_FOREACH(node, &after->nodes)
		domain_list_add(&rows, NODE_DOMAIN(node));
	domain_list_add(&rows, SYSTEM_DOMAIN);
	ARRAY_FOREACH(app, after->apps, after->app_count) {
		const struct app *old = app_reading_find(before, app);
		struct schema *schema = new_schema(after, app, ns_per_tick);

		if (old && old->incarnation != app->incarnation)
			old = nullptr;
		fill_table(window,
			   window_add_table(window, schema, &rows,
					    old ? after->time - before->time : 0),
			   old, app, old && idset_equal(&before->nodes, &after->nodes));
		schema_unref(schema);
	}
	ARRAY_FOREACH(user, after->skipped, after->skipped_count) {
		AUTO_FREE char *name = xasprintf("user %u", user->uid);

		diagnostics_add(&window->skipped, name, user->cause);
	}
}
