#include "config/loader.h"

#include <string.h>

#include "common/text.h"

static int load_entry(struct loader *loader, enum section_kind kind, const struct ini_entry *entry,
		      void *target)
{
	const struct key *key = settings_find_key(kind, entry->key, loader->error);
	struct key_value value = { key, entry->value, loader->path, entry->line };

	if (!key)
		return loader_locate(loader, entry->line);
	unsigned *set_at = &loader->set_at[key - settings_keys];
	if (*set_at && key->shape != KEY_ADDITIVE)
		return FAIL_AT(loader, entry->line, "%s is already set on line %u", key->name,
			       *set_at);
	if (entry->continued_at && key->shape == KEY_SCALAR)
		return FAIL_AT(loader, entry->continued_at,
			       "expected 'key = value', since %s takes one line", key->name);
	*set_at = entry->line;
	int r = key->parse((char *)target + key->offset, &value, loader->error);
	if (r == 0 || key->shape == KEY_ADDITIVE)
		return r;
	error_add_context(loader->error, "%s", key->name);
	return loader_locate(loader, entry->line);
}

int loader_read_entries(struct loader *loader, enum section_kind kind,
			const struct ini_section *section, void *target)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < section->entry_count; i++)
		r = load_entry(loader, kind, &section->entries[i], target);
	return r;
}

const struct event_spec *loader_find_definition(const struct loader *loader, const char *name)
{
	return ARRAY_FIND(spec, loader->definitions.specs, loader->definitions.count,
			  strcasecmp(spec->name, name) == 0);
}

bool event_excludes_everything(const struct event_spec *spec)
{
	const char *modifiers = event_spelling_modifiers(spec->spelling);
	bool user = strchr(modifiers, 'u');
	bool kernel = strchr(modifiers, 'k');

	return (spec->exclude_user || (kernel && !user)) &&
	       (spec->exclude_kernel || (user && !kernel));
}

/* The names of events and metrics must be fit for a list of events. */
static int check_name(struct loader *loader, const char *name, unsigned line)
{
	if (strlen(name) > EVENT_SPELLING_MAX)
		return FAIL_AT(loader, line, "the name is longer than %d bytes",
			       EVENT_SPELLING_MAX);
	if (strpbrk(name, " \t,{}/:\"'"))
		return FAIL_AT(loader, line,
			       "a name cannot hold a space, a quote or any of , { } / :");
	return 0;
}

int loader_define_event(struct loader *loader, const struct ini_section *section)
{
	AUTO_FREE char *name = text_escaped(section->name ?: "", TEXT_AS_UTF8);
	unsigned line = section->line;

	if (!*name)
		return FAIL_AT(loader, line,
			       "[event] needs a name, as in [event remote_loads]; "
			       "a list of events goes in [events]");
	if (check_name(loader, name, line) < 0)
		return -EINVAL;
	if (loader_find_definition(loader, name))
		return FAIL_AT(loader, line, "two events are named '%s'", name);
	if (loader->definitions.count >= EVENT_LIST_MAX)
		return FAIL_AT(loader, line, "more than %d events", EVENT_LIST_MAX);

	for (size_t i = 0; i < settings_key_count; i++)
		if (settings_keys[i].section == SECTION_EVENT)
			loader->set_at[i] = 0;
	struct event_spec *spec =
		event_list_add(&loader->definitions, &(struct event_spec){ .name = name });
	int r = loader_read_entries(loader, SECTION_EVENT, section, spec);
	if (r < 0)
		return r;
	if (!spec->spelling)
		return FAIL_AT(loader, line, "[event %s] has no spec", name);
	if (event_excludes_everything(spec))
		return FAIL_AT(loader, line, "[event %s] excludes both user and kernel", name);
	return 0;
}

int loader_add_metric(struct loader *loader, struct metric_list *metrics, const char *typed,
		      unsigned line, const struct ini_entry *formula)
{
	AUTO_FREE char *name = text_escaped(typed, TEXT_AS_UTF8);
	AUTO_FREE char *text = formula ? ini_value_joined(formula) : nullptr;
	const struct metric_spec *duplicate = metric_list_find(metrics, name);
	struct metric_spec spec = {};

	if (!*name)
		return FAIL_AT(loader, line, "a metric needs a name");
	if (duplicate)
		return FAIL_AT(loader, line, "two metrics are named '%s'; the other is from %s",
			       name, duplicate->origin);
	if (metrics->count >= METRIC_LIST_MAX)
		return FAIL_AT(loader, line, "more than %d metrics", METRIC_LIST_MAX);
	if (check_name(loader, name, line) < 0)
		return -EINVAL;
	if (formula && formula_parse(&spec.formula, text, loader->error) < 0) {
		error_add_context(loader->error, "%.80s", name);
		return loader_locate(loader, formula->line);
	}
	spec.name = TAKE(name);
	spec.origin = xasprintf("%s:%u", loader->path, formula ? formula->line : line);
	*APPEND(metrics->specs, metrics->count) = spec;
	return 0;
}

int loader_check_duplicate_names(struct loader *loader, const struct metric_list *metrics,
				 const struct event_list *events)
{
	ARRAY_FOREACH(metric, metrics->specs, metrics->count) {
		const struct event_spec *event = event_list_find(events, metric->name);

		if (event)
			return FAIL(loader->error, -EINVAL,
				    "%s: the metric '%s' has the name of an event from %s",
				    metric->origin, metric->name, event->origin ?: "-e");
	}
	return 0;
}
