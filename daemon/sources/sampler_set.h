/* A plan's samplers with their open groups. Opening and closing are slow, so workers do both. */
#pragma once

#include "daemon/sources/perf_layout.h"
#include "daemon/sources/sampler.h"

/* Replaced sets that may wait to be closed. Each holds its descriptors until then. */
constexpr size_t MAX_CLOSING_SETS = 8;

/* Starts zeroed, apart from the options. */
struct sampler_set {
	/* Options. While the counters are lent, groups that take registers stay closed. */
	bool is_lent;
	/* Changing it reopens the groups whose counters saturate. */
	unsigned saturation_count;
	/* CPUs that have been offline since the previous set was opened, and keep no group. */
	struct idset invalid_cpus;

	struct perf_layout *layout;
	/* Indexed by CPU. An offline CPU also has one, which holds its totals. */
	struct sampler **samplers;
	/* The kernel lists a CPU as online shortly before events can be opened on it. */
	bool has_unready_cpu;
};

/*
 * Shares the groups that `previous` has too, and opens the others disabled. If the set has a layout
 * although this fails, it is usable without the groups that could not be opened.
 */
[[nodiscard]] int sampler_set_open(struct sampler_set *set, const struct sampler_set *previous,
				   const struct plan *plan, const struct plan_request *request,
				   struct error *error);
/* Closes the groups that take registers, or closes all groups and frees the samplers. */
void sampler_set_close(struct sampler_set *set, bool only_registers);
/* Only on the main thread. */
void sampler_set_clear(struct sampler_set *set);
/* Raises RLIMIT_NOFILE, as far as permitted, for this many counters and for all else. */
void sampler_set_reserve_descriptors(size_t counter_count);
