#include "client/miniprofctl/commands/procs_table.h"

#include <stdio.h>

#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/format/table.h"
#include "client/miniprofctl/reply.h"
#include "client/miniprofctl/resident_memory.h"

#define TEXT_UNKNOWN "unknown"
#define MARK_MISMATCH " <"
constexpr double MARKED_MISMATCH = 0.5;
/* Below this CPU usage, there are too few ticks to mark a mismatch reliably. */
constexpr double MARKED_CPUS = 0.05;
constexpr size_t MAX_NODES_SHOWN = 3;

static size_t find_max_index(const json_t *nodes, const char *key)
{
	size_t largest = 0;

	for (size_t i = 1; i < json_array_size(nodes); i++)
		if (reply_get_number(json_array_get(nodes, i), key) >
		    reply_get_number(json_array_get(nodes, largest), key))
			largest = i;
	return largest;
}

/* "1:97% 0:3%", with the largest share first. */
static char *format_nodes(json_t *nodes, const char *key, double total)
{
	json_auto_t *remaining = json_copy(nodes), *words = json_array();

	if (!json_is_array(nodes))
		return xstrdup(TEXT_UNKNOWN);
	if (json_array_size(nodes) == 0)
		return xstrdup(TEXT_ABSENT);
	while (json_array_size(remaining) > 0 && json_array_size(words) < MAX_NODES_SHOWN) {
		size_t largest = find_max_index(remaining, key);
		const json_t *node = json_array_get(remaining, largest);
		struct number_text share =
			number_format_percent(reply_get_number(node, key) / total);

		json_array_append_new(
			words,
			json_sprintf("%lld:%s", reply_get_integer(node, "node"), share.text));
		json_array_remove(remaining, largest);
	}
	if (json_array_size(remaining) > 0)
		json_array_append_new(words, json_sprintf("+%zu", json_array_size(remaining)));
	return reply_join_items(words, " ");
}

static bool is_mismatched(const json_t *process)
{
	return reply_get_number(process, "mismatch") > MARKED_MISMATCH &&
	       reply_get_number(process, "cpus") >= MARKED_CPUS;
}

static void add_row(struct table *table, const json_t *process)
{
	const json_t *memory = json_object_get(process, "memory");
	const json_t *mismatch = json_object_get(process, "mismatch");
	double bytes = reply_get_number(memory, "total_bytes");
	struct number_text size = number_format_bytes(bytes),
			   share = number_format_percent(json_number_value(mismatch));
	AUTO_FREE char *cpu_nodes = format_nodes(json_object_get(process, "runs_on"), "share", 1);
	AUTO_FREE char *memory_nodes =
		format_nodes(json_object_get(memory, "nodes"), "bytes", bytes);

	table_add_row(table, (const char *[]){
				     number_printf("%lld", reply_get_integer(process, "pid")).text,
				     reply_get_text(process, "name"),
				     number_format_percent(reply_get_number(process, "cpus")).text,
				     cpu_nodes,
				     resident_memory_get_error(memory) ? TEXT_UNKNOWN : size.text,
				     memory_nodes,
				     json_is_number(mismatch) ? share.text : TEXT_ABSENT,
			     });
	if (is_mismatched(process))
		table_mark_cell(table, MARK_MISMATCH);
}

static json_int_t find_main_node(const json_t *nodes, const char *key)
{
	return reply_get_integer(json_array_get(nodes, find_max_index(nodes, key)), "node");
}

static void print_mismatch(const json_t *process)
{
	const json_t *memory = json_object_get(process, "memory");
	json_int_t cpu_node = find_main_node(json_object_get(process, "runs_on"), "share");
	json_int_t memory_node = find_main_node(json_object_get(memory, "nodes"), "bytes");

	if (cpu_node != memory_node)
		output_print_wrapped(
			"< ",
			"%s (%lld) runs mainly on node %lld, with its memory mainly on node %lld",
			reply_get_text(process, "name"), reply_get_integer(process, "pid"),
			cpu_node, memory_node);
}

static void print_notes(const json_t *processes)
{
	json_auto_t *unknown = json_object();

	puts("\nNodes are shown as node:share. 100% CPU is one CPU.");
	REPLY_FOREACH_ITEM(process, processes) {
		struct number_text pid = number_printf("%lld", reply_get_integer(process, "pid"));
		const char *cause = resident_memory_get_error(json_object_get(process, "memory"));

		if (cause)
			reply_add_to_set(unknown, cause, pid.text);
		if (is_mismatched(process))
			print_mismatch(process);
	}
	REPLY_FOREACH_FIELD(cause, pids, unknown) {
		AUTO_FREE char *list = reply_join_keys(pids);

		output_print_wrapped("", "Unknown memory (%s): %s", list, cause);
	}
}

void procs_print_table(const json_t *report)
{
	AUTO(table_clear) struct table table = {};
	const json_t *processes = json_object_get(report, "processes");
	struct number_text length = number_format_duration(reply_get_number(report, "interval_ns"));
	struct number_text node = number_printf(" on node %lld", reply_get_integer(report, "node"));
	const char *where = json_object_get(report, "node") ? node.text : "";

	if (json_array_size(processes) == 0) {
		printf("No process was seen to run%s in %s.\n", where, length.text);
		return;
	}
	printf("The busiest processes%s over %s (%zu of %lld)\n", where, length.text,
	       json_array_size(processes), reply_get_integer(report, "busy_processes"));
	table_add_column(&table, "pid", COLUMN_KEY);
	table_add_column(&table, "name", COLUMN_KEY | COLUMN_LEFT);
	table_add_column(&table, "CPU", COLUMN_RIGHT);
	table_add_column(&table, "runs on", COLUMN_LEFT);
	table_add_column(&table, "memory", COLUMN_RIGHT);
	table_add_column(&table, "memory on", COLUMN_LEFT);
	table_add_column(&table, "mismatch", COLUMN_RIGHT);
	REPLY_FOREACH_ITEM(process, processes)
		add_row(&table, process);
	table_print(&table, nullptr);
	print_notes(processes);
}
