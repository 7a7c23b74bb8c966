/* `list`: the metrics and events that this machine could count. It runs as a lookup. */
#include <string.h>

#include "common/text.h"
#include "daemon/api/methods.h"

static bool can_count(const struct lookup *lookup, const char *spelling)
{
	const struct monitor_state *state = lookup->api->state;

	return plan_can_count(lookup->plan, state->pool.backend, state->root, spelling);
}

static void add_entry(const struct lookup *lookup, const char *name, const char *kind,
		      const char *meaning)
{
	bool is_counted = schema_has_name(lookup->machine, name) &&
			  !diagnostics_find(&lookup->machine->unavailable, name);

	json_array_append_new(lookup->events,
			      json_pack("{s:o, s:s, s:b, s:o*}", "name", json_make_text(name),
					"kind", kind, "counted", is_counted, "meaning",
					meaning ? json_make_text(meaning) : nullptr));
}

static void list_event(const char *name, const char *kind, void *context)
{
	const struct lookup *lookup = context;
	/* Only opening a generic event shows whether this CPU has it. */
	bool is_generic = strcmp(kind, "hardware") == 0 || strcmp(kind, "cache") == 0;

	if (text_matches(name, lookup->request.pattern) && (!is_generic || can_count(lookup, name)))
		add_entry(lookup, name, kind, nullptr);
}

static void list_preset(const struct lookup *lookup, const struct preset *preset,
			const struct metric_list *overrides)
{
	ARRAY_FOREACH(metric, preset->metrics.specs, preset->metrics.count) {
		bool is_listed = metric->formula &&
				 text_matches(metric->name, lookup->request.pattern) &&
				 !metric_list_find(overrides, metric->name);

		for (size_t j = 0; is_listed && j < metric->formula->input_count; j++)
			is_listed = can_count(
				lookup, event_list_find(&preset->events, metric->formula->inputs[j])
						->spelling);
		if (is_listed)
			add_entry(lookup, metric->name, "metric", metric->meaning);
	}
	ARRAY_FOREACH(event, preset->events.specs, preset->events.count)
		if (strcmp(event->name, event->spelling) != 0 &&
		    text_matches(event->name, lookup->request.pattern) &&
		    can_count(lookup, event->spelling))
			add_entry(lookup, event->name, "preset", nullptr);
}

static int list_all(struct lookup *lookup, struct error *)
{
	const struct configuration *configuration = lookup->plan->configuration;
	const struct metric_list *metrics = &configuration->settings.metrics;

	lookup->events = json_array();
	ARRAY_FOREACH(metric, metrics->specs, metrics->count)
		if (text_matches(metric->name, lookup->request.pattern))
			add_entry(lookup, metric->name, "metric",
				  metric->meaning ?: metric->formula->text);
	list_preset(lookup, &configuration->preset, metrics);
	event_visit_names(&lookup->plan->pmus, lookup->api->state->root, list_event, lookup);
	return 0;
}

static int send_list(struct session *session, struct error *)
{
	struct reply *reply = reply_new();

	json_begin_reply(reply);
	json_write_value(reply, "events", TAKE(session->lookup->events));
	return session_answer(session, json_end_reply(reply));
}

int method_list(struct session *session, struct error *)
{
	return session_wait_for_lookup(session, list_all, send_list);
}
