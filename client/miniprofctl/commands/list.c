/* miniprofctl list: the events that this machine can count. */
#include <stdio.h>

#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/format/table.h"
#include "client/miniprofctl/reply.h"
#include "common/log.h"

/* Printed after the table, so that each event takes one table line. */
static void print_meanings(const json_t *events)
{
	REPLY_FOREACH_ITEM(event, events) {
		if (!*reply_get_text(event, "meaning"))
			continue;
		putchar('\n');
		output_print_wrapped("", "%s:", reply_get_text(event, "name"));
		output_print_wrapped("    ", "%s", reply_get_text(event, "meaning"));
	}
}

static void print_list(json_t *reply, const struct invocation *)
{
	AUTO(table_clear) struct table table = {};
	const json_t *events = json_object_get(reply, "events");

	if (json_array_size(events) == 0) {
		log_info("no event matches; 'miniprofctl list' shows them all");
		return;
	}
	/* Only the last column is not a key, so the table is never split into blocks. */
	table_add_column(&table, "kind", COLUMN_KEY | COLUMN_LEFT);
	table_add_column(&table, "counted", COLUMN_KEY | COLUMN_LEFT);
	table_add_column(&table, "name", COLUMN_LEFT);
	REPLY_FOREACH_ITEM(event, events)
		table_add_row(&table,
			      (const char *[]){ reply_get_text(event, "kind"),
						reply_get_flag(event, "counted") ? "yes" : "-",
						reply_get_text(event, "name") });
	table_print(&table, nullptr);
	print_meanings(events);
}

const struct command list_command = {
	.name = "list",
	.operand = "PATTERN",
	.summary = "show the metrics and events that this machine can count",
	.options = (const struct command_option[]){ COMMAND_OPTION_JSON, {} },
	.run = connection_run_query,
	.print_reply = print_list,
};
