#include "daemon/output/apps_report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

constexpr size_t COLUMNS_PER_STEP = 128;

struct apps_report {
	struct report base;
	char *pattern;
	bool is_by_node;
	bool has_histograms;
	size_t next_table;
};

/* One row of an application's table. */
struct app_row {
	const struct apps_report *report;
	struct reply *reply;
	const struct table *table;
	size_t index;
};

static const struct counter *get_counters(const struct app_row *row, size_t column)
{
	return table_get(row->table, row->index, column);
}

static void write_rounded(struct reply *reply, const char *key, double number)
{
	json_write_real(reply, key, round(number * 1e3) / 1e3);
}

/* A measure's sum scaled from its samples to all calls of its region. NAN without samples. */
static double estimate_total(const struct app_row *row, const char *region, const char *event)
{
	const struct schema *schema = row->table->schema;
	int measure = schema_find_id(schema, series_get_app_id(SEGMENT_SUM, region, event ?: ""));
	int calls = schema_find_id(schema, series_get_app_id(SEGMENT_CALLS, region, ""));

	if (measure < 0 || calls < 0)
		return NAN;
	uint64_t sample_count = get_counters(row, measure)[0].total;
	uint64_t call_count = get_counters(row, calls)->total;
	if (sample_count == 0)
		return call_count ? NAN : 0;
	return (double)get_counters(row, measure)[1].total *
	       ((double)MAX(call_count, sample_count) / (double)sample_count);
}

static void write_distribution(const struct app_row *row, size_t column, bool has_samples)
{
	static const char *const keys[][2] = { { "p50", "p50_ns" },
					       { "p90", "p90_ns" },
					       { "p99", "p99_ns" } };
	static const double fractions[] = { 0.5, 0.9, 0.99 };
	const struct series_descriptor *series = &row->table->schema->columns[column];
	uint64_t buckets[SEGMENT_BUCKETS];

	for (size_t i = 0; i < SEGMENT_BUCKETS; i++)
		buckets[i] = get_counters(row, column)[i].total;
	for (size_t i = 0; i < ARRAY_SIZE(fractions); i++)
		write_rounded(row->reply, keys[i][!series->event],
			      has_samples
				      ? segment_percentile(buckets, fractions[i]) * series->scale
				      : NAN);
	if (!row->report->has_histograms)
		return;
	json_write_raw(row->reply, "histogram", "[");
	for (int i = 0; i < SEGMENT_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		json_write_raw(row->reply, nullptr, "{");
		write_rounded(row->reply, "from", i ? ldexp(series->scale, i - 1) : 0);
		write_rounded(row->reply, "to", ldexp(series->scale, i));
		json_write_count(row->reply, "count", buckets[i]);
		reply_append(row->reply, "}");
	}
	reply_append(row->reply, "]");
}

static void write_measure(const struct app_row *row, size_t column, const char *share_of)
{
	const struct schema *schema = row->table->schema;
	const struct series_descriptor *series = &schema->columns[column];
	const struct counter *samples = get_counters(row, column), *sum = samples + 1;
	double estimate = estimate_total(row, series->name, series->event);
	double total = round(estimate * series->scale);
	const char *total_key = series->event ? "total" : "total_ns";

	json_write_count(row->reply, "samples", samples->total);
	if (total < 0x1p63)
		json_write_count(row->reply, total_key, (uint64_t)total);
	else
		json_write_real(row->reply, total_key, total);
	write_rounded(row->reply, series->event ? "mean" : "mean_ns",
		      (double)sum->total * series->scale / (double)samples->total);
	if (schema_has_histogram(schema, column) &&
	    table_has_data_point(row->table, row->index, column + 1))
		write_distribution(row, column + 1, samples->total);
	if (share_of)
		json_write_real(
			row->reply, "share",
			round(estimate * 1e6 / estimate_total(row, share_of, series->event)) / 1e6);
}

/* A region's measures follow its calls, with the elapsed time before the events. */
static void write_measures(const struct app_row *row, size_t calls)
{
	const struct schema *schema = row->table->schema;
	const char *last_share_of = nullptr;
	bool has_events = false;

	for (size_t i = calls + 1;
	     i < schema->column_count && schema->columns[i].kind >= SEGMENT_SUM; i++) {
		const struct series_descriptor *series = &schema->columns[i];
		const char *share_of = series->share_of ?: schema->columns[calls].share_of;

		if (series->kind == SEGMENT_HISTOGRAM)
			continue;
		if (series->event && !has_events)
			json_write_raw(row->reply, "events", "{");
		if ((has_events = series->event))
			json_write_raw(row->reply, series->event, "{");
		write_measure(row, i, share_of);
		reply_append(row->reply, has_events ? "}" : "");
		last_share_of = share_of ?: last_share_of;
	}
	reply_append(row->reply, has_events ? "}" : "");
	if (last_share_of)
		json_write_text(row->reply, "share_of", last_share_of);
}

