#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/memory.h"
#include "daemon/plan/rotation.h"
#include "daemon/sources/event_totals.h"

static void assert_fair(struct sampling_schedule schedule, unsigned rotation_length)
{
	for (uint64_t n = 0; n < 20; n++) {
		uint64_t time = schedule.epoch + n * schedule.interval,
			 end = time + schedule.interval;
		uint64_t seen = 0;

		while (time < end) {
			struct slice slice = rotation_get_slice(&schedule, rotation_length, time);
			struct slice at_its_end =
				rotation_get_slice(&schedule, rotation_length, slice.end - 1);

			assert_in_range(slice.end, time + SHORTEST_SLICE_NS, end);
			assert_int_equal(at_its_end.rotation_index, slice.rotation_index);
			assert_int_equal(at_its_end.end, slice.end);
			seen |= UINT64_C(1) << slice.rotation_index;
			time = slice.end;
		}
		assert_int_equal(seen, (UINT64_C(1) << rotation_length) - 1);
	}
}

static void every_group_gets_a_turn_in_every_interval(void **)
{
	static const uint64_t intervals_us[] = { 7000, 7001, 10000, 33333, 100000, 1000000 };

	for (size_t i = 0; i < ARRAY_SIZE(intervals_us); i++)
		for (unsigned rotation_length = 2; rotation_length <= 7; rotation_length++) {
			assert_fair((struct sampling_schedule){ 12345, intervals_us[i] * 1000,
								NS_PER_MS },
				    rotation_length);
			assert_fair((struct sampling_schedule){ 999, intervals_us[i] * 1000,
								10 * NS_PER_MS },
				    rotation_length);
		}
}

static void work_with_the_period_of_a_round_favours_no_group(void **)
{
	struct sampling_schedule schedule = { 0, NS_PER_SEC, 10 * NS_PER_MS };
	unsigned hits[4] = {};

	for (uint64_t n = 0; n < 4000; n++)
		hits[rotation_get_slice(&schedule, 4, n * 40 * NS_PER_MS + 5 * NS_PER_MS)
			     .rotation_index]++;
	for (size_t rotation_index = 0; rotation_index < 4; rotation_index++)
		assert_in_range(hits[rotation_index], 900, 1100);
}

static void scaling_keeps_all_its_bits(void **)
{
	assert_int_equal(scale_count(600, 8, 4), 1200);
	assert_int_equal(scale_count(1, 5, 3), 2);
	assert_int_equal(scale_count(7, 3, 4), 7);
	assert_int_equal(scale_count(UINT64_C(6000000000001), 3600 * NS_PER_SEC, 1200 * NS_PER_SEC),
			 UINT64_C(18000000000003));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_group_gets_a_turn_in_every_interval),
		cmocka_unit_test(work_with_the_period_of_a_round_favours_no_group),
		cmocka_unit_test(scaling_keeps_all_its_bits),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
