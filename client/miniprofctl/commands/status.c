/* miniprofctl status: the daemon's state and configuration. */
#include <stdio.h>

#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"

static const char *get_plural_suffix(json_int_t count)
{
	return count == 1 ? "" : "s";
}

static void print_cpus(const char *prefix, const char *cpus, const char *remark)
{
	if (*cpus)
		output_print_wrapped(prefix, "%s %s", cpus, remark);
}

static void print_metrics(json_t *metrics)
{
	if (json_object_size(metrics) > 0)
		puts("\nMetrics:");
	REPLY_FOREACH_FIELD(name, metric, metrics) {
		const char *meaning = reply_get_text(metric, "meaning");

		output_print_wrapped("  ", "%s = %s", name, reply_get_text(metric, "formula"));
		if (*meaning)
			output_print_wrapped("      ", "%s", meaning);
	}
}

static void print_names(const char *prefix, const json_t *names)
{
	AUTO_FREE char *list = reply_join_items(names, ", ");

	if (*list)
		output_print_wrapped(prefix, "%s", list);
}

static void print_history(const json_t *history)
{
	if (reply_get_integer(history, "limit_bytes") == 0)
		output_print_wrapped("History:   ", "none");
	else
		output_print_wrapped(
			"History:   ", "%s, in %s of at most %s",
			number_format_duration(reply_get_integer(history, "span_ns")).text,
			number_format_bytes(reply_get_integer(history, "bytes")).text,
			number_format_bytes(reply_get_integer(history, "limit_bytes")).text);
}

static void print_status(json_t *reply, const struct invocation *)
{
	AUTO_FREE char *events = reply_join_items(json_object_get(reply, "events"), ", ");
	json_int_t nodes = reply_get_integer(reply, "nodes"),
		   sockets = reply_get_integer(reply, "sockets");
	json_int_t rotation_length = reply_get_integer(reply, "turns");
	const char *preset = reply_get_text(reply, "preset");

	output_print_wrapped("Daemon:    ", "miniprofd %s, pid %lld, up %s",
			     reply_get_text(reply, "daemon"), reply_get_integer(reply, "pid"),
			     duration_format(reply_get_integer(reply, "uptime_ns")).text);
	output_print_wrapped("Back end:  ", "%s", reply_get_text(reply, "backend"));
	output_print_wrapped("Machine:   ", "%lld socket%s, %lld node%s", sockets,
			     get_plural_suffix(sockets), nodes, get_plural_suffix(nodes));
	print_cpus("Online:    ", reply_get_text(reply, "online"), "");
	print_cpus("Sampled:   ", reply_get_text(reply, "sampled"), "");
	print_cpus("Isolated:  ", reply_get_text(reply, "isolated"), "");
	print_cpus("Unpinned:  ", reply_get_text(reply, "unpinned"),
		   "(outside the daemon's cpuset; read from another CPU)");
	output_print_wrapped("Interval:  ", "%s",
			     duration_format(reply_get_integer(reply, "interval_ns")).text);
	if (rotation_length > 1)
		output_print_wrapped(
			"Rotation:  ", "%lld turns of about %s; see 'miniprofctl plan'",
			rotation_length,
			duration_format(reply_get_integer(reply, "slice_ns")).text);
	else
		output_print_wrapped("Rotation:  ", "none");
	if (reply_get_flag(reply, "lent"))
		output_print_wrapped("Counters:  ",
				     "lent to another tool; hardware events are paused");
	print_history(json_object_get(reply, "history"));
	output_print_wrapped("Clients:   ", "%lld", reply_get_integer(reply, "clients"));
	output_print_wrapped("Preset:    ", "%s", *preset ? preset : "none");
	output_print_wrapped("Events:    ", "%s", *events ? events : "none");
	print_names("Watched:   ", json_object_get(reply, "watched"));
	print_names("Absent:    ", json_object_get(reply, "absent"));
	print_names("Temporary: ", json_object_get(reply, "temporary"));
	print_metrics(json_object_get(reply, "metrics"));
	reply_print_uncounted(reply);
}

const struct command status_command = {
	.name = "status",
	.summary = "show what the daemon counts, where and how often",
	.options = (const struct command_option[]){ COMMAND_OPTION_JSON, {} },
	.run = connection_run_query,
	.print_reply = print_status,
};
