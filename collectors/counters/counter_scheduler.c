#include "collectors/counters/counter_scheduler.h"

#include <sys/param.h>

#include "common/idset.h"
#include "common/memory.h"

/* Scheduling units is NP-hard. After this many backtracks, the rotation length is incremented. */
constexpr int BACKTRACK_LIMIT = 20000;

static const size_t extra_capacity[EXTRA_COUNT] = {
	[EXTRA_OFFCORE] = 2,
	[EXTRA_LOAD_LATENCY] = 1,
	[EXTRA_FRONT_END] = 1,
};

static size_t count_extra_values(struct reservation_list list, enum extra_register extra)
{
	size_t distinct = 0;

	for (size_t i = 0; i < list.count; i++) {
		const struct event_constraint *constraint = &list.items[i]->constraint;
		bool seen = constraint->extra != extra;

		for (size_t j = 0; j < i && !seen; j++)
			seen = list.items[j]->constraint.extra == extra &&
			       list.items[j]->constraint.extra_value == constraint->extra_value;
		distinct += !seen;
	}
	return distinct;
}

/* An augmenting path of bipartite matching: uses a free slot, or else moves a slot's owner. */
static bool match_slot(struct reservation *reservation, struct reservation **owners,
		       uint64_t *unvisited)
{
	/* Fixed counters are tried first, which leaves general ones for other events. */
	uint64_t candidates = reservation->constraint.slots & *unvisited;

	for (int move = 0; move <= 1; move++)
		for (uint64_t left = candidates; left;) {
			int slot = left >> 32 ? 32 + __builtin_ctzll(left >> 32)
					      : __builtin_ctzll(left);

			left &= ~SLOT_BIT(slot);
			if (!(*unvisited & SLOT_BIT(slot)) || (owners[slot] && !move))
				continue;
			*unvisited &= ~SLOT_BIT(slot);
			if (!owners[slot] || match_slot(owners[slot], owners, unvisited)) {
				owners[slot] = reservation;
				reservation->slot = slot;
				return true;
			}
		}
	return false;
}

static bool assign_single_slots(struct reservation_list list, uint64_t usable)
{
	struct reservation *owners[SLOT_COUNT] = {};

	ARRAY_FOREACH(item, list.items, list.count) {
		uint64_t unvisited = usable;

		if ((*item)->constraint.needs_no_slot)
			(*item)->slot = NO_SLOT;
		else if (!(*item)->constraint.paired && !match_slot(*item, owners, &unvisited))
			return false;
	}
	return true;
}

/* Matching cannot express pairs, so each of their few positions is tried. */
static bool assign_paired_slots(struct reservation_list list, size_t from, uint64_t usable)
{
	while (from < list.count && !list.items[from]->constraint.paired)
		from++;
	if (from == list.count)
		return assign_single_slots(list, usable);
	for (int slot = 0; slot < SLOT_COUNT; slot += 2) {
		uint64_t pair = UINT64_C(3) << slot;

		if ((usable & pair) != pair ||
		    !(list.items[from]->constraint.slots & SLOT_BIT(slot)))
			continue;
		list.items[from]->slot = slot;
		if (assign_paired_slots(list, from + 1, usable & ~pair))
			return true;
	}
	return false;
}

static size_t count_slots(const struct event_constraint *constraint)
{
	return constraint->needs_no_slot ? 0 : 1 + (size_t)constraint->paired;
}

bool counter_scheduler_assign_slots(struct reservation_list list, uint64_t usable)
{
	size_t taken = 0;

	for (size_t i = 0; i < list.count; i++)
		taken += count_slots(&list.items[i]->constraint);
	if (taken > (size_t)__builtin_popcountll(usable))
		return false;
	for (int extra = EXTRA_NONE + 1; extra < EXTRA_COUNT; extra++)
		if (count_extra_values(list, extra) > extra_capacity[extra])
			return false;
	return assign_paired_slots(list, 0, usable);
}

struct unit {
	struct reservation_list members;
	size_t slot_count;
	/* The number of slots that accept its most constrained event. */
	int candidates;
};

struct search {
	const struct unit *units;
	size_t unit_count;
	uint64_t usable;
	/* The reservations at each of the `length` rotation indexes. */
	struct reservation_list *rotation;
	unsigned length;
	int backtracks_left;
};

static int compare_units(const void *a, const void *b)
{
	const struct unit *left = a, *right = b;
	int order = COMPARE(right->slot_count, left->slot_count)
			    ?: COMPARE(left->candidates, right->candidates);

	return order ?: COMPARE(left->members.items[0]->unit, right->members.items[0]->unit);
}

