/*
 * One connection's requests, a line each, answered by a daemon on simulated counters. The daemon
 * outlives the input, since starting one would take most of the time.
 */
#include "common/duration.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/rig.h"

static struct rig rig = { .nodes = 2, .cpus_per_node = 1 };

static void stop_daemon(void)
{
	rig_stop(&rig);
}

static void start_daemon(void)
{
	use_small_vendor_table();
	rig_start(&rig, "[daemon]\nslice = 1s\n"
			"[events]\ncount = cycles, instructions\n"
			"[metrics]\nratio = instructions / cycles");
	atexit(stop_daemon);
	rig_run(&rig, 5 * NS_PER_SEC);
}

static void ask(struct rig_client *client, const char *line, size_t length)
{
	AUTO_FREE char *exact = xmemdup(line, length);
	size_t replies = client->reply_count;

	session_handle_line(&client->session, exact, length);
	monitor_complete_jobs(rig.monitor);
	if (client->session.state != SESSION_IDLE)
		rig_run(&rig, 2 * NS_PER_SEC);
	assert(client->session.state != SESSION_IDLE || client->reply_count > replies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct rig_client client;

	if (!rig.directory)
		start_daemon();
	rig_connect(&rig, &client);
	for (size_t start = 0, end; start < size && client.session.state == SESSION_IDLE;
	     start = end + 1) {
		for (end = start; end < size && text[end] != '\n';)
			end++;
		ask(&client, text + start, end - start);
	}
	for (size_t i = 0; i < client.reply_count; i++)
		assert(is_json_line(client.replies[i]->data, client.replies[i]->size));
	rig_disconnect(&client);
	return 0;
}
