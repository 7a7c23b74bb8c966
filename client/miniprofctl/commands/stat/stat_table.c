#include "client/miniprofctl/commands/stat/stat.h"

#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/commands/stat/stat_columns.h"
#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "client/miniprofctl/resident_memory.h"
#include "common/kernel_statistics.h"

static json_int_t get_node_bytes(const json_t *memory, const json_t *id)
{
	REPLY_FOREACH_ITEM(node, json_object_get(memory, "nodes"))
		if (json_equal(json_object_get(node, "node"), id))
			return reply_get_integer(node, "bytes");
	return 0;
}

static void add_target_memory_column(struct table *table, const json_t *rows, const json_t *memory)
{
	table_add_column(table, "memory", COLUMN_RIGHT);
	REPLY_FOREACH_ITEM(row, rows) {
		json_int_t bytes = get_node_bytes(memory, json_object_get(row, "node"));

		table_add_cell(table, resident_memory_get_error(memory)
					      ? "unknown"
					      : number_format_bytes(bytes).text);
	}
}

/* Prints the metrics, or the events if there are none. `target_memory` may be nullptr. */
static void print_summary(const json_t *rows, const char *by, const json_t *target_memory,
			  const char *title)
{
	AUTO(table_clear) struct table table = {};

	stat_add_key_column(&table, rows, by, true);
	stat_add_domain_columns(&table, rows, by);
	stat_add_busy_column(&table, rows);
	if (target_memory)
		add_target_memory_column(&table, rows, target_memory);
	stat_add_metric_columns(&table, rows);
	if (!stat_has_metrics(rows))
		stat_add_event_columns(&table, rows);
	table_print(&table, title);
}

static void print_events(const json_t *rows, const char *by, const char *title)
{
	AUTO(table_clear) struct table table = {};

	if (!stat_has_metrics(rows))
		return;
	stat_add_key_column(&table, rows, by, true);
	stat_add_event_columns(&table, rows);
	table_print(&table, title);
}

/* Prints the gauges or the counters from each row's object `key`. */
static void print_memory(const json_t *rows, const char *by, const char *key, bool is_gauge,
			 const char *title)
{
	AUTO(table_clear) struct table table = {};

	stat_add_key_column(&table, rows, by, false);
	ARRAY_FOREACH(kernel_statistic, kernel_statistics, kernel_statistic_count)
		if ((kernel_statistic->type == KERNEL_GAUGE) == is_gauge)
			stat_add_memory_column(&table, rows, key, kernel_statistic->json_key,
					       kernel_statistic->stat_heading);
	table_print(&table, title);
}

/* Whether `key`, which is "memory_min" or "memory_max", differs from `memory` in any row. */
static bool has_changed_gauge(const json_t *rows, const char *key)
{
	REPLY_FOREACH_ITEM(row, rows)
		REPLY_FOREACH_FIELD(name, value, json_object_get(row, key))
			if (!json_equal(value,
					json_object_get(json_object_get(row, "memory"), name)))
				return true;
	return false;
}

static void print_target_memory(const json_t *memory, bool is_in_table)
{
	const char *cause = resident_memory_get_error(memory);
	json_auto_t *parts = json_array();

	if (!memory || (is_in_table && !cause))
		return;
	putchar('\n');
	if (cause) {
		output_print_wrapped("", "The target's memory is unknown: %s", cause);
		return;
	}
	REPLY_FOREACH_ITEM(node, json_object_get(memory, "nodes")) {
		struct number_text size = number_format_bytes(reply_get_integer(node, "bytes"));

		json_array_append_new(parts, json_sprintf("%s on node %lld", size.text,
							  reply_get_integer(node, "node")));
	}
	AUTO_FREE char *list = reply_join_items(parts, ", ");
	output_print_wrapped("Memory of the target: ", "%s", *list ? list : "none");
}

static void print_window(const json_t *reply)
{
	json_int_t length_ns = reply_get_integer(reply, "interval_ns");
	json_int_t suspended_ns = reply_get_integer(reply, "suspended_ns");
	const json_t *target = json_object_get(reply, "target");

	output_print_wrapped("", "Counts%s%s in the %s up to %s", target ? " of " : "",
			     reply_get_text(target, "name"), number_format_duration(length_ns).text,
			     timestamp_format(reply_get_integer(reply, "time_ms"),
					      TIMESTAMP_DATE | stat_get_time_fields(length_ns))
				     .text);
	if (suspended_ns > 0)
		output_print_wrapped("", "The machine was also suspended for %s in this window.",
				     number_format_duration(suspended_ns).text);
	if (reply_get_flag(target, "gone"))
		output_print_wrapped("", "The target does not exist now.");
}

void stat_print_tables(json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows");
	const json_t *sockets = json_object_get(reply, "sockets");
	const char *by = reply_get_text(reply, "by");
	const json_t *target_memory = json_object_get(reply, "target_memory");
	bool by_node = strcmp(by, "node") == 0;

	print_window(reply);
	print_summary(rows, by, by_node ? target_memory : nullptr, nullptr);
	print_summary(sockets, "socket", nullptr, "Counted for whole sockets");
	print_events(rows, by, "Events");
	print_events(sockets, "socket", "Events of whole sockets");
	print_memory(rows, by, "memory", true, "Memory");
	if (has_changed_gauge(rows, "memory_min") || has_changed_gauge(rows, "memory_max")) {
		print_memory(rows, by, "memory_min", true, "Memory, minimum in the window");
		print_memory(rows, by, "memory_max", true, "Memory, maximum in the window");
	}
	print_memory(rows, by, "memory", false, "Pages allocated, reclaimed and moved per second");
	print_target_memory(target_memory, by_node);
	stat_print_notes(reply);
}
