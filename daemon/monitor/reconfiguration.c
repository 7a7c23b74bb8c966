/*
 * Every change to what is counted is a new plan. The planner thread computes it and opens its
 * groups disabled, the main thread swaps the samplers, and workers close the old groups.
 */
#include <string.h>

#include "common/log.h"
#include "common/thread.h"
#include "daemon/monitor/monitor_private.h"

struct change {
	enum change_type type;
	enum { CHANGE_PENDING, CHANGE_PLANNING, CHANGE_ACTIVE } state;
	struct lease lease;
	/* nullptr once it has been released. */
	struct change_owner *owner;
	/* It was in a plan that failed, so it gets one of its own to find the cause. */
	bool is_suspect;
	uint64_t activation_time;
	TAILQ_ENTRY(change) link;
};

struct plan_job {
	struct job job;
	struct monitor *monitor;
	struct plan_request request;
	/* The changes in state CHANGE_PLANNING. */
	size_t change_count;
	bool is_reload;
	/* A plan is needed without those changes too. */
	bool was_needed;
	bool has_suspended;
	bool was_applied;
	bool closes_only_registers;

	struct plan *plan;
	/* The new set, and after the swap the old one. */
	struct sampler_set set;
	int result;
	struct error error;
};

static void remove_change(struct monitor *monitor, struct change *change)
{
	TAILQ_REMOVE(&monitor->changes, change, link);
	target_unref(change->lease.target);
	event_list_clear(&change->lease.names);
	free(change);
}

static void run_plan(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;
	struct plan_request *request = &job->request;
	const struct sampler_set *active = &job->monitor->state.pool.set;
	struct configuration *loaded = nullptr;
	struct error *error = &job->error;
	int r = 0;

	if (job->is_reload) {
		r = configuration_load(&loaded, job->monitor->source, request->root, error)
			    ?: configuration_check_reload(request->configuration, loaded, error);
		request->configuration = loaded;
	}
	r = r ?: plan_new(&job->plan, request, error);
	job->result = r ?: sampler_set_open(&job->set, active, job->plan, request, error);
	configuration_unref(loaded);
}

static void swap_plan(struct monitor *monitor, struct plan_job *job)
{
	struct monitor_state *state = &monitor->state;
	struct plan *old_plan = state->plan;

	if (old_plan)
		monitor_advance(monitor);
	else
		thread_avoid_cpus(&job->plan->topology.isolated);
	sampler_pool_pause(&state->pool);
	if (old_plan && perf_layout_loses_columns(state->pool.set.layout, job->set.layout))
		intervals_close_record(monitor);
	sampler_pool_swap(&state->pool, &job->set, &job->plan->configuration->settings);
	state->plan = job->plan;
	job->plan = old_plan;
	intervals_start(monitor);
	monitor->probe_kind_mask = 0;
	job->result = sampler_pool_resume(&state->pool, &job->error) ?: job->result;
}

static void close_groups(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;

	sampler_set_close(&job->set, job->closes_only_registers);
}

static void free_job(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;

	sampler_set_clear(&job->set);
	plan_unref(job->plan);
	free(job->request.leases);
	free(job);
}

static void finish_change(struct monitor *monitor, struct change *change,
			  const struct plan_job *job)
{
	bool has_failed = !job->was_applied;

	if (has_failed && job->change_count > 1) {
		change->state = CHANGE_PENDING;
		change->is_suspect = true;
		return;
	}
	change->state = CHANGE_ACTIVE;
	change->activation_time = monitor_get_time(monitor);
	if (change->type == CHANGE_RELOAD && has_failed)
		log_error("keeping the old settings: %s", job->error.message);
	else if (change->type == CHANGE_RELOAD)
		log_info("reloaded the settings");
	if (change->owner)
		change->owner->complete(change->owner, has_failed ? job->result : 0, &job->error);
	if (has_failed || change->type == CHANGE_RELOAD)
		remove_change(monitor, change);
}

/* The old registers are free by now, which a client that borrows them relies on. */
static void finish_plan(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;
	struct monitor *monitor = job->monitor;

	for (struct change *change = TAILQ_FIRST(&monitor->changes), *next; change; change = next) {
		next = TAILQ_NEXT(change, link);
		if (change->state == CHANGE_PLANNING)
			finish_change(monitor, change, job);
	}
	monitor->needs_plan |= job->was_needed;
	job->closes_only_registers = false;
	job->job.complete = free_job;
	if (job->set.samplers && !monitor->is_stopping)
		work_queue_submit(&monitor->queues[QUEUE_CLOSER], &job->job);
	else
		free_job(base);
	monitor->is_planning = false;
	reconfiguration_continue(monitor);
}

/* A requested change is applied whole or not at all. Any other plan, as far as it opened. */
static void apply_plan(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;
	struct monitor *monitor = job->monitor;
	bool is_first = !monitor->state.plan;

	job->was_applied = job->result == 0 || (job->set.layout && !job->change_count && !is_first);
	if (job->was_applied) {
		swap_plan(monitor, job);
	} else {
		if (job->has_suspended)
			sampler_pool_suspend(&monitor->state.pool, 0);
		idset_add_all(&monitor->invalid_cpus, &job->set.invalid_cpus);
	}
	job->was_needed &= !job->was_applied && job->change_count;
	if (job->was_applied || !job->change_count) {
		if (job->result < 0 && !is_first &&
		    strcmp(job->error.message, monitor->failure.message) != 0)
			log_error("%s", job->error.message);
		monitor->failure = job->result < 0 ? job->error : (struct error){};
	}
	/* Closing a tracepoint is slow. If the closer's queue is full, the planner waits too. */
	job->closes_only_registers = monitor->queues[QUEUE_CLOSER].job_count < MAX_CLOSING_SETS;
	job->job = (struct job){ .run = close_groups, .complete = finish_plan };
	work_queue_submit(&monitor->queues[QUEUE_PLANNER], &job->job);
}

