/* The events to count and their placement, from the settings and the machine's present state. */
#pragma once

#include "collectors/counters/capacity.h"
#include "collectors/counters/placement.h"
#include "daemon/model/schema.h"
#include "daemon/plan/configuration.h"
#include "daemon/plan/lease.h"

constexpr size_t NO_EVENT = SIZE_MAX;

enum selection_priority : uint8_t {
	/* Counted only as an input of a preset's metric. */
	PRIORITY_INPUT,
	/* Counted if it exists and fits. */
	PRIORITY_DEFAULT,
	PRIORITY_NAMED,
};

/* Additions are placed after the defaults have been selected, so they displace none. */
enum addition : uint8_t { ADDITION_NONE, ADDITION_TEMPORARY, ADDITION_PERSISTENT };

/* The machine, which has index 0, or a target. */
struct plan_entity {
	struct target *target;
	enum addition addition;
	struct diagnostics unavailable;
};

struct plan_event {
	size_t entity;
	struct event_spec spec;
	struct event_encoding encoding;
	enum selection_priority priority;
	enum addition addition;
	/* A name that this machine lacks is then not a user's error. */
	bool is_from_preset;
	/* It has a column. */
	bool is_included;
	/* For scaling by activity. */
	bool is_busy_clock;
	bool is_temporary;
	enum scope scope;
	/* Where to open it. */
	struct idset cpus;
	/* The CPUs of a core type that lacks it. */
	struct idset unsupported_cpus;
};

struct plan_metric {
	size_t entity;
	const struct metric_spec *spec;
	/* The event for each input of the formula, or NO_EVENT. */
	size_t *inputs;
	enum selection_priority priority;
	enum addition addition;
	bool is_included;
	bool is_temporary;
};

/* Immutable, except that the planner thread refreshes the targets. */
struct plan {
	unsigned references;
	struct configuration *configuration;
	struct topology topology;
	struct pmu_list pmus;
	/* The CPUs that get a sampler thread. */
	struct idset sampled;
	struct plan_entity *entities;
	size_t entity_count;
	struct plan_event *events;
	size_t event_count;
	struct plan_metric *metrics;
	size_t metric_count;
	/* Those that some event uses. */
	struct placement_pmu *register_sets;
	size_t register_set_count;
	struct placement placement;
	struct diagnostics left_out;
};

struct plan_request {
	struct configuration *configuration;
	const struct sysroot *root;
	/* nullptr opens no counter, and assumes the documented registers. */
	const struct backend *backend;
	struct capacity *capacity;
	/* Its targets are reused. May be nullptr. */
	const struct plan *previous;
	bool watches_cgroups;
	struct lease *leases;
	size_t lease_count;
};

[[nodiscard]] int plan_new(struct plan **created, const struct plan_request *request,
			   struct error *error);
void plan_unref(struct plan *plan);

/* nullptr for the machine. */
static inline struct target *plan_get_group_target(const struct plan *plan,
						   const struct placement_group *group)
{
	return plan->entities[plan->events[group->members[0].event].entity].target;
}

[[nodiscard]] int plan_open_group(const struct plan *plan, const struct backend *backend,
				  const struct placement_group *group, int cpu,
				  const struct target *target, struct counter_group **opened);
/* Whether the kernel accepts the event on some CPU. */
bool plan_can_count(const struct plan *plan, const struct backend *backend,
		    const struct sysroot *root, const char *spelling);
/* Whether opening failed for lack of privileges or resources, whatever the event. */
bool open_error_is_general(int code);
