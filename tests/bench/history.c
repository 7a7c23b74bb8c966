/* Fills the history of 8 nodes and 32 events on simulated time, and times queries over all of it.
 */
#include <stdio.h>
#include <string.h>

#include "tests/sim/rig.h"

#define QUERIES 21

int main(void)
{
	struct rig rig = { .nodes = 8, .cpus_per_node = 1 };
	char settings[2048], *end = stpcpy(settings, "[events]\ncount =\n");
	struct rig_client client;
	size_t empty_bytes;

	for (int i = 0; i < 32; i++)
		end += sprintf(end, "[event e%d]\nspec = page-faults\n", i);
	rig_start(&rig, settings);
	rig_run(&rig, 2 * NS_PER_SEC);
	empty_bytes = rig_resident_bytes();
	rig_run(&rig, 3700 * NS_PER_SEC);
	printf("{\"grown_bytes\": %zu, \"query_ns\": [", rig_resident_bytes() - empty_bytes);

	rig_connect(&rig, &client);
	for (int i = 0; i < QUERIES; i++) {
		uint64_t start;

		/* So that the ends of the history fall in different places of its blocks. */
		rig_run(&rig, 3 * NS_PER_SEC);
		start = clock_get_time();
		rig_send(&client, "{\"method\": \"stat\", \"last_ns\": 1e13}");
		reply_unref(rig_receive_text(&rig, &client));
		printf("%s%ju", i ? ", " : "", (uintmax_t)(clock_get_time() - start));
	}
	rig_send(&client, "{\"method\": \"stat\", \"last_ns\": 1e13}");
	fputs("], \"reply\": ", stdout);
	json_auto_t *reply = rig_receive(&rig, &client);

	json_dumpf(reply, stdout, 0);
	puts("}");
	rig_disconnect(&client);
	rig_stop(&rig);
	return 0;
}
