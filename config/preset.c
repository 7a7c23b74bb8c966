#include "config/preset.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "config/loader.h"

#define ENDING ".conf"
#define GENERIC_FILE "generic" ENDING
constexpr int INCLUDE_MAX = 32;
#define BLANKS " \t\n"

struct preset_loader {
	struct loader loader;
	struct preset *preset;
	const struct preset_key *key;
	/* In the order of search, up to a nullptr. */
	const char *const *directories;
	unsigned include_count;
};

enum { MATCH_VENDOR, MATCH_FAMILY, MATCH_MODEL, MATCH_KEY_COUNT };
enum { METRIC_FORMULA, METRIC_MEANING, METRIC_KEY_COUNT };

static int load_file(struct preset_loader *presets, const char *path);

/* Puts each entry at the index of its key in `keys`, which ends with nullptr. */
static int sort_entries(struct loader *loader, const struct ini_section *section,
			const char *const *keys, const struct ini_entry **sorted)
{
	ARRAY_FOREACH(entry, section->entries, section->entry_count) {
		size_t at = 0;

		while (keys[at] && !ini_word_is(entry->key, keys[at]))
			at++;
		if (!keys[at])
			return FAIL_AT(loader, entry->line, "unknown key '%.80s' in [%s]",
				       entry->key, section->kind);
		if (sorted[at])
			return FAIL_AT(loader, entry->line, "%s is already set on line %u",
				       keys[at], sorted[at]->line);
		sorted[at] = entry;
	}
	return 0;
}

/* Reads a decimal or hexadecimal number and the blanks around it. A leading 0 is not octal. */
static bool take_number(const char **at, unsigned long *number)
{
	const char *start = *at + strspn(*at, BLANKS);
	char *end;

	*number = strtoul(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
	*at = end + strspn(end, BLANKS);
	return isdigit((unsigned char)*start);
}

/* These return 1 for a match, 0 for none, or a negative errno. */
static int match_ranges(struct loader *loader, const struct ini_entry *entry, unsigned number)
{
	bool found = false;

	if (!entry)
		return 1;
	for (const char *at = entry->value;; at++) {
		unsigned long first, last;
		bool valid = take_number(&at, &first);

		last = first;
		if (valid && *at == '-') {
			at++;
			valid = take_number(&at, &last);
		}
		if (!valid || last < first || (*at && *at != ','))
			return FAIL_AT(loader, entry->line,
				       "%s: expected numbers such as 6, 0x10-0x1f, not '%.80s'",
				       entry->key, entry->value);
		found |= first <= number && number <= last;
		if (!*at)
			return found;
	}
}

static int match_vendor(struct loader *loader, const struct ini_entry *entry, const char *vendor)
{
	static const char *const vendors[] = { "intel", "amd", "arm", "unknown" };

	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (ini_word_is(entry->value, vendors[i]))
			return strcmp(vendor, vendors[i]) == 0;
	return FAIL_AT(loader, entry->line,
		       "vendor: expected intel, amd, arm or unknown, not '%.80s'", entry->value);
}

static int match_section(struct loader *loader, const struct ini_section *section,
			 const struct preset_key *key)
{
	static const char *const keys[] = { "vendor", "family", "model", nullptr };
	const struct ini_entry *entries[MATCH_KEY_COUNT] = {};
	int r = sort_entries(loader, section, keys, entries);

	if (r < 0)
		return r;
	if (!entries[MATCH_VENDOR])
		return FAIL_AT(loader, section->line, "[match] has no vendor");
	int vendor = match_vendor(loader, entries[MATCH_VENDOR], key->vendor);
	if (vendor < 0)
		return vendor;
	int family = match_ranges(loader, entries[MATCH_FAMILY], key->family);
	if (family < 0)
		return family;
	int model = match_ranges(loader, entries[MATCH_MODEL], key->model);
	return model < 0 ? model : vendor && family && model;
}

static int match_file(struct preset_loader *presets, const char *path)
{
	struct loader loader = { .path = path, .error = presets->loader.error };
	AUTO(ini_file_clear) struct ini_file file = {};
	int r = ini_file_read(&file, path, loader.error);
	bool has_match = false, matches = false;

	for (size_t i = 0; r >= 0 && i < file.section_count; i++) {
		if (!ini_word_is(file.sections[i].kind, "match"))
			continue;
		r = match_section(&loader, &file.sections[i], presets->key);
		has_match = true;
		matches |= r > 0;
	}
	if (r >= 0 && !has_match)
		return FAIL_AT(&loader, 1, "no [match] section says which CPUs this preset is for");
	return r < 0 ? r : matches;
}

static int is_candidate(const struct dirent *entry)
{
	return fnmatch("*" ENDING, entry->d_name, FNM_PERIOD) == 0 &&
	       strcmp(entry->d_name, GENERIC_FILE) != 0;
}

/* Sets `found` to the path of the first file that matches, if one does. */
static int search_directory(struct preset_loader *presets, const char *directory,
			    bool may_be_absent, char **found)
{
	AUTO_FREE struct dirent **entries = nullptr;
	int count = scandir(directory, &entries, is_candidate, alphasort);
	int r = count < 0 ? -errno : 0;

	if (r == -ENOENT && may_be_absent)
		return 0;
	if (r < 0)
		return FAIL(presets->loader.error, r, "presets: %s: %s", directory, strerror(-r));
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, entries[i]->d_name);

		free(entries[i]);
		if (r == 0 && (r = match_file(presets, path)) > 0)
			*found = TAKE(path);
	}
	return r < 0 ? r : 0;
}