static bool are_interchangeable(const struct unit *a, const struct unit *b)
{
	const struct event_constraint *left = &a->members.items[0]->constraint;
	const struct event_constraint *right = &b->members.items[0]->constraint;

	return a->members.count == 1 && b->members.count == 1 && left->slots == right->slots &&
	       a->slot_count == b->slot_count && !left->extra && !right->extra;
}

/* Schedules `unit` and all later ones. `previous` is the rotation index of the unit before it. */
static bool schedule_units(struct search *search, const struct unit *unit, unsigned previous)
{
	if (unit == search->units + search->unit_count)
		return true;
	/* Skip symmetric solutions, which swap two equivalent units or two empty indexes. */
	bool is_repeat = unit > search->units && are_interchangeable(unit, unit - 1);
	for (unsigned index = is_repeat ? previous : 0; index < search->length; index++) {
		struct reservation_list *list = &search->rotation[index];

		ARRAY_FOREACH(member, unit->members.items, unit->members.count) {
			(*member)->rotation_index = index;
			list->items[list->count++] = *member;
		}
		if (counter_scheduler_assign_slots(*list, search->usable)) {
			if (schedule_units(search, unit + 1, index))
				return true;
			search->backtracks_left--;
		}
		list->count -= unit->members.count;
		if (list->count == 0 || search->backtracks_left < 0)
			break;
	}
	return false;
}

/* A lower bound: n events that are restricted to k slots need a length of at least n / k. */
static unsigned get_min_length(struct reservation_list list, uint64_t usable)
{
	size_t length = 1;

	for (size_t i = 0; i <= list.count; i++) {
		uint64_t slots = i < list.count ? list.items[i]->constraint.slots & usable : usable;
		size_t needed = 0;

		ARRAY_FOREACH(item, list.items, list.count)
			if (!((*item)->constraint.slots & usable & ~slots))
				needed += slots == usable ? count_slots(&(*item)->constraint)
							  : !(*item)->constraint.needs_no_slot;
		if (slots)
			length = MAX(length, howmany(needed, (size_t)__builtin_popcountll(slots)));
	}
	for (int i = EXTRA_NONE + 1; i < EXTRA_COUNT; i++)
		length = MAX(length, howmany(count_extra_values(list, i), extra_capacity[i]));
	return (unsigned)length;
}

/* `storage` receives the members of unit `id`. */
static struct unit collect_unit(struct reservation_list list, size_t id, uint64_t usable,
				struct reservation **storage)
{
	struct unit unit = { .members.items = storage, .candidates = SLOT_COUNT };

	ARRAY_FOREACH(item, list.items, list.count) {
		int candidates = __builtin_popcountll((*item)->constraint.slots & usable);

		if ((*item)->unit != id)
			continue;
		storage[unit.members.count++] = *item;
		unit.slot_count += count_slots(&(*item)->constraint);
		unit.candidates = MIN(unit.candidates, candidates);
	}
	return unit;
}

static bool try_length(struct search search, size_t count)
{
	AUTO_FREE struct reservation **storage = xcalloc(search.length * count, sizeof(*storage));
	AUTO_FREE struct reservation_list *rotation = xcalloc(search.length, sizeof(*rotation));

	search.rotation = rotation;
	for (unsigned i = 0; i < search.length; i++)
		rotation[i].items = storage + i * count;
	if (!schedule_units(&search, search.units, 0))
		return false;
	/* Failed attempts have overwritten the slots. */
	ARRAY_FOREACH(list, rotation, search.length)
		counter_scheduler_assign_slots(*list, search.usable);
	return true;
}

unsigned counter_scheduler_assign_rotation(struct reservation_list list, uint64_t usable)
{
	AUTO_FREE struct reservation **storage = xcalloc(list.count, sizeof(*storage));
	AUTO_FREE struct unit *units = xcalloc(list.count, sizeof(*units));
	AUTO(idset_clear) struct idset ids = {};
	struct search search = { units, .usable = usable, .backtracks_left = BACKTRACK_LIMIT };
	size_t stored = 0;

	ARRAY_FOREACH(item, list.items, list.count)
		idset_add(&ids, (int)(*item)->unit);
	IDSET_FOREACH(id, &ids) {
		struct unit unit = collect_unit(list, (size_t)id, usable, storage + stored);

		if (!counter_scheduler_assign_slots(unit.members, usable))
			return 0;
		units[search.unit_count++] = unit;
		stored += unit.members.count;
	}
	ARRAY_SORT(units, search.unit_count, compare_units);
	/* Each failure halves the backtrack limit, which bounds the whole search. */
	for (search.length = get_min_length(list, usable); !try_length(search, list.count);
	     search.length++)
		search.backtracks_left /= 2;
	return search.length;
}
