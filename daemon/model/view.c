#include "daemon/model/view.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A rate is still computed if late samplers leave out at most this fraction of one CPU's time. */
constexpr uint64_t LATE_TOLERANCE_DIVISOR = 20;

static void select_named(struct view *view, const struct schema *schema, const char *name)
{
	const char *cause = diagnostics_find(&schema->unavailable, name);
	int column = schema_find_column(schema, name), metric = schema_find_metric(schema, name);

	if (column >= 0)
		*APPEND(view->columns, view->column_count) = (size_t)column;
	if (metric >= 0)
		*APPEND(view->metrics, view->metric_count) = (size_t)metric;
	if (cause || (column < 0 && metric < 0))
		diagnostics_add(&view->unavailable, name,
				cause ?: "it was not being counted in this window");
}

static void select_persistent(struct view *view, const struct schema *schema)
{
	diagnostics_copy(&view->unavailable, &(schema->persistent ?: schema)->unavailable);
	/* After a reload, an earlier column of a merged table may repeat a name. */
	for (size_t i = 0; i < schema->column_count; i++)
		if (!schema->columns[i].is_temporary &&
		    (view->table->columns[i].duration_ns == view->table->duration_ns ||
		     schema_find_column(schema, schema->columns[i].name) == (int)i))
			*APPEND(view->columns, view->column_count) = i;
	for (size_t i = 0; i < schema->metric_count; i++)
		if (!schema->metrics[i].is_temporary)
			*APPEND(view->metrics, view->metric_count) = i;
}

void view_init(struct view *view, const struct window *window, const struct table *table,
	       const struct event_list *names)
{
	*view = (struct view){ .window = window, .table = table };
	if (!table)
		return;
	view->counts = xcalloc(table->schema->column_count, sizeof(struct perf_count));
	for (size_t i = 0; i < names->count; i++)
		select_named(view, table->schema, names->specs[i].name);
	if (!names->count)
		select_persistent(view, table->schema);
}

void view_clear(struct view *view)
{
	diagnostics_clear(&view->unavailable);
	free(view->columns);
	free(view->metrics);
	free(view->counts);
}

/* Calls `add` with the index of each row of the table that belongs to the group. */
static void visit_rows(const struct window *window, const struct table *table,
		       const struct domain_group *group,
		       void (*add)(void *context, const struct table *table, size_t row),
		       void *context)
{
	if (window->is_per_cpu)
		IDSET_FOREACH(cpu, &group->cpus)
			add(context, table, window->domains->rows[true].index_of_cpu[cpu]);
	for (size_t row = 0; !window->is_per_cpu && row < table->row_count; row++) {
		struct domain domain = table->rows[row].domain;

		if ((group->domain.node == DOMAIN_ANY || group->domain.node == domain.node) &&
		    (group->domain.socket == DOMAIN_ANY || group->domain.socket == domain.socket))
			add(context, table, row);
	}
}

static void add_counts(void *context, const struct table *table, size_t row)
{
	struct view *view = context;
	uint64_t window_ns = view->window->duration_ns, row_ns = table->rows[row].duration_ns;

	for (size_t i = 0; i < table->schema->column_count; i++) {
		const struct perf_count *count = table_get(table, row, i);
		uint64_t present_ns = MIN(row_ns, table->columns[i].duration_ns);
		uint64_t expected_ns = perf_count_get_expected_ns(count);
		struct perf_count *sum = &view->counts[i];

		perf_count_add(sum, count);
		sum->gaps |= count->late_ns ? REASON_BIT(REASON_LATE) : 0;
		if (present_ns == window_ns || (!expected_ns && !perf_count_is_measured(count)))
			continue;
		/* The row's first CPU came online, or the event was added or removed. */
		sum->gaps |= REASON_BIT(row_ns < table->duration_ns ? REASON_OFFLINE
								    : REASON_NOT_SCHEDULED);
		sum->unobserved_ns += (unsigned __int128)expected_ns * (window_ns - present_ns) /
				      MAX(present_ns, 1);
		sum->is_interrupted = true;
	}
}

void view_load_group(struct view *view, const struct domain_group *group)
{
	if (!view->table)
		return;
	memset(view->counts, 0, view->table->schema->column_count * sizeof(struct perf_count));
	visit_rows(view->window, view->table, group, add_counts, view);
}

/* The count over exactly the window's duration, for a rate. */
static double normalize_count(const struct perf_count *count, uint64_t duration_ns)
{
	double value =
		(double)count->value + ldexp((double)(int64_t)count->skew, -SKEW_FRACTION_BITS);

	if (count->is_interrupted || count->late_ns > duration_ns / LATE_TOLERANCE_DIVISOR)
		return NAN;
	if (count->late_ns && count->enabled_ns)
		value *= (double)perf_count_get_expected_ns(count) / (double)count->enabled_ns;
	return value;
}

double view_get_metric(const struct view *view, const struct metric *metric)
{
	const struct formula *formula = metric->formula;
	const struct table *table = view->table;
	uint64_t duration_ns = view->window->duration_ns;
	AUTO_FREE double *inputs = xcalloc(formula->input_count, sizeof(*inputs));

	for (size_t i = 0; i < formula->input_count; i++) {
		int column = metric->columns[i], first = metric->columns[0];

		if (column < 0 || !perf_count_is_measured(&view->counts[column]) ||
		    view->counts[column].fingerprint != view->counts[first].fingerprint ||
		    table->columns[column].fingerprint != table->columns[first].fingerprint)
			return NAN;
		inputs[i] = formula->uses_seconds
				    ? normalize_count(&view->counts[column], duration_ns)
				    : (double)view->counts[column].value;
		inputs[i] *= table->schema->columns[column].scale;
	}
	return formula_evaluate(formula, inputs, (double)duration_ns / NS_PER_SEC);
}

static void add_ticks(void *context, const struct table *table, size_t row)
{
	for (size_t i = 0; i < 2; i++)
		((uint64_t *)context)[i] +=
			((const struct counter *)table_get(table, row, i))->delta;
}

double view_get_utilization(const struct window *window, const struct domain_group *group)
{
	uint64_t ticks[2] = {};

	visit_rows(window, window_find_table(window, SOURCE_CPU_TIME, MACHINE_ID), group, add_ticks,
		   ticks);
	return ticks[1] ? round((double)ticks[0] / (double)ticks[1] * 1e4) / 1e4 : NAN;
}
