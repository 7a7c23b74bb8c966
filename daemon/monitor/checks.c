/* Decides when the machine's state calls for a new plan. */
#include "daemon/monitor/monitor_private.h"

/* A hotplug event normally announces a new node sooner. */
constexpr uint64_t NODE_CHECK_PERIOD_NS = 4 * NS_PER_SEC;
constexpr uint64_t LONGEST_RETRY_DELAY_NS = 4 * NS_PER_SEC;
constexpr uint64_t LONGEST_PROBE_DELAY_NS = 3600 * NS_PER_SEC;
/* A probe leaves a gap in the counts, so looking for freed counters can wait. */
constexpr uint64_t FIRST_REPROBE_DELAY_NS = 5 * NS_PER_SEC;

/* Doubles the delay, or resets it to initial_delay if now is at least 2 * delay past deadline. */
static void restart_backoff(struct backoff *backoff, uint64_t now, uint64_t initial_delay,
			    uint64_t max_delay)
{
	bool is_recent = now < backoff->deadline + 2 * backoff->delay;

	backoff->delay = is_recent ? MIN(2 * backoff->delay, max_delay) : initial_delay;
	backoff->deadline = now + backoff->delay;
}

static enum error_flags collect_errors(struct monitor *monitor)
{
	const struct sampler_set *set = &monitor->state.pool.set;
	enum error_flags all_flags = 0;

	IDSET_FOREACH(cpu, &set->layout->sampled) {
		uint32_t pmu_type;
		enum error_flags flags = sampler_take_errors(set->samplers[cpu], &pmu_type);

		if (flags & ERROR_STARVED)
			capacity_mark_starved(&monitor->capacity, pmu_type, cpu);
		if (flags & ERROR_BROKEN)
			idset_add(&monitor->invalid_cpus, cpu);
		all_flags |= flags;
	}
	return all_flags;
}

static bool has_topology_changed(struct monitor *monitor, uint64_t now)
{
	const struct topology *topology = &monitor->state.plan->topology;
	AUTO(idset_clear) struct idset ids = {};

	/* /proc/stat has been read anyway, which usually saves reading the online CPUs. */
	if ((monitor->has_hotplug_event ||
	     !kernel_reading_has_cpus(&monitor->kernel->reading, &topology->online)) &&
	    topology_read_online(monitor->state.root, &ids) == 0 &&
	    !idset_equal(&ids, &topology->online))
		return true;
	if (!monitor->has_hotplug_event && now < monitor->node_check_due)
		return false;
	monitor->node_check_due = now + NODE_CHECK_PERIOD_NS;
	kernel_files_set_nodes(monitor->kernel_files, &topology->nodes);
	return topology_read_nodes(monitor->state.root, &ids) == 0 && !idset_is_empty(&ids) &&
	       !idset_equal(&ids, &topology->nodes);
}

/* The kinds of PMU whose free counters should be probed again. */
static unsigned select_probes(struct monitor *monitor, enum error_flags flags, uint64_t now)
{
	unsigned kind_mask = flags & (ERROR_CORE_CONTENDED | ERROR_SHARED_CONTENDED);

	if (kind_mask && now >= monitor->contention.deadline) {
		restart_backoff(&monitor->contention, now, NS_PER_SEC, LONGEST_PROBE_DELAY_NS);
	} else {
		kind_mask = 0;
		for (int kind = PMU_CORE; kind <= PMU_SHARED; kind++)
			if (!monitor->state.pool.set.is_lent && now >= monitor->reprobe.deadline &&
			    capacity_is_reduced(&monitor->capacity, kind))
				kind_mask |= PMU_KIND_BIT(kind);
	}
	if (kind_mask)
		restart_backoff(&monitor->reprobe, now, FIRST_REPROBE_DELAY_NS,
				LONGEST_PROBE_DELAY_NS);
	return kind_mask;
}

void checks_run(struct monitor *monitor)
{
	enum error_flags flags = collect_errors(monitor);
	uint64_t now = monitor_get_time(monitor);
	bool has_failed = monitor->failure.message[0];

	monitor->saturation_count += (flags & ERROR_SATURATING) != 0;
	if ((has_failed || monitor->state.pool.set.has_unready_cpu) &&
	    now >= monitor->retry.deadline) {
		restart_backoff(&monitor->retry, now, NS_PER_SEC,
				has_failed ? LONGEST_RETRY_DELAY_NS : LONGEST_PROBE_DELAY_NS);
		monitor->needs_plan = true;
	} else if (!has_failed) {
		monitor->needs_plan |=
			flags & ERROR_SATURATING || !idset_is_empty(&monitor->invalid_cpus) ||
			has_topology_changed(monitor, now) ||
			(monitor->probe_kind_mask |= select_probes(monitor, flags, now));
	}
	monitor->is_check_due = monitor->has_hotplug_event = false;
}
