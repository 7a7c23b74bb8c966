#include <inttypes.h>

#include "daemon/api/methods.h"

static void write_hex(struct reply *reply, const char *key, uint64_t number)
{
	json_write_value(reply, key, json_sprintf("0x%" PRIx64, number));
}

static void write_member(struct reply *reply, const struct plan_event *event,
			 const struct pmu_registers *registers,
			 const struct placement_member *member)
{
	static const char *const config_keys[EVENT_CONFIG_WORDS] = { "config", "config1",
								     "config2" };
	struct msr_pair addresses;

	json_write_raw(reply, nullptr, "{");
	json_write_text(reply, "name", event->spec.name);
	json_write_count(reply, "type", member->code->type);
	for (size_t i = 0; i < EVENT_CONFIG_WORDS; i++)
		if (i == 0 || member->code->config[i])
			write_hex(reply, config_keys[i], member->code->config[i]);
	if (event->encoding.exclude_user)
		json_write_flag(reply, "exclude_user", true);
	if (event->encoding.exclude_kernel)
		json_write_flag(reply, "exclude_kernel", true);
	if (member->slot != NO_SLOT)
		json_write_count(reply, "slot", member->slot);
	if (member->slot != NO_SLOT &&
	    pmu_registers_get_addresses(registers, member->slot, &addresses)) {
		write_hex(reply, "select_msr", addresses.select);
		write_hex(reply, "counter_msr", addresses.counter);
	}
	reply_append(reply, "}");
}

static void write_group(struct reply *reply, const struct plan *plan,
			const struct placement_group *group)
{
	const struct target *target = plan_get_group_target(plan, group);

	json_write_raw(reply, nullptr, "{");
	if (target)
		json_write_text(reply, "target", target->name);
	json_write_text(reply, "pmu", group->registers ? group->registers->pmu->name : "software");
	json_write_ids(reply, "cpus", &group->cpus);
	json_write_count(reply, "turn", group->rotation_index);
	json_write_count(reply, "turns", group->rotation_length);
	json_write_real(reply, "share", 1.0 / group->rotation_length);
	json_write_raw(reply, "events", "[");
	ARRAY_FOREACH(member, group->members, group->member_count)
		write_member(reply, &plan->events[member->event], group->registers, member);
	reply_append(reply, "]}");
}

void method_plan_write_selection(struct reply *reply, const struct plan *plan)
{
	const char *preset = plan->configuration->preset.name;

	json_write_value(reply, "preset", preset ? json_make_text(preset) : json_null());
	json_write_raw(reply, "metrics", "{");
	ARRAY_FOREACH(metric, plan->metrics, plan->metric_count) {
		if (!metric->is_included || metric->entity || metric->is_temporary)
			continue;
		json_write_raw(reply, metric->spec->name, "{");
		json_write_text(reply, "formula", metric->spec->formula->text);
		if (metric->spec->meaning)
			json_write_text(reply, "meaning", metric->spec->meaning);
		reply_append(reply, "}");
	}
	reply_append(reply, "}");
	json_write_diagnostics(reply, "left_out", &plan->left_out);
}

struct reply *api_describe_plan(const struct plan *plan, bool shows_additions)
{
	AUTO(diagnostics_clear) struct diagnostics unavailable = {};
	struct reply *reply = reply_new();

	json_begin_reply(reply);
	json_write_ids(reply, "online", &plan->topology.online);
	json_write_raw(reply, "nodes", "[");
	IDSET_FOREACH(node, &plan->topology.nodes) {
		AUTO(idset_clear) struct idset cpus = {};

		topology_get_node_cpus(&plan->topology, node, &cpus);
		json_write_raw(reply, nullptr, "{");
		json_write_count(reply, "node", node);
		json_write_ids(reply, "cpus", &cpus);
		reply_append(reply, "}");
	}
	reply_append(reply, "],\"groups\":[");
	ARRAY_FOREACH(group, plan->placement.groups, plan->placement.group_count) {
		const struct plan_event *leader = &plan->events[group->members[0].event];

		if (shows_additions || (!leader->entity && !leader->is_temporary))
			write_group(reply, plan, group);
	}
	reply_append(reply, "]");
	diagnostics_copy(&unavailable, &plan->entities[0].unavailable);
	for (size_t i = 0; !shows_additions && i < plan->event_count; i++)
		if (plan->events[i].is_temporary && !plan->events[i].entity)
			diagnostics_remove(&unavailable, plan->events[i].spec.name);
	json_write_diagnostics(reply, "unavailable", &unavailable);
	method_plan_write_selection(reply, plan);
	return json_end_reply(reply);
}

int method_plan(struct session *session, struct error *)
{
	bool shows_additions = session_get_visibility(session) & VISIBLE(ENTITY_CGROUP);

	return session_answer(session,
			      api_describe_plan(session->api->state->plan, shows_additions));
}
