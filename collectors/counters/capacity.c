#include "collectors/counters/capacity.h"

#include <errno.h>

struct cpu_capacity {
	bool is_valid;
	bool starved;
	/* The number of counters in probed_slots to leave unused. */
	unsigned penalty;
	uint64_t probed_slots;
	struct slot_supply supply;
};

struct pmu_capacity {
	uint32_t type;
	enum pmu_kind kind;
	/* 0 before the first probe. */
	uint64_t all;
	struct cpu_capacity *cpus;
	size_t cpu_limit;
};

struct probe {
	const struct backend *backend;
	const struct pmu_registers *registers;
	const struct event_code *requested;
	int cpu;
};

enum probe_result { PROBE_REJECTED, PROBE_OPENED, PROBE_RAN };

/* The group is not pinned, since that would evict other users' events. */
static enum probe_result probe_slots(const struct probe *probe, uint64_t slots)
{
	AUTO_FREE struct group_reading *reading = xcalloc(1, GROUP_READING_SIZE(SLOT_COUNT));
	struct counter_request counters[SLOT_COUNT] = {};
	struct group_request request = { probe->cpu, probe->registers, counters, 0, nullptr };
	struct counter_group *group;

	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		if (!(slots & SLOT_BIT(slot)))
			continue;
		counters[request.count].slot = slot;
		if (!pmu_registers_get_probe_event(probe->registers, slot, probe->requested,
						   &counters[request.count++].code))
			return PROBE_REJECTED;
	}
	if (probe->backend->open(&request, &group) < 0)
		return PROBE_REJECTED;
	bool runs = group->backend->set_enabled(group, true) == 0 &&
		    group->backend->read(group, reading) == 0 && reading->running > 0;
	group->backend->close(group);
	return runs ? PROBE_RAN : PROBE_OPENED;
}

static uint64_t probe_all_slots(const struct probe *probe)
{
	enum probe_result last = PROBE_REJECTED, result;
	uint64_t general = 0, ran = 0;

	while (general != GENERAL_SLOTS && (result = probe_slots(probe, general << 1 | 1))) {
		general = general << 1 | 1;
		last = result;
		ran = result == PROBE_RAN ? general : ran;
	}
	/* Some drivers, such as AMD's uncore in Linux 6.1, open a group of any size. */
	if (general == GENERAL_SLOTS && last != PROBE_RAN)
		return ran | probe->registers->slots;
	if (!general)
		return probe->registers->slots;
	/* Arm opens one member too many, so the last must run or match registers->slots. */
	if (last != PROBE_RAN && general > 1 &&
	    general != (probe->registers->slots & GENERAL_SLOTS))
		general >>= 1;
	for (int slot = FIRST_FIXED_SLOT; slot < SLOT_COUNT; slot++)
		if (probe_slots(probe, general | SLOT_BIT(slot)))
			general |= SLOT_BIT(slot);
	return general;
}

static uint64_t probe_free_slots(const struct probe *probe, uint64_t all)
{
	uint64_t slots = all & GENERAL_SLOTS;

	if (probe_slots(probe, all) == PROBE_RAN)
		return all;
	while (slots && probe_slots(probe, slots) != PROBE_RAN)
		slots = pmu_registers_remove_slot(probe->registers, slots);
	for (int slot = FIRST_FIXED_SLOT; slot < SLOT_COUNT; slot++)
		if (all & SLOT_BIT(slot) && probe_slots(probe, slots | SLOT_BIT(slot)) == PROBE_RAN)
			slots |= SLOT_BIT(slot);
	return slots;
}

static struct pmu_capacity *get_pmu_entry(struct capacity *capacity, uint32_t type, int cpu)
{
	struct pmu_capacity *pmu = nullptr;

	ARRAY_FOREACH(other, capacity->pmus, capacity->count)
		if (other->type == type)
			pmu = other;
	if (!pmu) {
		pmu = APPEND(capacity->pmus, capacity->count);
		pmu->type = type;
	}
	while (pmu->cpu_limit <= (size_t)cpu)
		(void)APPEND(pmu->cpus, pmu->cpu_limit);
	return pmu;
}

static void set_supply(struct cpu_capacity *entry, uint64_t all, uint64_t slots)
{
	/* If none is free, request one counter, which the kernel may multiplex. */
	if (!(slots & GENERAL_SLOTS))
		slots |= all & -all;
	entry->supply = (struct slot_supply){ all, entry->supply.best | slots, slots };
	entry->is_valid = true;
	entry->starved = false;
}

