/*
 * A group counts in spans, each from one read of its registers to the next. A span is added to the
 * totals only if the registers still hold the group's values at its end.
 */
#include "collectors/counters/msr.h"

#include <errno.h>
#include <sys/queue.h>

#include "collectors/counters/msr_check.h"
#include "collectors/counters/msr_claim.h"

struct member {
	bool in_register;
	/* The index in claim.entries, or in the counters of the fallback's group. */
	size_t index;
	/* The counter's value at the start of this span, and its increase during the span. */
	uint64_t start;
	uint64_t delta;
	uint64_t total;
};

struct msr_group {
	struct counter_group base;
	LIST_ENTRY(msr_group) link;
	int cpu;
	uint32_t pmu_type;
	bool shared;
	struct msr_port port;
	struct msr_claim claim;
	/* Members that take no counter register, or nullptr. */
	struct counter_group *others;
	struct group_reading *others_reading;
	bool is_enabled;
	bool offline;
	bool closed;
	uint64_t span_start;
	uint64_t enabled;
	uint64_t running;
	size_t count;
	struct member members[];
};

static struct {
	struct backend table;
	const struct backend *fallback;
	const struct msr_access *access;
	struct msr_features features;
	/* For the planner thread. A closed group stays until its registers are restored. */
	LIST_HEAD(, msr_group) groups;
} msr;

/* Counters are never written. -ERANGE if `span` is long enough to hide a wraparound. */
static int read_register(const struct msr_group *group, uint64_t span, struct member *member)
{
	const struct msr_program *program = &group->claim.entries[member->index].program;
	uint64_t value;
	int r = msr_read(&group->port, program->select.counter, &value);

	if (r < 0)
		return r;
	member->delta = (value - member->start) & ((UINT64_C(1) << program->width) - 1);
	member->start = value;
	return span > program->max_span_ns ? -ERANGE : 0;
}

/* Ends a span of this length, and starts the next. */
static int read_members(struct msr_group *group, uint64_t span)
{
	struct group_reading *others = group->others_reading;
	int r = group->others ? group->others->backend->read(group->others, others) : 0;

	for (size_t i = 0; r == 0 && i < group->count; i++) {
		struct member *member = &group->members[i];

		if (member->in_register) {
			r = read_register(group, span, member);
		} else {
			member->delta = others->values[member->index] - member->start;
			member->start += member->delta;
		}
	}
	return r;
}

/* `cause` is the negative errno that ends counting, or 0. */
static void stop_counting(struct msr_group *group, int cause)
{
	group->offline |= cause == -ENODEV;
	if (!group->claim.acquired)
		return;
	if (group->others)
		group->others->backend->set_enabled(group->others, false);
	group->offline |= msr_claim_release(&group->claim, &group->port) == -ENODEV;
}

/* If a register is in use, the group stays enabled without running, as a perf group would. */
static void start_counting(struct msr_group *group)
{
	int r = msr_claim_acquire(&group->claim, &group->port);

	if (r == 0 && group->others)
		r = group->others->backend->set_enabled(group->others, true);
	uint64_t now = msr.table.get_time();
	r = r ?: read_members(group, 0);
	group->enabled += now - group->span_start;
	group->span_start = now;
	if (r < 0)
		stop_counting(group, r);
}

static void end_span(struct msr_group *group)
{
	uint64_t span = msr.table.get_time() - group->span_start;

	group->span_start += span;
	group->enabled += span;
	if (!group->claim.acquired)
		return;
	/* Verify last, so that no counter is read after its ownership was checked. */
	int r = read_members(group, span);
	r = r ?: msr_claim_verify(&group->claim, &group->port);
	if (r < 0) {
		stop_counting(group, r);
		return;
	}
	group->running += span;
	ARRAY_FOREACH(member, group->members, group->count)
		member->total += member->delta;
}

static int set_group_enabled(struct counter_group *base, bool is_enabled)
{
	struct msr_group *group = (struct msr_group *)base;

	if (group->offline)
		return -ENODEV;
	if (is_enabled && !group->is_enabled) {
		group->span_start = msr.table.get_time();
		start_counting(group);
	} else if (!is_enabled && group->is_enabled) {
		end_span(group);
		stop_counting(group, 0);
	}
	group->is_enabled = is_enabled;
	return group->offline ? -ENODEV : 0;
}

static int read_group(struct counter_group *base, struct group_reading *reading)
{
	struct msr_group *group = (struct msr_group *)base;

	if (group->is_enabled && !group->offline)
		end_span(group);
	if (group->is_enabled && !group->offline && !group->claim.acquired)
		start_counting(group);
	if (group->offline)
		return -ENODEV;
	reading->count = group->count;
	reading->enabled = group->enabled;
	reading->running = group->running;
	for (size_t i = 0; i < group->count; i++)
		reading->values[i] = group->members[i].total;
	return 0;
}

static void free_group(struct msr_group *group)
{
	LIST_REMOVE(group, link);
	msr_claim_clear(&group->claim);
	free(group->others_reading);
	free(group);
}

static void close_group(struct counter_group *base)
{
	struct msr_group *group = (struct msr_group *)base;

	stop_counting(group, 0);
	if (group->others)
		group->others->backend->close(group->others);
	msr_port_close(&group->port);
	group->closed = true;
	if (!group->claim.acquired)
		free_group(group);
}

