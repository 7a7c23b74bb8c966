/* miniprofctl apps: the counters and regions of applications that use libminiprof. */
#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/histogram.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/format/table.h"
#include "client/miniprofctl/reply.h"
#include "common/log.h"
#include "common/memory.h"

enum { OPTION_PER_NODE = OPTION_OWN, OPTION_HISTOGRAM };

static struct {
	bool per_node, histogram;
} requested;

struct row {
	/* nullptr for a node's row. */
	const char *name;
	/* The measured values, and the enclosing region, which has the call count. */
	json_t *values, *region;
};

struct rows {
	struct row *items;
	size_t count;
};

static void clear_rows(struct rows *rows)
{
	free(rows->items);
}

/* `event` is nullptr for time, and for a counter. */
static json_t *get_values(json_t *region, const char *event)
{
	return event ? json_object_get(json_object_get(region, "events"), event) : region;
}

static void add_rows(struct rows *rows, const char *name, json_t *item, const char *event)
{
	*APPEND(rows->items, rows->count) = (struct row){ name, get_values(item, event), item };
	REPLY_FOREACH_ITEM(node, json_object_get(item, "nodes"))
		*APPEND(rows->items, rows->count) =
			(struct row){ nullptr, get_values(node, event), node };
}

static bool has_measurement(json_t *region, const char *event)
{
	if (event)
		return get_values(region, event);
	/* A region without measurements is listed in the time table, for its call count. */
	return json_object_get(region, "total_ns") ||
	       json_object_size(json_object_get(region, "events")) == 0;
}

static void add_number(struct table *table, const json_t *value, number_formatter *format)
{
	if (json_is_number(value))
		table_add_cell(table, format(json_number_value(value)).text);
	else
		table_add_cell(table, value ? TEXT_NO_VALUE : TEXT_ABSENT);
}

static void add_key_columns(struct table *table, const struct rows *rows, const char *heading)
{
	table_add_column(table, heading, COLUMN_KEY | COLUMN_LEFT);
	ARRAY_FOREACH(item, rows->items, rows->count)
		table_add_cell(table, item->name ?: "");
	if (!requested.per_node)
		return;
	table_add_column(table, "node", COLUMN_KEY);
	ARRAY_FOREACH(row, rows->items, rows->count) {
		if (!row->name)
			add_number(table, json_object_get(row->region, "node"),
				   number_format_plain);
		else
			table_add_cell(table, "all");
	}
}

/* Omits the column if no row has the field `key`. */
static void add_column(struct table *table, const struct rows *rows, const char *heading,
		       const char *key, number_formatter *format)
{
	bool has_field = false;

	for (size_t i = 0; i < rows->count; i++)
		has_field |= json_object_get(rows->items[i].values, key) != nullptr;
	if (!has_field)
		return;
	table_add_column(table, heading, COLUMN_RIGHT);
	for (size_t i = 0; i < rows->count; i++)
		add_number(table, json_object_get(rows->items[i].values, key), format);
}

static void add_region_column(struct table *table, const struct rows *rows, const char *heading,
			      const char *key)
{
	table_add_column(table, heading, COLUMN_RIGHT);
	for (size_t i = 0; i < rows->count; i++)
		add_number(table, json_object_get(rows->items[i].region, key), number_format_plain);
}

static void print_counters(json_t *counters)
{
	AUTO(table_clear) struct table table = {};
	AUTO(clear_rows) struct rows rows = {};

	REPLY_FOREACH_FIELD(name, counter, counters)
		add_rows(&rows, name, counter, nullptr);
	if (rows.count == 0)
		return;
	add_key_columns(&table, &rows, "counter");
	add_column(&table, &rows, "total", "total", number_format_plain);
	add_column(&table, &rows, "per second", "rate", number_format_plain);
	add_column(&table, &rows, "level", "value", number_format_plain);
	putchar('\n');
	table_print(&table, nullptr);
}

static void print_notes(const struct row *row)
{
	const json_t *share = json_object_get(row->values, "share");
	const json_t *parent = json_object_get(row->region, "share_of");
	double samples = json_number_value(json_object_get(row->values, "samples"));
	double calls = reply_get_number(row->region, "count");

	if (json_is_number(share) && json_is_string(parent))
		output_print_wrapped("  ", "%s is %s of %s", row->name,
				     number_format_percent(json_number_value(share)).text,
				     json_string_value(parent));
	if (samples > 0 && samples < calls)
		output_print_wrapped("  ", "%s is estimated from %s of its calls", row->name,
				     number_format_percent(samples / calls).text);
}