/* False if the back end cannot survey. A survey is exact, so no penalty applies. */
static bool run_survey(const struct probe *probe, struct cpu_capacity *entry)
{
	struct slot_survey survey;
	int r = probe->backend->survey
			? probe->backend->survey(probe->registers, probe->cpu, &survey)
			: -EOPNOTSUPP;

	if (r == -EOPNOTSUPP)
		return false;
	/* Opening the planned groups will fail with the same error, and report it. */
	if (r < 0 || !survey.all)
		survey = (struct slot_survey){ probe->registers->slots, probe->registers->slots };
	set_supply(entry, survey.all, survey.free);
	return true;
}

static void run_probe(const struct probe *probe, uint64_t all, struct cpu_capacity *entry)
{
	uint64_t probed_slots = probe_free_slots(probe, all);
	uint64_t slots = probed_slots;

	/* The other user may have exited, so a penalty lasts only until the next probe. */
	entry->penalty =
		probed_slots == entry->probed_slots && entry->starved ? entry->penalty + 1 : 0;
	entry->probed_slots = probed_slots;
	for (unsigned i = 0; i < entry->penalty && __builtin_popcount((uint32_t)slots) > 1; i++)
		slots = pmu_registers_remove_slot(probe->registers, slots);
	set_supply(entry, all, slots);
}

struct slot_supply capacity_get_supply(struct capacity *capacity, const struct backend *backend,
				       const struct pmu_registers *registers, int cpu,
				       const struct event_code *requested)
{
	struct probe probe = { backend, registers, requested, cpu };
	struct pmu_capacity *pmu = get_pmu_entry(capacity, registers->pmu->type, cpu);
	struct cpu_capacity *entry = &pmu->cpus[cpu];
	uint64_t slots = registers->slots;

	pmu->kind = registers->pmu->kind;
	if (backend && !capacity->is_lent && !entry->is_valid && !run_survey(&probe, entry)) {
		entry->is_valid = true;
		/* During hotplug a CPU rejects every event, so keep the previous supply. */
		if (probe_slots(&probe, SLOT_BIT(0)) != PROBE_REJECTED) {
			pmu->all = pmu->all ?: probe_all_slots(&probe);
			run_probe(&probe, pmu->all, entry);
		}
	}
	return entry->supply.all ? entry->supply : (struct slot_supply){ slots, slots, slots };
}

void capacity_invalidate(struct capacity *capacity, enum pmu_kind kind)
{
	ARRAY_FOREACH(pmu, capacity->pmus, capacity->count) {
		if (pmu->kind != kind)
			continue;
		pmu->all = 0;
		ARRAY_FOREACH(entry, pmu->cpus, pmu->cpu_limit)
			entry->is_valid = false;
	}
}

void capacity_set_watchdog(struct capacity *capacity, bool on)
{
	/* The watchdog keeps its counter, so reset `best` to reselect the default events. */
	ARRAY_FOREACH(pmu, capacity->pmus, capacity->count)
		ARRAY_FOREACH(entry, pmu->cpus, pmu->cpu_limit)
			if (on != capacity->watchdog && pmu->kind == PMU_CORE && !entry->is_valid)
				entry->supply.best = 0;
	capacity->watchdog = on;
}

void capacity_mark_starved(struct capacity *capacity, uint32_t pmu_type, int cpu)
{
	get_pmu_entry(capacity, pmu_type, cpu)->cpus[cpu].starved = true;
}

bool capacity_is_reduced(const struct capacity *capacity, enum pmu_kind kind)
{
	int watchdog_slots = capacity->watchdog && kind == PMU_CORE;

	ARRAY_FOREACH(pmu, capacity->pmus, capacity->count)
		ARRAY_FOREACH(entry, pmu->cpus, pmu->cpu_limit) {
			struct slot_supply supply = entry->supply;
			int used = __builtin_popcountll(supply.all & ~supply.free);

			if (pmu->kind == kind && entry->is_valid &&
			    (supply.free != supply.best || used > watchdog_slots))
				return true;
		}
	return false;
}

void capacity_clear(struct capacity *capacity)
{
	for (size_t i = 0; i < capacity->count; i++)
		free(capacity->pmus[i].cpus);
	free(capacity->pmus);
	*capacity = (struct capacity){};
}