/* The path of the file in the first directory that has it, in new memory, or nullptr. */
static char *find_file(const struct preset_loader *presets, const char *name)
{
	for (const char *const *directory = presets->directories; *directory; directory++) {
		AUTO_FREE char *path = xasprintf("%s/%s", *directory, name);

		if (access(path, F_OK) == 0)
			return TAKE(path);
	}
	return nullptr;
}

static int load_include(struct preset_loader *presets, const struct ini_section *section)
{
	struct loader *loader = &presets->loader;

	if (!section->name || strchr(section->name, '/') || section->entry_count > 0)
		return FAIL_AT(
			loader, section->line,
			"[include FILE] takes a file's name without a directory, and no keys");
	if (++presets->include_count > INCLUDE_MAX)
		return FAIL_AT(loader, section->line,
			       "more than %d includes; does a file include itself?", INCLUDE_MAX);
	AUTO_FREE char *path = find_file(presets, section->name);
	if (!path)
		return FAIL_AT(loader, section->line, "no directory of presets holds '%.80s'",
			       section->name);
	return load_file(presets, path);
}

static int load_metric(struct preset_loader *presets, const struct ini_section *section)
{
	static const char *const keys[] = { "formula", "meaning", nullptr };
	const struct ini_entry *entries[METRIC_KEY_COUNT] = {};
	struct metric_list *metrics = &presets->preset->metrics;
	struct loader *loader = &presets->loader;
	int r = sort_entries(loader, section, keys, entries);

	if (r == 0)
		r = loader_add_metric(loader, metrics, section->name ?: "", section->line,
				      entries[METRIC_FORMULA]);
	if (r < 0)
		return r;
	if (!entries[METRIC_MEANING] || !*entries[METRIC_MEANING]->value)
		return FAIL_AT(loader, section->line, "[metric %s] has no meaning", section->name);
	AUTO_FREE char *meaning = ini_value_joined(entries[METRIC_MEANING]);
	metrics->specs[metrics->count - 1].meaning = text_escaped(meaning, TEXT_AS_UTF8);
	return 0;
}