static void print_histogram(const struct row *row, const char *label, number_formatter *format)
{
	const json_t *buckets = json_object_get(row->values, "histogram");

	if (json_array_size(buckets) == 0)
		return;
	putchar('\n');
	output_print_wrapped("", "%s, %s per call:", row->name, label);
	histogram_print(buckets, format);
}

/* `event` is nullptr for time. */
static void print_measurement(json_t *regions, const char *event)
{
	static const char *const statistics[] = { "total", "mean", "p50", "p90", "p99" };
	number_formatter *format =
		event && !strstr(event, "-clock") ? number_format_plain : number_format_duration;
	AUTO(table_clear) struct table table = {};
	AUTO(clear_rows) struct rows rows = {};
	AUTO_FREE char *heading = xasprintf("%s in", event ?: "time");

	REPLY_FOREACH_FIELD(name, region, regions)
		if (has_measurement(region, event))
			add_rows(&rows, name, region, event);
	if (rows.count == 0)
		return;
	add_key_columns(&table, &rows, heading);
	add_region_column(&table, &rows, "calls", "count");
	add_region_column(&table, &rows, "calls/s", "rate");
	for (size_t i = 0; i < ARRAY_SIZE(statistics); i++) {
		AUTO_FREE char *key = xasprintf("%s%s", statistics[i], event ? "" : "_ns");

		add_column(&table, &rows, statistics[i], key, format);
	}
	putchar('\n');
	table_print(&table, nullptr);
	ARRAY_FOREACH(row, rows.items, rows.count)
		if (row->name)
			print_notes(row);
	ARRAY_FOREACH(row, rows.items, rows.count)
		if (row->name)
			print_histogram(row, event ?: "time", format);
}

/* Prints one table for time and one for each event, with any histograms. */
static void print_regions(json_t *regions)
{
	json_auto_t *events = json_object();

	print_measurement(regions, nullptr);
	REPLY_FOREACH_FIELD(name, value, regions)
		json_object_update(events, json_object_get(value, "events"));
	REPLY_FOREACH_FIELD(name, value, events)
		print_measurement(regions, name);
}

static int parse_option(int id, const char *, struct error *)
{
	requested.per_node |= id == OPTION_PER_NODE;
	requested.histogram |= id == OPTION_HISTOGRAM;
	return 0;
}

static void print_app(json_t *app)
{
	const json_t *pid = json_object_get(app, "pid");
	struct number_text id = number_printf("%lld", json_integer_value(pid));
	json_int_t dropped = reply_get_integer(app, "dropped");

	output_print_wrapped("== ", "%s, pid %s, uid %lld%s", reply_get_text(app, "name"),
			     json_is_integer(pid) ? id.text : "unknown",
			     reply_get_integer(app, "uid"),
			     reply_get_flag(app, "exited") ? ", exited" : "");
	print_counters(json_object_get(app, "counters"));
	print_regions(json_object_get(app, "regions"));
	if (dropped > 0) {
		putchar('\n');
		output_print_wrapped(
			"Left out: ", "%lld of its counters and regions, which exceed the capacity",
			dropped);
	}
}

static void print_apps(json_t *reply, const struct invocation *invocation)
{
	json_t *apps = json_object_get(reply, "apps");

	REPLY_FOREACH_INDEXED(i, app, apps) {
		if (i > 0)
			putchar('\n');
		print_app(app);
	}
	if (json_array_size(apps) == 0 && invocation->operand)
		log_info("nothing matches; 'miniprofctl apps' shows every application");
	else if (json_array_size(apps) == 0)
		log_info("no application reports here; see miniprof(3) to add counters");
	REPLY_FOREACH_FIELD(label, cause, json_object_get(reply, "skipped"))
		output_print_wrapped("Skipped: ", "%s: %s", label, json_string_value(cause) ?: "");
}

static void add_request_fields(json_t *request)
{
	json_object_set_new(request, "by", json_string(requested.per_node ? "node" : "system"));
	json_object_set_new(request, "histogram", json_boolean(requested.histogram));
}

const struct command apps_command = {
	.name = "apps",
	.operand = "PATTERN",
	.summary = "show applications' own counters and regions",
	.options =
		(const struct command_option[]){
			{ "per-node", OPTION_PER_NODE, nullptr, "add a row for each NUMA node" },
			{ "histogram", OPTION_HISTOGRAM, nullptr, "draw each region's histogram" },
			COMMAND_OPTION_JSON,
			{},
		},
	.parse_option = parse_option,
	.run = connection_run_query,
	.add_request_fields = add_request_fields,
	.print_reply = print_apps,
};
