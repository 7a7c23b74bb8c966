/* miniprofctl plan: the assignment of events to counters, CPUs and rotation slices. */
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/format/table.h"
#include "client/miniprofctl/reply.h"

constexpr int BAR_WIDTH = 12;
constexpr int MAX_BAR_WIDTH = 48;
constexpr json_int_t NO_SLOT = LLONG_MAX;

struct placement {
	const json_t *group, *event;
	size_t order;
	json_int_t slot;
};

static int compare_placements(const void *left, const void *right)
{
	const struct placement *a = left, *b = right;

	return COMPARE(a->slot, b->slot) ?: COMPARE(a->order, b->order);
}

/* Formats one rotation as a bar, filled during the slice in which `group` counts. */
static struct number_text format_rotation(const json_t *group)
{
	json_int_t rotation_length = MAX(1, reply_get_integer(group, "turns"));
	json_int_t rotation_index = reply_get_integer(group, "turn");
	json_int_t slice_width = MAX(1, BAR_WIDTH / rotation_length);
	char bar[MAX_BAR_WIDTH + 1] = "";

	if (rotation_length > MAX_BAR_WIDTH)
		return number_printf("%lld of %lld", rotation_index + 1, rotation_length);
	for (json_int_t cell = 0; cell < rotation_length * slice_width; cell++)
		bar[cell] = cell / slice_width == rotation_index ? '#' : '.';
	return number_printf("[%s]", bar);
}

static void add_row(struct table *table, const struct placement *placement)
{
	const json_t *group = placement->group;
	struct number_text slot = number_printf("%lld", placement->slot);

	table_add_row(table, (const char *[]){
				     placement->slot == NO_SLOT ? "-" : slot.text,
				     reply_get_text(placement->event, "name"),
				     format_rotation(group).text,
				     number_format_percent(reply_get_number(group, "share")).text,
				     reply_get_text(group, "number"),
				     reply_get_text(placement->event, "config"),
			     });
}

static void print_section(const char *title, const json_t *groups)
{
	AUTO(table_clear) struct table table = {};
	AUTO_FREE struct placement *placements = nullptr;
	size_t count = 0;

	REPLY_FOREACH_ITEM(group, groups) {
		REPLY_FOREACH_ITEM(event, json_object_get(group, "events")) {
			const json_t *slot = json_object_get(event, "slot");
			struct placement placement = { group, event, count, NO_SLOT };

			if (json_is_integer(slot))
				placement.slot = json_integer_value(slot);
			*APPEND(placements, count) = placement;
		}
	}
	if (count == 0)
		return;
	qsort(placements, count, sizeof(*placements), compare_placements);
	table_add_column(&table, "counter", COLUMN_KEY | COLUMN_LEFT);
	table_add_column(&table, "event", COLUMN_KEY | COLUMN_LEFT);
	table_add_column(&table, "turns", COLUMN_LEFT);
	table_add_column(&table, "share", COLUMN_RIGHT);
	table_add_column(&table, "group", COLUMN_RIGHT);
	table_add_column(&table, "config", COLUMN_LEFT);
	ARRAY_FOREACH(placement, placements, count)
		add_row(&table, placement);
	table_print(&table, title);
}

/* `sections` maps a title to the groups of one PMU, CPU set and target. */
static void add_to_section(json_t *sections, json_t *group)
{
	const char *target = reply_get_text(group, "target");
	AUTO_FREE char *title =
		xasprintf("PMU %s, on CPUs %s%s%s", reply_get_text(group, "pmu"),
			  reply_get_text(group, "cpus"), *target ? ", for " : "", target);

	if (!json_object_get(sections, title))
		json_object_set_new(sections, title, json_array());
	json_array_append(json_object_get(sections, title), group);
}

static void print_nodes(const json_t *nodes)
{
	REPLY_FOREACH_ITEM(node, nodes) {
		AUTO_FREE char *prefix = xasprintf("Node %lld: ", reply_get_integer(node, "node"));
		const char *cpus = reply_get_text(node, "cpus");

		output_print_wrapped(json_is_integer(json_object_get(node, "node")) ? prefix
										    : "No node: ",
				     "%sCPUs %s", *cpus ? "" : "no ", cpus);
	}
}

static void print_plan(json_t *reply, const struct invocation *)
{
	json_auto_t *sections = json_object();

	print_nodes(json_object_get(reply, "nodes"));
	REPLY_FOREACH_INDEXED(i, group, json_object_get(reply, "groups")) {
		json_object_set_new(group, "number", json_sprintf("%zu", i + 1));
		add_to_section(sections, group);
	}
	REPLY_FOREACH_FIELD(title, groups, sections)
		print_section(title, groups);
	if (json_object_size(sections) > 0)
		puts("\n# marks when an event counts in each rotation; - means it takes no "
		     "counter.");
	reply_print_uncounted(reply);
}

const struct command plan_command = {
	.name = "plan",
	.summary = "show which event holds which counter, where and when",
	.options = (const struct command_option[]){ COMMAND_OPTION_JSON, {} },
	.run = connection_run_query,
	.print_reply = print_plan,
};
