#include "daemon/output/prometheus.h"

#include <stdio.h>
#include <string.h>

#include "common/kernel_statistics.h"
#include "daemon/model/view.h"
#include "daemon/output/prometheus_apps.h"

constexpr size_t DATA_POINTS_PER_STEP = 2048;

enum quantity { QUANTITY_EVENTS, QUANTITY_SECONDS, QUANTITY_BYTES, QUANTITY_JOULES };

/* Cgroups have families of their own, so that no sum includes their counts twice. */
struct entity_families {
	struct family totals[QUANTITY_JOULES + 1];
	struct family coverage;
	struct family metric;
};

#define ENTITY_FAMILIES(prefix)                                                                    \
	{                                                                                          \
		{ { prefix "events_total", "counter", "Scaled count of an event." },               \
		  { prefix "event_seconds_total", "counter", "Scaled count of a clock." },         \
		  { prefix "event_bytes_total", "counter", "Scaled count of data." },              \
		  { prefix "event_joules_total", "counter", "Scaled count of energy." } },         \
		{ prefix "event_coverage_ratio", "gauge",                                          \
		  "Share of the last interval that was really counted." },                         \
		{ prefix "metric", "gauge", "A formula's value in the last interval." },           \
	}

static const struct entity_families machine_families = ENTITY_FAMILIES("miniprof_");
static const struct entity_families cgroup_families = ENTITY_FAMILIES("miniprof_cgroup_");

static const struct family info_family = { "miniprof_build_info", "gauge",
					   "The daemon's version." };
static const struct family interval_family = { "miniprof_interval_seconds", "gauge",
					       "Measured length of the last interval." };
static const struct family utilization_family = { "miniprof_cpu_utilization_ratio", "gauge",
						  "Busy share of the CPU time." };

static const struct unit {
	const char *name;
	enum quantity quantity;
	double factor;
} units[] = {
	{ "ns", QUANTITY_SECONDS, 1e-9 },  { "us", QUANTITY_SECONDS, 1e-6 },
	{ "ms", QUANTITY_SECONDS, 1e-3 },  { "msec", QUANTITY_SECONDS, 1e-3 },
	{ "Bytes", QUANTITY_BYTES, 1 },    { "B", QUANTITY_BYTES, 1 },
	{ "KiB", QUANTITY_BYTES, 0x1p10 }, { "MiB", QUANTITY_BYTES, 0x1p20 },
	{ "GiB", QUANTITY_BYTES, 0x1p30 }, { "MB", QUANTITY_BYTES, 1e6 },
	{ "Joules", QUANTITY_JOULES, 1 },
};

/* A column or a metric that is exported. */
struct item {
	const struct entity_families *families;
	const struct view *view;
	/* One of these is nullptr. */
	const struct metric *metric;
	const struct perf_count *count;
	/* The finest grouping that can show it. It appears in no other. */
	enum grouping by;
	char *labels;
	/* For a column: its family, and the factor from a count to that family's unit. */
	const struct family *total;
	double factor;
};

static const enum grouping grouping_order[] = { BY_CPU, BY_NODE, BY_SOCKET };

struct prometheus_report {
	struct report base;
	/* May be nullptr. */
	struct window *apps;
	struct view *views;
	size_t view_count;
	struct item *items;
	size_t item_count;

	struct exposition exposition;
	size_t next_grouping;
	size_t next_group;
	struct app_cursor app_cursor;
};

static void add_label(struct item *item, const char *key, const char *value)
{
	AUTO_FREE char *label = label_format_bytes(key, value);
	AUTO_FREE char *others = item->labels;

	item->labels = xasprintf("%s%s", others, label);
}

