/* Assigns each event a counter slot and a rotation index, minimizing the rotation length. */
#pragma once

#include "collectors/pmu/event_constraint.h"

struct reservation {
	struct event_constraint constraint;
	/* Reservations with the same unit get the same rotation_index. */
	size_t unit;
	/* Outputs. */
	unsigned rotation_index;
	int slot;
};

struct reservation_list {
	struct reservation **items;
	size_t count;
};

/* Assigns slots from `usable` so that all count at once. False only if that is impossible. */
bool counter_scheduler_assign_slots(struct reservation_list list, uint64_t usable);

/*
 * Sets each rotation_index and slot. Returns the rotation length, or 0 if a unit does not fit even
 * alone. The length is minimal, unless proving that takes more than a few milliseconds.
 */
[[nodiscard]] unsigned counter_scheduler_assign_rotation(struct reservation_list list,
							 uint64_t usable);
