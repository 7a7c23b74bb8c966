#include "daemon/output/prometheus_apps.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

constexpr size_t COLUMNS_PER_STEP = 64;
/* Any local user may publish applications, so their text needs a limit. */
constexpr size_t MAX_TEXT_BYTES = 16 << 20;
constexpr int EVENT_BOUND_COUNT = 33;

static const struct family counter_family = { "miniprof_app_events_total", "counter",
					      "An application's own count." };
static const struct family level_family = { "miniprof_app_level", "gauge",
					    "An application's own level." };
static const struct family calls_family = { "miniprof_region_calls_total", "counter",
					    "All calls of a region of code." };
static const struct family duration_family = { "miniprof_region_duration_seconds", "histogram",
					       "Elapsed time of the calls that were measured." };
static const struct family clock_family = { "miniprof_region_clock_seconds", "histogram",
					    "A clock event in the calls that were measured." };
static const struct family events_family = { "miniprof_region_events", "histogram",
					     "A perf event in the calls that were measured." };
static const struct family left_out_family = { "miniprof_apps_left_out", "gauge",
					       "Applications for which this text had no room." };

#define BOUND(number) { number, "le=\"" #number "\"," }

/* The same on every machine, whatever its clock's rate, and spelled as Prometheus spells them. */
static const struct {
	double seconds;
	const char *label;
} time_bounds[] = {
	BOUND(1e-08),  BOUND(2e-08),  BOUND(5e-08),  BOUND(1e-07), BOUND(2e-07), BOUND(5e-07),
	BOUND(1e-06),  BOUND(2e-06),  BOUND(5e-06),  BOUND(1e-05), BOUND(2e-05), BOUND(5e-05),
	BOUND(0.0001), BOUND(0.0002), BOUND(0.0005), BOUND(0.001), BOUND(0.002), BOUND(0.005),
	BOUND(0.01),   BOUND(0.02),   BOUND(0.05),   BOUND(0.1),   BOUND(0.2),   BOUND(0.5),
	BOUND(1),      BOUND(2),      BOUND(5),      BOUND(10),    BOUND(20),    BOUND(50),
};

/* One column of an application's table. */
struct writer {
	struct exposition *exposition;
	const struct table *table;
	size_t column;
	const char *labels;
};

/* The samples up to `limit`, assuming a uniform distribution in the bucket that contains it. */
static double count_samples(const struct counter *buckets, double limit)
{
	double count = (double)buckets[0].total, low = 1;

	for (int bucket = 1; bucket < SEGMENT_BUCKETS && low <= limit; bucket++) {
		count += floor((double)buckets[bucket].total * MIN(1, (limit + 1 - low) / low));
		low *= 2;
	}
	return count;
}

static void add_measure(const struct writer *writer, const struct series_descriptor *series)
{
	const struct table *table = writer->table;
	const struct counter *samples = table_get(table, table->row_count - 1, writer->column);
	const struct counter *buckets =
		schema_has_histogram(table->schema, writer->column)
			? table_get(table, table->row_count - 1, writer->column + 1)
			: nullptr;
	bool is_time = !series->event || strstr(series->event, "-clock");
	double unit = is_time ? series->scale / NS_PER_SEC : 1;
	const struct family *family = !series->event ? &duration_family
				      : is_time      ? &clock_family
						     : &events_family;
	AUTO_FREE char *event =
		series->event ? label_format_bytes("event", series->event) : xstrdup("");
	struct exposition *exposition = writer->exposition;

	for (size_t i = 0; buckets && is_time && i < ARRAY_SIZE(time_bounds); i++)
		exposition_add_part(exposition, family, "_bucket",
				    LABELS(writer->labels, event, time_bounds[i].label),
				    count_samples(buckets, time_bounds[i].seconds / unit));
	for (int i = 0; buckets && !is_time && i < EVENT_BOUND_COUNT; i++) {
		uint64_t limit = (UINT64_C(1) << i) - 1;
		char bound[32];

		snprintf(bound, sizeof(bound), "le=\"%" PRIu64 "\",", limit);
		exposition_add_part(exposition, family, "_bucket",
				    LABELS(writer->labels, event, bound),
				    count_samples(buckets, (double)limit));
	}
	exposition_add_part(exposition, family, "_bucket",
			    LABELS(writer->labels, event, "le=\"+Inf\","), (double)samples->total);
	exposition_add_part(exposition, family, "_sum", LABELS(writer->labels, event),
			    (double)samples[1].total * unit);
	exposition_add_part(exposition, family, "_count", LABELS(writer->labels, event),
			    (double)samples->total);
}

/* Counts that belong to no node have no node label, so that the sum is always the total. */
static void add_count(const struct writer *writer, const struct family *family, bool has_nodes)
{
	const struct table *table = writer->table;
	const struct counter *counter = table_get(table, table->row_count - 1, writer->column);
	uint64_t remainder = counter->total;

	for (size_t row = 0; has_nodes && row < table->row_count - 1; row++) {
		char label[32];

		counter = table_get(table, row, writer->column);
		snprintf(label, sizeof(label), "node=\"%d\",", table->rows[row].domain.node);
		exposition_add(writer->exposition, family, LABELS(writer->labels, label),
			       (double)counter->total);
		remainder -= counter->total;
	}
	if (remainder || !has_nodes)
		exposition_add(writer->exposition, family, LABELS(writer->labels),
			       (double)remainder);
}

static void add_column(struct exposition *exposition, const struct table *table, size_t column)
{
	const struct entity *entity = &table->schema->entity;
	const struct series_descriptor *series = &table->schema->columns[column];
	AUTO_FREE char *app = label_format_bytes("app", entity->name);
	AUTO_FREE char *name =
		label_format_bytes(series->kind >= SEGMENT_CALLS ? "region" : "name", series->name);
	AUTO_FREE char *labels =
		xasprintf("%s%s=\"%d\",uid=\"%u\",%s", app,
			  entity->application.is_pid_verified ? "pid" : "claimed_pid",
			  entity->application.pid, entity->application.uid, name);
	struct writer writer = { exposition, table, column, labels };
	const struct gauge *gauge = table_get(table, table->row_count - 1, column);

	if (series->kind == SEGMENT_GAUGE)
		exposition_add(exposition, &level_family, LABELS(labels), (double)gauge->last);
	else if (series->kind == SEGMENT_SUM)
		add_measure(&writer, series);
	else if (series->kind != SEGMENT_HISTOGRAM)
		add_count(&writer, series->kind == SEGMENT_CALLS ? &calls_family : &counter_family,
			  series->scope == SCOPE_NODE);
}

bool prometheus_apps_step(struct exposition *exposition, const struct window *window,
			  struct app_cursor *cursor)
{
	for (size_t count = 0; cursor->table < window->table_count;
	     cursor->table++, cursor->column = 0) {
		const struct table *table = window->tables[cursor->table];

		if (table->schema->entity.application.is_superseded)
			continue;
		if (cursor->column == 0 && exposition->size > MAX_TEXT_BYTES) {
			cursor->omitted_count++;
			continue;
		}
		for (; cursor->column < table->schema->column_count; cursor->column++) {
			if (count++ >= COLUMNS_PER_STEP)
				return false;
			add_column(exposition, table, cursor->column);
		}
	}
	exposition_add(exposition, &left_out_family, LABELS(""), (double)cursor->omitted_count);
	return true;
}