static void set_unit(struct item *item, const struct series_descriptor *column)
{
	item->total = &item->families->totals[QUANTITY_EVENTS];
	item->factor = column->scale;
	if (!column->unit)
		return;
	ARRAY_FOREACH(unit, units, ARRAY_SIZE(units)) {
		if (strcmp(unit->name, column->unit) == 0) {
			item->total = &item->families->totals[unit->quantity];
			item->factor *= unit->factor;
			return;
		}
	}
	add_label(item, "unit", column->unit);
}

static struct item *add_item(struct prometheus_report *report, const struct view *view,
			     const char *key, const char *name, enum scope scope)
{
	const struct entity *entity = &view->table->schema->entity;
	struct item *item = APPEND(report->items, report->item_count);

	*item = (struct item){ entity->type == ENTITY_MACHINE ? &machine_families
							      : &cgroup_families,
			       view, .by = scope == SCOPE_SOCKET ? BY_SOCKET : BY_NODE,
			       .labels = label_format_text(key, name) };
	if (scope == SCOPE_CPU && view->window->is_per_cpu)
		item->by = BY_CPU;
	if (entity->type != ENTITY_MACHINE)
		add_label(item, "cgroup", entity->name);
	return item;
}

static void add_table(struct prometheus_report *report, const struct table *table)
{
	struct view *view = &report->views[report->view_count++];

	view_init(view, report->base.window, table, &(struct event_list){});
	for (size_t i = 0; i < view->column_count; i++) {
		const struct series_descriptor *column = &table->schema->columns[view->columns[i]];
		struct item *item = add_item(report, view, "event", column->name, column->scope);

		item->count = &view->counts[view->columns[i]];
		set_unit(item, column);
	}
	for (size_t i = 0; i < view->metric_count; i++) {
		const struct metric *metric = &table->schema->metrics[view->metrics[i]];

		add_item(report, view, "metric", metric->name, metric->scope)->metric = metric;
	}
}

static void add_samples(struct exposition *exposition, const struct item *item,
			const char *group_labels)
{
	const char *const *labels = LABELS(group_labels, item->labels);
	const struct perf_count *count = item->count;

	if (item->metric) {
		exposition_add(exposition, &item->families->metric, labels,
			       view_get_metric(item->view, item->metric));
		return;
	}
	/* A total that is constant because nothing counts would give a false rate of 0. */
	if (perf_count_is_measured(count) ||
	    (count->gaps == REASON_BIT(REASON_LATE) && perf_count_get_total(count)))
		exposition_add(exposition, item->total, labels,
			       (double)perf_count_get_total(count) * item->factor);
	if (perf_count_is_measured(count) || perf_count_get_expected_ns(count))
		exposition_add(exposition, &item->families->coverage, labels,
			       perf_count_get_coverage(count) / 1e6);
}

static void add_group(struct prometheus_report *report, const struct domain_group *group,
		      enum grouping by)
{
	const struct window *window = report->base.window;
	char labels[64] = "";
	int length = 0;

	if (by != BY_NODE)
		length = snprintf(labels, sizeof(labels), "%s=\"%d\",", grouping_names[by],
				  group->id);
	if (by != BY_SOCKET && group->first_cpu.node != NO_NODE)
		snprintf(labels + length, sizeof(labels) - (size_t)length, "node=\"%d\",",
			 group->first_cpu.node);
	for (size_t i = 0; i < report->view_count; i++)
		view_load_group(&report->views[i], group);
	for (size_t i = 0; i < report->item_count; i++)
		if (report->items[i].by == by)
			add_samples(&report->exposition, &report->items[i], labels);
	if (by == (window->is_per_cpu ? BY_CPU : BY_NODE))
		exposition_add(&report->exposition, &utilization_family, LABELS(labels),
			       view_get_utilization(window, group));
}

/* Returns whether all groups have been added. */
static bool add_next_groups(struct prometheus_report *report)
{
	for (size_t count = 0; report->next_grouping < ARRAY_SIZE(grouping_order);
	     report->next_grouping++) {
		enum grouping by = grouping_order[report->next_grouping];
		const struct domain_groups *set = &report->base.window->domains->by[by];

		for (; report->next_group < set->count; count += report->item_count + 1) {
			if (count >= DATA_POINTS_PER_STEP)
				return false;
			add_group(report, &set->groups[report->next_group++], by);
		}
		report->next_group = 0;
	}
	return true;
}

