/* The counter slots and extra registers that an event requires. */
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int SLOT_COUNT = 64;
static_assert(SLOT_COUNT <= UINT64_WIDTH, "a set of slots is a uint64_t");
#define SLOT_BIT(slot) (UINT64_C(1) << (slot))
constexpr int NO_SLOT = -1;

/* Auxiliary registers. Events can share one only if they need the same value in it. */
enum extra_register { EXTRA_NONE, EXTRA_OFFCORE, EXTRA_LOAD_LATENCY, EXTRA_FRONT_END, EXTRA_COUNT };

struct event_constraint {
	/* The slots that accept the event. */
	uint64_t slots;
	bool needs_no_slot;
	/* It takes an even slot and the next one. */
	bool paired;
	enum extra_register extra;
	uint64_t extra_value;
};
