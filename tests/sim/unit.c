/* It shares no code with collectors/counters/counter_scheduler.c, so that it can judge what that
 * plans. */
#include "tests/sim/unit.h"

#include <sys/param.h>

#include "common/duration.h"

#define TICK_NS (4 * NS_PER_MS)

struct seating {
	uint64_t taken;
	uint64_t tried;
	/* For each slot taken, the slots that its holder accepts. */
	uint64_t holders[SLOT_COUNT];
};

void sim_claim(struct sim_claims *claims, uint64_t slots)
{
	if (slots && claims->count++ < SLOT_COUNT)
		claims->slots[claims->count - 1] = slots;
}

static bool seat(struct seating *seating, uint64_t slots) // NOLINT(misc-no-recursion)
{
	while (slots & ~seating->tried) {
		int slot = __builtin_ctzll(slots & ~seating->taken ?: slots & ~seating->tried);

		seating->tried |= SLOT_BIT(slot);
		if (seating->taken & SLOT_BIT(slot) && !seat(seating, seating->holders[slot]))
			continue;
		seating->taken |= SLOT_BIT(slot);
		seating->holders[slot] = slots;
		return true;
	}
	return false;
}

bool sim_claims_fit(const struct sim_claims *claims)
{
	struct seating seating = {};

	if (claims->count > SLOT_COUNT)
		return false;
	for (size_t i = 0; i < claims->count; i++) {
		seating.tried = 0;
		if (!seat(&seating, claims->slots[i]))
			return false;
	}
	return true;
}

static void claim_for(struct sim_claims *claims, const struct sim_group *group)
{
	for (size_t i = 0; i < group->count; i++)
		sim_claim(claims, group->members[i].slots);
}

static void run(struct sim_group *group, uint64_t from, uint64_t to)
{
	const struct sim_workload *workload = &group->unit->workload;

	group->running += to - from;
	for (size_t i = 0; workload->count && i < group->count; i++)
		group->members[i].value +=
			workload->count(&group->members[i].source, from, to, workload->context);
}

/* The next group that is on, going round. nullptr asks for the first. There has to be one. */
static struct sim_group *next_on(const struct sim_unit *unit, struct sim_group *group)
{
	do
		group = group && group->next ? group->next : unit->groups;
	while (!group->on);
	return group;
}

/* Each tick begins one group further on, and placing stops at the first that does not fit. */
static void run_tick(struct sim_unit *unit, size_t groups_on, uint64_t from, uint64_t to)
{
	struct sim_claims claims = unit->pinned;
	struct sim_group *group = nullptr;

	for (size_t i = from / TICK_NS % groups_on; i > 0; i--)
		group = next_on(unit, group);
	for (size_t i = 0; i < groups_on; i++) {
		group = next_on(unit, group);
		claim_for(&claims, group);
		if (!sim_claims_fit(&claims))
			return;
		run(group, from, to);
	}
}

void sim_unit_advance(struct sim_unit *unit, uint64_t now)
{
	struct sim_claims claims = unit->pinned;
	size_t groups_on = 0;
	bool crowded;

	for (struct sim_group *group = unit->groups; group; group = group->next) {
		if (!group->on)
			continue;
		groups_on++;
		group->enabled += now - unit->time;
		claim_for(&claims, group);
	}
	crowded = groups_on > 1 && !sim_claims_fit(&claims);
	while (groups_on > 0 && unit->time < now) {
		uint64_t end = crowded ? MIN(now, (unit->time / TICK_NS + 1) * TICK_NS) : now;

		run_tick(unit, groups_on, unit->time, end);
		unit->time = end;
	}
	unit->time = now;
}