/* Only a statistic with system scope has a sample for the system, which has no node label. */
static void add_kernel_statistics(struct exposition *exposition, const struct table *table)
{
	static struct family families[KERNEL_STATISTICS_MAX];

	for (size_t row = 0; row < table->row_count; row++) {
		bool is_system = row == table->row_count - 1;
		char label[32] = "";

		if (!is_system)
			snprintf(label, sizeof(label), "node=\"%d\",",
				 table->rows[row].domain.node);
		for (size_t i = 0; i < kernel_statistic_count; i++) {
			const struct kernel_statistic *statistic = &kernel_statistics[i];
			bool is_gauge = statistic->type == KERNEL_GAUGE;
			const struct gauge *gauge = table_get(table, row, i);
			const struct counter *counter = table_get(table, row, i);

			families[i] = (struct family){ statistic->prometheus_name,
						       is_gauge ? "gauge" : "counter",
						       statistic->prometheus_help };
			if ((table->schema->columns[i].scope == SCOPE_SYSTEM) == is_system &&
			    (is_gauge ? gauge->time_ns != 0 : counter->has_total))
				exposition_add(exposition, &families[i], LABELS(label),
					       is_gauge ? (double)gauge->last
							: (double)counter->total);
		}
	}
}

static bool write_step(struct report *base)
{
	struct prometheus_report *report = (struct prometheus_report *)base;

	if (!add_next_groups(report) ||
	    (report->apps &&
	     !prometheus_apps_step(&report->exposition, report->apps, &report->app_cursor)))
		return false;
	window_unref(TAKE(report->apps));
	if (!exposition_move(&report->exposition, base->reply, !base->reply->is_text))
		return false;
	reply_append(base->reply, base->reply->is_text ? "" : "\"}\n");
	return true;
}

static void clear_report(struct report *base)
{
	struct prometheus_report *report = (struct prometheus_report *)base;

	for (size_t i = 0; i < report->item_count; i++)
		free(report->items[i].labels);
	for (size_t i = 0; i < report->view_count; i++)
		view_clear(&report->views[i]);
	free(report->items);
	free(report->views);
	exposition_clear(&report->exposition);
	window_unref(report->apps);
}

struct report *prometheus_report_new(struct window *window, struct window *apps,
				     visibility_mask visibility, bool is_json)
{
	static const struct report_type type = { sizeof(struct prometheus_report), write_step,
						 clear_report };
	struct prometheus_report *report = report_new(&type, window);

	report->apps = visibility & VISIBLE(ENTITY_APPLICATION) ? REF(apps) : nullptr;
	report->views = xcalloc(window->table_count, sizeof(struct view));
	report->next_grouping = !window->is_per_cpu;
	report->base.reply->is_text = !is_json;
	for (size_t i = 0; i < window->table_count; i++) {
		const struct schema *schema = window->tables[i]->schema;

		if (schema->source == SOURCE_PERF && !schema->entity.is_temporary &&
		    schema_is_visible(schema, visibility))
			add_table(report, window->tables[i]);
	}
	if (is_json) {
		json_begin_reply(report->base.reply);
		json_write_raw(report->base.reply, "text", "\"");
	}
	exposition_add(&report->exposition, &info_family,
		       LABELS("version=\"" PACKAGE_VERSION "\","), 1);
	exposition_add(&report->exposition, &interval_family, LABELS(""),
		       (double)window->duration_ns / NS_PER_SEC);
	add_kernel_statistics(&report->exposition,
			      window_find_table(window, SOURCE_KERNEL, MACHINE_ID));
	return &report->base;
}
