#include "config/settings.h"

#include <errno.h>
#include <string.h>

#include "common/duration.h"
#include "common/protocol.h"
#include "common/text.h"
#include "config/loader.h"

#define INSTALLED_PATH SYSCONFDIR "/miniprof/miniprofd.conf"
#define DEFAULT_WATCH_EVENTS "task-clock,page-faults,context-switches,cpu-migrations"

static bool is_count(const struct key *key)
{
	return strcmp(key->name, "count") == 0;
}

static int load_metrics(struct loader *loader, const struct ini_section *section,
			struct metric_list *metrics)
{
	ARRAY_FOREACH(entry, section->entries, section->entry_count)
		if (loader_add_metric(loader, metrics, entry->key, entry->line, entry) < 0)
			return -EINVAL;
	return 0;
}

static int load_section(struct loader *loader, const struct ini_section *section,
			struct settings *settings)
{
	int kind = settings_find_section(section->kind, loader->error);

	if (kind < 0)
		return loader_locate(loader, section->line);
	if (kind == SECTION_EVENT)
		return loader_define_event(loader, section);
	if (section->name)
		return FAIL_AT(loader, section->line, "[%s] takes no name%s", section->kind,
			       kind == SECTION_EVENTS ? "; did you mean [event NAME]?" : "");
	if (kind == SECTION_METRICS)
		return load_metrics(loader, section, &settings->metrics);
	return loader_read_entries(loader, kind, section, settings);
}

static int load_file(struct loader *loader, bool may_be_absent, struct settings *settings)
{
	AUTO(ini_file_clear) struct ini_file file = {};
	int r = ini_file_read(&file, loader->path, loader->error);

	if (r == -ENOENT && may_be_absent)
		return 0;
	for (size_t i = 0; r == 0 && i < file.section_count; i++)
		r = load_section(loader, &file.sections[i], settings);
	unsigned count_line = loader->set_at[settings_find_option("count") - settings_keys];
	settings->default_events = count_line == 0;
	if (r == 0 && count_line && settings->events.count + loader->definitions.count == 0)
		return FAIL_AT(loader, count_line,
			       "count names no event; leave it out for the default set");
	return r;
}

static int bad_option(const struct key *key, struct error *error)
{
	AUTO_FREE char *option = is_count(key) ? xstrdup("-e") : xasprintf("--%s", key->name);

	for (char *at = option; (at = strchr(at, '_'));)
		*at = '-';
	return FAIL_IN(error, -EDOM, "%s", option);
}

static int apply_overrides(struct settings *settings, const struct settings_source *source,
			   struct error *error)
{
	bool events_replaced = false;

	ARRAY_FOREACH(override, source->overrides, source->override_count) {
		const struct key *key = settings_find_option(override->key);
		struct key_value value = { .key = key, .text = override->value };

		if (!key)
			return FAIL(error, -EDOM, "--%s: no such setting", override->key);
		if (is_count(key) && !events_replaced) {
			event_list_clear(&settings->events);
			settings->default_events = false;
			events_replaced = true;
		}
		if (key->parse((char *)settings + key->offset, &value, error) < 0)
			return bad_option(key, error);
		if (is_count(key) && settings->events.count == 0) {
			error_set(error, "names no event");
			return bad_option(key, error);
		}
	}
	return 0;
}

/* If `spec` is a section's name, perhaps with modifiers, makes it that event and marks it used. */
static int resolve_reference(struct loader *loader, struct event_spec *spec, struct idset *used)
{
	const char *modifiers = event_spelling_modifiers(spec->spelling);
	size_t length = (size_t)(modifiers - spec->spelling) - (*modifiers != '\0');
	AUTO_FREE char *typed = xstrndup(spec->spelling, length);
	AUTO_FREE char *name = text_escaped(typed, TEXT_AS_UTF8);
	const struct event_spec *definition = loader_find_definition(loader, name);

	if (!definition)
		return 0;
	if (!*modifiers)
		idset_add(used, (int)(definition - loader->definitions.specs));
	AUTO_FREE char *reference = spec->spelling;
	AUTO_FREE char *origin = spec->origin;
	spec->spelling = event_spelling_modified(definition->spelling, modifiers);
	spec->origin = xstrdup(definition->origin);
	idset_add_all(&spec->cpus, &definition->cpus);
	spec->exclude_user = definition->exclude_user;
	spec->exclude_kernel = definition->exclude_kernel;
	spec->per_node = definition->per_node;
	if (event_excludes_everything(spec))
		return FAIL(loader->error, origin ? -EINVAL : -EDOM,
			    "%s: %s excludes both user and kernel", origin ?: "-e", reference);
	return 0;
}

static int merge_definitions(struct loader *loader, struct event_list *events)
{
	AUTO(idset_clear) struct idset used = {};

	for (size_t i = 0; i < events->count; i++) {
		int r = resolve_reference(loader, &events->specs[i], &used);

		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < loader->definitions.count; i++) {
		const struct event_spec *definition = &loader->definitions.specs[i];
		const struct event_spec *duplicate = event_list_find(events, definition->name);

		if (idset_has(&used, (int)i))
			continue;
		if (duplicate)
			return FAIL(loader->error, -EINVAL,
				    "%s: two events are named '%s'; the other is from %s",
				    definition->origin, definition->name,
				    duplicate->origin ?: "-e");
		if (events->count >= EVENT_LIST_MAX)
			return FAIL(loader->error, -E2BIG, "%s: more than %d events",
				    definition->origin, EVENT_LIST_MAX);
		event_list_add(events, definition);
	}
	return 0;
}

int settings_load(struct settings *settings, const struct settings_source *source,
		  struct error *error)
{
	struct loader loader = { .path = source->path ?: INSTALLED_PATH, .error = error };

	*settings = (struct settings){
		.socket_path = xstrdup(PROTOCOL_SOCKET_PATH),
		.interval_ns = NS_PER_SEC,
		.slice_ns = 10 * NS_PER_MS,
		.keep_exited_ns = 60 * NS_PER_SEC,
		.idle_timeout_ns = 600 * NS_PER_SEC,
		.stall_timeout_ns = 30 * NS_PER_SEC,
		.history_ns = 3600 * NS_PER_SEC,
		.history_bytes = (size_t)32 * 1000 * 1000,
		.rotate = ROTATE_AUTO,
		.backend = BACKEND_PERF,
		.default_events = true,
	};
	int r = load_file(&loader, !source->path, settings);
	r = r ?: apply_overrides(settings, source, error);
	r = r ?: merge_definitions(&loader, &settings->events);
	r = r ?: loader_check_duplicate_names(&loader, &settings->metrics, &settings->events);
	if (r == 0 && !settings->watch_events.count)
		r = event_list_parse(&settings->watch_events, DEFAULT_WATCH_EVENTS, nullptr, error);
	event_list_clear(&loader.definitions);
	if (settings->history_ns == 0)
		settings->history_bytes = 0;
	if (r < 0)
		settings_clear(settings);
	return r;
}

void settings_clear(struct settings *settings)
{
	free(settings->socket_path);
	free(settings->presets);
	name_list_clear(&settings->watch_cgroups);
	event_list_clear(&settings->watch_events);
	metric_list_clear(&settings->metrics);
	idset_clear(&settings->isolated_cpus);
	event_list_clear(&settings->events);
	*settings = (struct settings){};
}
