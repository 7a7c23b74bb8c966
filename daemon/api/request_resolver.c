/* Finds the entity and the events that a request names, and leases those that are missing. */
#include <string.h>

#include "daemon/api/methods.h"
#include "daemon/plan/event_candidates.h"

constexpr size_t MAX_LEASES = 256;
static const char target_defaults[] =
	"task-clock,page-faults,context-switches,cpu-migrations,cycles,instructions,ipc";

/* Whether it is the persistent perf schema of the entity that the request names. */
static bool is_requested(const struct schema *schema, const struct request *request)
{
	const struct entity *entity = &schema->entity;

	if (schema->source != SOURCE_PERF || entity->is_temporary)
		return false;
	if (!request->target.kind)
		return entity->type == ENTITY_MACHINE;
	return entity->type == ENTITY_CGROUP && request->target.cgroup &&
	       strcmp(entity->name, request->target.cgroup) == 0;
}

/*
 * Finds a schema of the entity, of the present plan or of the history, that counts `name` or knows
 * that it is unavailable. A nullptr name matches any.
 */
static const struct schema *find_schema(const struct session *session, const char *name)
{
	const struct monitor_state *state = session->api->state;
	const struct perf_layout *layout = state->pool.set.layout;
	size_t past_count =
		request_reads_history(&session->request) ? state->history.schema_count : 0;

	for (size_t i = 0; i < layout->entity_count + past_count; i++) {
		const struct schema *schema =
			i < layout->entity_count
				? layout->entities[i].schema
				: state->history.schemas[i - layout->entity_count].schema;

		schema = schema->persistent ?: schema;
		if (is_requested(schema, &session->request) &&
		    (!name || schema_has_name(schema, name) ||
		     diagnostics_find(&schema->unavailable, name)))
			return schema;
	}
	return nullptr;
}

static const char *find_missing_name(const struct session *session)
{
	const struct event_list *names = &session->request.events;

	ARRAY_FOREACH(spec, names->specs, names->count)
		if (!find_schema(session, spec->name))
			return spec->name;
	return nullptr;
}

static int look_up_names(struct lookup *lookup, struct error *error)
{
	const struct request *request = &lookup->request;
	const struct sysroot *root = lookup->api->state->root;

	ARRAY_FOREACH(spec, request->events.specs, request->events.count)
		if (event_candidates_check_name(lookup->plan, root, spec->spelling, error) < 0)
			return -ENOENT;
	if (!request->target.kind || lookup->access != ACCESS_CHANGE ||
	    request_reads_history(request))
		return 0;
	lookup->target = target_open(&request->target, root);
	if (!lookup->target->is_absent)
		return 0;
	if (strcmp(lookup->target->name, "/") == 0)
		return FAIL(error, -ESRCH,
			    "the top cgroup is the whole machine; leave the target out");
	return FAIL(error, -ESRCH, "there is no %s%s", request->target.cgroup ? "cgroup " : "",
		    lookup->target->name);
}

static int finish_lease(struct session *session, struct error *error)
{
	session->has_changes = true;
	session->query.lease_time = monitor_get_time(session->api->monitor);
	return session->after_resolution(session, error);
}

static int lease_names(struct session *session, struct error *error)
{
	struct monitor *monitor = session->api->monitor;
	struct event_list *names = &session->request.events;
	struct lease lease = { session->lookup->target, .is_optional = names->count == 0 };

	if (lease.is_optional)
		event_list_parse(names, target_defaults, nullptr, error);
	session->query.entity_id = lease.target ? lease.target->identity : MACHINE_ID;
	session->query.lease_time =
		monitor_find_lease(monitor, &session->owner, session->query.entity_id, names);
	if (session->query.lease_time)
		return session->after_resolution(session, error);
	if (monitor_count_leases(monitor) >= MAX_LEASES)
		return FAIL(error, -E2BIG, "there are already %zu targets and sets of added events",
			    MAX_LEASES);
	session->lookup->target = nullptr;
	for (size_t i = 0; i < names->count; i++)
		event_list_add(&lease.names, &names->specs[i]);
	return session_wait_for_change(session, CHANGE_LEASE, lease, finish_lease);
}

static int finish_lookup(struct session *session, struct error *error)
{
	const char *missing = find_schema(session, nullptr) ? find_missing_name(session) : nullptr;

	if (request_reads_history(&session->request) && missing)
		return FAIL(error, -ENOENT, "'%s' was not being counted, so it has no history",
			    missing);
	if (request_reads_history(&session->request))
		return FAIL(error, -ESRCH,
			    "only the cgroups that the settings watch have a history");
	if (session->access != ACCESS_CHANGE && missing)
		return FAIL(
			error, -EACCES,
			"'%s' is not being counted, and only root or the daemon's user may add it",
			missing);
	if (session->access != ACCESS_CHANGE)
		return FAIL(error, -EACCES, "only root or the daemon's user may count a target");
	return lease_names(session, error);
}

int request_resolve(struct session *session, method_handler *next, struct error *error)
{
	const struct schema *schema = find_schema(session, nullptr);
	int r = session_check_pinned(session, error);

	if (r < 0)
		return r;
	if (session->request.target.kind &&
	    !(session_get_visibility(session) & VISIBLE(ENTITY_CGROUP)))
		return FAIL(error, -EACCES, "the daemon's http_include does not list targets");
	if (schema && !find_missing_name(session)) {
		session->query.entity_id = schema->entity.id;
		return next(session, error);
	}
	session->after_resolution = next;
	return session_wait_for_lookup(session, look_up_names, finish_lookup);
}