static void write_values(const struct app_row *row, size_t column)
{
	enum segment_kind kind = row->table->schema->columns[column].kind;
	const struct counter *counter = get_counters(row, column);

	if (kind == SEGMENT_GAUGE) {
		json_write_value(row->reply, "value",
				 json_integer(((const struct gauge *)counter)->last));
		return;
	}
	json_write_count(row->reply, kind == SEGMENT_CALLS ? "count" : "total", counter->total);
	write_rounded(row->reply, "rate",
		      (double)counter->delta * NS_PER_SEC / (double)counter->duration_ns);
	if (kind == SEGMENT_CALLS)
		write_measures(row, column);
}

static void write_series(const struct apps_report *report, const struct table *table, size_t column)
{
	static const char *const kinds[] = { [SEGMENT_COUNTER] = "counter",
					     [SEGMENT_PLAIN] = "plain",
					     [SEGMENT_GAUGE] = "gauge" };
	const struct series_descriptor *series = &table->schema->columns[column];
	struct app_row row = { report, report->base.reply, table, table->row_count - 1 };

	json_write_raw(row.reply, series->name, "{");
	write_values(&row, column);
	if (series->kind != SEGMENT_CALLS)
		json_write_text(row.reply, "kind", kinds[series->kind]);
	if (report->is_by_node && series->scope == SCOPE_NODE) {
		json_write_raw(row.reply, "nodes", "[");
		for (row.index = 0; row.index < table->row_count - 1; row.index++) {
			json_write_raw(row.reply, nullptr, "{");
			json_write_count(row.reply, "node", table->rows[row.index].domain.node);
			write_values(&row, column);
			reply_append(row.reply, "}");
		}
		reply_append(row.reply, "]");
	}
	reply_append(row.reply, "}");
}

static bool is_app_named(const struct entity *entity, const char *pattern)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", entity->application.pid);
	return text_matches(entity->name, pattern) ||
	       (entity->application.is_pid_verified && strcmp(pid, pattern) == 0);
}

static void write_app(const struct apps_report *report, const struct table *table)
{
	const struct schema *schema = table->schema;
	const struct application *application = &schema->entity.application;
	const char *pattern =
		is_app_named(&schema->entity, report->pattern) ? nullptr : report->pattern;
	struct reply *reply = report->base.reply;
	bool has_match = !pattern;

	for (size_t i = 0; !has_match && i < schema->column_count; i++)
		has_match = text_matches(schema->columns[i].name, pattern);
	if (!has_match)
		return;
	json_write_raw(reply, nullptr, "{");
	json_write_value(reply, "pid",
			 application->is_pid_verified ? json_integer(application->pid)
						      : json_null());
	json_write_count(reply, "uid", application->uid);
	json_write_text(reply, "name", schema->entity.name);
	json_write_flag(reply, "exited", schema->entity.is_gone);
	json_write_value(reply, "interval_ns",
			 table->duration_ns ? json_integer(table->duration_ns) : json_null());
	for (int is_region = 0; is_region < 2; is_region++) {
		json_write_raw(reply, is_region ? "regions" : "counters", "{");
		for (size_t i = 0; i < schema->column_count; i++)
			if ((is_region ? schema->columns[i].kind == SEGMENT_CALLS
				       : schema->columns[i].kind < SEGMENT_CALLS) &&
			    text_matches(schema->columns[i].name, pattern))
				write_series(report, table, i);
		reply_append(reply, "}");
	}
	if (application->dropped_count)
		json_write_count(reply, "dropped", application->dropped_count);
	reply_append(reply, "}");
}

static bool write_step(struct report *base)
{
	struct apps_report *report = (struct apps_report *)base;
	const struct window *window = base->window;

	if (!base->is_started) {
		json_begin_reply(base->reply);
		json_write_count(base->reply, "time_ms", window_get_unix_ms(window));
		json_write_raw(base->reply, "apps", "[");
	}
	for (size_t count = 0; report->next_table < window->table_count; report->next_table++) {
		if (count >= COLUMNS_PER_STEP)
			return false;
		write_app(report, window->tables[report->next_table]);
		count += window->tables[report->next_table]->schema->column_count + 1;
	}
	reply_append(base->reply, "]");
	json_write_diagnostics(base->reply, "skipped", &window->skipped);
	return json_end_reply(base->reply);
}

static void clear_report(struct report *base)
{
	free(((struct apps_report *)base)->pattern);
}

struct report *apps_report_new(struct window *window, const char *pattern, bool is_by_node,
			       bool has_histograms)
{
	static const struct report_type type = { sizeof(struct apps_report), write_step,
						 clear_report };
	struct apps_report *report = report_new(&type, window);

	report->pattern = xstrdup(pattern);
	report->is_by_node = is_by_node;
	report->has_histograms = has_histograms;
	return &report->base;
}