/* Includes the active changes, and all pending ones or a single suspect. */
static void collect_changes(struct monitor *monitor, struct plan_job *job)
{
	bool is_full = false;
	struct change *change;

	TAILQ_FOREACH(change, &monitor->changes, link) {
		if (change->state == CHANGE_PENDING) {
			if (is_full || (change->is_suspect && job->change_count))
				continue;
			change->state = CHANGE_PLANNING;
			job->change_count++;
			is_full = change->is_suspect;
		}
		if (change->type == CHANGE_LEASE)
			*APPEND(job->request.leases, job->request.lease_count) = change->lease;
		job->set.is_lent |= change->type == CHANGE_LEND;
		job->is_reload |= change->type == CHANGE_RELOAD;
	}
}

void reconfiguration_plan(struct monitor *monitor, struct configuration *configuration)
{
	struct monitor_state *state = &monitor->state;
	struct plan_job *job = xmalloc(sizeof(*job));
	unsigned suspension_mask = monitor->probe_kind_mask;

	*job = (struct plan_job){
		.job = { .run = run_plan, .complete = apply_plan },
		.monitor = monitor,
		.request = { configuration, state->root, state->pool.backend, &monitor->capacity,
			     .previous = state->plan, .watches_cgroups = true },
		.was_needed = TAKE(monitor->needs_plan),
		.set = { .saturation_count = monitor->saturation_count,
			 .invalid_cpus = TAKE(monitor->invalid_cpus) },
	};
	monitor->is_planning = true;
	collect_changes(monitor, job);
	monitor->capacity.is_lent = job->set.is_lent;
	for (int kind = PMU_CORE; kind <= PMU_SHARED; kind++) {
		if (monitor->probe_kind_mask & PMU_KIND_BIT(kind))
			capacity_invalidate(&monitor->capacity, kind);
		if (state->pool.backend->is_exclusive && state->plan)
			suspension_mask |= PMU_KIND_BIT(kind);
	}
	job->has_suspended = suspension_mask;
	if (job->has_suspended)
		sampler_pool_suspend(&state->pool, suspension_mask);
	work_queue_submit(&monitor->queues[QUEUE_PLANNER], &job->job);
}

static void refresh_targets(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;
	const struct plan *plan = job->monitor->state.plan;

	for (size_t i = 1; i < plan->entity_count; i++)
		job->was_needed |= target_refresh(plan->entities[i].target);
}

void reconfiguration_continue(struct monitor *monitor)
{
	bool has_pending = false, is_check_due = monitor->is_check_due;

	if (monitor->is_planning)
		return;
	for (struct change *change = TAILQ_FIRST(&monitor->changes), *next; change; change = next) {
		next = TAILQ_NEXT(change, link);
		if (!monitor->is_stopping && (change->owner || change->type == CHANGE_RELOAD)) {
			has_pending |= change->state == CHANGE_PENDING;
			continue;
		}
		monitor->needs_plan |= change->state == CHANGE_ACTIVE;
		remove_change(monitor, change);
	}
	if (monitor->is_stopping || !monitor->state.plan)
		return;
	if (is_check_due)
		checks_run(monitor);
	if (is_check_due && monitor->state.plan->entity_count > 1) {
		auto job = NEW(struct plan_job, { refresh_targets, .complete = finish_plan },
			       .monitor = monitor);

		monitor->is_planning = true;
		work_queue_submit(&monitor->queues[QUEUE_PLANNER], &job->job);
	} else if (has_pending || monitor->needs_plan) {
		reconfiguration_plan(monitor, monitor->state.plan->configuration);
	}
}

void monitor_request_change(struct monitor *monitor, enum change_type type, struct lease lease,
			    struct change_owner *owner)
{
	struct change *change = NEW(struct change, .type = type, .lease = lease, .owner = owner);

	TAILQ_INSERT_TAIL(&monitor->changes, change, link);
	reconfiguration_continue(monitor);
}

void monitor_release(struct monitor *monitor, const struct change_owner *owner)
{
	struct change *change;

	TAILQ_FOREACH(change, &monitor->changes, link)
		if (change->owner == owner)
			change->owner = nullptr;
	reconfiguration_continue(monitor);
}

uint64_t monitor_find_lease(const struct monitor *monitor, const struct change_owner *owner,
			    uint64_t entity_id, const struct event_list *names)
{
	const struct change *change;

	TAILQ_FOREACH(change, &monitor->changes, link) {
		const struct target *target = change->lease.target;
		bool is_match = change->owner == owner &&
				(target ? target->identity : MACHINE_ID) == entity_id;

		for (size_t i = 0; is_match && i < names->count; i++)
			is_match = event_list_find(&change->lease.names, names->specs[i].name);
		if (is_match)
			return change->activation_time;
	}
	return 0;
}

size_t monitor_count_leases(const struct monitor *monitor)
{
	const struct change *change;
	size_t count = 0;

	TAILQ_FOREACH(change, &monitor->changes, link)
		count += change->type == CHANGE_LEASE && change->owner;
	return count;
}
