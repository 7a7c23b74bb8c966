#include <unistd.h>

#include "daemon/api/methods.h"

static void write_cpus(struct reply *reply, const struct sampler_pool *pool)
{
	const struct perf_layout *layout = pool->set.layout;
	AUTO(idset_clear) struct idset isolated = {};
	AUTO(idset_clear) struct idset unpinned = {};

	IDSET_FOREACH(cpu, &layout->online) {
		if (!idset_has(&layout->sampled, cpu))
			idset_add(&isolated, cpu);
		else if (!pool->threads[cpu]->is_pinned)
			idset_add(&unpinned, cpu);
	}
	json_write_ids(reply, "online", &layout->online);
	json_write_ids(reply, "sampled", &layout->sampled);
	json_write_ids(reply, "isolated", &isolated);
	json_write_ids(reply, "unpinned", &unpinned);
	json_write_count(reply, "nodes", idset_count(&layout->domains->nodes));
	json_write_count(reply, "sockets", layout->domains->by[BY_SOCKET].count);
}

static void write_events(struct reply *reply, const struct schema *machine, bool is_temporary)
{
	ARRAY_FOREACH(column, machine->columns, machine->column_count)
		if (column->is_temporary == is_temporary)
			json_write_text(reply, nullptr, column->name);
}

static void write_targets(struct reply *reply, const struct perf_layout *layout,
			  visibility_mask visibility)
{
	enum { WATCHED, ABSENT, TEMPORARY };
	static const char *const keys[] = { "watched", "absent", "temporary" };

	for (int list = WATCHED; list <= TEMPORARY; list++) {
		json_write_raw(reply, keys[list], "[");
		for (size_t i = 1; i < layout->entity_count; i++) {
			const struct schema *schema = layout->entities[i].schema;

			if (schema_is_visible(schema, visibility) &&
			    schema->entity.is_temporary == (list == TEMPORARY) &&
			    (list != ABSENT || schema->entity.is_gone))
				json_write_text(reply, nullptr, schema->entity.name);
		}
		if (list == TEMPORARY)
			write_events(reply, layout->entities[0].schema, true);
		reply_append(reply, "]");
	}
}

int method_status(struct session *session, struct error *)
{
	const struct api *api = session->api;
	const struct monitor_state *state = api->state;
	const struct schema *machine = api_get_machine_schema(api);
	visibility_mask visibility = session_get_visibility(session);
	bool shows_targets = visibility & VISIBLE(ENTITY_CGROUP);
	struct reply *reply = reply_new();

	json_begin_reply(reply);
	json_write_text(reply, "daemon", PACKAGE_VERSION);
	json_write_count(reply, "pid", getpid());
	json_write_count(reply, "uptime_ns", monitor_get_time(api->monitor) - state->start_time);
	json_write_text(reply, "backend", state->pool.backend->name);
	json_write_count(reply, "interval_ns", state->pool.schedule.interval);
	json_write_count(reply, "slice_ns", state->pool.schedule.slice);
	write_cpus(reply, &state->pool);
	json_write_count(reply, "clients", api->session_count);
	json_write_count(reply, "turns",
			 placement_get_rotation_length(&state->plan->placement, false));
	json_write_raw(reply, "events", "[");
	write_events(reply, machine, false);
	reply_append(reply, "]");
	if (shows_targets)
		write_targets(reply, state->pool.set.layout, visibility);
	json_write_raw(reply, "history", "{");
	json_write_count(reply, "span_ns",
			 history_get_end(&state->history) - history_get_start(&state->history));
	json_write_count(reply, "bytes", state->history.size_bytes);
	json_write_count(reply, "limit_bytes", api_get_settings(api)->history_bytes);
	reply_append(reply, "}");
	json_write_diagnostics(reply, "unavailable",
			       shows_targets || !machine->persistent
				       ? &machine->unavailable
				       : &machine->persistent->unavailable);
	method_plan_write_selection(reply, state->plan);
	json_write_flag(reply, "lent", state->pool.set.is_lent);
	return session_answer(session, json_end_reply(reply));
}
