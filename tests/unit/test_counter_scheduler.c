/* Compares the counter scheduler with an independent brute-force search. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/param.h>

#include "collectors/counters/counter_scheduler.h"
#include "common/hash.h"
#include "common/memory.h"

#define MAX_EVENTS 9

static unsigned draw_random(unsigned below)
{
	static uint64_t seed = 20270102;

	return hash_mix(seed++) % below;
}

static bool extras_fit(const struct reservation *events, unsigned members)
{
	unsigned values = 0;

	for (int i = 0; i < MAX_EVENTS; i++)
		if (members >> i & 1 && events[i].constraint.extra)
			values |= 1U << events[i].constraint.extra_value;
	return __builtin_popcount(values) <= 2;
}

static bool can_assign_slots(const struct reservation *events, unsigned members,
			     uint64_t free_slots)
{
	const struct event_constraint *constraint;

	if (!members)
		return true;
	constraint = &events[__builtin_ctz(members)].constraint;
	for (int slot = 0; slot < 6; slot++) {
		uint64_t taken = (constraint->paired ? UINT64_C(3) : 1) << slot;

		if (constraint->slots >> slot & 1 && (free_slots & taken) == taken &&
		    !(constraint->paired && slot % 2) &&
		    can_assign_slots(events, members & (members - 1), free_slots & ~taken))
			return true;
	}
	return false;
}

static bool splits_a_unit(const struct reservation *events, size_t count, unsigned members)
{
	for (size_t i = 0; i < count; i++)
		if ((members >> i & 1) != (members >> events[i].unit & 1))
			return true;
	return false;
}

/* Over all partitions. 0 if there is none. */
static unsigned get_min_rotation_length(const struct reservation *events, size_t count,
					uint64_t usable)
{
	unsigned fewest[1 << MAX_EVENTS] = {};
	bool fits[1 << MAX_EVENTS] = {};
	unsigned all = (1U << count) - 1;

	for (unsigned set = 1; set <= all; set++) {
		fits[set] = !splits_a_unit(events, count, set) && extras_fit(events, set) &&
			    can_assign_slots(events, set, usable);
		fewest[set] = 99;
		for (unsigned part = set; part; part = (part - 1) & set)
			if (fits[part])
				fewest[set] = MIN(fewest[set], 1 + fewest[set & ~part]);
	}
	return fewest[all] < 99 ? fewest[all] : 0;
}

static void assert_valid(const struct reservation *events, size_t count, uint64_t usable,
			 unsigned rotation_length)
{
	uint64_t held[MAX_EVENTS] = {};
	unsigned members[MAX_EVENTS] = {};

	for (size_t i = 0; i < count; i++) {
		const struct reservation *event = &events[i];
		uint64_t taken = (event->constraint.paired ? UINT64_C(3) : 1) << event->slot;

		assert_in_range(event->rotation_index, 0, rotation_length - 1);
		assert_int_equal(event->rotation_index, events[event->unit].rotation_index);
		assert_true(event->constraint.slots >> event->slot & 1);
		assert_false(event->constraint.paired && event->slot % 2);
		assert_int_equal(taken & usable & ~held[event->rotation_index], taken);
		held[event->rotation_index] |= taken;
		members[event->rotation_index] |= 1U << i;
		assert_true(extras_fit(events, members[event->rotation_index]));
	}
}

static void agrees_with_brute_force(void **)
{
	static const uint64_t real_masks[] = { 0x3f, 0x3f, 0x07, 0x38, 0x09, 0x08, 0x01, 0x0f };
	unsigned rotating = 0, refused = 0;

	for (int round = 0; round < 20000; round++) {
		struct reservation events[MAX_EVENTS] = {}, *pointers[MAX_EVENTS];
		uint64_t usable = draw_random(2) ? 0x3f : 0x3f & ~SLOT_BIT(draw_random(6));
		size_t count = 1 + draw_random(MAX_EVENTS);
		unsigned rotation_length;

		for (size_t i = 0; i < count; i++) {
			pointers[i] = &events[i];
			events[i].unit = i && !draw_random(4) ? events[draw_random(i)].unit : i;
			events[i].constraint = (struct event_constraint){
				.slots = round % 2 ? real_masks[draw_random(8)]
						   : 1 + draw_random(63),
				.paired = !draw_random(10),
				.extra = draw_random(4) ? EXTRA_NONE : EXTRA_OFFCORE,
				.extra_value = draw_random(4),
			};
		}
		rotation_length = counter_scheduler_assign_rotation(
			(struct reservation_list){ pointers, count }, usable);
		assert_int_equal(rotation_length, get_min_rotation_length(events, count, usable));
		if (rotation_length)
			assert_valid(events, count, usable, rotation_length);
		rotating += rotation_length > 1;
		refused += rotation_length == 0;
	}
	assert_true(rotating > 5000 && refused > 500);
}

static void schedules_many_events_optimally(void **)
{
	static const uint64_t masks[] = { 0xff, 0x0f, 0xff, 0x0f, 0xff, 0x01, 0xff, 0x0f };
	struct reservation events[256] = {}, *pointers[256];

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		events[i] = (struct reservation){ .constraint.slots = masks[i % 8], .unit = i };
		pointers[i] = &events[i];
	}
	assert_int_equal(counter_scheduler_assign_rotation(
				 (struct reservation_list){ pointers, ARRAY_SIZE(events) }, 0xff),
			 256 / 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_brute_force),
		cmocka_unit_test(schedules_many_events_optimally),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