/* Whether the group's CPU went offline while its registers were programmed. */
static bool is_orphaned(struct msr_group *group)
{
	if (group->claim.acquired && !group->offline)
		group->offline = msr_claim_verify(&group->claim, &group->port) == -ENODEV;
	return group->claim.acquired && group->offline;
}

/*
 * Registers keep their values while their CPU is offline, and shared ones keep counting. Releases
 * those that `cpu` can now access, which would otherwise always appear to be another tool's.
 */
static void release_orphans(const struct msr_port *port, int cpu, uint32_t pmu_type)
{
	struct msr_group *group, *next;

	/* Another domain's registers have the same addresses, and may have the same values. */
	LIST_FOREACH(group, &msr.groups, link)
		if (group->cpu == cpu && group->pmu_type == pmu_type && group->claim.acquired &&
		    !group->offline)
			return;
	for (group = LIST_FIRST(&msr.groups); group; group = next) {
		next = LIST_NEXT(group, link);
		if (group->pmu_type != pmu_type || (group->cpu != cpu && !group->shared) ||
		    !is_orphaned(group))
			continue;
		if (group->cpu != cpu && msr_claim_verify(&group->claim, port) < 0)
			continue;
		if (msr_claim_release(&group->claim, port) == 0 && group->closed)
			free_group(group);
	}
}

static int add_register_member(struct msr_group *group, const struct pmu_registers *registers,
			       const struct counter_request *counter)
{
	struct msr_claim *claim = &group->claim;
	struct msr_program programs[2];
	int count = msr_encode_event(&msr.features, registers, counter, programs);

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++)
		APPEND(claim->entries, claim->count)->program = programs[i];
	group->members[group->count++] =
		(struct member){ .in_register = true, .index = claim->count - 1 };
	return 0;
}

static int add_members(struct msr_group *group, const struct group_request *request)
{
	AUTO_FREE struct counter_request *others = xcalloc(request->count, sizeof(*others));
	size_t other_count = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && i < request->count; i++) {
		if (request->counters[i].code.pmu == request->registers->pmu) {
			r = add_register_member(group, request->registers, &request->counters[i]);
		} else {
			group->members[group->count++].index = other_count;
			others[other_count++] = request->counters[i];
		}
	}
	if (r < 0 || other_count == 0)
		return r;
	group->others_reading = xcalloc(1, GROUP_READING_SIZE(other_count));
	return msr.fallback->open(
		&(struct group_request){ request->cpu, nullptr, others, other_count, nullptr },
		&group->others);
}

static int fill_group(struct msr_group *group, const struct group_request *request)
{
	const struct counter_request *first = &request->counters[0];
	uint64_t config;

	/* A group that only validates an event has no member, and accesses no register. */
	if (request->count == 1 && first->slot == NO_SLOT)
		return msr_translate_event(request->registers, first, &config);
	int r = add_members(group, request);
	r = r ?: msr_port_open(&group->port, msr.access, request->cpu);
	if (r == 0)
		release_orphans(&group->port, group->cpu, group->pmu_type);
	return r;
}

static int open_group(const struct group_request *request, struct counter_group **opened)
{
	if (!msr_has_registers(request->registers))
		return msr.fallback->open(request, opened);
	struct msr_group *group =
		xcalloc(1, sizeof(*group) + request->count * sizeof(struct member));
	group->base.backend = &msr.table;
	group->cpu = request->cpu;
	group->pmu_type = request->registers->pmu->type;
	group->shared = request->registers->pmu->kind == PMU_SHARED;
	group->port = (struct msr_port){ msr.access, -1 };
	msr_claim_init(&group->claim, &msr.features, request->registers);
	LIST_INSERT_HEAD(&msr.groups, group, link);
	int r = fill_group(group, request);
	if (r < 0)
		close_group(&group->base);
	else
		*opened = &group->base;
	return r;
}

static int survey_slots(const struct pmu_registers *registers, int cpu, struct slot_survey *survey)
{
	AUTO(msr_port_close) struct msr_port port = { .handle = -1 };
	int r = msr_has_registers(registers) ? msr_port_open(&port, msr.access, cpu) : -EOPNOTSUPP;

	if (r < 0)
		return r;
	release_orphans(&port, cpu, registers->pmu->type);
	return msr_survey_slots(&port, &msr.features, registers, survey);
}

int msr_backend_start(const struct backend **backend, const struct backend *fallback,
		      const struct msr_access *access, const struct sysroot *root,
		      struct error *error)
{
	int r = msr_check_support(access, root, &msr.features, error);

	if (r < 0)
		return FAIL_IN(error, r, "cannot use the MSR back end");
	msr.fallback = fallback;
	msr.access = access;
	msr.table = (struct backend){
		.name = "msr",
		.is_exclusive = true,
		.get_time = fallback->get_time,
		.get_offsets = fallback->get_offsets,
		.sleep_until = fallback->sleep_until,
		.wake = fallback->wake,
		.open = open_group,
		.set_enabled = set_group_enabled,
		.read = read_group,
		.close = close_group,
		.survey = survey_slots,
	};
	*backend = &msr.table;
	return 0;
}

void msr_backend_stop(void)
{
	for (struct msr_group *group; (group = LIST_FIRST(&msr.groups));) {
		AUTO(msr_port_close) struct msr_port port;

		if (msr_port_open(&port, msr.access, group->cpu) == 0)
			msr_claim_release(&group->claim, &port);
		free_group(group);
	}
}
