/*
 * A million intervals with reloads, hotplug and clients coming and going. SOAK_INTERVALS sets
 * another number, for sanitizers.
 */
#include <malloc.h>

#include "common/hash.h"
#include "tests/sim/replies.h"

#define INTERVAL (100 * NS_PER_MS)
#define INTERVALS_PER_ROUND 200
#define CPUS 3
#define CLIENTS 4

#define COMMON                                                                                     \
	"[daemon]\ninterval = 100ms\nhistory = 5min\n[events]\ncount = page-faults, r10, "         \
	"uncore_imc/event=1,name=lines/"

static struct rig rig;
static struct rig_client clients[CLIENTS];
/* For how long each CPU has been online. */
static uint64_t online_ns[CPUS];

static unsigned draw(unsigned below)
{
	static uint64_t seed = 6;

	return hash_mix(seed++) % below;
}

static size_t entries_in(const char *directory)
{
	AUTO(name_list_clear) struct name_list entries = {};
	struct sysroot root;
	struct error error;

	assert_int_equal(sysroot_open(&root, "/proc/self", &error), 0);
	assert_int_equal(sysroot_list(&root, &entries, "%s", directory), 0);
	sysroot_close(&root);
	return entries.count;
}

/* Ends just after a reading, so that a CPU that goes offline then has nothing unread. */
static void pass(unsigned intervals)
{
	rig_run(&rig, intervals * INTERVAL);
	IDSET_FOREACH(cpu, &rig.online)
		online_ns[cpu] += intervals * INTERVAL;
}

static void reconnect(struct rig_client *client, const char *request)
{
	rig_disconnect(client);
	rig_connect(&rig, client);
	if (request)
		rig_send(client, request);
}

static void disturb(void)
{
	static const char *const requests[] = {
		"{\"method\": \"watch\", \"by\": \"cpu\", \"every_ns\": 7e9}",
		"{\"method\": \"watch\", \"events\": \"r11,cs\", \"every_ns\": 9e9}",
		"{\"method\": \"stat\", \"events\": \"r12\"}",
		"{\"method\": \"stat\", \"last_ns\": 1e11}",
		"{\"method\": \"metrics\"}",
		"{\"method\": \"apps\"}",
		"{\"method\": \"begin\"}",
		"{\"method\": \"status\"}",
		"{\"method\": \"stat\", \"events\": \"nonsense\"}",
	};
	static const char *const settings[] = { COMMON, COMMON ", cs, r13", COMMON ", nonsense" };
	int cpu = (int)draw(CPUS);

	if (draw(4) == 0)
		rig_reload(&rig, settings[draw(ARRAY_SIZE(settings))]);
	if (draw(3) == 0 && (!idset_has(&rig.online, cpu) || idset_count(&rig.online) > 1))
		rig_set_online(&rig, cpu, !idset_has(&rig.online, cpu), true);
	reconnect(&clients[draw(CLIENTS)], requests[draw(ARRAY_SIZE(requests))]);
}

struct footprint {
	size_t heap;
	size_t descriptors;
	size_t threads;
};

static struct footprint come_to_rest(void)
{
	for (int i = 0; i < CLIENTS; i++)
		reconnect(&clients[i], nullptr);
	for (int cpu = 0; cpu < CPUS; cpu++)
		rig_set_online(&rig, cpu, true, true);
	rig_reload(&rig, COMMON);
	pass(3100);
	return (struct footprint){ mallinfo2().uordblks, entries_in("fd"), entries_in("task") };
}

static void stays_flat_and_exact(void **)
{
	unsigned long intervals = strtoul(getenv("SOAK_INTERVALS") ?: "1000000", nullptr, 10);
	unsigned long rounds = intervals / INTERVALS_PER_ROUND;
	struct footprint early = {}, late;
	json_auto_t *by_cpu = nullptr;
	json_auto_t *by_node = nullptr;
	uint64_t started;

	rig = (struct rig){ .nodes = 1, .cpus_per_node = CPUS };
	rig_start(&rig, COMMON);
	started = sim_clock.get_time();
	for (int i = 0; i < CLIENTS; i++)
		rig_connect(&rig, &clients[i]);
	for (unsigned long round = 0; round < rounds; round++) {
		disturb();
		pass(INTERVALS_PER_ROUND);
		if (round == rounds / 5)
			early = come_to_rest();
	}
	late = come_to_rest();
	assert_int_equal(late.descriptors, early.descriptors);
	assert_int_equal(late.threads, early.threads);
	/* malloc keeps some freed blocks for each thread. */
	assert_in_range(late.heap, 0, early.heap + 64UL * 1024);

	by_cpu = rig_ask(&rig, "{\"method\": \"stat\", \"by\": \"cpu\"}");
	by_node = rig_ask(&rig, "{\"method\": \"stat\"}");
	for (size_t cpu = 0; cpu < CPUS; cpu++) {
		assert_int_equal(count_of(by_cpu, cpu, "page-faults", "total"),
				 sim_steady(rig_rate(2), 0, online_ns[cpu]));
		assert_int_equal(count_of(by_cpu, cpu, "r10", "total"),
				 sim_steady(rig_rate(0x10), 0, online_ns[cpu]));
	}
	assert_int_equal(count_of(by_node, 0, "lines", "total"),
			 sim_steady(rig_rate(1), started, sim_clock.get_time()));
	for (int i = 0; i < CLIENTS; i++)
		rig_disconnect(&clients[i]);
	rig_stop(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(stays_flat_and_exact) };

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
