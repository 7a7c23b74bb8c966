/*
 * Which counters are available. The kernel does not report those that the NMI watchdog or another
 * tool uses, and opens groups that can never run. So they are found by running probe groups, unless
 * the back end can survey the registers.
 */
#pragma once

#include "collectors/counters/backend.h"

struct slot_supply {
	/* Every slot of the PMU. */
	uint64_t all;
	/* The union of all slots ever found free, and the slots that are free now. */
	uint64_t best;
	uint64_t free;
};

/* Caches probe results by PMU type and CPU. Initialize it to zero. */
struct capacity {
	struct pmu_capacity *pmus;
	size_t count;
	/* While the counters are lent, no probe runs. */
	bool is_lent;
	/* The NMI watchdog is enabled, so it is expected to use one counter per core PMU. */
	bool watchdog;
};

/*
 * Probes unless a result is cached, so the caller's groups on that PMU must be disabled.
 * `requested` is any event of the PMU. If `backend` is nullptr, returns registers->slots.
 */
struct slot_supply capacity_get_supply(struct capacity *capacity, const struct backend *backend,
				       const struct pmu_registers *registers, int cpu,
				       const struct event_code *requested);
/* Invalidates the cached results of all PMUs of `kind`. */
void capacity_invalidate(struct capacity *capacity, enum pmu_kind kind);
void capacity_set_watchdog(struct capacity *capacity, bool on);
/*
 * Records that a planned group never ran. If the next probe finds the same slots, the PMU has a
 * constraint that pmu_registers lacks, and one more counter on `cpu` is left unused.
 */
void capacity_mark_starved(struct capacity *capacity, uint32_t pmu_type, int cpu);
/* Whether a PMU of `kind` has fewer free slots than before, or than the watchdog explains. */
bool capacity_is_reduced(const struct capacity *capacity, enum pmu_kind kind);
void capacity_clear(struct capacity *capacity);