static int load_section(struct preset_loader *presets, const struct ini_section *section)
{
	if (ini_word_is(section->kind, "match"))
		return 0;
	if (ini_word_is(section->kind, "include"))
		return load_include(presets, section);
	if (ini_word_is(section->kind, "event"))
		return loader_define_event(&presets->loader, section);
	if (ini_word_is(section->kind, "metric"))
		return load_metric(presets, section);
	return FAIL_AT(&presets->loader, section->line,
		       "unknown section '%.80s'; a preset has [match], [include FILE], "
		       "[event NAME] and [metric NAME]",
		       section->kind);
}

static int load_file(struct preset_loader *presets, const char *path)
{
	const char *including = presets->loader.path;
	AUTO(ini_file_clear) struct ini_file file = {};
	int r = ini_file_read(&file, path, presets->loader.error);

	presets->loader.path = path;
	for (size_t i = 0; r == 0 && i < file.section_count; i++)
		r = load_section(presets, &file.sections[i]);
	presets->loader.path = including;
	return r;
}

/* An input that no section defines is an event's spelling, such as "cycles". */
static int add_event(struct preset_loader *presets, const char *name, const char *origin)
{
	const struct event_spec *definition = event_list_find(&presets->loader.definitions, name);
	struct event_list *events = &presets->preset->events;
	struct error *error = presets->loader.error;

	if (event_list_find(events, name))
		return 0;
	if (definition) {
		event_list_add(events, definition);
		return 0;
	}
	int r = event_list_parse(events, name, origin, error);
	if (r == 0 && !event_list_find(events, name))
		r = FAIL(error, -EINVAL, "'%.80s' needs an [event NAME] section", name);
	return r < 0 ? FAIL_IN(error, r, "%s", origin) : 0;
}

/* In the order in which the metrics need them, and then those that none needs. */
static int gather_events(struct preset_loader *presets)
{
	const struct event_list *definitions = &presets->loader.definitions;
	const struct metric_list *metrics = &presets->preset->metrics;
	int r = 0;

	ARRAY_FOREACH(spec, metrics->specs, metrics->count) {
		const struct formula *formula = spec->formula;

		for (size_t j = 0; r == 0 && formula && j < formula->input_count; j++)
			r = add_event(presets, formula->inputs[j], spec->origin);
	}
	for (size_t i = 0; r == 0 && i < definitions->count; i++)
		r = add_event(presets, definitions->specs[i].name, definitions->specs[i].origin);
	return r;
}

static int load_preset(struct preset_loader *presets, const char *path)
{
	struct preset *preset = presets->preset;
	const char *file_name = basename(path);
	AUTO_FREE char *name = xstrndup(file_name, strlen(file_name) - strlen(ENDING));
	int r = load_file(presets, path);

	preset->name = text_escaped(name, TEXT_AS_UTF8);
	r = r ?: gather_events(presets);
	return r
		       ?: loader_check_duplicate_names(&presets->loader, &preset->metrics,
						       &preset->events);
}

int preset_load(struct preset *preset, const struct preset_key *key, const char *directory,
		struct error *error)
{
	const char *const directories[] = { directory, SYSCONFDIR "/miniprof/presets",
					    PKGDATADIR "/presets", nullptr };
	struct preset_loader presets = {
		.loader.error = error,
		.preset = preset,
		.key = key,
		.directories = directory ? directories : directories + 1,
	};
	AUTO_FREE char *path = nullptr;
	int r = 0;

	*preset = (struct preset){};
	for (const char *const *at = presets.directories; r == 0 && !path && *at; at++)
		r = search_directory(&presets, *at, at != directories, &path);
	if (r == 0 && !path)
		path = find_file(&presets, GENERIC_FILE);
	if (path)
		r = load_preset(&presets, path);
	event_list_clear(&presets.loader.definitions);
	if (r < 0)
		preset_clear(preset);
	return r;
}

void preset_clear(struct preset *preset)
{
	free(preset->name);
	event_list_clear(&preset->events);
	metric_list_clear(&preset->metrics);
	*preset = (struct preset){};
}
