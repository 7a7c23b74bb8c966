/* The simulator is the yardstick of other tests, so it is held to the kernel's behaviour here. */
#include <errno.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/duration.h"
#include "tests/sim/sim.h"

enum { CORE = PERF_TYPE_RAW, BOX = 11, CPUS = 4, COUNTERS = 4, RATE = 1000 };

static const struct backend *backend;
static uint64_t fake_time;

static uint64_t fake_now(void)
{
	return fake_time;
}

static uint64_t count_by_cpu(const struct sim_source *source, uint64_t from, uint64_t to,
			     void *context)
{
	(void)context;
	return sim_steady(RATE * (uint64_t)(source->cpu + 1), from, to);
}

static void add_pmu(uint32_t type, const char *cpus)
{
	struct sim_pmu pmu = { .type = type, .shared = type == BOX, .slots = 0xf };

	idset_parse(&pmu.cpus, cpus);
	sim_add_pmu(&pmu);
}

static int set_up(void **state)
{
	(void)state;
	fake_time = 0;
	backend = sim_start(&(struct backend){ .get_time = fake_now }, CPUS);
	add_pmu(CORE, "0-3");
	add_pmu(BOX, "0-1");
	add_pmu(BOX, "2-3");
	sim_set_workload((struct sim_workload){ .count = count_by_cpu });
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static int try_open(uint32_t type, int cpu, size_t count, struct counter_group **group)
{
	struct counter_request counters[COUNTERS + 1] = {};

	for (size_t i = 0; i < count; i++)
		counters[i].code.type = type;
	return backend->open(
		&(struct group_request){ .cpu = cpu, .counters = counters, .count = count }, group);
}

static struct counter_group *start(uint32_t type, int cpu, size_t count)
{
	struct counter_group *group = nullptr;

	assert_int_equal(try_open(type, cpu, count, &group), 0);
	backend->set_enabled(group, true);
	return group;
}

static void finish(struct counter_group *group, uint64_t enabled_s, uint64_t running_s,
		   uint64_t value)
{
	AUTO_FREE struct group_reading *reading = xmalloc(GROUP_READING_SIZE(COUNTERS));

	assert_int_equal(backend->read(group, reading), 0);
	assert_int_equal(reading->enabled, enabled_s * NS_PER_SEC);
	assert_int_equal(reading->running, running_s * NS_PER_SEC);
	assert_int_equal(reading->values[0], value);
	backend->close(group);
}

static void open_refuses_what_can_never_count(void **state)
{
	struct counter_group *group;

	(void)state;
	assert_int_equal(try_open(CORE, 0, COUNTERS + 1, &group), -EINVAL);
	assert_int_equal(try_open(PERF_TYPE_HW_CACHE, 0, 1, &group), -ENOENT);
	assert_int_equal(try_open(BOX + 1, 0, 1, &group), -ENOENT);
	sim_set_online(0, false);
	assert_int_equal(try_open(CORE, 0, 1, &group), -ENODEV);
}

static void a_pinned_event_starves_a_full_group(void **state)
{
	struct counter_group *group = start(CORE, 0, COUNTERS);

	(void)state;
	sim_set_pinned(CORE, 0, &(uint64_t){ 0 }, 1);
	fake_time += 2 * NS_PER_SEC;
	sim_set_pinned(CORE, 0, nullptr, 0);
	fake_time += NS_PER_SEC;
	finish(group, 3, 1, RATE);
}

static void groups_that_do_not_fit_together_take_turns(void **state)
{
	struct counter_group *first = start(CORE, 0, 3), *second = start(CORE, 0, 2);

	(void)state;
	fake_time += 2 * NS_PER_SEC;
	finish(first, 2, 1, RATE);
	finish(second, 2, 1, RATE);
}

static void each_cpu_of_a_domain_sees_all_its_traffic(void **state)
{
	struct counter_group *first = start(BOX, 2, 1), *second = start(BOX, 3, 1);

	(void)state;
	fake_time += NS_PER_SEC;
	finish(first, 1, 1, UINT64_C(3) * RATE);
	finish(second, 1, 1, UINT64_C(3) * RATE);
}

static void going_offline_ends_core_groups_and_moves_shared_ones(void **state)
{
	struct counter_group *lone = start(CORE, 0, 1), *pair = start(CORE, 0, 2);
	struct counter_group *box = start(BOX, 0, 2);
	AUTO_FREE struct group_reading *reading = xmalloc(GROUP_READING_SIZE(2));

	(void)state;
	fake_time += NS_PER_SEC;
	sim_set_online(0, false);
	sim_set_online(0, true);
	backend->set_enabled(lone, true);
	fake_time += NS_PER_SEC;
	assert_int_equal(backend->read(pair, reading), -ENODEV);
	backend->close(pair);
	finish(lone, 1, 1, RATE);
	finish(box, 2, 2, UINT64_C(2) * RATE);
}

#define CASE(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(open_refuses_what_can_never_count),
		CASE(a_pinned_event_starves_a_full_group),
		CASE(groups_that_do_not_fit_together_take_turns),
		CASE(each_cpu_of_a_domain_sees_all_its_traffic),
		CASE(going_offline_ends_core_groups_and_moves_shared_ones),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
