/* Part of the simulator: one set of counters, and the kernel's way of sharing it out. */
#pragma once

#include <pthread.h>

#include "tests/sim/sim.h"

struct sim_member {
	struct sim_source source;
	/* 0 for an event that takes no counter. */
	uint64_t slots;
	uint64_t value;
};

struct sim_group {
	struct counter_group base;
	struct sim_unit *unit;
	struct sim_group *next;
	int cpu;
	bool on;
	bool dissolved;
	uint64_t enabled;
	uint64_t running;
	size_t count;
	struct sim_member members[];
};

/* The slots that each of some events accepts. `count` may be more than are kept. */
struct sim_claims {
	uint64_t slots[SLOT_COUNT];
	size_t count;
};

struct sim_unit {
	/* Guards the rest, and the groups. */
	pthread_mutex_t lock;
	/* nullptr for a CPU's software events. */
	const struct sim_pmu *pmu;
	struct sim_workload workload;
	struct sim_claims pinned;
	struct sim_group *groups;
	/* The groups' counts and times are as of then. */
	uint64_t time;
};

void sim_claim(struct sim_claims *claims, uint64_t slots);
/* Whether each claim can have a slot of its own. */
bool sim_claims_fit(const struct sim_claims *claims);
/* Runs the groups until `now`. It has to come before any change to the unit. */
void sim_unit_advance(struct sim_unit *unit, uint64_t now);
