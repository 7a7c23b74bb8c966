/* miniprofctl metrics: the Prometheus exposition text, for a textfile collector. */
#include <stdio.h>

#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/reply.h"

static bool per_cpu;

static int parse_option(int, const char *, struct error *)
{
	per_cpu = true;
	return 0;
}

static void print_text(json_t *reply, const struct invocation *)
{
	fputs(reply_get_text(reply, "text"), stdout);
}

static void add_request_fields(json_t *request)
{
	json_object_set_new(request, "by", json_string(per_cpu ? "cpu" : "node"));
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "print everything in Prometheus's text format",
	.options =
		(const struct command_option[]){
			{ "per-cpu", OPTION_OWN, nullptr, "a series for each CPU, not each node" },
			{},
		},
	.parse_option = parse_option,
	.run = connection_run_query,
	.add_request_fields = add_request_fields,
	.print_reply = print_text,
};
